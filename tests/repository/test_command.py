"""What debgen convert makes of each kind of input, and what it says."""

import hashlib
import json
import os
import pty
import shutil
import subprocess
import sys

import pytest
from debian.debian_support import Version

from debgen.cli import progress
from debgen.repository import job, versions
from tests.killing import forked
from tests.repository import support
from tests.repository.support import GROUPS, LIBDIR, SUPPORT
from tests.source import debs
from tests.support import releases
from tests.support.cli import debgen, read_terminal

pytestmark = pytest.mark.usefixtures("quick_loader")

PACKS = f"{LIBDIR}/amdgpu-packs/libfoo.so.0.1"
PARTS = {"libfoo0", "libfoo0-gfx", *(f"libfoo0-{group}" for group in GROUPS)}
GFX10 = {"libfoo0", "libfoo0-gfx", "libfoo0-gfx10", "libfoo0-gfx10-dbgsym"}
DEBUG = {f"libfoo0-{group}-dbgsym" for group in GROUPS}


def statuses(*arguments, **options):
    answer = json.loads(debgen("convert", "--json", *arguments, **options).stdout)
    return {package["package"]: package["status"] for package in answer["packages"]}


def test_a_deb_becomes_a_repository_that_apt_reads(fat, repo, tmp_path):
    result = debgen("convert", fat, "-o", repo)
    offered = support.seen_by_apt(tmp_path / "apt", repo)
    assert set(offered) == PARTS | DEBUG | SUPPORT
    assert {offered[name] for name in PARTS | DEBUG} == {"1.0-1a~packs1"}
    debians = debs.files(fat.parent, "libfoo0")
    assert debians < debs.files(repo, "libfoo0")
    assert debs.files(repo, "libfoo0-gfx") == set()
    # The pack and the data file, at no path that Debian's next upload could not overwrite.
    group = debs.files(repo, "libfoo0-gfx10")
    assert len(group) == 2 and f"{PACKS}/gfx1030.pack" in group and not group & debians
    assert "Converting libfoo0 1.0-1" in result.stderr


def test_check_finds_nothing(fat, repo):
    debgen("convert", fat, "-o", repo)
    debgen("check", "--fail-on", "warning", "--suite", "trixie", repo)


def test_a_long_synopsis_makes_room_for_the_parts_label(repo, tmp_path, code):
    files, text = support.library_files(code), "word " * 14 + "end"
    debgen(
        "convert", support.write_deb(tmp_path, "libfoo0", "1", files, Description=text), "-o", repo
    )
    for part, label in (("gfx", "all AMD GPUs"), ("gfx10", "gfx10")):
        synopsis = debs.field(repo, f"libfoo0-{part}", "Description").splitlines()[0]
        assert len(synopsis) < 80 and synopsis.endswith(f" word ({label})")


def test_json_describes_the_files(fat, repo):
    (package,) = json.loads(debgen("convert", fat, "-o", repo, "--json").stdout)["packages"]
    assert (package["status"], package["version"]) == ("converted", "1.0-1a~packs1")
    assert package["groups"] == dict(zip(GROUPS, ([isa] for isa in support.TARGETS), strict=True))
    assert {file["package"] for file in package["files"]} == PARTS | DEBUG
    for file in package["files"]:
        assert file["size"] == (repo / file["file"]).stat().st_size
        kib = debs.field(repo, file["package"], "Installed-Size")
        assert file["installed_size"] == int(kib) * 1024


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (["--no-split"], {"libfoo0", "libfoo0-gpu-dbgsym"}),
        (["--keep-debug"], PARTS),
        (["--no-dbgsym"], PARTS),
        (["--group", "gfx10"], GFX10),
        (["--gpu", "Radeon RX 6800"], GFX10),
    ],
)
def test_options_choose_the_packages(fat, repo, options, expected):
    debgen("convert", fat, "-o", repo, *options)
    assert debs.built(repo) == expected | SUPPORT
    before = support.snapshot(repo)
    assert statuses("-o", repo) == statuses(fat, "-o", repo) == {"libfoo0": "unchanged"}
    assert support.snapshot(repo) == before


def test_keep_debug_and_no_compress_give_the_original_code(fat, tmp_path):
    original = support.code_object("gfx1030")
    for options, is_whole in ((["--keep-debug"], True), ([], False)):
        repo = tmp_path / str(is_whole)
        debgen("convert", fat, "-o", repo, "--no-compress", *options)
        tar = subprocess.check_output(
            ["dpkg-deb", "--fsys-tarfile", debs.deb(repo, "libfoo0-gfx10")]
        )
        assert (original in tar) == is_whole


