"""doctor and check judge kernel files as the library opens them, and not as they lie."""

import os

import pytest

from tests.formats.samples import bundle, code_object
from tests.support.cli import debgen

from . import trees
from .trees import FALLBACK, KERNELS, TUNED, below, causes, doctor, index, write

OWN = TUNED.format("gfx1100")
INDEX = "TensileLibrary_lazy_gfx1100.dat"
STORED = "../../../amdgpu-packs/libx-gfx11/0123456789.zst"
LT = "hipblaslt/library"


def without(files, *parts):
    return {path: data for path, data in files.items() if not any(part in path for part in parts)}


def renamed(files, old, new):
    return {path.replace(old, new): data for path, data in files.items()}


def in_own_directory(files):
    """As newer releases have them, but for the file that all ISAs share."""
    moved = {path: path.replace("library/", "library/gfx1100/") for path in files if "1100" in path}
    return {moved.get(path, path): data for path, data in files.items()}


def findings(tmp_path, files, fields=""):
    """check's lines about kernel files."""
    deb = trees.as_deb(tmp_path / "a.deb", files, fields)
    lines = debgen("check", "--suite=sid", deb, status=None).stdout.splitlines()
    return [line for line in lines if " isa-data-" in line or " gpu-code-damaged " in line]


ROCBLAS_FAULTS = {
    "no directory": (lambda f: without(f, "rocblas/"), "library/: this directory of kernel files"),
    "another version": (lambda f: renamed(f, "4.4.1", "4.4.0"), "4.4.1/library"),
    "no file of one ISA": (lambda f: without(f, "1100"), "lazy_gfx1100.dat: it is missing"),
    "no shared index": (lambda f: without(f, "fallback.dat"), "fallback.dat: it is missing"),
    "empty shared index": (lambda f: f | {f"{KERNELS}/{FALLBACK}.dat": b""}, "it is empty"),
    "no fallback at all": (lambda f: without(f, "fallback"), "fallback.dat: it is missing"),
    "no fallback code": (lambda f: without(f, "back_gfx1100"), "back_gfx1100.hsaco: it is missing"),
    "no trace of a part": (lambda f: without(f, OWN), f"{OWN}.dat: it is missing"),
    "no assembly kernels": (lambda f: without(f, f"{OWN}.co"), f"{OWN}.co: it is missing"),
    "no source kernels": (lambda f: without(f, f"{OWN}.hsaco"), f"{OWN}.hsaco: it is missing"),
    "no helper for any ISA": (lambda f: without(f, "Kernels.so"), "000-gfx1100.hsaco: it is miss"),
    "no index for any ISA": (lambda f: without(f, "_lazy_"), "lazy_gfx1100.dat: it is missing"),
    "generic names": (lambda f: renamed(f, "gfx1100", "gfx11-generic"), "by the GPU's own name"),
    "dangling link": (
        lambda f: f | {f"{KERNELS}/{OWN}.co": ("symlink", "/nix/store/gone")}, "leads nowhere"
    ),
    "link into a package that the build lacks": (
        lambda f: f | {f"{KERNELS}/{OWN}.co": ("symlink", STORED)},
        "libx-gfx11 has it",
    ),
    "link to itself": (
        lambda f: f | {f"{KERNELS}/{OWN}.dat": ("symlink", f"{OWN}.dat")}, "leads nowhere"
    ),
    "another GPU's index": (
        lambda f: f | {f"{KERNELS}/{INDEX}": ("symlink", INDEX.replace("1100", "1030"))},
        "it holds gfx1030",
    ),
    "index cut short": (
        lambda f: f | {f"{KERNELS}/{OWN}.dat": index(source=[False])[:-12]}, "cut short"
    ),
    "lazy index without its last byte": (
        lambda f: f | {f"{KERNELS}/{INDEX}": f[f"{KERNELS}/{INDEX}"][:-1]}, "cut short"
    ),
    "junk for the index": (lambda f: f | {f"{KERNELS}/{INDEX}": b"junk" * 99}, "not an index"),
    "junk for a part": (lambda f: f | {f"{KERNELS}/{OWN}.dat": b"\x85junk" * 99}, "not an index"),
    "LFS pointer": (
        lambda f: f | {f"{KERNELS}/{OWN}.dat": b"version https://git-lfs.github.com/spec/v1"}, "LFS"
    ),
    "empty directory for the ISA": (lambda f: f | {f"{KERNELS}/gfx1100": None}, "looks only in"),
    "shared file left above": (in_own_directory, "the library does not look in"),
    "library is a dangling link": (lambda f: without(f, "so.4.4"), "leads nowhere"),
    "library is empty": (lambda f: f | {"librocblas.so.4.4": b""}, "it is not a library"),
}  # fmt: skip
HIPBLASLT_FAULTS = {
    "no directory": (lambda f: without(f, LT), "this directory of kernel files is missing"),
    "no file of one ISA": (lambda f: without(f, "1100"), "lazy_gfx1100.dat: it is missing"),
    "no mapping": (lambda f: without(f, "Mapping"), "Mapping.dat: it is missing"),
    "no extensions": (lambda f: without(f, "ExtOp"), "ExtOpLibrary.dat: it is missing"),
    "no extension code": (lambda f: without(f, "extop_gfx1100"), "extop_gfx1100.co: it is missing"),
    "no transform": (lambda f: without(f, "Transform"), "Transform.hsaco: it is missing"),
}
FAULTS = [
    pytest.param(make, damage, cause, id=f"{make.__name__}: {name}")
    for make, faults in ((trees.rocblas, ROCBLAS_FAULTS), (trees.hipblaslt, HIPBLASLT_FAULTS))
    for name, (damage, cause) in faults.items()
]


