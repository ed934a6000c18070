"""doctor on packed libraries: their loader, near GPUs, and compressed kernel files."""

import re
import shlex
import shutil

import pytest

from debgen.packs.interface import LOADER_SONAME
from tests.formats.samples import bundle
from tests.formats.split import IMPORT, LIBRARY, PACKS
from tests.loader.build import loader
from tests.packs import standin
from tests.packs.support import contents, install, only, pack, split_up
from tests.pretend_gpu import RUNTIME, PretendGpus
from tests.setup.machine import Machine
from tests.support.archive import unpacked_package
from tests.support.cli import debgen

from .image import LIB, LOADER, Image
from .trees import causes, cure, doctor, write

OVERRIDE = "export HSA_OVERRIDE_GFX_VERSION=10.3.0"


def fat(linker, soname):
    flags = f"-shared -Wl,-soname,{soname}"
    return linker.link([bundle(["gfx906", "gfx1030", "gfx1100"])], flags, extra=IMPORT).read_bytes()


def command_after(text, words):
    """The arguments of the debgen command on the line that starts so."""
    (line,) = [line for line in text.splitlines() if line.startswith(words)]
    return shlex.split(line.partition(": debgen ")[2])


def test_packing_serves_a_near_gpu_and_ends_the_advice_to_override(tmp_path, linker):
    lib = write(tmp_path, {"librocrand.so.1": fat(linker, "librocrand.so.1")})
    text = debgen("doctor", lib, "--gpu=gfx1031", status=1).stdout
    assert f"To fix: {OVERRIDE}\n" in text
    assert "once the library is packed" in debgen("inspect", "--gpu=gfx1031", lib, status=1).stdout

    said = debgen(*command_after(text, "To serve it from a neighbour's code"))
    assert "OVERRIDE" not in said.stdout + said.stderr
    assert doctor(lib, "--gpu=gfx1031")["libraries"][0]["gpus"][0]["uses"] == ["gfx1030"]
    assert "OVERRIDE" not in debgen("inspect", "--gpu=gfx1031", lib).stdout
    assert cure(lib, "--gpu=gfx1031", env={"AMDGPU_PACKS_NEAR": "0"}) == ["unset AMDGPU_PACKS_NEAR"]


def test_kernel_files_follow_their_library_to_a_near_gpu(root):
    said = debgen("slim", "--in-place", "--dry-run", "--gpu=gfx1031", root)
    assert "that runs with no variable to set" in said.stdout + said.stderr


def test_a_library_that_the_map_does_not_list_still_needs_the_override(tmp_path, linker):
    lib = write(tmp_path, {"libfoo.so.0": fat(linker, "libfoo.so.0")})
    assert "neighbour" not in debgen("doctor", lib, "--gpu=gfx1031", status=1).stdout
    debgen("slim", "--in-place", lib)
    assert cure(lib, "--gpu=gfx1031") == [OVERRIDE]


def test_the_code_for_an_override_may_have_to_be_installed_first(tmp_path, packages):
    image = Image(tmp_path, "gfx1031")
    image.install_packs(packages, "gfx11")
    assert image.doctor(status=1)["fixes"] == ["sudo apt install libfoo0-gfx10", OVERRIDE]


def test_a_carried_loader_goes_with_its_library(tmp_path, linker):
    lib = write(tmp_path / "lib", {"libfoo.so.0": fat(linker, "libfoo.so.0")})
    debgen("slim", "--in-place", "--gpu=gfx1030", lib)
    doctor(lib, "--gpu=gfx1030")
    assert "gfx1100 was left out" in causes(doctor(lib, "--gpu=gfx1100", status=1))

    view = write(tmp_path / "view", {"libfoo.so.0": ("symlink", "../lib/libfoo.so.0")})
    assert cure(view, "--gpu=gfx1030")[0].startswith("ln -s ")
    copy = shutil.copy(lib / "libfoo.so.0", tmp_path)
    assert "it needs the loader" in causes(doctor(copy, "--gpu=gfx1030", status=1))


def test_a_library_that_left_its_packs_and_its_loader_behind(tmp_path, packages):
    image = write(tmp_path, {LIBRARY: (packages / "libfoo0-common" / LIBRARY).read_bytes()})
    found = doctor(image, "--gpu=gfx1030", status=1)
    assert found["fixes"] == ["sudo apt install libfoo0-gfx10 libamdgpu-packs1"]


