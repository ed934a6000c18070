"""Each fix that doctor prints is typed into a shell, and doctor is asked again."""

import importlib.util
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.formats import samples
from tests.support.cli import debgen
from tests.support.needs import need_root, need_tools
from tests.support.sysfs import write_sysfs

from . import trees
from .image import LIB, Image
from .test_kernel_files import in_own_directory, without
from .trees import FALLBACK, KERNELS, below, cure, doctor, write

OVERRIDE = "HSA_OVERRIDE_GFX_VERSION"


@pytest.mark.parametrize(
    ("suite", "cards", "env", "fix"),
    [
        ("sid", ["gfx1031"], {}, f"export {OVERRIDE}=10.3.0"),
        ("sid", ["gfx1031", "gfx1036"], {}, f"export {OVERRIDE}=10.3.0"),
        ("sid", ["gfx1031", "gfx1100"], {}, f"export {OVERRIDE}_1=10.3.0"),
        ("sid", ["gfx1031", "gfx1201"], {}, f"export {OVERRIDE}_1=10.3.0"),
        ("sid", ["gfx1100", "gfx1201"], {}, "export ROCR_VISIBLE_DEVICES=0"),
        ("sid", ["gfx1100"], {OVERRIDE: "10.3.0"}, f"unset {OVERRIDE}"),
        ("sid", ["gfx1100"], {OVERRIDE: "11.0.2"}, f"unset {OVERRIDE}"),
        ("sid", ["gfx906"], {OVERRIDE: "9.0.10"}, f"unset {OVERRIDE}"),
        ("sid", ["gfx1031"], {OVERRIDE: "gfx1030"}, f"export {OVERRIDE}=10.3.0"),
        ("sid", ["gfx90a"], {"HSA_XNACK": "1"}, "export HSA_XNACK=0"),
        ("trixie", ["gfx1100", "gfx1103"], {}, "export ROCR_VISIBLE_DEVICES=0"),
    ],
)
def test_a_variable(tmp_path, linker, suite, cards, env, fix):
    image = Image(tmp_path, *cards, suite=suite)
    for name in ("libbar.so.1", "libfoo.so.0"):
        code = trees.library(linker, name, ("gfx906", "gfx90a:xnack-", "gfx1030", "gfx1100"))
        image.install(name.replace(".so.", ""), {f"{LIB}/{name}": code})
    fixes = cure(image.root, "--sysfs", image.sysfs, env=env)
    assert fix in fixes and len(fixes) == 1 + (cards == ["gfx1031", "gfx1201"])


def test_a_variable_for_a_gpu_that_was_named(tmp_path, linker):
    assert cure(write(tmp_path, trees.rocblas(linker)), "--gpu=RX 6700 XT")


def test_a_directory_that_hides_the_right_one(tmp_path, linker):
    lib = write(tmp_path / "my lib", trees.rocblas(linker) | {f"{KERNELS}/gfx1100": None})
    assert cure(lib, "--gpu=gfx1100")[0].startswith("mv ")


def test_a_file_outside_the_directory_that_is_preferred(tmp_path, linker):
    lib = write(tmp_path / "my lib", in_own_directory(trees.rocblas(linker)))
    assert f"{FALLBACK}.dat" in cure(lib, "--gpu=gfx1100")[0]


def test_a_library_that_is_reached_through_a_link(tmp_path, linker):
    write(tmp_path / "libraries", trees.rocblas(linker))
    write(tmp_path / "devel", {"librocblas.so.4": ("symlink", "../libraries/librocblas.so.4")})
    assert cure(tmp_path / "devel", "--gpu=gfx1100")[0].startswith("ln -s ")


def test_a_variable_that_names_another_directory(tmp_path, linker):
    lib = write(tmp_path / "lib", trees.rocblas(linker))
    other = write(tmp_path / "other", trees.kernel_files(["gfx1030"]))
    env = {"ROCBLAS_TENSILE_LIBPATH": str(other)}
    doctor(lib, "--gpu=gfx1030", env=env)
    assert cure(lib, "--gpu=gfx1100", env=env) == ["unset ROCBLAS_TENSILE_LIBPATH"]
    shutil.rmtree(lib / "rocblas")
    doctor(lib, "--gpu=gfx1030", env=env)


def test_a_variable_that_names_a_whole_prefix_does_not_have_it_all_read(tmp_path, linker):
    lib = write(tmp_path / "lib", trees.rocblas(linker))
    prefix = write(tmp_path / "prefix", below("lib", trees.rocblas(linker)))
    tree = doctor(lib, "--gpu=gfx1100", status=1, env={"ROCBLAS_TENSILE_LIBPATH": str(prefix)})
    assert [each["name"] for each in tree["libraries"]] == ["librocblas.so.4.4"]


