"""`debgen check` as a user runs it: output, exit status, overrides and the archive."""

import gzip
import json
import lzma
import os
import pty
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from debgen.check import manual
from debgen.check.rules import RULES, TOPICS
from tests.check import (
    test_built,
    test_generated,
    test_mutations,
    test_packs,
    test_source,
    test_upload,
)
from tests.check.support import EMPTY_ARCHIVE, check, faults, pack, skips, tags, write_archive
from tests.support import archive
from tests.support.cli import ROOT, debgen, read_terminal
from tests.support.toy import edit, write_files

ALONE = ("--archive", EMPTY_ARCHIVE)


@pytest.fixture
def faulty(by_hand):
    """One error and one warning."""
    edit(by_hand / "debian/rules", "= gfx1100", "= gfx1100;gfx000")
    edit(by_hand / "debian/changelog", ", because it no longer links", "")
    return by_hand


def test_every_tag_is_provoked():
    tables = (test_source.generated, test_source.handmade, test_source.against)
    tables += (test_built.fat, test_built.split, test_upload.spoilt)
    tables += (test_mutations.damaged, test_generated.packs, test_packs.broken)
    assert {case.tag for table in tables for case in table} == set(RULES) - {
        "upgrade-keeps-alternatives"  # The two test_from_rebuild.py have the old packages for it.
    }


def test_every_tag_is_explained_once():
    assert len(RULES) == sum(map(len, TOPICS.values()))
    assert all(rule.explanation and rule.fix and rule.authority for rule in RULES.values())


def test_manual_is_current():
    advice = "run: python -m debgen.check.manual > docs/tags.md"
    assert (ROOT / "docs/tags.md").read_text() == manual.page() + "\n", advice


def test_text_from_a_subdirectory(faulty):
    result = debgen("check", *ALONE, cwd=faulty / "debian", status=1)
    lines = result.stdout.splitlines()
    assert lines[0] == 'E: foo source: invalid-target unknown ISA "gfx000" [debian/rules:4]'
    assert lines[1].startswith("W: foo source: changelog-lacks-reason ")
    assert any(line.endswith("checks: no built package was given") for line in lines)
    assert result.stderr.startswith("1 error, 1 warning") and "\x1b" not in result.stdout


def test_json(faulty):
    document = json.loads(debgen("check", faulty, "--json", *ALONE, status=1).stdout)
    expected = {"tag": "invalid-target", "severity": "error", "path": "debian/rules", "line": 4}
    assert expected.items() <= document["findings"][0].items()
    assert "gfx000" in document["findings"][0]["message"]
    assert "libfoo1-gfx10" in document["new"]
    skipped = {"tag": "pack-missing", "reason": "no built package was given", "input": None}
    assert skipped in document["skipped"]


def test_junit(faulty):
    edit(faulty / "debian/control", "libfoo-dev", "lib<é>&\x01")
    (suite,) = ElementTree.fromstring(debgen("check", faulty, "--junit", *ALONE, status=1).stdout)
    states = {case.get("name"): [child.tag for child in case] for case in suite}
    assert states["invalid-target"] == states["invalid-package-name"] == ["failure"]
    assert states["changelog-lacks-reason"] == ["system-out"]
    assert (states["pack-missing"], states["empty-group"]) == (["skipped"], [])
    assert (suite.get("tests"), suite.get("failures")) == (str(len(RULES)), "2")


def test_fail_on(by_hand):
    debgen("check", by_hand, *ALONE, "--fail-on", "warning")
    debgen("check", by_hand, *ALONE, "--fail-on", "info", status=1)
    edit(by_hand / "debian/changelog", ", because it no longer links", "")
    debgen("check", by_hand, *ALONE)
    debgen("check", by_hand, *ALONE, "--fail-on", "warning", status=1)
    edit(by_hand / "debian/rules", "gfx1100", "gfx000")
    debgen("check", by_hand, *ALONE, "--fail-on", "none")


