"""The rules on .changes and .dsc files, and reading them, with the real build of hipdemo."""

import io
import os
import shutil
import subprocess
import sys
import tarfile

import pytest

from debgen.base.errors import UserError
from tests.check.support import (
    Cases,
    check,
    faults,
    messages,
    skips,
    substitute,
    tags,
    write_archive,
)
from tests.support.chroot import Chroot
from tests.support.cli import ROOT, debgen
from tests.support.toy import edit, write_files

pytestmark = pytest.mark.chroot
spoilt = Cases()


def one(directory, pattern):
    (path,) = directory.glob(pattern)
    return path


@pytest.fixture
def changes(built):
    return one(built, "*.changes")


def drop(changes, pattern):
    substitute(changes, rf"^ [0-9a-f]{{32,}} .*{pattern}.*\n", "", count=0)


@spoilt("source-only-upload-to-new", "libhipdemo0-gfx8", ".changes", "Architecture")
def source_only(changes):
    drop(changes, r"\.deb")
    substitute(changes, "^Architecture: .*", "Architecture: source")
    substitute(changes, r"^Binary: .*\n", "")


@spoilt("incomplete-upload", "lacks libhipdemo0-gfx11", ".changes", "Binary")
def variant_left_out(changes):
    drop(changes, "gfx11")
    substitute(changes, r" libhipdemo0-gfx11(-dbgsym)?(?= lib)", "", count=0)


@spoilt("incomplete-upload", "lacks the source", ".changes", "Architecture")
def binaries_only(changes):
    drop(changes, r"\.(dsc|tar)")
    edit(changes, "Architecture: source ", "Architecture: ")


@spoilt("built-with-profiles", "pkg.hipdemo.only", ".changes", "Built-For")
def one_group(changes):
    edit(changes, "Architecture:", "Built-For-Profiles: pkg.hipdemo.only nocheck\nArchitecture:")


@spoilt.parametrize()
def test_spoilt_upload(case, changes):
    case.damage(changes)
    case.verify(check(changes), lambda place: (changes.parent / place.path).read_text())


def test_sound_upload_is_clean_and_nothing_is_skipped(changes, tmp_path):
    report = check(changes, one(changes.parent, "*.dsc"), one(changes.parent, "*-gfx8_*"))
    assert not faults(report)
    assert not report.skipped
    assert len(report.new) == 9 and len(messages(report, "new-binary-package")) == 1


def test_source_only_upload_of_known_names_is_fine(changes, tmp_path):
    stanzas = [f"{name} 0.1-3" for name in check(changes).new]
    next(case for case in spoilt if case.tag.startswith("source-only")).damage(changes)
    report = check(changes, archive=write_archive(tmp_path / "Packages", *stanzas))
    assert not faults(report) and not report.new


def test_package_of_a_profile_is_not_missed(changes):
    dsc = one(changes.parent, "*.dsc")
    row = " extra deb libs optional arch=any profile="
    edit(dsc, "Package-List:\n", f"Package-List:\n{row}stage1,!nocheck+cross\n")
    assert not faults(check(changes))
    edit(dsc, "stage1,", "")
    assert messages(check(changes), "incomplete-upload") == ["it lacks extra"]


def test_debug_packages_may_be_ddebs(changes):
    for deb in changes.parent.glob("*-dbgsym_*"):
        deb.rename(deb.with_suffix(".ddeb"))
    substitute(changes, r"(-dbgsym_.*)\.deb", r"\1.ddeb", count=0)
    assert not faults(check(changes))


def test_completeness_needs_the_source(built):
    changes = one(built, "*.changes")
    drop(changes, r"\.(dsc|tar)")
    assert "no .dsc" in skips(check(changes), "incomplete-upload")


def test_fields_after_an_empty_line_are_not_lost(changes):
    changes.write_text(changes.read_text() + "\nBuilt-For-Profiles: pkg.hipdemo.only\n")
    line = changes.read_text().count("\n")
    assert f":{line}: a second stanza" in debgen("check", changes, status=2).stderr


def test_a_listed_file_that_cannot_be_read_is_no_pass(changes):
    deb = one(changes.parent, "*-gfx8_*")
    os.truncate(deb, 900)
    assert "corrupt" in debgen("check", changes, status=2).stderr
    deb.unlink()
    assert deb.name in debgen("check", changes, status=2).stderr


def test_upstream_tarball_may_be_absent(built):
    one(built, "*.orig.*").unlink()
    report = check(one(built, "*.dsc"))
    assert not faults(report)


def sign(path, key):
    gpg = ["gpg", "--batch", "--local-user", key, "--clearsign"]
    path.write_bytes(subprocess.check_output(gpg, input=path.read_bytes()))


@pytest.mark.parametrize("style", ["signed", "crlf", "bom", "signed crlf bom"])
def test_saved_differently(style, built, signing_key):
    changes = one(built, "*.changes")
    edit(changes, "Architecture:", "Built-For-Profiles: nocheck\nArchitecture:")
    before = check(changes)
    for path in (one(built, "*.dsc"), changes):
        if "signed" in style:
            sign(path, signing_key)
        if "crlf" in style:
            path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
        if "bom" in style:
            path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes())
    after = check(changes)
    assert [(f.tag, f.message) for f in after.findings] == [
        (f.tag, f.message) for f in before.findings
    ]
    assert (after.new, after.skipped) == (before.new, before.skipped)
    (finding,) = faults(after)
    assert b"Built-For-Profiles" in changes.read_bytes().split(b"\n")[finding.place.line - 1]