def test_a_library_that_was_copied_without_its_files_is_told_so(tmp_path, linker):
    lib = write(tmp_path / "lib", without(trees.rocblas(linker), "rocblas/"))
    sysfs = write_sysfs(tmp_path / "sys", "gfx1100", "gfx1030")
    text = debgen("doctor", lib, "--sysfs", sysfs, status=1).stdout
    assert text.endswith(f"from where librocblas.so.4.4 came from, to {lib}/{KERNELS}\n")
    assert "no command" not in text and "VISIBLE" not in text


@pytest.mark.parametrize("installer", ["pip", "pip from outside", "uv"])
def test_a_wheel_is_installed_again_by_what_the_venv_has(tmp_path, linker, installer):
    files = without(trees.rocblas(linker), "so.4.4")
    files["librocblas.so.4"] = trees.library(linker, "librocblas.so.4")
    wheel, venv = tmp_path / "foo-1-py3-none-any.whl", tmp_path / "my venv"
    wheel.write_bytes(samples.wheel(below("foo", files)))
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    (site,) = venv.glob("lib/*/site-packages")
    python = venv / "bin/python"
    if installer == "pip":  # Quicker than ensurepip.
        (site / "pip").symlink_to(importlib.util.find_spec("pip").submodule_search_locations[0])
    command = ["uv", "pip", "install", "--no-cache", "--python", python]
    if installer != "uv":
        command = ["pip", "--python", python, "install"]
    subprocess.run([sys.executable, "-m", *command, "-q", "--no-index", wheel], check=True)

    (site / "foo" / KERNELS / f"{FALLBACK}.dat").unlink()
    prelude = f'PATH="{Path(sys.executable).parent}:$PATH"'
    (fix,) = cure(venv, "--gpu=gfx1100", prelude=prelude)
    start = {"pip": f"'{python}' -m pip", "pip from outside": "python3 -m pip --python", "uv": "uv"}
    assert fix.startswith(start[installer])


@pytest.fixture
def apt(tmp_path):
    """Offers .debs to an image of its own, and gives the shell's `sudo apt` for that image."""
    need_root()
    need_tools("apt", "dpkg-scanpackages")
    root, pool = tmp_path / "root", tmp_path / "pool"
    directories = ["etc/apt/apt.conf.d", "etc/apt/preferences.d", "var/lib/dpkg/updates"]
    directories += ["var/lib/apt/lists/partial", "var/cache/apt/archives/partial", "var/log/apt"]
    write(root, dict.fromkeys([*directories, "var/lib/dpkg/info"]) | {"var/lib/dpkg/status": b""})
    (root / "etc/apt/sources.list").write_text(f"deb [trusted=yes] file:{pool} ./\n")
    (tmp_path / "apt.conf").write_text(
        f'Dir "{root}/"; APT::Get::Assume-Yes "true"; APT::Sandbox::User "root";\n'
        f'DPkg::Options {{ "--root={root}"; "--log=/dev/null"; "--force-unsafe-io"; }};\n'
    )
    prelude = f'sudo() {{ APT_CONFIG={tmp_path}/apt.conf "$@" >&2; }}'

    def install(files):
        top = write(tmp_path / "package", below(LIB, files))
        control = samples.CONTROL + "X-ROCm-GPU-Architecture: " + " ".join(trees.ISAS) + "\n"
        write(top, {"DEBIAN/control": control.encode()})
        pool.mkdir()
        script = f"""{prelude}
            (cd {top}; find usr -type f -exec md5sum {{}} + >DEBIAN/md5sums)
            dpkg-deb -Znone -b {top} {pool}; cd {pool}; dpkg-scanpackages . >Packages
            sudo apt update; sudo apt install libfoo0"""
        subprocess.run(["sh", "-ec", script], check=True, capture_output=True)
        return root, prelude

    return install


def test_apt_brings_back_what_a_package_has_lost(tmp_path, linker, apt):
    """No GPU is to be hidden for that, though another one works."""
    root, prelude = apt(trees.rocblas(linker))
    sysfs = write_sysfs(tmp_path / "sys", "gfx1030", "gfx1100")
    for path in (root / LIB / KERNELS).glob("*gfx1100*"):
        path.unlink()
    assert cure(root, "--sysfs", sysfs, prelude=prelude) == ["sudo apt install --reinstall libfoo0"]
    shutil.rmtree(root / LIB / "rocblas")
    assert cure(root, "--sysfs", sysfs, prelude=prelude) == ["sudo apt install --reinstall libfoo0"]


def test_a_package_that_was_built_wrong_is_not_installed_again(linker, apt):
    files = without(trees.rocblas(linker), "fallback_gfx1030")
    root, _ = apt(files | {f"{KERNELS}/Kernels.so-000-gfx1100.hsaco": b""})
    for gpu in ("gfx1030", "gfx1100"):
        found = doctor(root, f"--gpu={gpu}", status=1)
        assert found["fixes"] == [] and "report a bug" in found["libraries"][0]["gpus"][0]["advice"]