@pytest.mark.parametrize("asked", [".", "view"])
def test_packs_lie_beside_a_link_to_the_library(tmp_path, packages, asked):
    shutil.copytree(packages / "libfoo0-common", tmp_path / "host")
    shutil.copytree(packages / "libfoo0-gfx10", tmp_path / "code")
    stores = {LIBRARY: "host", f"{PACKS}/gfx1030.pack": "code"}
    write(tmp_path / "view", {p: ("symlink", tmp_path / store / p) for p, store in stores.items()})
    found = doctor(tmp_path / asked, "--gpu=gfx1030", env={"LD_LIBRARY_PATH": loader().parent})
    assert [each["gpus"][0]["uses"] for each in found["libraries"]] == [["gfx1030"]]
    said = causes(doctor(tmp_path / asked, "--gpu=gfx1030", status=1))
    assert said == f"it needs the loader, {LOADER_SONAME}, which is missing"


def test_packs_that_debians_update_has_left_over_are_no_library(tmp_path, packages, library):
    image = Image(tmp_path, "gfx1100")
    image.install("libfoo0", {LIBRARY: library.read_bytes()}, "Source: foo\nDepends: hiprtc\n")
    image.install("libfoo0-gfx10", contents(packages / "libfoo0-gfx10"), "Source: foo\n")
    assert [each["name"] for each in image.doctor()["libraries"]] == ["libfoo0"]


def test_compressed_kernel_files(tmp_path, stand_in):
    root = write(stand_in.tree(tmp_path / "root"), LOADER)
    pack(root, keep=only("gfx1030"))
    doctor(root, "--gpu=gfx1030")
    assert "it was left out" in causes(doctor(root, "--gpu=gfx1100", status=1))

    cut = (root / standin.LIBRARY).read_bytes()
    shutil.copy(stand_in.directory / "known.so", root / standin.LIBRARY)
    assert "has not been cut to read" in causes(doctor(root, "--gpu=gfx1030", status=1))

    (root / standin.LIBRARY).write_bytes(cut)
    file = root / standin.KERNELS / "TensileLibrary_Type_SS_gfx1030.dat"
    file.write_bytes(file.read_bytes()[:-4] + bytes(4))
    assert "does not unpack" in causes(doctor(root, "--gpu=gfx1030", status=1))


def test_kernel_files_in_a_group_package_that_is_not_installed(tmp_path, stand_in):
    root = write(stand_in.tree(tmp_path / "root"), LOADER)
    split_up(root)
    install(root, "gfx10")
    doctor(root, "--gpu=gfx1030")
    (fix,) = doctor(root, "--gpu=gfx1100", status=1)["fixes"]
    assert re.fullmatch(r"sudo apt install \S+-gfx11", fix)


@pytest.mark.parametrize("gpus", ["gfx1030", "gfx1030,gfx1201"])
@pytest.mark.chroot
def test_the_printed_command_saves_about_what_is_said(tmp_path, gpus):
    """Of all the libraries that it covers, and with no option to overrule slim."""
    shutil.copytree(
        unpacked_package("trixie", "librocrand1") / LIB, tmp_path / "lib", symlinks=True
    )

    def size():
        return sum(path.lstat().st_size for path in tmp_path.rglob("*"))

    before = size()
    text = debgen("doctor", tmp_path / "lib", "--gpu", gpus, status=None).stdout
    debgen(*command_after(text, "To save"))
    said = int(re.search(r"To save about (\d+) MiB", text)[1]) << 20
    assert said == pytest.approx(before - size(), rel=0.2) and "--allow-missing" not in text
    assert "To save" not in debgen("doctor", tmp_path / "lib", "--gpu", gpus, status=None).stdout


@pytest.mark.chroot
@pytest.mark.long
def test_setup_as_printed_serves_a_near_gpu_and_then_a_new_card():
    with Machine("sid", *RUNTIME["sid"]) as machine:
        machine.apt("install librocrand1")
        for card, line in ("gfx1031", "To serve it"), ("gfx1100", "To fix"):
            gpus = PretendGpus(machine, card)
            text = machine.run("debgen doctor", check=False).stdout
            machine.say(re.search(rf"^{line}.*: sudo (.*)", text, re.MULTILINE)[1] + " --yes")
            assert "To save" not in machine.say("debgen doctor")
            assert gpus.compute("rocrand", "librocrand.so.1").right_on == {0}