def test_explain(tmp_path):
    text = " ".join(
        debgen("check", "--explain", "rules-write-control", cwd=tmp_path).stdout.split()
    )
    assert "Fix: Commit" in text and "Authority: reject FAQ" in text
    assert (
        'did you mean "pack-missing"'
        in debgen("check", "--explain", "pack-misisng", status=2).stderr
    )
    assert len(debgen("check", "--list-tags").stdout.splitlines()) == len(RULES)


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("# Why.\ninvalid-target\n", set()),
        ("\ufeff# Why.\r\nfoo source: Invalid-Target  gfx0*[debian/rules]", set()),
        ("foo: invalid-target gfx000  # Why.", set()),
        ("# Why.\ninvalid-target gfx111\n", {"invalid-target"}),
        ("# Why.\nbar: invalid-target\n", {"invalid-target"}),
        ("#\ninvalid-target\n", {"invalid-target", "bad-override"}),
    ],
)
def test_overrides(text, left, faulty):
    (faulty / "debian/debgen-overrides").write_bytes(text.encode())
    report = check(faulty)
    assert tags(report) == {"changelog-lacks-reason", *left}
    assert [reason for _, reason in report.overridden] == ([] if left else ["Why."])


def test_overrides_file_and_verbose(faulty, tmp_path):
    (tmp_path / "mine").write_text("# A GPU of\n# the future.\ninvalid-target\npack-missing\n")
    output = debgen("check", faulty, *ALONE, "--overrides", tmp_path / "mine", "-v").stdout
    assert "N: A GPU of the future.\nO: foo source: invalid-target" in output
    assert "bundle-lacks-isa" in output and "unused-override" not in output


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.deb", b"!<arch>\ndebian-bin", "corrupt"),
        ("a.deb", b"", "not a Debian package"),
        ("a.changes", b"", "no Source field"),
        ("a.changes", b"\xff\xfa", "not UTF-8"),
        ("a.dsc", b"<html>\n", "cannot parse"),
        ("a.dsc", b"Source: a\nVersion: 1\nFiles:\n 00 1 a.txt\n", "no file that holds debian/"),
        ("libfoo.so", b"\x7fELF", "debgen inspect"),
    ],
)
def test_bad_input(name, data, cause, tmp_path):
    (tmp_path / name).write_bytes(data)
    result = debgen("check", name, cwd=tmp_path, status=2)
    assert cause in result.stderr and name in result.stderr and not result.stdout


def test_bad_usage(by_hand, tmp_path):
    assert "no debian/control" in debgen("check", cwd=tmp_path, status=2).stderr
    write_files(by_hand, {"out/foo.changes": ""})
    assert "name out/*.changes" in debgen("check", "out", cwd=by_hand, status=2).stderr
    assert "no such file" in debgen("check", "gone.deb", status=2).stderr
    assert '"trixie"' in debgen("check", by_hand, "--suite", "trixy", status=2).stderr
    error = debgen("check", by_hand, "--archive", by_hand / "debian/rules", status=2).stderr
    assert "not a Packages file" in error


