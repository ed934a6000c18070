"""Warnings about the maintainer's files that were right for one package, but not for a split."""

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
        cause = f"at this step the files of {package} are in debian/tmp"
        for line in _lines_with(f"debian/{package}/", makefile.commands_around("dh_auto_install")):
            yield UserError(cause, path=rules.PATH, line=line, remedy="change them there")
    cause = f"a group package can be installed without {package} and its documentation"
    for line in _lines_with("--link-doc", makefile.statements):
        yield UserError(cause, path=rules.PATH, line=line, remedy="drop --link-doc")


def _lines_with(text: str, lines: Iterable[Line]) -> list[int]:
    return sorted({line.number for line in lines if text in line.text})
