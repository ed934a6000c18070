"""Bad inputs and bad luck leave the previous repository whole, and say what happened."""

import itertools
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from debgen.base import atomic, resources
from debgen.formats import debbuild
from debgen.packs import portable
from debgen.repository import job
from tests.formats import samples
from tests.killing import forked, killed_at
from tests.repository import support
from tests.repository.support import LIBDIR
from tests.source import debs
from tests.support.cli import ROOT, debgen
from tests.support.needs import need_root

pytestmark = pytest.mark.usefixtures("quick_loader")

OLD, NEW = "1.0-1a~packs1", "1.0-2a~packs1"
NOBODY = 65534


@pytest.fixture
def newer(fat, repo, code):
    """The next version of libfoo0. `repo` has the one before."""
    debgen("convert", fat, "-o", repo)
    return support.write_deb(fat.parent, "libfoo0", "1.0-2", support.library_files(code))


def version_offered(repo, tmp_path, trust="trusted=yes"):
    """The one version that all parts have, to a new client."""
    offered = support.seen_by_apt(Path(tempfile.mkdtemp(dir=tmp_path)), repo, trust)
    (version,) = {version for name, version in offered.items() if name.startswith("libfoo0")}
    return version


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_changes_nothing(newer, repo, number, monkeypatch):
    before = support.snapshot(repo)
    monkeypatch.setattr(debbuild, "md5", lambda *_: os.kill(os.getpid(), number))
    # A shell ignores SIGINT for what it starts in the background.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        debgen("convert", newer, "-o", repo, status=-number)
    finally:
        signal.signal(signal.SIGINT, previous)
    assert support.snapshot(repo) == before


def is_in(repo):
    """For killed_at(): what happens in the scratch directory is seen by no client."""
    return lambda paths: any(Path(str(p)).parent in (repo, repo / "by-hash/SHA256") for p in paths)


def test_a_kill_at_any_step_leaves_one_version_or_the_other(fat, newer, tmp_path):
    start, repo, seen = tmp_path / "start", tmp_path / "trial", []
    debgen("convert", fat, "-o", start, "--no-split")
    arguments = ("convert", newer, "-o", repo, "--no-split")
    for step in itertools.count():
        shutil.rmtree(repo, ignore_errors=True)
        shutil.copytree(start, repo)
        if not killed_at(step, forked(*arguments), is_in(repo)):
            break
        seen.append(version_offered(repo, tmp_path))
        debgen(*arguments)
        assert not list(repo.glob("*_1.0-1a*")) + list(repo.glob(".debgen*"))
        assert f"Version: {NEW}" in (repo / "Packages").read_text()
    assert seen == sorted(seen) and set(seen) == {OLD, NEW}


def test_free_space_is_checked_first(fat, repo, monkeypatch):
    usage = shutil.disk_usage(fat)._replace(free=1000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    said = debgen("convert", fat, "-o", repo, status=2).stderr
    assert "MiB are free" in said and "Converting" not in said
    assert not repo.exists()


@pytest.fixture
def small_disk(tmp_path):
    need_root()
    path = tmp_path / "disk"
    path.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=2M", "tmpfs", path], check=True)
    yield path
    subprocess.run(["umount", path], check=True)


def test_a_disk_that_fills_up_meanwhile(fat, newer, small_disk, tmp_path, monkeypatch):
    repo, filler = small_disk / "repo", small_disk / "filler"
    debgen("convert", fat, "-o", repo)
    before = support.snapshot(repo)
    monkeypatch.setattr(job, "_space_needed", lambda _: 0)
    filler.write_bytes(bytes(shutil.disk_usage(repo).free))
    failures = 0
    while (result := debgen("convert", newer, "-o", repo, status=None)).returncode:
        failures += 1
        assert result.returncode == 2 and "free some space" in result.stderr
        assert before.items() - support.snapshot(repo).items() <= {
            ("debgen.json", before["debgen.json"])
        }
        os.truncate(filler, filler.stat().st_size - (40 << 10))
    assert failures > 2
    assert version_offered(repo, tmp_path) == NEW


def test_a_second_run_waits_for_the_first(fat, repo, tmp_path, code, compiled_loader):
    bar = support.write_stack(tmp_path / "stack", code)[2]
    repo.mkdir()
    with atomic.locked(repo):
        runs = [
            subprocess.Popen(
                [sys.executable, "-m", "debgen", "convert", deb, compiled_loader, "-o", repo],
                cwd=ROOT, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True,
            )
            for deb in (fat, bar)
        ]  # fmt: skip
        for run in runs:
            assert "Waiting for another debgen convert" in run.stderr.readline()
        assert not list(repo.iterdir())
    for run in runs:
        said = run.communicate()[1]
        assert run.returncode == 0, said
    assert {"libfoo0", "libbar0"} < set(support.seen_by_apt(tmp_path / "apt", repo))


def test_a_directory_of_other_files_is_refused(fat, tmp_path):
    assert "did not make" in debgen("convert", fat, "-o", tmp_path, status=2).stderr
    assert "not a directory" in debgen("convert", fat, "-o", fat, status=2).stderr


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"format": 2', '"format": 3', "a newer debgen"),
        ('"records": [', "", "damaged"),
        ('"file": "', '"file": "../', "damaged"),
    ],
)
def test_a_bad_record_is_refused(newer, repo, old, new, message):
    state = repo / "debgen.json"
    state.write_text(state.read_text().replace(old, new))
    assert message in debgen("convert", newer, "-o", repo, status=2).stderr