def test_the_same_input_gives_the_same_packages(fat, tmp_path):
    for name in "ab":
        debgen("convert", fat, "-o", tmp_path / name, env={"TZ": f"{name * 3}+{ord(name) % 9}"})
    assert (tmp_path / "a/Packages").read_text() == (tmp_path / "b/Packages").read_text()


def test_a_second_run_does_only_what_has_changed(repo, tmp_path, code):
    foo, _, bar, _ = support.write_stack(tmp_path / "in", code)
    debgen("convert", foo, bar, "-o", repo)
    before = support.snapshot(repo)
    assert statuses(foo, bar, "-o", repo) == {"libfoo0": "unchanged", "libbar0": "unchanged"}
    assert support.snapshot(repo) == before

    bar = support.write_deb(tmp_path, "libbar0", "2.0-2", support.library_files(code, "bar"))
    assert statuses(foo, bar, "-o", repo) == {"libfoo0": "unchanged", "libbar0": "converted"}
    assert not list(repo.glob("libbar0*_2.0-1*"))

    # Other contents must have another version, or apt would keep what it has.
    debgen("convert", bar, "-o", repo, "--keep-debug")
    offered = support.seen_by_apt(tmp_path / "apt", repo)
    assert (offered["libfoo0"], offered["libbar0"]) == ("1.0-1a~packs2", "2.0-2a~packs2")


def test_a_library_follows_the_groups_of_the_one_that_it_needs(repo, tmp_path, code):
    foo, _, bar, _ = support.write_stack(tmp_path / "in", code)
    debgen("convert", bar, "-o", repo)
    assert statuses(foo, "-o", repo) == {"libfoo0": "converted", "libbar0": "converted"}
    assert debs.field(repo, "libbar0-gfx10", "Depends").startswith("libfoo0-gfx10, ")

    foo = support.write_stack(tmp_path / "in", code, "1.0-2")[0]
    assert statuses(foo, "-o", repo) == {"libfoo0": "converted", "libbar0": "unchanged"}

    bar.unlink()
    said = debgen("convert", "-o", repo, "--no-split", status=2).stderr
    assert "libbar0 needs libfoo0-gfx10, which is made no more" in said


def test_a_group_that_machines_may_have_is_not_dropped(fat, repo):
    debgen("convert", fat, "-o", repo, "--group", "gfx11")
    debgen("convert", "-o", repo, "--group", "gfx10")
    assert debs.built(repo) & PARTS == PARTS - {"libfoo0-gfx9-gcn"}
    debgen("convert", "-o", repo, "--group", "all")
    assert debs.built(repo) > PARTS
    said = debgen("convert", "-o", repo, "--group", "gfx10", status=2).stderr
    assert "add --group gfx9-gcn,gfx11" in said


def test_an_unsplit_repository_does_not_drop_gpus_either(fat, repo):
    debgen("convert", fat, "-o", repo, "--no-split")
    before = support.snapshot(repo)
    assert "pass --group all" in debgen("convert", "-o", repo, "--gpu=gfx1030", status=2).stderr
    assert support.snapshot(repo) == before
    debgen("convert", "-o", repo, "--group", "all")
    assert debs.built(repo) > PARTS


def test_the_table_says_which_groups_it_counts(fat, repo):
    assert "Chosen groups" in debgen("convert", fat, "-o", repo, "--group", "gfx10").stdout
    assert "All GPUs" in debgen("convert", "-o", repo, "--group", "all").stdout


def test_forgetting_the_last_input_is_told(fat, repo):
    debgen("convert", fat, "-o", repo)
    forget = ("convert", "-o", repo, "--forget", "libfoo0")
    assert debgen(*forget, "--dry-run").stdout.startswith("libfoo0 would be no longer an input.")
    assert debgen(*forget).stdout == "libfoo0 is no longer an input.\n"


def test_a_group_that_a_library_has_no_code_for_is_named(fat, repo):
    said = debgen("convert", fat, "-o", repo, "--gpu", "gfx1030,gfx1201").stdout
    assert "libfoo0: it has no code of gfx12, and gets no such package" in said


