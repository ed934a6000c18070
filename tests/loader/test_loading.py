"""A cut file loads wherever, and however, the fat one did."""

import os
import subprocess

import pytest

from tests.formats.samples import bundle
from tests.support.needs import need_root
from tests.support.sysfs import write_sysfs

from .sample import PACKS, PATH, cut, cut_in_format_1, parse, real_code


def opened(toolchain, root, *flags_and_files):
    return subprocess.run(
        [toolchain.directory / "opener", *map(str, flags_and_files)],
        cwd=root,
        env={"LD_LIBRARY_PATH": toolchain.directory, "SAY_WHICH": "1"},
        capture_output=True,
        text=True,
        check=True,
    )


@pytest.mark.parametrize("binding", [os.RTLD_NOW, os.RTLD_LAZY], ids=["now", "lazy"])
@pytest.mark.parametrize(("depth", "hip"), [(0, "6"), (os.RTLD_DEEPBIND, "5")], ids=["", "deep"])
def test_of_two_runtimes_it_takes_the_one_that_the_fat_file_did(
    toolchain, tmp_path, binding, depth, hip
):
    file = toolchain.link(tmp_path / PATH, [bundle(["gfx1030"])], "-shared -Wl,-z,lazy", hip=5)
    steps = (os.RTLD_NOW | os.RTLD_GLOBAL, "libamdhip64.so.6", binding | depth, file)
    fat = parse(opened(toolchain, tmp_path, *steps).stdout)
    assert fat[0]["hip"] == hip
    cut(tmp_path)
    assert real_code(parse(opened(toolchain, tmp_path, *steps).stdout)) == fat


def test_so_does_a_file_of_format_1_that_has_a_bound_import(toolchain, tmp_path):
    other_import = ".data\n.quad hipGetErrorName"
    file = toolchain.link(tmp_path / PATH, [bundle(["gfx1030"])], hip=5, extra=other_import)
    cut_in_format_1(tmp_path, PATH)
    steps = (os.RTLD_NOW | os.RTLD_GLOBAL, "libamdhip64.so.6", os.RTLD_NOW | os.RTLD_DEEPBIND, file)
    assert parse(opened(toolchain, tmp_path, *steps).stdout)[0]["hip"] == "5"


def test_the_smallest_stack_is_enough_even_to_name_a_faulty_pack(toolchain, tmp_path):
    file = toolchain.link(tmp_path / PATH, [bundle(["gfx1030", "gfx1100"])])
    cut(tmp_path)
    write_sysfs(tmp_path / "sys", "gfx1030", "gfx1100")
    (tmp_path / PACKS / "gfx1100.pack").write_text("damaged")
    run = opened(toolchain, tmp_path, os.RTLD_NOW, file)
    assert list(real_code(parse(run.stdout))[0]) == ["hip", "gfx1030"]
    assert run.stderr.endswith("gfx1100.pack: it is cut short\n")


def test_packs_are_found_beside_the_link_that_the_file_was_loaded_by(toolchain, tmp_path):
    """As in a Nix profile or a Spack view, which link the files of several trees into one."""
    toolchain.link(tmp_path / "view" / PATH, [bundle()])
    fat = toolchain.run(tmp_path / "view").bundles
    cut(tmp_path / "view")
    (tmp_path / "view" / PATH).rename(tmp_path / "libfoo.so.0")
    (tmp_path / "view" / PATH).symlink_to(tmp_path / "libfoo.so.0")
    assert real_code(toolchain.run(tmp_path / "view").bundles) == fat


@pytest.mark.chroot  # It needs a mount namespace.
def test_a_program_finds_its_packs_without_proc(toolchain, tmp_path):
    need_root()
    toolchain.link(tmp_path / "usr/bin/foo", [bundle()], "-pie")
    fat = toolchain.run(tmp_path, "usr/bin/foo", program=True).bundles
    cut(tmp_path, "usr/bin/foo")
    hide = ["unshare", "--mount", "sh", "-ec", 'mount -t tmpfs none /proc; exec "$0"']
    run = toolchain.run(tmp_path, "usr/bin/foo", program=True, prefix=hide)
    assert (real_code(run.bundles), run.stderr) == (fat, "")
