"""What a library gets from the loader when it opens one of Tensile's files."""

import shutil
import subprocess

import pytest

from debgen.formats.stub import Remedy
from debgen.packs.cutter import Settings
from tests.support.needs import need_tools

from .standin import CONTENTS, KERNELS, SHIPPED, repetitive
from .support import install, only, pack, split_up

CODE = "TensileLibrary_Type_SS_gfx1030.co"
INDEX = "TensileLibrary_lazy_gfx1030.dat"
STOPPED = 69


def assert_stopped(result, *words):
    message = result.stderr.decode()
    assert (result.returncode, result.stdout) == (STOPPED, b""), message
    assert all(word in message for word in words), message


@pytest.mark.parametrize("how", ["ifstream", "filebuf", "module"])
@pytest.mark.parametrize("layout", ["in place", "split", "copied"])
def test_the_library_gets_the_plain_contents(stand_in, root, layout, how):
    if layout == "in place":
        pack(root)
    else:
        split_up(root)
        install(root, "gfx9-cdna", "gfx10", "gfx11")
    if layout == "copied":
        root = shutil.copytree(root, root.with_name("copy"))
        shutil.rmtree(next(root.rglob("amdgpu-packs")))
    for name, expected in {**SHIPPED, **CONTENTS}.items():
        if how != "module" or not name.endswith(".dat"):
            assert stand_in.read(root, name, how).stdout == expected, name


def test_zstd_itself_gives_the_plain_file(root):
    need_tools("zstd")
    pack(root)
    packed = (root / KERNELS / CODE).read_bytes()
    assert subprocess.check_output(["zstd", "-d"], input=packed) == CONTENTS[CODE]


def test_a_users_own_plain_files_still_open(stand_in, root):
    pack(root)
    (root / KERNELS / CODE).write_bytes(SHIPPED["extop_gfx1100.co"])
    assert stand_in.read(root, CODE).stdout == SHIPPED["extop_gfx1100.co"]


@pytest.mark.parametrize("compress", [True, False])
@pytest.mark.parametrize("how", ["ifstream", "module", "access", "glob"])
def test_a_group_that_is_not_installed_is_named(stand_in, root, how, compress):
    split_up(root, Settings(compress=compress), behind_links=True)
    install(root, "gfx11")
    result = stand_in.read(root, "*gfx1030*co" if how == "glob" else CODE, how)
    assert_stopped(result, "it is not installed; install librocblas4-gfx10")


def test_a_gpu_that_was_left_out_gets_the_remedy(stand_in, root):
    remedy = Remedy(missing="run: sudo debgen setup", damaged="run something else")
    pack(root)
    pack(root, Settings(remedy=remedy), keep=only("gfx1100"))
    assert_stopped(stand_in.read(root, CODE), "left out; run: sudo debgen setup")
    assert stand_in.read(root, "extop_gfx1100.co").stdout == CONTENTS["extop_gfx1100.co"]


DAMAGES = {
    "emptied": lambda data: b"",
    "cut short": lambda data: data[:-1],
    "only its header": lambda data: data[: data.index(b"\x28\xb5\x2f\xfd")],
    "zeroed": lambda data: bytes(len(data)),
    "first byte": lambda data: b"\x82" + data[1:],
    "a bit in its code": lambda data: data[:-99] + bytes([data[-99] ^ 1]) + data[-98:],
    "with a tail": lambda data: data + b"more",
}


@pytest.mark.parametrize("damage", DAMAGES)
@pytest.mark.parametrize(("is_split", "package"), [(False, "librocblas4"), (True, "-gfx10")])
def test_a_damaged_file_names_its_package(stand_in, root, damage, is_split, package):
    if is_split:
        split_up(root)
        install(root, "gfx10")
    else:
        pack(root)
    file = root / KERNELS / CODE
    file.write_bytes(DAMAGES[damage](file.read_bytes()))
    assert_stopped(stand_in.read(root, CODE), CODE, "it is damaged; reinstall", f"{package}\n")