def test_a_lost_file_is_made_again_or_else_reported(repo, tmp_path, code):
    foo, _, bar, _ = support.write_stack(tmp_path / "in", code)
    debgen("convert", foo, bar, "-o", repo)
    debs.deb(repo, "libbar0-gfx10").unlink()
    assert statuses("-o", repo)["libbar0"] == "converted"
    assert "libbar0-gfx10" in support.seen_by_apt(tmp_path / "apt", repo)
    debs.deb(repo, "libbar0-gfx10").unlink()
    bar.unlink()
    for night in range(2):
        assert "a file of libbar0 is missing" in debgen("convert", "-o", repo, status=2).stderr
        assert "libbar0" not in support.seen_by_apt(tmp_path / f"apt{night}", repo)
    debgen("convert", "-o", repo, "--forget", "libbar0")
    debgen("convert", "-o", repo)


def test_a_refresh_does_the_rest_and_fails_until_a_gone_file_is_back(debian, repo, tmp_path, code):
    own = support.write_deb(tmp_path, "libown0", files=support.library_files(code, "own"))
    debgen("convert", "libfoo0", own, "-o", repo, env=debian)
    moved = own.rename(tmp_path / "moved.deb")
    support.write_stack(tmp_path / "debian", code, "1.0-2")
    support.index(tmp_path / "debian")
    for options, status in (["--dry-run"], 2), ([], 2), (["libfoo0", "--json"], 0):
        said = debgen("convert", "-o", repo, *options, env=debian, status=status).stderr
        assert f"{own} is gone" in said and "--forget libown0" in said
    offered = support.seen_by_apt(tmp_path / "apt", repo)
    assert (offered["libfoo0"], offered["libown0"]) == ("1.0-2a~packs1", "1.0-1a~packs1")
    assert statuses(moved, "-o", repo, env=debian)["libown0"] == "unchanged"
    debgen("convert", "-o", repo, env=debian)


def test_a_remembered_file_that_has_changed_is_not_taken_unasked(fat, repo, code):
    debgen("convert", fat, "-o", repo)
    before = support.snapshot(repo)
    support.write_deb(fat.parent, "libfoo0", files=support.library_files(code, "other"))
    assert "is gone or has changed" in debgen("convert", "-o", repo, status=2).stderr
    assert support.snapshot(repo) == before
    assert statuses(fat, "-o", repo) == {"libfoo0": "converted"}


def test_a_dry_run_writes_nothing(fat, repo):
    printed = debgen("convert", fat, "-o", repo, "--dry-run").stdout
    assert "Would convert libfoo0 1.0-1." in printed and "free space" in printed
    assert not repo.exists()


def test_without_gpu_code_the_answer_is_negative(repo, tmp_path):
    result = debgen("convert", support.write_deb(tmp_path, "app"), "-o", repo, status=1)
    assert "it has no GPU code to cut" in result.stdout


def test_a_terminal_shows_progress(fat, repo, monkeypatch):
    monkeypatch.setattr(progress, "_DELAY", 0)
    monkeypatch.setenv("TERM", "xterm")
    child, terminal = pty.fork()
    if not child:
        sys.stdout = sys.stderr = open(2, "w")  # noqa: SIM115
        try:
            forked("convert", fat, "-o", repo)()
        finally:
            os._exit(0)
    shown = read_terminal(terminal)
    os.waitpid(child, 0)
    assert b"Unpacking libfoo0 [" in shown


def write_changes(directory, packages):
    rows = [
        f" {hashlib.sha256(deb.read_bytes()).hexdigest()} {deb.stat().st_size} {deb.name}\n"
        for deb in packages
    ]
    path = directory / "foo_1.0-1_amd64.changes"
    path.write_text("Source: foo\nVersion: 1.0-1\nChecksums-Sha256:\n" + "".join(rows))
    return path


def test_a_changes_file_gives_the_whole_upload(repo, tmp_path, code):
    foo, dev, *_ = support.write_stack(tmp_path, code)
    tests = support.write_deb(tmp_path, "libfoo0-tests", files={"usr/libexec/foo/test": code})
    assert statuses(write_changes(tmp_path, [foo, dev, tests]), "-o", repo) == {
        "libfoo0": "converted",
        "libfoo-dev": "copied",
        "libfoo0-tests": "converted",
    }
    assert debs.deb(repo, "libfoo-dev").read_bytes() == dev.read_bytes()
    assert not list(repo.glob("libfoo0-tests-gfx*"))


