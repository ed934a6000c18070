"""What in the maintainer's files means something else once a package is split."""

import re
from collections.abc import Collection, Iterable, Iterator

from debgen.base.errors import UserError
from debgen.source import changelog, control, rules
from debgen.source.control import SourceControl
from debgen.source.rules import Line, Rules
from debgen.source.tree import Tree

EVERYTHING = "debian/tmp/*"  # the install list of what was a source's only package


def find(
    tree: Tree, source: SourceControl, packages: Collection[str], makefile: Rules
) -> Iterator[UserError]:
    for package in packages:
        yield from _about_package(tree, source, package, makefile)
    if tree.exists(template := f"{control.PATH}.in"):
        yield UserError(
            f"{control.PATH} loses the split whenever it is made from this file",
            path=template,
            remedy="run debgen generate after that, before the build",
        )
    for path in (rules.PATH, control.PATH, changelog.PATH, control.TESTS_PATH):
        if tree.has_foreign_style(path):
            yield UserError(
                "the build tools may not read CRLF line ends or a byte-order mark",
                path=path,
                remedy="save it as UTF-8 with LF",
            )


def _about_package(
    tree: Tree, source: SourceControl, package: str, makefile: Rules
) -> Iterator[UserError]:
    if [EVERYTHING] in source.install_lines(tree, package):
        yield from _at_lines(
            _matching(f"debian/{re.escape(package)}/", makefile.commands_around("dh_auto_install")),
            f"at this step the files of {package} are in debian/tmp",
            "change them there",
        )
    yield from _at_lines(
        _matching("--link-doc", makefile.statements),
        f"a group package can be installed without {package} and its documentation",
        "drop --link-doc",
    )


def _matching(pattern: str, lines: Iterable[Line]) -> list[Line]:
    return [line for line in lines if re.search(pattern, line.text)]


def _at_lines(lines: Iterable[Line], cause: str, remedy: str) -> Iterator[UserError]:
    """One warning for each of these lines of debian/rules."""
    for number in sorted({line.number for line in lines}):
        yield UserError(cause, path=rules.PATH, line=number, remedy=remedy)