@pytest.mark.parametrize("name", [CODE, "TensileLibrary_Type_SS_fallback.dat"])
def test_a_lost_file_names_its_package(stand_in, root, name):
    pack(root)
    (root / KERNELS / name).unlink()
    assert_stopped(stand_in.read(root, name), "it is missing; reinstall librocblas4")


def test_a_lost_index_names_its_package_before_rocblas_aborts(stand_in, root):
    pack(root)
    (root / KERNELS / INDEX).unlink()
    assert_stopped(stand_in.read(root, INDEX, "access"), "it is missing; reinstall librocblas4")


@pytest.mark.parametrize("other", ["TensileLibrary_gfx1030.dat", "TensileLibrary.dat"])
def test_an_index_under_another_name_is_not_lost(stand_in, root, other):
    (root / KERNELS / INDEX).rename(root / KERNELS / other)
    pack(root)
    result = stand_in.read(root, INDEX, "access")
    assert (result.returncode, result.stderr) == (1, b"")


@pytest.mark.parametrize(
    ("name", "how"),
    [
        ("Kernels.so-000-gfx90a.hsaco", "ifstream"),  # Tensile goes on to each xnack setting.
        ("Kernels.so-000-gfx90a-xnack+.hsaco", "module"),
        ("TensileLibrary_lazy_gfx1201.dat", "ifstream"),  # hipBLASLt returns an error.
        ("TensileLibrary_gfx1030.dat", "access"),  # rocBLAS tries several names for its index.
        ("TensileLibrary_lazy_gfx1201.dat", "access"),
        ("tuning.csv", "ifstream"),
    ],
)
def test_a_library_may_look_for_what_was_never_there(stand_in, root, name, how):
    pack(root)
    result = stand_in.read(root, name, how)
    assert (result.returncode, result.stderr) == (1, b"")


def test_finding_no_kernels_at_all_stops_the_program(stand_in, root):
    """trixie's rocBLAS would go on, and return success from every gemm."""
    pack(root)
    assert_stopped(stand_in.read(root, "*gfx1102*co", "glob"), "no such kernel files")


FIRST, LAST = "Kernels.so-000-gfx906.hsaco", "TensileLibrary_gfx906.co"


def pack_with(root, files):
    """Add files for gfx906. Each holds a text: a kernel's name, or one that HIP refuses."""
    code = repetitive("gfx906")
    for name, text in files.items():
        (root / KERNELS / name).write_bytes(code[:1000] + text.ljust(20) + code[1020:])
    pack(root)


@pytest.mark.parametrize(
    "files",
    [
        {FIRST: b"the_kernel", LAST: b"another"},
        {FIRST: b"another", LAST: b"the_kernel"},
        {FIRST: b"other_xnack", LAST: b"the_kernel"},
        {FIRST: b"the_kernel", LAST: b"other_xnack"},
    ],
)
def test_losing_the_file_with_the_kernel_stops_the_program(stand_in, root, files):
    pack_with(root, files)
    result = stand_in.read(root, "*gfx906*co", "kernel")
    assert (result.returncode, result.stderr) == (0, b"")

    (root / KERNELS / (FIRST if files[FIRST] == b"the_kernel" else LAST)).unlink()
    result = stand_in.read(root, "*gfx906*co", "kernel")
    assert result.returncode == STOPPED
    assert b"none of these files" in result.stderr and b"reinstall librocblas4" in result.stderr


def test_a_gpu_may_have_only_one_code_file(stand_in, root):
    """gfx1010 has, in trixie."""
    pack_with(root, {FIRST: b"the_kernel"})
    result = stand_in.read(root, "*gfx906*co", "kernel")
    assert (result.returncode, result.stderr) == (0, b"")


def test_a_library_with_lazy_loading_may_miss_a_kernel(stand_in, root):
    pack(root)
    result = stand_in.read(root, "*gfx1030*co", "kernel")
    assert (result.returncode, result.stderr) == (1, b"")
