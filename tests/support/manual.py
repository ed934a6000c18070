"""The pages of the manual, and the commands that they show.

| Block                    | Holds                                                          |
| `sh`                     | Commands, without their output                                 |
| `dockerfile`             | Commands after RUN                                             |
| `console`                | Each `$ command`, and what it prints anywhere, on both streams |
| `console trixie`, or sid | The same, with real packages, and the output of these suites   |

In the output, a line of `...` stands for any lines.
"""

import re
from dataclasses import dataclass

from markdown_it import MarkdownIt

from .cli import ROOT

PAGES = {
    str(path.relative_to(ROOT)): MarkdownIt().enable("table").parse(path.read_text())
    for path in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))
}


@dataclass(frozen=True)
class Step:
    command: str
    language: str
    shown: str | None = None
    suites: tuple[str, ...] = ()  # on which it prints that; none for any machine


def blocks(page):
    """The first word of each code block's label, its other words, and its text."""
    for token in PAGES[page]:
        if token.type == "fence":
            language, *suites = token.info.split() or [""]
            yield language, tuple(suites), token.content


def steps(page):
    found = []
    for language, suites, text in blocks(page):
        if language == "console":
            assert text.startswith("$ "), f"a console block starts with a command:\n{text}"
            pairs = re.findall(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", text, re.M)
            found += [Step(command, language, shown, suites) for command, shown in pairs]
        elif language == "sh":
            found += [Step(command, language) for command in _commands(text)]
        elif language == "dockerfile":
            runs = [line for line in _commands(text) if line.startswith("RUN ")]
            found += [Step(re.sub(r"^RUN (--mount=\S+ )?", "", run), language) for run in runs]
    return found


def _commands(script):
    """An indented line, or the end of a loop, belongs to the command above it."""
    return re.split(r"\n(?! |done\b)", script.strip())


def matches(shown, printed):
    pattern = "".join(
        r"(?:.*\n)*?" if line.strip() == "..." else re.escape(line.rstrip()) + r" *\n"
        for line in shown.rstrip().splitlines()
    )
    return bool(re.fullmatch(pattern + r"\n*", printed.rstrip() + "\n"))