def test_its_own_output_is_refused(fat, repo, tmp_path):
    debgen("convert", fat, "-o", repo)
    said = debgen("convert", debs.deb(repo, "libfoo0"), "-o", tmp_path / "again", status=2).stderr
    assert "converted already" in said


# Damaged inputs


def package(files, **control):
    text = "".join(f"{name}: {value}\n" for name, value in {**FIELDS, **control}.items())
    return samples.ar(
        [
            ("debian-binary", b"2.0\n"),
            ("control.tar", samples.tar({"control": text.encode()})),
            ("data.tar", samples.tar(files)),
        ]
    )


FIELDS = {"Package": "libfoo0", "Version": "1.0-2", "Architecture": "amd64"}
WHOLE = package({"usr/file": bytes(5000)})
DAMAGED = {
    "empty": (b"", "not a Debian package"),
    "a web page": (b"<html>404</html>", "not a Debian package"),
    "cut short": (WHOLE[:-8000], "damaged"),
    "bad xz": (samples.deb({"a": b"a"}, suffix=".xz"), "does not unpack"),
    "dots": (package({"../../../../outside": b"x"}), "leads outside"),
    "through a link": (
        package({"usr": ("symlink", "../../../.."), "usr/outside": b"x"}),
        "leads outside",
    ),
    "a hard link": (package({"a": ("hardlink", "../../../../in")}), "leads to no file"),
    "a control file in the data": (package({"DEBIAN/postinst": b"x"}), "cannot hold"),
    "a path for a name": (package({}, Package="../outside"), "Package field is not valid"),
    "a path for a version": (package({}, Version="1/../../x"), "Version field is not valid"),
}


@pytest.mark.parametrize("name", DAMAGED)
def test_a_damaged_input_is_named(name, newer, repo, tmp_path):
    data, message = DAMAGED[name]
    newer.write_bytes(data)
    before = support.snapshot(tmp_path)
    said = debgen("convert", newer, "-o", repo, status=2).stderr
    assert message in said and newer.name in said
    assert support.snapshot(tmp_path) == before


def test_links_that_leave_the_package_are_kept_and_not_followed(repo, tmp_path, code):
    private = tmp_path / "private"
    private.write_bytes(code)
    links = {f"{LIBDIR}/other.so": ("symlink", str(private))}
    deb = support.write_deb(tmp_path, "libfoo0", files=support.library_files(code) | links)
    debgen("convert", deb, "-o", repo)
    assert private.read_bytes() == code
    listing = subprocess.check_output(["dpkg-deb", "-c", debs.deb(repo, "libfoo0")])
    assert f"other.so -> {private}\n".encode() in listing


