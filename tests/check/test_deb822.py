"""The one deb822 reader and the one relation parser."""

import subprocess
import sys

import pytest

from debgen.base import deb822, relations
from debgen.base.relations import Clause, Relation
from tests.support.cli import ROOT

STATUS = """\
Package: libfoo0
Depends: libc6 (>= 2.38),
 libbar1 | libbaz1:any
Description: one
 two
 .
 three

Package: hello
X-ROCm-GPU-Architecture: gfx1030
"""


@pytest.mark.parametrize(
    "text",
    [
        STATUS,
        STATUS.replace("\n", "\r\n"),
        f"\n\n{STATUS}\n\n",
        STATUS.replace("\n\n", "\n \t\n\n"),
    ],
)
def test_stanzas_are_read_however_they_are_saved(text):
    first, second = deb822.stanzas(text)
    assert first["description"] == "one\n two\n .\n three"
    assert first.related_names("Pre-Depends", "Depends") == ["libc6", "libbar1", "libbaz1"]
    assert dict(second) == {"Package": "hello", "X-ROCm-GPU-Architecture": "gfx1030"}
    assert f"{deb822.dump(first)}\n{deb822.dump(second)}" == STATUS
    assert [stanza.package for stanza in deb822.stanzas(text, r"\Apackage: lib")] == ["libfoo0"]


def test_only_a_newline_ends_a_line():
    stanza = deb822.first_stanza("Package: a0\nDescription: b\u2028Depends: c\fd\n")
    assert dict(stanza) == {"Package": "a0", "Description": "b Depends: c d"}
    assert deb822.first_stanza("no field here") == {}


@pytest.mark.parametrize(
    ("text", "relation"),
    [
        ("libfoo0 (= 1:2.0-1~a+b1)", Relation("libfoo0", "=", "1:2.0-1~a+b1")),
        ("libfoo0 (<< ${source:Version}.1~)", Relation("libfoo0", "<<", "${source:Version}.1~")),
        ("${misc:Depends}", Relation("${misc:Depends}")),
        ("libfoo${abi}-dev", Relation("libfoo${abi}-dev")),
        (
            "a0:any (>= 1) [!i386 !armel] <!nocheck pkg.a.b> <cross>",
            Relation(
                "a0", ">=", "1", "any", ("!i386", "!armel"), (("!nocheck", "pkg.a.b"), ("cross",))
            ),
        ),
        ("foo [ ]", Relation("foo [ ]")),
        ("foo (1", Relation("foo (1")),
    ],
)
def test_a_relation_is_a_value_that_prints_as_it_was_written(text, relation):
    assert relations.parse(text) == [Clause.of(relation)]
    assert str(relation) == text


def test_a_field_is_read_however_it_is_wrapped():
    value = "\n a0(>=1)|\n  b0 ,\n ${shlibs:Depends},,\n"
    assert relations.join(relations.parse(value)) == "a0 (>= 1) | b0, ${shlibs:Depends}"
    assert relations.split(value) == ["a0(>=1)| b0", "${shlibs:Depends}"]
    assert relations.names(value) == ["a0", "b0"]


def test_a_bad_relation_is_not_logged():
    code = "from debgen.base import relations; relations.parse('foo (1')"
    assert subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True).stderr == b""
