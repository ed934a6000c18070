"""A source tree with pending changes, which reach the disk together or not at all."""

import codecs
import difflib
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from debgen.base import atomic
from debgen.base.errors import UserError
from debgen.base.textfile import decode_for_editing
from debgen.source import journal
from debgen.source.journal import FileChange, FileContents


def find_root(start: Path) -> Path:
    """The nearest directory at or above `start` that has a debian/control, else `start`."""
    if not start.is_dir():
        raise UserError("no such directory", path=start, remedy="name the source tree")
    real = start.resolve()
    for directory in (real, *real.parents):
        if (directory / "debian/control").exists():
            return directory
        # Some maintainers keep debian/ alone in git.
        if (directory / ".git").exists() and directory.name != "debian":
            break
    return real


@contextmanager
def editing(
    root: Path, say: Callable[[str], None] = lambda _line: None, *, read_only: bool = False
) -> Iterator["Tree"]:
    """The tree, with no other debgen in it from the first read to the commit.

    A change that a killed run left half done is undone first; with `read_only`, it is an error.
    """
    with atomic.locked(root, lambda: say("Waiting for another debgen in this tree.")):
        if read_only:
            journal.require_finished(root)
        elif journal.recover(root):
            say("Undid the unfinished change of an interrupted debgen.")
        yield Tree(root)


class Tree:
    """Paths are relative to the root. Text has plain newlines and no byte-order mark, whatever
    the file has; a changed file gets its own style back."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._disk: dict[str, FileContents | None] = {}
        self._pending: dict[str, FileContents | None] = {}

    def _on_disk(self, path: str) -> FileContents | None:
        if path not in self._disk:
            self._disk[path] = journal.read_file(self.root, path)
        return self._disk[path]

    def _followed(self, path: str) -> str:
        """The file in debian/ that a link leads to, as with control -> control.rocm."""
        if not os.path.islink(self.root / path):
            return path
        target = os.path.relpath(os.path.realpath(self.root / path), os.path.realpath(self.root))
        return target if target.startswith("debian/") else path

    def _current(self, path: str) -> FileContents | None:
        path = path if path in self._pending else self._followed(path)
        return self._pending[path] if path in self._pending else self._on_disk(path)

    def read(self, path: str) -> str | None:
        file = self._current(path)
        if file is None:
            return None
        if b"\0" in file.data:
            raise UserError("UTF-16 or binary data", path=path, line=1, remedy="save it as UTF-8")
        return decode_for_editing(file.data)

    def require(self, path: str) -> str:
        text = self.read(path)
        if text is None:
            remedy = "run debgen in a Debian source tree, or name one"
            raise UserError("no such file", path=path, remedy=remedy)
        return text

    def exists(self, path: str) -> bool:
        return self._current(path) is not None

    def is_text(self, path: str) -> bool:
        file = self._current(path)
        return file is not None and b"\0" not in file.data

    def has_foreign_style(self, path: str) -> bool:
        """Whether the file has CRLF line ends or a byte-order mark."""
        file = self._current(path)
        return file is not None and (b"\r\n" in file.data or file.data.startswith(codecs.BOM_UTF8))

    def names(self, directory: str) -> list[str]:
        """The paths of the files directly in a directory."""
        real = self.root / directory
        entries = os.scandir(real) if real.is_dir() else ()
        found = {f"{directory}/{entry.name}" for entry in entries if entry.is_file()}
        found |= {path for path in self._pending if os.path.dirname(path) == directory}
        return sorted(path for path in found if self._pending.get(path, True) is not None)

    def write(self, path: str, text: str, *, executable: bool = False) -> None:
        """Replace a file whole."""
        journal.check_writable(self.root, path)
        self._pending[path] = FileContents(text.encode(errors="surrogateescape"), executable)

    def edit(self, path: str, text: str) -> None:
        """Change one of the maintainer's files, keeping its mode, line ends and mark."""
        path = self._followed(path)
        old = self._current(path) or FileContents(b"", False)
        if text == decode_for_editing(old.data):
            return
        journal.check_writable(self.root, path)
        data = text.encode(errors="surrogateescape")
        if crlf := old.data.count(b"\r\n"):
            if crlf != old.data.count(b"\n"):
                line = old.data.count(b"\n", 0, old.data.index(b"\r\n")) + 1
                raise UserError(
                    "mixed LF and CRLF line ends", path=path, line=line, remedy="save it with LF"
                )
            data = data.replace(b"\n", b"\r\n")
        if old.data.startswith(codecs.BOM_UTF8):
            data = codecs.BOM_UTF8 + data
        self._pending[path] = FileContents(data, old.executable)

    def remove(self, path: str) -> None:
        journal.check_writable(self.root, path)
        self._pending[path] = None

    def rename(self, old: str, new: str) -> None:
        journal.check_writable(self.root, new)
        self._pending[new] = self._current(old)
        self.remove(old)

    def changes(self) -> dict[str, str]:
        """What commit() would do: "create", "update" or "remove" for each path."""
        return {
            path: "remove" if new is None else "update" if self._on_disk(path) else "create"
            for path, new in sorted(self._pending.items())
            if new != self._on_disk(path)
        }

    def diff(self) -> Iterator[str]:
        """The changes as the lines of a patch, in git's form, which can tell of modes."""
        for path in self.changes():
            old, new = self._on_disk(path), self._pending[path]
            yield f"diff --git a/{path} b/{path}\n"
            yield from _mode_lines(old, new)
            lines = difflib.unified_diff(
                _lines(old),
                _lines(new),
                f"a/{path}" if old else "/dev/null",
                f"b/{path}" if new else "/dev/null",
            )
            for line in lines:
                yield line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"

    def commit(self) -> None:
        """Write the changes, inside editing(). A file that changed meanwhile stops them all."""
        changes = [FileChange(p, self._on_disk(p), self._pending[p]) for p in self.changes()]
        if changes:
            journal.apply(self.root, changes)
        self._disk.update(self._pending)
        self._pending.clear()


def _mode_lines(old: FileContents | None, new: FileContents | None) -> list[str]:
    before, after = ("100755" if file and file.executable else "100644" for file in (old, new))
    if old is None:
        return [f"new file mode {after}\n"]
    if new is None:
        return [f"deleted file mode {before}\n"]
    return [f"old mode {before}\n", f"new mode {after}\n"] if before != after else []


def _lines(file: FileContents | None) -> list[str]:
    lines = file.data.splitlines(keepends=True) if file else []
    return [line.decode(errors="replace") for line in lines]