def test_nothing_in_an_input_is_executed(repo, tmp_path, code):
    script = f"#!/bin/sh\ntouch {tmp_path}/ran\n".encode()
    scripts = dict.fromkeys(("preinst", "postinst", "config"), script)
    files = support.library_files(code)
    deb = support.write_deb(tmp_path, "libfoo0", files=files, control_files=scripts)
    debgen("convert", deb, "-o", repo)
    assert not (tmp_path / "ran").exists()
    assert debs.control_file(repo, "libfoo0", "postinst").encode() == script


def test_root_is_not_needed(code, monkeypatch):
    """By name, with a umask that would hide the files from apt. They must still be root's."""
    need_root()
    convert = job.convert

    def as_nobody(*arguments):
        os.setgid(NOBODY)
        os.setuid(NOBODY)
        os.umask(0o077)
        return convert(*arguments)

    monkeypatch.setattr(job, "convert", as_nobody)
    with tempfile.TemporaryDirectory() as directory:
        home, repo = Path(directory), Path(directory, "repo")
        os.chown(home, NOBODY, NOBODY)
        # The checkout may lie in a home directory that is closed to others.
        monkeypatch.setattr(resources, "LICENSE", shutil.copy(resources.LICENSE, home))
        loader = Path(shutil.copy(portable.system_loader("amd64"), home))
        monkeypatch.setattr(portable, "system_loader", lambda _: loader)
        support.write_stack(home / "debian", code)
        source = f"deb [trusted=yes] file:{support.index(home / 'debian')} ./"
        env = support.apt_environment(home / "machine", source)
        debgen("convert", "libfoo0", "-o", repo, env={**env, "XDG_CACHE_HOME": home / "cache"})
        for path in (repo, *repo.rglob("*")):
            assert (path.stat().st_uid, path.stat().st_mode & 0o044) == (NOBODY, 0o044)
        for deb in repo.glob("*.deb"):
            for line in subprocess.check_output(["dpkg-deb", "-c", deb], text=True).splitlines():
                mode, owner = line.split()[:2]
                assert (mode[7], owner) == ("r", "root/root"), line


def test_owners_and_modes_are_kept(repo, tmp_path, code, monkeypatch):
    need_root()
    tree = tmp_path / "tree"
    subprocess.run(
        [
            "dpkg-deb",
            "-R",
            support.write_deb(tmp_path, "libfoo0", files=support.library_files(code)),
            tree,
        ],
        check=True,
    )
    (tree / "usr/helper").touch()
    os.chown(tree / "usr/helper", 0, 44)
    (tree / "usr/helper").chmod(0o2750)
    deb = tmp_path / "owned.deb"
    subprocess.run(["dpkg-deb", "--nocheck", "-b", tree, deb], check=True, capture_output=True)
    debgen("convert", deb, "-o", repo)
    listing = subprocess.check_output(["dpkg-deb", "-c", debs.deb(repo, "libfoo0")], text=True)
    others = [line.split()[:2] for line in listing.splitlines() if "root/root" not in line]
    assert others == [["-rwxr-s---", "root/video"]]

    monkeypatch.setattr(os, "geteuid", lambda: NOBODY)
    assert "under fakeroot" in debgen("convert", deb, "-o", tmp_path / "other", status=2).stderr


# Signing


def test_a_signed_repository_stays_signed(fat, newer, repo, tmp_path, signing_key):
    printed = debgen("convert", fat, "-o", repo, "--sign", signing_key).stdout
    assert "signed-by=/etc/apt/keyrings/debgen-repo.asc" in printed
    trust = f"signed-by={shutil.copy(repo / 'key.asc', tmp_path)}"
    assert version_offered(repo, tmp_path, trust) == OLD
    debgen("convert", newer, "-o", repo)
    assert version_offered(repo, tmp_path, trust) == NEW

    release = repo / "InRelease"
    release.write_text(release.read_text().replace("Label: debgen", "Label: other"))
    with pytest.raises(AssertionError, match="signature"):
        version_offered(repo, tmp_path, trust)


def test_a_key_that_cannot_sign_stops_it_at_once(newer, repo, signing_key):
    before = support.snapshot(repo)
    said = debgen("convert", newer, "-o", repo, "--sign", "nobody@lab.example", status=2).stderr
    assert "cannot sign with nobody@lab.example" in said
    assert support.snapshot(repo) == before
