"""No failure, kill or second run loses a maintainer's file."""

import itertools
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from debgen.base import atomic
from debgen.base.errors import UserError
from debgen.cli import cli
from debgen.source import build_settings, generate, journal
from debgen.source.tree import Tree, editing
from tests.killing import forked, killed_at
from tests.source.conftest import TWO_GROUPS, drop_gfx8, snapshot
from tests.support import toy
from tests.support.cli import ROOT, debgen
from tests.support.needs import need_root


@pytest.fixture(autouse=True)
def one_date(monkeypatch):
    """So that two runs write the same changelog entry."""
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "1790000000")


def prepare(root, command):
    """A tree in which the command has much to do. For generate, that is a new SONAME."""
    toy.write_library(root, targets=TWO_GROUPS)
    (root / "debian/libtoy0.symbols").write_text("libtoy.so.0 libtoy0 #MINVER#\n")
    if command != "init":
        debgen("init", root)
        toy.release(root)
    if command == "generate":
        toy.edit(root / "debian/debgen.yaml", "libtoy0", "libtoy1")
    return root


def planned_changes(monkeypatch, command, root):
    """Run a command in this process, and keep its changes in place of making them."""
    changes = []
    with monkeypatch.context() as patch:
        patch.setattr(journal, "apply", lambda _root, planned: changes.extend(planned))
        cli.main([command, str(root)], standalone_mode=False)
    return changes


@pytest.mark.parametrize("command", ["init", "generate", "revert"])
def test_a_kill_at_every_rename_and_unlink_loses_nothing(tmp_path, monkeypatch, command):
    monkeypatch.setattr(os, "fsync", lambda _descriptor: None)  # The machine stays up.
    original = prepare(tmp_path / "original", command)
    changes = planned_changes(monkeypatch, command, original)
    root = shutil.copytree(original, tmp_path / "toy")
    journal.apply(root, changes)
    before, after = snapshot(original), snapshot(root)
    assert len(changes) >= 4

    outcomes = []
    for step in itertools.count():
        shutil.rmtree(root)
        shutil.copytree(original, root)
        if not killed_at(step, lambda: journal.apply(root, changes)):
            break
        killed_at(step // 2, lambda: journal.recover(root))  # The rerun may be killed too.
        with editing(root):
            outcomes.append(snapshot(root))
        assert outcomes[-1] in (before, after), f"step {step}"
    assert outcomes.count(before) > len(changes)
    assert outcomes[-1] == after


@pytest.mark.parametrize("command", ["init", "generate", "revert"])
def test_the_command_finishes_after_its_own_kill(tmp_path, command):
    root = prepare(tmp_path / "killed/toy", command)
    expected = shutil.copytree(root, tmp_path / "whole/toy")
    debgen(command, expected)
    assert killed_at(3, forked(command, root))
    assert "was interrupted" in debgen("generate", "--check", root, status=2).stderr
    assert "was interrupted" in debgen("check", root, status=2).stderr
    with pytest.raises(UserError, match="was interrupted"):
        build_settings.read_build_settings(root)
    result = debgen(command, root)
    assert "Undid the unfinished change" in result.stdout + result.stderr
    assert snapshot(root) == snapshot(expected)


def test_an_edit_after_the_kill_is_not_undone(tmp_path):
    root = prepare(tmp_path / "toy", "init")
    assert killed_at(3, forked("init", root))
    with open(root / "debian/control", "a") as file:
        file.write("# Mine.\n")
    before = snapshot(root)
    assert "debian/control: debgen was interrupted" in debgen("init", root, status=2).stderr
    assert snapshot(root) == before


def test_the_copies_of_a_killed_release_are_not_removed(split):
    toy.write_files(split / journal.STAGING, {"3.old": "the only copy"})
    assert "an older debgen was interrupted" in debgen("generate", split, status=2).stderr
    assert (split / journal.STAGING / "3.old").exists()


def test_a_journal_cannot_reach_outside_debian(split):
    entry = {"path": "toy.c", "before": "", "after": ""}
    toy.write_files(
        split / journal.STAGING, {"journal.json": json.dumps({"version": 1, "files": [entry]})}
    )
    assert "outside debian/" in debgen("generate", split, status=2).stderr


@pytest.mark.parametrize("command", ["init", "generate", "revert"])
def test_runs_at_once_give_the_result_of_one(tmp_path, command):
    root = prepare(tmp_path / "many/toy", command)
    expected = shutil.copytree(root, tmp_path / "one/toy")
    debgen(command, expected)
    arguments = [sys.executable, "-m", "debgen", command, root]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with atomic.locked(root):  # So that all are at the start together.
        runs = [subprocess.Popen(arguments, cwd=ROOT, **pipes) for _ in range(3)]
        for run in runs:
            assert "Waiting for another debgen" in run.stdout.readline()
    assert not any("Traceback" in run.communicate()[0] for run in runs)
    assert 0 in [run.returncode for run in runs]
    assert snapshot(root) == snapshot(expected)


def test_a_file_saved_meanwhile_is_not_overwritten(unsplit):
    tree = Tree(unsplit)
    tree.edit("debian/control", tree.require("debian/control") + "# debgen's\n")
    (unsplit / "debian/control").write_text("the editor's")
    with pytest.raises(UserError, match="changed while debgen was running"):
        tree.commit()
    assert (unsplit / "debian/control").read_text() == "the editor's"


def test_sudo_leaves_the_files_to_their_owner(unsplit):
    need_root()
    subprocess.run(["chown", "-R", "1234:1235", unsplit], check=True)
    debgen("init", unsplit)
    assert (unsplit / "debian/debgen").is_dir()
    assert {(p.stat().st_uid, p.stat().st_gid) for p in unsplit.rglob("*")} == {(1234, 1235)}


@pytest.mark.parametrize("method", ["write_bytes", "replace"])
@pytest.mark.parametrize("error", [OSError(28, "No space left on device"), KeyboardInterrupt()])
def test_a_failed_write_leaves_the_tree_as_it_was(split, monkeypatch, method, error):
    drop_gfx8(split)
    before = snapshot(split)
    tree = Tree(split)
    generate.update(tree)
    real, calls = getattr(Path, method), []

    def fail_the_third(*arguments):
        calls.append(arguments)
        if len(calls) == 3:
            raise error
        return real(*arguments)

    monkeypatch.setattr(Path, method, fail_the_third)
    with pytest.raises((UserError, KeyboardInterrupt)):
        tree.commit()
    assert snapshot(split) == before


def test_a_signal_during_the_swap_waits_for_its_end(split, monkeypatch):
    drop_gfx8(split)
    tree = Tree(split)
    generate.update(tree)
    real = Path.replace

    def interrupt(*arguments):
        if arguments[0].suffix == ".after":
            signal.raise_signal(signal.SIGINT)
        return real(*arguments)

    monkeypatch.setattr(Path, "replace", interrupt)
    # A job that was started in the background inherits an ignored SIGINT.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            tree.commit()
    finally:
        signal.signal(signal.SIGINT, inherited)
    debgen("generate", "--check", split)
    assert ".debgen-staging" not in os.listdir(split / "debian")
