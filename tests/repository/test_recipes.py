"""The manual's recipes, as it prints them, with trixie's real rocRAND and the real loader.

Docker itself is not run: the Dockerfile's one command runs in a fresh trixie chroot.
"""

import re
import shlex

import pytest

from tests.pretend_gpu import RUNTIME, PretendGpus
from tests.repository.machine import blocks
from tests.source import debs
from tests.support.archive import mirror
from tests.support.chroot import Chroot
from tests.support.cli import debgen

pytestmark = pytest.mark.chroot

GROUPS = {f"librocrand1-{group}" for group in debs.FIVE_GROUPS}


@pytest.fixture(scope="module")
def convert(tmp_path_factory):
    """Runs a line of the manual. Both recipes share apt's lists."""
    mirror()
    env = {"XDG_CACHE_HOME": tmp_path_factory.mktemp("cache")}
    return lambda line, cwd: debgen(*shlex.split(line)[1:], cwd=cwd, env=env)


def kernels(chroot, *gpus):
    run = PretendGpus(chroot, *gpus).call("rocrand", "librocrand.so.1")
    assert run.isas_by_agent == {agent: {gpu} for agent, gpu in enumerate(gpus)}
    return [(one.agent, one.kernel) for one in run.dispatches]


def test_a_labs_repository_and_the_way_back(convert, signing_key, web_server, tmp_path):
    on_the_server, _each_night, on_each_machine = blocks("A lab's repository")
    convert(on_the_server.replace("/srv/", ""), tmp_path)
    with Chroot("trixie", packages=[*RUNTIME["trixie"], "librocrand1"]) as machine:
        fat = kernels(machine, "gfx1030", "gfx1100")
        machine.run("""echo 'Acquire::http::Proxy::127.0.0.1 "DIRECT";' >/etc/apt/apt.conf.d/lab""")
        machine.run(on_each_machine.replace("lab.example", web_server))
        installed = debs.installed(machine, "librocrand1*")
        assert installed == {"librocrand1", "librocrand1-gfx", *GROUPS}
        assert machine.output(f"dpkg --verify {' '.join(installed)} libamdgpu-packs1") == ""
        assert kernels(machine, "gfx1030", "gfx1100") == fat

        (way_back,) = blocks("The way back")
        machine.run("rm /etc/apt/sources.list.d/lab.list")
        machine.run("""echo 'APT::Get::Assume-Yes "true";' >/etc/apt/apt.conf.d/yes""")
        machine.run(way_back.replace("sudo ", ""))
        assert debs.installed(machine, "librocrand1*") == {"librocrand1"}
        assert kernels(machine, "gfx1030", "gfx1100") == fat


def test_a_container_image(convert, tmp_path):
    command, dockerfile = blocks("A container image")
    convert(command, tmp_path)
    with Chroot("trixie", packages=RUNTIME["trixie"], shared=tmp_path) as image:
        image.run(
            re.search(r"RUN --mount=source=repo,target=/build/repo (.*)", dockerfile, re.S)[1]
        )
        (tmp_path / "repo").rename(tmp_path / "unmounted")
        assert debs.installed(image, "librocrand1*") == {"librocrand1", "librocrand1-gfx11"}
        assert kernels(image, "gfx1100")