@pytest.mark.parametrize(("make", "damage", "cause"), FAULTS)
def test_a_fault_is_named_by_both(tmp_path, linker, make, damage, cause):
    files = damage(make(linker))
    assert cause in causes(doctor(write(tmp_path / "lib", files), "--gpu=gfx1100", status=1))
    errors = [line for line in findings(tmp_path, files) if line.startswith("E:")]
    assert any(cause.removeprefix("library/: ") in line for line in errors), errors


def test_a_pipe_is_no_kernel_file(tmp_path, linker):
    lib = write(tmp_path, without(trees.rocblas(linker), f"{OWN}.co"))
    os.mkfifo(lib / KERNELS / f"{OWN}.co")
    assert "a pipe" in causes(doctor(lib, "--gpu=gfx1100", status=1))


def monolithic(files):
    """As trixie's rocBLAS. gfx1030 has no tuned kernels here."""
    files = without(files, "_Type_", "_lazy_")
    tuned = ("gfx90a", "gfx1100")
    files[f"{KERNELS}/TensileLibrary.dat"] = index(source=[True, False], processors=tuned)
    return files | {f"{KERNELS}/TensileLibrary_{isa}.co": code_object(isa, 2000) for isa in tuned}


SOUND_LAYOUTS = {
    "as installed": lambda f: f,
    "one index": monolithic,
    "upstream's place": lambda f: renamed(f, "4.4.1/", ""),
    "an older version beside it": lambda f: f | {f"rocblas/4.3.0/library/{INDEX}": b"x"},
    "a directory for each ISA": lambda f: in_own_directory(f)
    | {f"{KERNELS}/gfx1100/{FALLBACK}.dat": ("symlink", f"../{FALLBACK}.dat")},
    "a linked directory": lambda f: renamed(f, "rocblas/", "store/")
    | {"rocblas": ("symlink", "store")},
}  # fmt: skip


@pytest.mark.parametrize("name", SOUND_LAYOUTS)
def test_a_sound_layout_raises_no_alarm(tmp_path, linker, name):
    files = SOUND_LAYOUTS[name](trees.rocblas(linker)) | trees.hipblaslt(linker)
    found = doctor(write(tmp_path / "lib", files), "--gpu", ",".join(trees.ISAS))
    assert [(each["name"], each["warnings"]) for each in found["libraries"]] == [
        ("libhipblaslt.so.1", []),
        ("librocblas.so.4.4", []),
    ]
    assert findings(tmp_path, files) == []


def test_one_index_names_the_isas_that_have_tuned_kernels(tmp_path, linker):
    lib = write(tmp_path, without(monolithic(trees.rocblas(linker)), "Library_gfx1100.co"))
    assert "Library_gfx1100.co: it is missing" in causes(doctor(lib, "--gpu=gfx1100", status=1))
    doctor(lib, "--gpu=gfx1030,gfx90a")


def test_a_library_that_tells_nothing_is_known_by_its_soname(tmp_path, linker):
    files = trees.rocblas(linker) | trees.hipblaslt(linker)
    files["librocblas.so.4.4"] = trees.library(linker, "librocblas.so.4", strings=())
    files["libhipblaslt.so.1"] = trees.library(linker, "libhipblaslt.so.1", (), strings=())
    doctor(write(tmp_path / "sound", files), "--gpu=gfx1100")
    lost = write(tmp_path / "lost", without(files, "rocblas/", "Mapping"))
    said = causes(doctor(lost, "--gpu=gfx1100", status=1))
    assert "rocblas/library/: this directory" in said and "Mapping.dat: it is missing" in said


