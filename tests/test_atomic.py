"""debgen.base.atomic: whole or not at all, after a kill and beside another run."""

import os
import signal
import subprocess
import sys

import pytest

from debgen.base import atomic
from debgen.base.errors import UserError
from tests.support.cli import ROOT

KILLED = {
    "file": "with atomic.new_file(path) as d: os.write(d, b'half'); die()",
    "directory": "with atomic.new_directory(path) as d: os.mkdir(d + '/x', 0o500); die()",
    "link": "os.rename = lambda *_: die(); atomic.new_link(path, path + '2')",
}


@pytest.mark.parametrize("kind", KILLED)
def test_the_next_writer_removes_what_a_killed_run_left(tmp_path, kind):
    (tmp_path / "result").write_text("old")
    (tmp_path / "notes.partial").write_text("the user's")
    start = "import os, sys; from debgen.base import atomic; path = sys.argv[1]\n"
    start += "def die(): os.kill(os.getpid(), 9)\n"
    command = [sys.executable, "-c", start + KILLED[kind], tmp_path / "result"]
    assert subprocess.run(command, cwd=ROOT, check=False).returncode == -signal.SIGKILL
    assert (tmp_path / "result").read_text() == "old"
    assert len(os.listdir(tmp_path)) == 3
    atomic.write_bytes(tmp_path / "result", b"new")
    assert sorted(os.listdir(tmp_path)) == ["notes.partial", "result"]
    assert (tmp_path / "result").read_text() == "new"


def test_a_living_writer_keeps_its_partial_result(tmp_path):
    with atomic.new_file(tmp_path / "a") as descriptor, atomic.new_directory(tmp_path / "b"):
        os.write(descriptor, b"whole")
        assert atomic.remove_leftovers(tmp_path) == []
    assert sorted(os.listdir(tmp_path)) == ["a", "b"]
    assert (tmp_path / "a").read_text() == "whole"


def test_a_failure_names_the_result_and_leaves_nothing(tmp_path):
    with pytest.raises(UserError, match="a: cannot write: full"), atomic.new_file(tmp_path / "a"):
        raise OSError(28, "full")
    assert os.listdir(tmp_path) == []


def test_a_second_holder_of_a_lock_is_told(tmp_path):
    def give_up():
        raise TimeoutError

    second = atomic.locked(tmp_path, give_up)
    with atomic.locked(tmp_path, give_up), pytest.raises(TimeoutError), second:
        pass
    with atomic.locked(tmp_path, give_up):
        pass
