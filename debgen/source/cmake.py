"""What a first packaging needs to know of an upstream CMake tree, read without running CMake."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from debgen.base.textfile import decode_lossy, read_bytes

_TOKEN = re.compile(r'#\[\[.*?\]\]|#[^\n]*|"(?:\\.|[^"\\])*"|[()]|[^\s()"#]+', re.DOTALL)
_VALUE_LIMIT = 4096


@dataclass(frozen=True)
class CMakeCommand:
    """A command with its variables expanded. `conditional` is true anywhere inside an if()."""

    name: str
    arguments: tuple[str, ...]
    conditional: bool

    def after(self, keyword: str) -> str:
        """The argument that follows a keyword, or ""."""
        pairs = zip(self.arguments, self.arguments[1:], strict=False)
        return next((value for word, value in pairs if word == keyword), "")


def read(root: Path) -> list[CMakeCommand]:
    """The commands of CMakeLists.txt and of the files that it pulls in, in order."""
    return list(_walk(root.resolve(), root / "CMakeLists.txt", root, False, {}, set()))


def _commands(text: str) -> Iterator[tuple[str, list[str]]]:
    name, depth = "", 0
    arguments: list[str] = []
    for token in _TOKEN.findall(text):
        if token == "(":
            depth += 1
        elif token == ")":
            depth = max(depth - 1, 0)
            if not depth:
                yield name.lower(), arguments
                arguments = []
        elif token.startswith("#"):
            continue
        elif depth:
            arguments.append(token.strip('"'))
        else:
            name = token


def _walk(
    root: Path, path: Path, here: Path, inside: bool, variables: dict[str, str], seen: set[Path]
) -> Iterator[CMakeCommand]:
    path = path.resolve()
    if path in seen or not path.is_file() or not path.is_relative_to(root):
        return
    seen.add(path)
    depth = 0
    for name, raw in _commands(decode_lossy(read_bytes(path))):
        variables["CMAKE_CURRENT_SOURCE_DIR"] = str(here)
        words = tuple(
            re.sub(r"\$\{(\w+)\}", lambda m: variables.get(m[1], m[0]), word)[:_VALUE_LIMIT]
            for word in raw
        )
        if name in ("if", "function", "macro"):
            depth += 1
        elif name in ("endif", "endfunction", "endmacro"):
            depth -= 1
        if not words:
            continue
        call = CMakeCommand(name, words, inside or depth > 0)
        yield call
        _set_variables(call, variables)
        if name == "add_subdirectory":
            below = here / words[0]
            yield from _walk(
                root, below / "CMakeLists.txt", below, call.conditional, variables, seen
            )
        elif name == "include":
            for file in (here / words[0], root / "cmake" / f"{words[0]}.cmake"):
                yield from _walk(root, file, here, call.conditional, variables, seen)


def _set_variables(call: CMakeCommand, variables: dict[str, str]) -> None:
    first, here = call.arguments[0], variables["CMAKE_CURRENT_SOURCE_DIR"]
    if call.name == "set" and len(call.arguments) > 1:
        variables[first] = call.arguments[1]
    elif call.name == "project":
        variables.update(PROJECT_NAME=first, PROJECT_SOURCE_DIR=here)
        variables.setdefault("CMAKE_SOURCE_DIR", here)
    if call.name in ("project", "rocm_setup_version") and (version := call.after("VERSION")):
        numbers = [version, *version.split(".")]
        for prefix in ("PROJECT", variables.get("PROJECT_NAME", "")):
            for part, number in zip(("", "_MAJOR", "_MINOR", "_PATCH"), numbers, strict=False):
                variables[f"{prefix}_VERSION{part}"] = number
