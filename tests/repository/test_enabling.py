"""The commands that convert prints, run as printed."""

import json
import os
import tempfile
from pathlib import Path

import pytest

from debgen.repository import enabling
from tests.repository.machine import ALL, INSTALL, Machine
from tests.support.chroot import Chroot
from tests.support.cli import debgen
from tests.support.needs import need_root

pytestmark = pytest.mark.usefixtures("quick_loader")


@pytest.mark.chroot
def test_a_directory_that_users_can_write_is_copied_first(tmp_path, code):
    repo = tmp_path / "my repo é"
    with Chroot("trixie", shared=tmp_path) as chroot:
        machine = Machine(chroot, code)
        machine.run(f"{INSTALL} libfoo0")
        repo.mkdir()
        repo.chmod(0o777)
        answer = json.loads(debgen("convert", machine.debs[0], "-o", repo, "--json").stdout)
        assert answer["source"] is None
        script = "\n".join(answer["commands"]).replace(str(tmp_path), "/build")
        machine.run(script.replace("sudo ", ""))
        assert machine.versions()["libfoo0"] == "1.0-1a~packs1"
        assert machine.served() == ALL
        assert "file:/srv/debgen-my-repo--" in chroot.output("cat /etc/apt/sources.list.d/*")
        assert chroot.output("find /srv -perm /022 -o ! -user root") == ""


def test_the_copy_is_never_a_directory_that_users_can_write(tmp_path, monkeypatch):
    monkeypatch.setattr(enabling, "_COPY", f"{tmp_path}/{{}}")
    repo = tmp_path / "debgen-rocm"  # just where its copy would go
    repo.mkdir()
    repo.chmod(0o777)
    (trusted,) = [line for line in enabling.commands(repo, signed=False) if "trusted" in line]
    assert f"file:{repo}-copy ./" in trusted


def test_only_a_directory_that_is_wholly_roots_is_trusted(tmp_path):
    need_root()
    # tmp_path lies in /tmp, which everyone can write.
    assert enabling.source_line(tmp_path, signed=False) is None
    assert "signed-by" in enabling.source_line(tmp_path, signed=True)

    with tempfile.TemporaryDirectory(dir="/run") as directory:
        repo = Path(directory, "my repo")
        repo.mkdir(mode=0o755)
        (repo / "Packages").touch(mode=0o644)
        expected = f"deb [trusted=yes] file:{directory}/my%20repo ./"
        assert enabling.source_line(repo, signed=False) == expected
        for path in repo / "Packages", repo, repo.parent:
            os.chown(path, 65534, 0)
            assert enabling.source_line(repo, signed=False) is None
            os.chown(path, 0, 0)