@pytest.mark.parametrize(
    ("suffix", "save"),
    [
        (".gz", gzip.compress),
        (".xz", lzma.compress),
        (" of sid.txt", lambda data: b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n").rstrip()),
    ],
)
def test_forms_of_a_packages_file(suffix, save, by_hand, tmp_path):
    filler = [f"other{n} 1\nDescription: {'x' * 500}" for n in range(5000)]
    old = "libfoo1 1.0-1\nX-Rocm-Gpu-Architecture: gfx803"
    plain = write_archive(tmp_path / "Packages", "libfoo-dev 1.0-1", *filler, old)
    (tmp_path / f"Packages{suffix}").write_bytes(save(plain.read_bytes()))
    report = check(by_hand, archive=tmp_path / f"Packages{suffix}")
    assert report.new == ("libfoo1-common", "libfoo1-gfx10", "libfoo1-gfx11")
    assert tags(report) == {"isa-dropped"}


def test_sources_file_is_no_packages_file(by_hand, tmp_path):
    sources = write_archive(tmp_path / "Sources", "foo 1\nBinary: libfoo1\nDirectory: pool/f/foo")
    assert "not a Packages file" in debgen("check", by_hand, "--archive", sources, status=2).stderr


def test_lintian_reads_a_directory_of_debs(tmp_path, monkeypatch):
    control = "Package: toy\nVersion: 1\nArchitecture: all\nDescription: toy\n"
    (tmp_path / "debs").mkdir()
    pack(write_files(tmp_path / "root", {"DEBIAN/control": control}), tmp_path / "debs/toy.deb")
    write_files(tmp_path, {"bin/lintian": "#!/bin/sh\necho 'W: toy: odd thing [usr/a:3]'\n"})
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    (finding,) = faults(check(tmp_path / "debs", lintian=True))
    assert (finding.tag, finding.message) == ("lintian/odd", "thing")
    assert (finding.place.path, finding.place.line) == ("usr/a", 3)


def test_changes_gives_its_source_the_suite_in_any_order(by_hand):
    edit(by_hand / "debian/changelog", "(1.0-2)", "(1.1)")
    edit(by_hand / "debian/rules", "gfx1100", "gfx1100;gfx1200")
    write_files(by_hand, {"debian/source/format": "3.0 (native)\n"})
    subprocess.run(["dpkg-source", "-b", "foo"], cwd=by_hand.parent, check=True)
    dsc, changes = by_hand.with_name("foo_1.1.dsc"), by_hand.with_name("foo.changes")
    changes.write_text(
        f"Source: foo\nVersion: 1.1\nDistribution: trixie\nFiles:\n 0 1 {dsc.name}\n"
    )
    assert "target-not-in-suite" not in tags(check(dsc))
    assert "target-not-in-suite" in tags(check(dsc, changes)) & tags(check(changes, dsc))


def test_apts_lists(tmp_path):
    tarball = archive.packaging_tarball("sid", "rocsolver")
    subprocess.run(["tar", "-xf", tarball], cwd=tmp_path, check=True)
    edit(tmp_path / "debian/control", "librocsolver-doc\nSection", "librocsolver-manual\nSection")

    def against(suite):
        output = debgen("check", "--json", tmp_path, env=archive.apt_environment(suite)).stdout
        document = json.loads(output)
        return document, {item["tag"]: item["reason"] for item in document["skipped"]}

    document, skipped = against("sid")
    assert document["new"] == ["librocsolver-manual"]
    assert not {"new-binary-package", "dependency-lacks-isa"} & skipped.keys()
    document, skipped = against("trixie")
    assert "librocsolver-manual" in document["new"]
    assert "apt has no list for unstable" in skipped["new-binary-package"]


def test_without_apt(by_hand):
    document = json.loads(debgen("check", "--json", by_hand, env={"PATH": str(by_hand)}).stdout)
    assert not document["new"]
    skipped = {item["tag"] for item in document["skipped"]}
    assert skipped >= {"new-binary-package", "conflicts-missing", "changelog-lacks-reason"}


@pytest.mark.parametrize("suite", ["trixie", "sid"])
def test_debians_librocrand1_is_clean(suite):
    report = check(archive.binary_package(suite, "librocrand1"))
    assert not faults(report)
    # trixie's has no X-ROCm-GPU-Architecture to be held to.
    assert bool(skips(report, "bundle-lacks-isa")) == (suite == "trixie")


def test_progress_on_a_terminal():
    """With no delay, so that the speed of the machine plays no part."""
    program = "from debgen.cli import main, progress; progress._DELAY = 0; main()"
    deb = archive.binary_package("trixie", "librocrand1")
    leader, follower = pty.openpty()
    with subprocess.Popen(
        [sys.executable, "-c", program, "check", "--json", *ALONE, deb],
        stdout=subprocess.PIPE, stderr=follower, cwd=ROOT, env={**os.environ, "TERM": "xterm"},
    ) as process:  # fmt: skip
        os.close(follower)
        shown = read_terminal(leader)
        assert json.load(process.stdout)["new"] == ["librocrand1"]
    assert b"Reading librocrand1" in shown and b"%" in shown
