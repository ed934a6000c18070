"""The manual's recipes for containers and clusters, run as they are printed, with no GPU."""

import re

import pytest

from tests.pretend_gpu import RUNTIME, PretendGpus
from tests.support.cli import ROOT

from .machine import Machine

pytestmark = [pytest.mark.chroot, pytest.mark.long]


def recipe(page, heading):
    """The commands of the first block below a heading."""
    text = (ROOT / "docs" / page).read_text().partition(f"\n## {heading}\n")[2]
    block = re.search(r"```\w+\n(.*?)```", text, re.DOTALL)[1]
    return re.sub(r"(?m)^(RUN|sudo) ", "", block)


def rocrand_runs_on(machine, *gpus):
    return {
        gpu
        for gpu in gpus
        if PretendGpus(machine, gpu).call("rocrand", "librocrand.so.1", check=False).dispatches
    }


def test_a_container_with_debians_packages():
    with Machine("trixie", *RUNTIME["trixie"]) as machine:
        machine.say(recipe("setup.md", "A container image"))
        assert rocrand_runs_on(machine, "gfx908", "gfx90a") == {"gfx90a"}


def test_a_cluster():
    ask, keep, share = recipe("setup.md", "A cluster").splitlines()
    with Machine("trixie", *RUNTIME["trixie"]) as machine:
        machine.apt("install librocrand1")
        machine.run("mkdir venv; cp -L /usr/lib/*/librocrand.so.1 venv")
        assert re.search(r"librocrand1 .* works works FAILS ", machine.say(ask, status=1))
        machine.say(keep)
        assert "Kept: gfx908, gfx90a" in machine.say(share)
        gpus = ("gfx906", "gfx908", "gfx90a")
        assert rocrand_runs_on(machine, *gpus) == {"gfx908", "gfx90a"}
        machine.say(f"{keep},MI50")
        assert rocrand_runs_on(machine, *gpus) == set(gpus)
