"""Strict YAML: every scalar is text, every value knows its line, and duplicate keys are errors.

PyYAML's loaders turn `7440`, `0750`, `6.10` and `no` into other types and let a later key replace
an earlier one, so the tree is built here from the parser's events.
"""

import os
import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import yaml

from debgen.base.errors import UserError, suggest
from debgen.base.textfile import read_text

SIZE_LIMIT = 4 << 20
DEPTH_LIMIT = 16


@dataclass(eq=False, slots=True)
class Node:
    """A YAML value. The accessors check its shape and raise errors that name its place."""

    value: "str | list[Node] | dict[str, Node]"
    path: str
    line: int
    key: str  # the nearest one above it, for messages

    def error(self, cause: str, remedy: str = "") -> UserError:
        return UserError(cause, path=self.path, line=self.line, remedy=remedy)

    def _wrong_shape(self, wanted: str, example: str) -> UserError:
        subject = f'"{self.key}"' if self.key else "the file"
        return self.error(f"{subject} must be {wanted}", f"write {example}")

    def text(self, pattern: str | None = None, what: str = "") -> str:
        """A scalar; with `pattern`, one that matches it whole and is described as `what`."""
        if not isinstance(self.value, str):
            raise self._wrong_shape("a single value", f"{self.key}: VALUE")
        if pattern and not re.fullmatch(pattern, self.value):
            raise self.error(f"{self.value[:80]!r} is not valid for {self.key}", f"write {what}")
        return self.value

    def choice(self, choices: Collection[str], what: str) -> str:
        """One of `choices`, in any letter case."""
        word = self.text().lower()
        if word not in choices:
            raise self.error(f'unknown {what} "{self.text()[:80]}"', suggest(word, choices))
        return word

    def items(self) -> "list[Node]":
        if self.value == "":
            return []
        if not isinstance(self.value, list):
            raise self._wrong_shape("a list", f"{self.key}: [FIRST, SECOND]")
        return self.value

    def mapping(self) -> "dict[str, Node]":
        if self.value == "":
            return {}
        if not isinstance(self.value, dict):
            raise self._wrong_shape("a mapping", 'one "key: value" on each line')
        return self.value

    def fields(
        self, required: Collection[str], optional: Collection[str] = ()
    ) -> "dict[str, Node]":
        """A mapping that has all the required keys and no unknown one."""
        fields = self.mapping()
        for key, node in fields.items():
            if key not in required and key not in optional:
                raise node.error(f'unknown key "{key[:80]}"', suggest(key, [*required, *optional]))
        for key in required:
            if key not in fields:
                raise self.error(f'the key "{key}" is missing', "add it")
        return fields

    def check_format(self, newest: int) -> None:
        """Refuse a document from a later debgen before any of its keys can confuse."""
        node = self.mapping().get("format")
        if node is None:
            if key := next((key for key in self.mapping() if key.lower() == "format"), None):
                raise self.mapping()[key].error(f'unknown key "{key}"', suggest(key, ["format"]))
            raise self.error('the key "format" is missing', f'start with "format: {newest}"')
        if int(node.text(r"[1-9][0-9]{0,5}", f'"format: {newest}"')) > newest:
            raise node.error(
                f"format {node.text()} is newer than this debgen, which reads format {newest}",
                "upgrade debgen",
            )


def load(path: str | os.PathLike[str]) -> Node:
    return parse(read_text(path, SIZE_LIMIT), os.fspath(path))


def parse(text: str, path: str) -> Node:
    try:
        return _build(getattr(yaml, "CBaseLoader", yaml.BaseLoader)(text), path)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        line = mark.line + 1 if mark else 1
        content = "".join(text.split("\n")[line - 1 : line])
        remedy = "check the indentation, put a space after each key's colon, and quote values that "
        remedy += "hold : # { [ or quotes"
        if "\t" in content:
            remedy = "this line has a tab: YAML needs spaces"
        problem = getattr(error, "problem", None) or getattr(error, "reason", "unreadable")
        raise UserError(f"invalid YAML: {problem}", path=path, line=line, remedy=remedy) from None


def _build(parser: Any, path: str) -> Node:
    documents = []
    while event := parser.get_event():
        if isinstance(event, yaml.DocumentStartEvent):
            documents.append(_read_value(parser, path, "", depth=1))
    if len(documents) > 1:
        raise documents[1].error("a second YAML document starts here", 'remove the "---" line')
    return documents[0] if documents else Node("", path, 1, "")


def _read_value(parser: Any, path: str, key: str, depth: int) -> Node:
    """The value that the parser is at."""
    event = parser.get_event()
    node = Node("", path, event.start_mark.line + 1, key)
    if isinstance(event, yaml.AliasEvent):
        remedy = "write the value out, or quote it if it starts with *"
        raise node.error("YAML aliases are not supported", remedy)
    if isinstance(event, yaml.ScalarEvent):
        node.value = event.value
        return node

    if depth > DEPTH_LIMIT:
        raise node.error(f"nested more than {DEPTH_LIMIT} deep", "is it the right file?")
    if isinstance(event, yaml.SequenceStartEvent):
        node.value = []
        while not parser.check_event(yaml.SequenceEndEvent):
            node.value.append(_read_value(parser, path, key, depth + 1))
    else:
        node.value = _read_entries(parser, path, depth + 1)
    parser.get_event()  # the end of the list or mapping
    return node


def _read_entries(parser: Any, path: str, depth: int) -> dict[str, Node]:
    entries: dict[str, Node] = {}
    while not parser.check_event(yaml.MappingEndEvent):
        key = _read_value(parser, path, "", depth)
        if not isinstance(key.value, str):
            raise key.error("a key must be plain text", "quote values that start with { or [")
        if key.value in entries:
            first = entries[key.value].line
            raise key.error(f'"{key.value}" is given twice, first on line {first}', "keep one")
        entries[key.value] = _read_value(parser, path, key.value, depth)
        # An error about a value points at its key, which may be on an earlier line.
        entries[key.value].line = key.line
    return entries
