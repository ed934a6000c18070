"""The one exception that stands for bad input. Any other exception is a bug."""

import difflib
import os
from collections.abc import Iterable


class UserError(Exception):
    """Printed as `path:line: cause; remedy`, and the command exits with status 2."""

    def __init__(
        self,
        cause: str,
        *,
        path: str | os.PathLike[str] | None = None,
        line: int | None = None,
        remedy: str = "",
    ) -> None:
        super().__init__(cause)
        self.cause = cause
        self.path = None if path is None else os.fspath(path)
        self.line = line
        self.remedy = remedy

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.path, self.line) if part)
        text = "; ".join(part for part in (self.cause, self.remedy) if part)
        return f"{place}: {text}" if place else text

    def at(self, path: str | os.PathLike[str], line: int | None = None) -> "UserError":
        """The same error, placed in a file."""
        return UserError(self.cause, path=path, line=line, remedy=self.remedy)


def suggest(word: str, choices: Iterable[str], otherwise: str = "") -> str:
    """A remedy for a misspelt name: the nearest choice, else `otherwise`, else all choices."""
    spellings = {choice.lower(): choice for choice in choices}
    if close := difflib.get_close_matches(word.lower()[:100], spellings, n=1):
        return f'did you mean "{spellings[close[0]]}"?'
    return otherwise or f"use one of: {', '.join(spellings.values())}"
