"""Run the checks in this process, and describe a way to provoke a tag."""

import os
import re
import subprocess
from collections.abc import Callable
from dataclasses import dataclass

import pytest

from debgen.check import run
from debgen.check.inputs import Options
from debgen.gpus import archmap
from tests.support.toy import write_files

MAP = archmap.load()
EMPTY_ARCHIVE = os.path.join(os.path.dirname(__file__), "empty.Packages")


def check(*paths, archive=EMPTY_ARCHIVE, **options):
    """The report. The machine's apt lists play no part."""
    return run.check([str(p) for p in paths], Options(MAP, archives=[str(archive)], **options))


def faults(report):
    return [finding for finding in report.findings if finding.severity != "info"]


def tags(report):
    return {finding.tag for finding in faults(report)}


def messages(report, tag):
    return [finding.message for finding in report.findings if finding.tag == tag]


def skips(report, tag):
    return " / ".join(item.reason for item in report.skipped if item.tag == tag)


@dataclass(frozen=True)
class Case:
    """After damage(), `tag` fires with `says`, in a file that ends in `at`, on a line with `on`.

    No other error or warning does, except those in `also`.
    """

    tag: str
    says: str
    at: str
    on: str | None
    also: frozenset
    damage: Callable

    def verify(self, report, read):
        assert tags(report) - self.also <= {self.tag}, faults(report)
        found = [f for f in report.findings if f.tag == self.tag and self.says in f.message]
        places = [f.place for f in found if f.place.path.endswith(self.at)]
        assert places, (report.findings, skips(report, self.tag))
        if self.on:
            lines = [read(place).split("\n")[place.line - 1] for place in places]
            assert any(self.on in line for line in lines), lines


class Cases(list):
    def __call__(self, tag, says, at, on=None, also=""):
        def add(damage):
            self.append(Case(tag, says, at, on, frozenset(also.split()), damage))

        return add

    def parametrize(self):
        names = [f"{case.tag}-{case.damage.__name__}" for case in self]
        return pytest.mark.parametrize("case", self, ids=names)


def substitute(path, pattern, new, count=1):
    text, found = re.subn(pattern, new, path.read_text(), count=count, flags=re.MULTILINE)
    assert found, f"{pattern!r} is not in {path}"
    path.write_text(text)


def append(path, text):
    path.write_text(path.read_text() + text)


def write_archive(path, *stanzas):
    """Each stanza is "NAME VERSION", then more fields on the following lines."""
    texts = (re.sub(r"^(\S+) (\S+)", r"Package: \1\nVersion: \2", stanza) for stanza in stanzas)
    path.write_text("\n\n".join(texts) + "\n")
    return path


def pack(root, deb):
    command = ["dpkg-deb", "--root-owner-group", "-Zgzip", "-z1", "--build", root, deb]
    subprocess.run(command, check=True, capture_output=True)
    return deb


def _group_package(group, family):
    return f"""
        Package: libfoo1-{group}
        Architecture: amd64 arm64
        Multi-Arch: same
        Depends: libfoo1-common (= ${{binary:Version}}), ${{misc:Depends}}, ${{shlibs:Depends}}
        Provides: libfoo1 (= ${{binary:Version}}), amdgpu-code-{group}
        XB-X-ROCm-GPU-Architecture: ${{{group}:Targets}}
        Description: solver ({family})
         It runs on {family} GPUs.
        """


def write_hand_split(tree):
    """A sound split that debgen had no part in."""
    control = """
        Source: foo
        Maintainer: Étienne Test <tests@debgen.example>
        Build-Depends: debhelper-compat (= 13), libbar-dev

        Package: libfoo1
        Architecture: amd64 arm64
        Multi-Arch: same
        Depends: ${misc:Depends},
         libfoo1-gfx10 (= ${binary:Version}) | amdgpu-without-gfx10,
        # A comment between two clauses.
         libfoo1-gfx11 (= ${binary:Version}) | amdgpu-without-gfx11,
         libfoo1-common (= ${binary:Version}),
        Provides: libfoo1-meta
        Description: solver

        Package: libfoo1-common
        Architecture: arm64 amd64
        Multi-Arch: same
        Conflicts: libfoo1 (<< 1.0-2~)
        Description: solver (common files)

        Package: libfoo-dev
        Architecture: amd64 arm64
        Depends: libfoo1 (= ${binary:Version})
        Description: solver (headers)
        """
    trailer = "-- Étienne Test <tests@debgen.example>  Mon, 01 Jun 2026 12:00:00 +0000"
    files = {
        "debian/control": control
        + _group_package("gfx10", "RDNA 2")
        + _group_package("gfx11", "RDNA 3"),
        "debian/libfoo1-gfx10.symbols": "libfoo.so.1 libfoo1 #MINVER#\n solve@Base 1.0\n",
        "debian/changelog": f"""
            foo (1.0-2) unstable; urgency=medium

              * Split the library by GPU group, because it no longer links.

             {trailer}

            foo (1.0-1) unstable; urgency=medium

              * Initial release.

             {trailer}
            """,
        "debian/rules": """
            #!/usr/bin/make -f
            # One build serves both groups.
            LOW = gfx1010;gfx1030
            HIGH = gfx1100

            %:
            \tdh $@

            override_dh_auto_configure:
            \tdh_auto_configure -- -DGPU_TARGETS="$(LOW);$(HIGH)"
            """,
    }
    return write_files(tree, files)