def test_a_changes_file_must_match_its_packages(fat, repo):
    changes = write_changes(fat.parent, [fat])
    text = changes.read_text()
    changes.write_text(text.replace(f" {fat.name}", f" ../in/{fat.name}"))
    assert "leads outside" in debgen("convert", changes, "-o", repo, status=2).stderr
    changes.write_text(text)
    support.write_deb(fat.parent, "libfoo0")
    assert "not the file that" in debgen("convert", changes, "-o", repo, status=2).stderr


# Names


@pytest.fixture
def debian(tmp_path, code):
    """The environment of an apt whose only source is an archive with the small stack."""
    support.write_stack(tmp_path / "debian", code)
    archive = support.index(tmp_path / "debian")
    return support.apt_environment(tmp_path / "machine", f"deb [trusted=yes] file:{archive} ./")


def test_a_name_brings_the_dependencies_that_hold_gpu_code(debian, repo, monkeypatch):
    monkeypatch.setattr(job, "WORTH_CONVERTING", 1000)
    assert statuses("app", "-o", repo, env=debian) == {
        "libfoo0": "converted",
        "libbar0": "converted",
        "app": "left-out",
    }
    assert debs.field(repo, "libbar0-gfx10", "Depends").startswith("libfoo0-gfx10, ")
    before = support.snapshot(repo)
    debgen("convert", "app", "-o", repo, env=debian)
    assert support.snapshot(repo) == before


def test_a_name_brings_what_is_recommended(debian, repo, tmp_path):
    support.write_deb(tmp_path / "debian", "tool", Recommends="libfoo0, absent")
    support.index(tmp_path / "debian")
    assert set(statuses("tool", "-o", repo, "--dry-run", env=debian)) == {"tool", "libfoo0"}


def test_a_small_dependency_is_left_out_but_a_named_package_is_not(debian, repo):
    printed = debgen("convert", "libbar0", "-o", repo, env=debian).stdout
    assert "libfoo0 is left out: it would gain little." in printed
    assert {name for name in debs.built(repo) if name.endswith("-gfx")} == {"libbar0-gfx"}
    assert statuses("libfoo0", "-o", repo, env=debian)["libfoo0"] == "converted"


def test_a_second_run_fetches_nothing(debian, repo, tmp_path):
    debgen("convert", "libbar0", "-o", repo, env=debian)
    for deb in tmp_path.glob("debian/*.deb"):
        deb.unlink()
    assert statuses("libbar0", "-o", repo, env=debian)["libbar0"] == "unchanged"


def test_a_machine_that_uses_the_repository_still_converts_debians_version(
    debian, repo, tmp_path, code
):
    debgen("convert", "libfoo0", "libbar0", "-o", repo, env=debian)
    with open(tmp_path / "machine/etc/apt/sources.list", "a") as sources:
        sources.write(f"deb [trusted=yes] file:{repo} ./\n")
    assert set(statuses("-o", repo, env=debian).values()) == {"unchanged"}

    shutil.rmtree(tmp_path / "debian")
    support.write_stack(tmp_path / "debian", code, "1.0-1+deb13u1")
    support.index(tmp_path / "debian")
    result = debgen("convert", "-o", repo, env=debian)
    assert "Converting libfoo0 1.0-1+deb13u1" in result.stderr


def test_an_application_brings_its_plug_in(debian, repo, tmp_path, code, monkeypatch):
    """As llama.cpp has one."""
    monkeypatch.setattr(job, "WORTH_CONVERTING", 1000)
    archive, files = tmp_path / "debian", support.library_files(code, "plug")
    support.write_deb(archive, "chat.cpp", Depends="libchat0")
    support.write_deb(archive, "libchat0", Suggests="libchat0-backend-hip, libbar0")
    hip = {"X_ROCm_GPU_Architecture": "gfx906", "Installed_Size": "100000"}
    support.write_deb(archive, "libchat0-backend-hip", files=files, Depends="libfoo0", **hip)
    support.index(archive)
    assert statuses("chat.cpp", "-o", repo, env=debian) == {
        "chat.cpp": "left-out",
        "libfoo0": "converted",
        "libchat0-backend-hip": "converted",
    }


