"""Warnings about the maintainer's files that were right for one package, but not for a split."""

from collections.abc import Collection, Iterable, Iterator

from debgen.base.errors import UserError
from debgen.source import changelog, control, isa_lists, rules
from debgen.source.control import SourceControl
from debgen.source.rules import Line
from debgen.source.tree import Tree

EVERYTHING = "debian/tmp/*"  # the install list of what was a source's only package


def find(tree: Tree, source: SourceControl, packages: Collection[str]) -> Iterator[UserError]:
    makefile = isa_lists.readable_rules(tree)
    for package in packages:
        if [EVERYTHING] in source.install_lines(tree, package):
            cause = f"at this step the files of {package} are in debian/tmp"
            commands = makefile.commands_around("dh_auto_install")
            for line in _lines_with(f"debian/{package}/", commands):
                yield UserError(cause, path=rules.PATH, line=line, remedy="change them there")
        cause = f"a group package can be installed without {package} and its documentation"
        for line in _lines_with("--link-doc", makefile.statements):
            yield UserError(cause, path=rules.PATH, line=line, remedy="drop --link-doc")
    if tree.exists(template := f"{control.PATH}.in"):
        cause = f"{control.PATH} loses the split whenever it is made from this file"
        remedy = "run debgen generate after that, before the build"
        yield UserError(cause, path=template, remedy=remedy)
    for path in (rules.PATH, control.PATH, changelog.PATH, control.TESTS_PATH):
        if tree.has_foreign_style(path):
            cause = "the build tools may not read CRLF line ends or a byte-order mark"
            yield UserError(cause, path=path, remedy="save it as UTF-8 with LF")


def _lines_with(text: str, lines: Iterable[Line]) -> list[int]:
    return sorted({line.number for line in lines if text in line.text})