def test_a_file_for_one_call_that_lacks_a_gpu_is_a_warning(tmp_path, linker):
    """As in sid's hipBLASLt, whose matmuls work all the same."""
    files = trees.hipblaslt(linker) | {f"{LT}/hipblasltTransform.hsaco": bundle(["gfx90a"])}
    (found,) = doctor(write(tmp_path, files), "--gpu=gfx90a,gfx1100")["libraries"]
    assert found["warnings"] == [f"calls that use {LT}/hipblasltTransform.hsaco fail on gfx1100"]


def test_rocblas_without_tensile_needs_no_files(tmp_path, linker):
    files = {"librocblas.so.4": trees.library(linker, "librocblas.so.4", strings=("rocBLAS",))}
    doctor(write(tmp_path, files), "--gpu=gfx1100")


@pytest.mark.parametrize(("lost", "level"), [("xnack-", "E"), ("xnack+", "W")])
def test_one_part_for_one_xnack_mode_leaves_the_other_without(tmp_path, linker, lost, level):
    files = without(trees.rocblas(linker), f"fallback_gfx90a-{lost}")
    lib = write(tmp_path / "lib", files)
    failing, working = ("0", "1") if lost == "xnack-" else ("1", "0")
    found = doctor(lib, "--gpu=gfx90a", status=1, env={"HSA_XNACK": failing})
    assert f"fallback_gfx90a-{lost}.hsaco: it is missing" in causes(found)
    (warning,) = doctor(lib, "--gpu=gfx90a", env={"HSA_XNACK": working})["libraries"][0]["warnings"]
    assert warning.startswith(f"with HSA_XNACK={failing} it would fail")
    (line,) = findings(tmp_path, files)
    assert line.startswith(level) and f"load only with HSA_XNACK={working}" in line


def test_a_link_without_kernel_files_beside_it_gets_a_warning(tmp_path, linker):
    files = below("libraries/lib", trees.rocblas(linker))
    files["devel/lib/librocblas.so.4"] = ("symlink", "../../libraries/lib/librocblas.so.4")
    (found,) = doctor(write(tmp_path / "venv", files), "--gpu=gfx1100")["libraries"]
    assert [warning.split(":")[0] for warning in found["warnings"]] == ["devel/lib/librocblas.so.4"]
    (line,) = findings(tmp_path, files)
    assert line.startswith("W:") and line.endswith("devel/lib/librocblas.so.4]")


@pytest.mark.parametrize("linked", ["files", "directories"])
@pytest.mark.parametrize("asked", [".", "view", "view/librocblas.so.4"])
def test_a_tree_of_links_is_judged(tmp_path, linker, linked, asked):
    files = trees.rocblas(linker)
    stores = {path: "kernels" if "/" in path else "host" for path in files}
    write(tmp_path, {f"{stores[path]}/{path}": data for path, data in files.items()})
    if linked == "directories":
        stores = {path.partition("/")[0]: store for path, store in stores.items()}
    write(tmp_path / "view", {p: ("symlink", tmp_path / store / p) for p, store in stores.items()})

    assert len(doctor(tmp_path / asked, "--gpu=gfx1100")["libraries"]) == 1
    debgen("inspect", "--gpu=gfx1100", tmp_path / asked)
    (tmp_path / "kernels" / KERNELS / f"{FALLBACK}.dat").unlink()
    assert "fallback.dat" in causes(doctor(tmp_path / asked, "--gpu=gfx1100", status=1))
    debgen("inspect", "--gpu=gfx1100", tmp_path / asked, status=1)


def test_kernel_files_in_a_package_of_the_same_build(tmp_path, linker):
    files = trees.rocblas(linker)
    needs = "Depends: libfoo-data (= 1:2.0-3)\n"
    (line,) = findings(tmp_path, without(files, "rocblas/"), needs)
    assert line.startswith("N: skipped") and "libfoo-data" in line


def aotriton(linker, *families):
    strings = ("aotriton.images", "amd-gfx90a/flash/attn_fwd.zip", "amd-gfx110x/flash/attn_fwd.zip")
    files = {f"aotriton.images/amd-{family}/flash/attn_fwd.zip": b"PK" for family in families}
    files["libtorch_hip.so"] = trees.library(linker, "libtorch_hip.so")
    return files | {"libaotriton_v2.so": trees.library(linker, "libaotriton_v2.so", (), strings)}


@pytest.mark.parametrize("left", [("gfx90a",), ()])
def test_aotriton_names_the_images_that_it_was_built_with(tmp_path, linker, left):
    assert findings(tmp_path, aotriton(linker, "gfx90a", "gfx110x")) == []
    files = aotriton(linker, *left)
    lib = write(tmp_path / "lib", files)
    assert "amd-gfx110x: it is missing" in causes(doctor(lib, "--gpu=gfx1100", status=1))
    assert "slower attention" in debgen("doctor", lib, "--gpu=gfx1030").stdout
    assert any("for gfx1100: amd-gfx110x" in line for line in findings(tmp_path, files))