def test_an_input_that_has_left_debian_is_an_error_until_it_is_forgotten(debian, repo, tmp_path):
    debgen("convert", "libfoo0", "libbar0", "-o", repo, env=debian)
    debs.deb(tmp_path / "debian", "libbar0").unlink()
    support.index(tmp_path / "debian")
    assert "--forget libbar0" in debgen("convert", "-o", repo, env=debian, status=2).stderr
    debgen("convert", "-o", repo, "--forget", "libbar0", env=debian)
    debgen("convert", "-o", repo, env=debian)
    assert set(support.seen_by_apt(tmp_path / "apt", repo)) == PARTS | DEBUG | SUPPORT
    assert not list(repo.glob("libbar0*"))


def test_one_source_that_fails_is_an_error(debian, repo, tmp_path):
    debgen("convert", "libfoo0", "-o", repo, env=debian)
    with open(tmp_path / "machine/etc/apt/sources.list", "a") as sources:
        sources.write(f"deb [trusted=yes] file:{tmp_path}/unmounted ./\n")
    assert "cannot update" in debgen("convert", "-o", repo, env=debian, status=2).stderr


def test_a_release_without_its_security_source_is_an_error(debian, repo, tmp_path):
    support.index(tmp_path / "debian", Label="Debian", Codename="trixie")
    for options in [], ["--suite", "trixie"]:
        said = debgen("convert", "libfoo0", "-o", repo, *options, env=debian, status=2).stderr
        assert "add trixie-security" in said

    support.write_deb(tmp_path / "security", "other")
    support.index(tmp_path / "security", Label="Debian-Security", Codename="trixie-security")
    with open(tmp_path / "machine/etc/apt/sources.list", "a") as sources:
        sources.write(f"deb [trusted=yes] file:{tmp_path}/security ./\n")
    debgen("convert", "libfoo0", "-o", repo, env=debian)


@pytest.mark.parametrize("options", [[], ["--no-split"], ["--group", "gfx10"]])
def test_a_repository_of_the_last_release_is_refreshed_with_its_options(
    debian, repo, options, monkeypatch
):
    for name, value in debian.items():
        monkeypatch.setenv(name, value)
    releases.old_debgen(releases.RELEASE_0_2, "convert", "libfoo0", "-o", repo, *options)
    before = debs.built(repo)
    assert statuses("-o", repo) == {"libfoo0": "converted"}
    added = set() if "--no-split" in options else {"libfoo0-gfx"}
    assert debs.built(repo) == before - {"debgen-converted"} | added
    assert debs.field(repo, "libfoo0", "Version") == "1.0-1a~packs2"


def test_an_old_package_whose_file_is_unknown_keeps_working_and_is_reported(fat, repo, tmp_path):
    releases.old_debgen(releases.RELEASE_0_2, "convert", fat, "-o", repo)
    said = debgen("convert", "-o", repo, status=2).stderr
    assert "libfoo0 is as debgen 0.2 converted it" in said
    assert "debgen-converted" in support.seen_by_apt(tmp_path / "apt", repo)
    assert "debgen 0.2" not in debgen("convert", fat, "-o", repo).stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["libfoo1"], 'did you mean "libfoo0"?'),
        (["Lib Foo"], "neither a file nor a package's name"),
        (["missing.deb"], "missing.deb"),
        (["cupy-1.0-py3-none-any.whl"], "use debgen slim"),
        ([], "nothing to refresh"),
        (["libfoo0", "--forget", "libfoo1"], "is no input"),
        (["libfoo0", "--suite", "../sid"], "is not a suite"),
        (["libfoo0", "--suite", "sid"], "no mirror of Debian"),
        (["libfoo0", "--group", "gfx9-cnda"], 'did you mean "gfx9-cdna"?'),
        (["libfoo0", "--group", "gfx10", "--no-split"], "exclude each other"),
    ],
)
def test_a_wrong_request_is_explained(debian, repo, arguments, message):
    assert message in debgen("convert", *arguments, "-o", repo, env=debian, status=2).stderr
    assert not repo.exists()


# Versions


@pytest.mark.parametrize(
    "original", ["5.7.1-6", "6.4.3-2+b1", "1:2.0+ds-1~bpo13+1", "1.0", "1.0-1ubuntu2", "1.0-1+rocm"]
)
def test_a_converted_version_lies_between_the_original_and_its_successors(original):
    first, second = (Version(versions.converted(original, revision)) for revision in (9, 10))
    assert Version(original) < first < second
    for suffix in ("+b1", "+deb13u1", ".1", "build1", "ubuntu0.1", "1", "+nmu1"):
        assert second < Version(original + suffix)