@pytest.mark.parametrize("form", ["3.0 (native)", "3.0 (quilt)", "1.0"])
def test_source_formats(form, by_hand):
    if "native" in form:
        edit(by_hand / "debian/changelog", "(1.0-2)", "(1.1)")
    else:
        write_files(by_hand, {"README": "upstream"})
        tar = ["tar", "--exclude=debian", "-czf", "foo_1.0.orig.tar.gz", "foo"]
        subprocess.run(tar, cwd=by_hand.parent, check=True)
    write_files(by_hand, {"debian/source/format": f"{form}\n"})
    edit(by_hand / "debian/rules", "gfx1100", "gfx1100;gfx000")
    if form != "1.0":
        (by_hand / "debian/rules").rename(by_hand / "debian/real-rules")
        (by_hand / "debian/rules").symlink_to("real-rules")
    subprocess.run(["dpkg-source", "-b", "foo"], cwd=by_hand.parent, check=True)
    (finding,) = faults(check(one(by_hand.parent, "*.dsc")))
    assert (finding.tag, finding.place.path, finding.place.line) == (
        "invalid-target",
        "debian/rules",
        4,
    )


def retar(built, *extra):
    """Add members, given as name and link or contents, to the packaging's tarball."""
    path = one(built, "*.debian.tar.*")
    with tarfile.open(path) as old:
        members = [(m, old.extractfile(m).read() if m.isfile() else b"") for m in old]
    with tarfile.open(path, "w:xz") as new:
        for name, content in extra:
            member = tarfile.TarInfo(name)
            if isinstance(content, str):
                member.type, member.linkname, content = tarfile.SYMTYPE, content, b""
            member.size = len(content)
            members.append((member, content))
        for member, content in members:
            new.addfile(member, io.BytesIO(content))
    return one(built, "*.dsc")


def test_unpacking_stays_inside_and_cleans_up(built, tmp_path):
    outside, scratch = tmp_path / "outside", tmp_path / "scratch"
    outside.mkdir(), scratch.mkdir()
    (outside / "overrides").write_text("not-a-tag\n")
    links = [("debian/out", str(outside)), ("debian/debgen-overrides", f"{outside}/overrides")]
    dsc = retar(built, *links, ("debian/out/file", b"x"), (f"{outside}/absolute", b"x"))
    debgen("check", dsc, env={"TMPDIR": str(scratch)})
    retar(built, ("debian/../../../outside/up", b"x"))
    assert "leads out" in debgen("check", dsc, env={"TMPDIR": str(scratch)}, status=2).stderr
    assert os.listdir(outside) == ["overrides"] and not os.listdir(scratch)


@pytest.mark.parametrize("content", [b"x", "control"])
def test_name_that_cannot_be_unpacked(content, built):
    with pytest.raises(UserError, match="cannot unpack"):
        check(retar(built, ("debian/" + "x" * 300, content)))


def test_listed_names_have_no_directory(changes):
    edit(changes, " libhipdemo-dev_", " ../libhipdemo-dev_")
    with pytest.raises(UserError, match="no directory"):
        check(changes)


def test_overrides_come_with_the_dsc(built):
    retar(built, ("debian/debgen-overrides", b"# A local build.\nbuilt-with-profiles\n"))
    edit(one(built, "*.changes"), "Architecture:", "Built-For-Profiles: nocheck\nArchitecture:")
    report = check(one(built, "*.changes"))
    assert not faults(report)
    assert [reason for _, reason in report.overridden] == ["A local build."]


def test_lintian(built, tmp_path, monkeypatch):
    """The real lintian, which the wrapper runs in a chroot, on a package that has lost a file."""
    deb, root = one(built, "libhipdemo-dev_*"), built / "root"
    subprocess.run(["dpkg-deb", "-R", deb, root], check=True)
    next(root.rglob("copyright")).unlink()
    subprocess.run(["dpkg-deb", "--root-owner-group", "-b", root, deb], check=True)
    Chroot("trixie", "build").close()
    wrapper = f"""
        #!{sys.executable}
        import shlex, sys
        sys.path.insert(0, {str(ROOT)!r})
        from tests.support.chroot import Chroot
        with Chroot("trixie", "build", shared={str(built)!r}) as machine:
            words = shlex.join(sys.argv[1:]).replace({str(built)!r}, "/build")
            result = machine.run("lintian " + words, check=False, merge=False)
        print(result.stdout)
        print(result.stderr, file=sys.stderr)
        sys.exit(result.returncode)
        """
    write_files(tmp_path, {"bin/lintian": wrapper})
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    report = check(deb, lintian=True)
    assert {"lintian/no-copyright-file", "lintian/md5sums-lists-nonexistent-file"} <= tags(report)
    assert not skips(report, "lintian")


def test_lintian_that_cannot_run_is_skipped(built, tmp_path, monkeypatch):
    deb = one(built, "libhipdemo-dev_*")
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/xz").symlink_to(shutil.which("xz"))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    assert skips(check(deb, lintian=True), "lintian") == "lintian is not installed"
    write_files(tmp_path, {"bin/lintian": "#!/bin/sh\necho out of memory >&2; exit 1\n"})
    assert "out of memory" in skips(check(deb, lintian=True), "lintian")
