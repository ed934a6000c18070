import json
import os
import re
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from debgen.base import resources
from debgen.base.errors import UserError
from debgen.machine import health
from tests.detect.system import DEBIAN, SPLIT, TRIPLET, System, invoke
from tests.support.archive import apt_environment
from tests.support.cli import ROOT, debgen
from tests.support.sysfs import CARDS, Card

UNKNOWN = Card("7fff", 0, 0, kfd=False)
HAWAII = Card("67b1", 0, 0, kfd=False)
OVERRIDE = "HSA_OVERRIDE_GFX_VERSION"


@pytest.mark.parametrize(
    ("cards", "status", "code", "groups"),
    [
        (["gfx1030"], "ok", 0, ["gfx10"]),
        (["gfx1030", "gfx1031"], "ok", 0, ["gfx10"]),
        (["gfx90c"], "ok", 0, ["gfx9-gcn"]),
        (["gfx1103", "gfx1030"], "mixed", 0, ["gfx10"]),
        (["gfx1030", "gfx1100"], "mixed", 0, ["gfx11", "gfx10"]),
        ([HAWAII, "gfx1036"], "ok", 0, ["gfx10"]),
        ([HAWAII], "unsupported", 1, []),
        ([Card("68f9", 0, 0, kfd=False)], "unsupported", 1, []),
        ([Card("7fff", 130100, 64)], "unsupported", 1, []),
        ([], "none", 1, []),
        ([UNKNOWN], "unknown", 3, []),
        ([UNKNOWN, "gfx1036"], "unknown", 3, []),
        ([UNKNOWN, "gfx1030"], "unknown", 3, ["gfx10"]),
    ],
)
def test_status_and_packages(tmp_path, cards, status, code, groups):
    system = System(tmp_path, *cards)
    answer = system.detect("libfoo0", "libbar1", status=code)
    packages = [f"{name}-{group}" for group in groups for name in ("libfoo0", "libbar1")]
    assert (answer["status"], answer["groups"], answer["packages"]) == (status, groups, packages)


def test_the_manuals_first_example(tmp_path):
    system = System(tmp_path, "gfx1031", suite="trixie")
    system.offer({"librocsparse0": None}, "Depends: libamdhip64-5", "Installed-Size: 1215488")
    printed = invoke("detect", "librocsparse0", *system.options).stdout
    assert f"$ debgen detect librocsparse0\n{printed}```" in (ROOT / "docs/choosing.md").read_text()


def test_one_screen(tmp_path):
    system = System(tmp_path, "gfx1103", "gfx1030")
    system.offer_split("libfoo0")
    assert invoke("detect", "libfoo0", *system.options).stdout.splitlines() == [
        "GPU 1:   Navi 21 (gfx1030), group gfx10",
        "GPU 0:   RDNA 3 GPU (gfx1103), group gfx11, integrated",
        "Package: libfoo0-gfx10",
        "Install: sudo apt install libfoo0-gfx10",
        "",
        "- libfoo0-gfx10 has code for gfx1030.",
        "- No package is chosen for the integrated RDNA 3 GPU (gfx1103). After installing, "
        "`debgen doctor` says whether programs must be kept from seeing it.",
    ]


@pytest.mark.parametrize(
    ("asked", "row"),
    [
        (["libfoo0"], "libfoo0-gfx11"),
        (["libfat0"], "libfat0-gfx11 (once split; not in apt yet)"),
        (["libnew0"], "libnew0-gfx11 (not in apt)"),
        ([], "LIBRARY-gfx11 (for each library that is split)"),
    ],
)
def test_the_report_always_names_the_group_and_its_package(tmp_path, asked, row):
    system = System(tmp_path, "gfx1100")
    system.offer_split("libfoo0")
    system.offer({"libfat0": DEBIAN})
    lines = invoke("detect", *asked, *system.options).stdout.splitlines()
    assert lines[:2] == ["GPU 0:   Navi 31 (gfx1100), group gfx11", f"Package: {row}"]


def test_json_of_a_gpu(tmp_path):
    assert System(tmp_path, "gfx1036").detect()["gpus"][0] == {
        "isa": "gfx1036", "group": "gfx10", "name": "RDNA 2 GPU", "integrated": True,
        "source": "kfd", "pci_id": "1002:164e", "address": "0000:03:00.0", "indexes": [0],
    }  # fmt: skip


@pytest.mark.parametrize(
    ("asked", "printed"),
    [
        ("LibFoo0-gfx8", "libfoo0-gfx11 libfoo0-gfx10"),
        ("libfat0", "libfat0"),
        ("editor", "editor"),
        ("libnew0", "libnew0-gfx11 libnew0-gfx10"),
        ("pytorch-rocm", "pytorch-rocm-gfx11 pytorch-rocm-gfx10"),
    ],
)
def test_quiet_prints_what_apt_can_install_or_else_name_and_group(tmp_path, asked, printed):
    system = System(tmp_path, "gfx1030", "gfx1100")
    system.offer_split("libfoo0")
    system.offer({"libfat0": DEBIAN, "editor": None})
    assert invoke("detect", "-q", asked, *system.options).stdout.split() == printed.split()


def test_quiet_without_apt(tmp_path):
    arguments = ("-q", "pytorch-rocm", "--gpu", "MI100", "--root", tmp_path)
    result = debgen("detect", *arguments, env={"PATH": str(tmp_path)})
    assert (result.stdout, "only a guess" in result.stderr) == ("pytorch-rocm-gfx9-cdna\n", True)


@pytest.mark.parametrize("card", ["gfx803", "gfx1031", "gfx1201", HAWAII, UNKNOWN])
def test_quiet_never_prints_nothing_and_succeeds(tmp_path, card):
    system = System(tmp_path, card)
    system.offer_split("libfoo0")
    system.offer({"libold0": "gfx803", "editor": None})
    system.offer({"needs": None}, "Depends: libold0")
    system.offer({"likes": None}, "Recommends: libold0")
    system.record("amdgpu-local", "Conflicts: amdgpu-code-gfx10")
    for asked in ([], ["libfoo0"], ["needs"], ["likes"], ["editor"], ["unheard-of"]):
        result = invoke("detect", "-q", *asked, *system.options, status=None)
        assert bool(result.stdout) == (result.exit_code == 0), asked


@pytest.mark.parametrize("asked", ["rocblas", "rocBLAS", "librocblas", "librocblas0"])
def test_the_packages_name_is_suggested(tmp_path, asked):
    system = System(tmp_path, "gfx1030")
    system.offer({"librocblas4": DEBIAN, "librocblas-dev": None})
    assert "Did you mean librocblas4?" in system.detect(asked)["text"]


def test_quiet_explains_a_failure_on_standard_error(tmp_path):
    result = debgen("detect", "-q", "libfoo0", *System(tmp_path, HAWAII).options, status=1)
    assert (result.stdout, "too old" in result.stderr) == ("", True)


def test_with_no_package(tmp_path):
    system = System(tmp_path, "gfx906")
    assert invoke("detect", "-q", *system.options).stdout == "gfx9-gcn\n"
    system.install("libfoo0", ["gfx9"], built={"gfx9": "gfx906 gfx90a"})
    system.record("libfoo0-gfx9", "Provides: amdgpu-code-gfx9", "X-ROCm-GPU-Architecture: gfx906")
    system.record("libfoo0", "X-ROCm-GPU-Architecture: gfx906")
    system.record("libbar1", f"X-ROCm-GPU-Architecture: {DEBIAN}")
    system.record("libbar1-tests", f"X-ROCm-GPU-Architecture: {DEBIAN}")
    system.record("librocfft0")
    system.record("libc6")
    names = invoke("detect", "-q", *system.options).stdout.split()
    assert names == ["libfoo0-gfx9", "libbar1", "librocfft0"]


def test_named_gpus(tmp_path):
    arguments = ("--root", tmp_path, "--gpu", "780m,1002:73bf", "MI250X", "libfoo0", "--json")
    assert invoke("detect", "-q", "--root", tmp_path, "--gpu", "680M", "7700S").stdout == "gfx11\n"
    answer = json.loads(invoke("detect", *arguments).stdout)
    assert answer["packages"] == ["libfoo0-gfx10", "libfoo0-gfx9-cdna"]
    assert "/dev/kfd" not in str(answer["advice"])
    result = invoke("detect", "--root", tmp_path, "--gpu", "RX 6750 GRE", status=3)
    assert "gfx1031 or gfx1032" in result.stdout
    result = invoke("detect", "--root", tmp_path, "--gpu", "1002:73fe", status=3)
    assert "does not list 1002:73fe" in result.stdout


def test_bad_usage(tmp_path):
    invoke("detect", "--gpu", "gfx1030", "--sysfs", tmp_path, status=2)
    invoke("detect", "--json", "--quiet", status=2)
    for gpu in ("gfx1030", "7900xtx", "MI250X", "RX 6800"):
        with pytest.raises(UserError, match=f'--gpu "{gpu}"'):
            invoke("detect", gpu)
    for word in ("libfoo0; ls", "report.txt"):
        with pytest.raises(UserError, match="not a package name"):
            invoke("detect", word)


def test_an_unsplit_package_is_what_gets_installed(tmp_path):
    system = System(tmp_path, "gfx1030", "gfx1100")
    system.offer({"libfoo1": DEBIAN})
    answer = system.detect("libfoo1")
    assert answer["packages"] == ["libfoo1-gfx11", "libfoo1-gfx10"]
    assert answer["install"] == ["libfoo1"]
    assert "Every GPU's code comes with libfoo1" in answer["text"]
    assert "ROCR_VISIBLE_DEVICES" not in answer["text"]
    assert "apt does not offer libfoo0. Did you mean libfoo1?" in system.detect("libfoo0")["text"]


@pytest.mark.parametrize(
    ("suite", "card", "field", "status", "advice"),
    [
        ("sid", "gfx1031", DEBIAN, 0, f"export {OVERRIDE}=10.3.0"),
        ("sid", "gfx90c", DEBIAN, 0, f"export {OVERRIDE}=9.0.0"),
        ("trixie", "gfx1031", DEBIAN, 0, "gfx1030, which runs on gfx1031 with no variable"),
        ("sid", "gfx1103", "gfx11-generic", 0, "gfx11-generic, which runs on gfx1103"),
        ("trixie", "gfx1103", "gfx11-generic", 1, "no code for gfx1103"),
        ("sid", "gfx1103", DEBIAN, 1, "no code for gfx1103"),
        ("sid", "gfx1201", DEBIAN, 1, "no code for gfx1201"),
        ("trixie", "gfx942", None, 0, "trixie does not usually build for gfx942"),
        ("bookworm", "gfx1100", None, 0, "HIP 5.2, in bookworm, does not know gfx1100"),
    ],
)
def test_whether_there_is_code(tmp_path, suite, card, field, status, advice):
    system = System(tmp_path, card, suite=suite)
    system.offer({"libfoo0": field})
    answer = system.detect("libfoo0", status=status)
    assert advice in answer["text"]
    assert bool(answer["install"]) == (status == 0)


def test_the_installed_runtime_outranks_the_release(tmp_path):
    system = System(tmp_path, "gfx1031", suite="trixie")
    system.offer({"libfoo0": DEBIAN})
    system.write(f"usr/lib/{TRIPLET}/libamdhip64.so.6.4.43484", "")
    assert f"export {OVERRIDE}" in system.detect("libfoo0")["text"]
    assert OVERRIDE not in system.detect("libfoo0", "--suite", "trixie")["text"]


def test_the_groups_that_exist_decide(tmp_path):
    system = System(tmp_path, "gfx906", "gfx90a")
    system.offer_split("libfoo0", {"gfx9": "gfx906 gfx90a"})
    system.offer_split("libbar0", {"gfx10": "gfx1030"})
    answer = system.detect("libfoo0")
    assert answer["packages"] == ["libfoo0-gfx9"]
    assert "debgen run" not in answer["text"]
    assert "ROCR_VISIBLE_DEVICES" not in answer["text"]
    answer = system.detect("libfoo0", "libbar0", status=1)
    assert "libbar0 has no group package for gfx90a" in answer["text"]


def test_a_gpu_with_code_outranks_a_larger_one(tmp_path):
    system = System(tmp_path, "gfx1201", "gfx1036")
    system.install("libfoo0", ["gfx10"], built={"gfx10": "gfx1036"})
    result = debgen("detect", "-q", *system.options)
    assert result.stdout == "libfoo0-gfx10\n"
    assert "no group package for gfx1201" in result.stderr


@pytest.mark.parametrize(
    ("card", "value", "advice"),
    [
        ("gfx1100", "10.3.0", "looks wrong"),
        ("gfx1031", "11.0.0", f"or use {OVERRIDE}=10.3.0"),
        ("gfx90a", "9.0.a", "names no ISA"),
        ("gfx1030", "", "names no ISA"),
        ("gfx90a", "9.0.10", None),
        ("gfx1031", "10.3.0", None),
    ],
)
def test_an_override_that_is_set(tmp_path, card, value, advice):
    text = System(tmp_path, card).detect(env={OVERRIDE: value})["text"]
    assert advice in text if advice else "nset it" not in text


def test_gfx803(tmp_path):
    text = System(tmp_path, "gfx803").detect()["text"]
    assert all(part in text for part in ("wrong results", "dropped"))
    assert "ROC_ENABLE_PRE_VEGA" not in text  # HIP ignores it: see test_visible.py


@pytest.mark.parametrize(
    ("suite", "env", "advice"),
    [
        ("sid", {f"{OVERRIDE}_2": "10.3.0"}, None),
        ("sid", {f"{OVERRIDE}_1": "10.3.0"}, f"{OVERRIDE}_1=10.3.0 looks wrong"),
        ("sid", {OVERRIDE: "10.3.0"}, "makes the gfx1100 GPU run gfx1030 code"),
        ("sid", {OVERRIDE: "10.3.0", f"{OVERRIDE}_1": "11.0.0"}, None),
        ("sid", {f"{OVERRIDE}_0": "10.3.0"}, f"{OVERRIDE}_2 is for Navi 22 (gfx1031)"),
        ("trixie", {f"{OVERRIDE}_2": "10.3.0"}, f"in trixie, ignores {OVERRIDE}_2"),
    ],
)
def test_an_override_for_one_gpu(tmp_path, suite, env, advice):
    lines = System(tmp_path, "gfx1100", "gfx1031", suite=suite).detect(env=env)["advice"]
    about_it = "\n".join(line for line in lines if not line.startswith("Few libraries"))
    assert advice in about_it if advice else about_it == ""


@pytest.mark.parametrize("variable", ["ROCR_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"])
def test_a_variable_that_leaves_only_the_integrated_gpu(tmp_path, variable):
    system = System(tmp_path, "gfx1036", "gfx1100")
    assert f"{variable}='0' hides Navi 31" in system.detect(env={variable: "0"})["text"]
    assert "hides" not in system.detect(env={variable: "1"})["text"]


def test_ubuntus_hip_7_is_judged_as_experimentals(tmp_path):
    system = System(tmp_path, "gfx906", suite="resolute")
    system.write(f"usr/lib/{TRIPLET}/libamdhip64.so.7.1.52801", "")
    system.offer({"libfoo0": "gfx9-generic"})
    assert "no code for gfx906" in system.detect("libfoo0", status=1)["text"]
    system.detect("libfoo0", "--suite", "sid")


def test_a_near_gpu_needs_no_override_once_a_listed_library_is_packed(tmp_path):
    system = System(tmp_path, "gfx1031")
    system.offer_split("libnear0")
    system.offer_split("libfoo0")
    system.offer({"libfat0-backend-hip": DEBIAN})
    options = ("--archmap", map_with_near_libraries(tmp_path, "libnear.so.0", "libfat-hip.so"))
    near, unlisted, fat = (
        system.detect(name, *options)["text"]
        for name in ("libnear0", "libfoo0", "libfat0-backend-hip")
    )
    assert "runs on gfx1031 with no variable" in near and OVERRIDE not in near
    assert f"runs on gfx1031 with `export {OVERRIDE}=10.3.0`" in unlisted
    assert "runs on gfx1031 once `sudo debgen setup` has packed it" in fat


def map_with_near_libraries(directory, *sonames):
    text = Path(resources.ARCHMAP).read_text().partition("\nlibraries:")[0]
    entries = "".join(f"  {soname}: {{near-gpus: said by a test}}\n" for soname in sonames)
    (directory / "map.yaml").write_text(f"{text}\nlibraries:\n{entries}")
    return directory / "map.yaml"


def offer_converted(system, version):
    """As `debgen convert` lays a library out."""
    system.offer({"libfoo0": DEBIAN}, "Depends: libfoo0-gfx | libfoo0-gfx10", version=version)
    system.offer({"libfoo0-gfx": DEBIAN}, "Depends: libfoo0-gfx10", version=version)
    system.offer({f"libfoo0-{group}": isas for group, isas in SPLIT.items()}, version=version)


def test_a_converted_repository_until_debians_update_replaces_it(tmp_path):
    system = System(tmp_path, "gfx1100")
    offer_converted(system, "1-1a~packs1")
    system.offer({"chat": None}, "Depends: libfoo0")
    for asked in ("libfoo0", "libfoo0-gfx"):
        assert system.detect(asked)["install"] == ["libfoo0-gfx11"]
    assert system.detect("chat")["install"] == ["chat", "libfoo0-gfx11"]
    system.offer({"libfoo0": DEBIAN}, version="1-2")
    assert system.detect("libfoo0")["install"] == ["libfoo0"]


def test_a_gpu_that_hip_ignores_is_not_the_main_one(tmp_path):
    halo = Card("1586", 110501, 80)
    system = System(tmp_path, halo, Card("73ff", 100302, 56), suite="trixie")
    system.install("libfoo0", ["gfx10"], built={"gfx10": "gfx1030", "gfx11": "gfx1151"})
    answer = system.detect()
    assert answer["packages"] == ["libfoo0-gfx10"]
    alone = invoke("detect", "-q", "--root", tmp_path, "--gpu", "gfx1151").stderr
    assert "does not know gfx1151" in alone


def test_the_release_alone_does_not_put_an_integrated_gpu_first(tmp_path):
    answer = System(tmp_path, "gfx1201", "gfx1036", suite="trixie").detect("libfoo0")
    assert answer["packages"] == ["libfoo0-gfx12"]
    assert "does not know gfx1201" in answer["text"]


def test_a_card_that_hip_ignores_need_not_be_hidden(tmp_path):
    system = System(tmp_path, "gfx1030", "gfx1201", suite="trixie")
    system.offer_split("libfoo0")
    text = system.detect("libfoo0")["text"]
    assert ("does not know gfx1201" in text, "ROCR_VISIBLE_DEVICES" in text) == (True, False)


def test_the_driver(tmp_path, monkeypatch):
    system = System(tmp_path, "gfx1030", replace(CARDS["gfx803"], kfd=False))
    assert "(gfx803) has no KFD node" in system.detect()["text"]
    assert "/dev/kfd" not in system.detect()["text"]
    with monkeypatch.context() as patch:  # root may open anything
        patch.setattr(health.os, "access", lambda path, mode: mode == os.R_OK)
        assert "usermod -aG render,video" in system.detect()["text"]
    shutil.rmtree(tmp_path / "dev")
    assert "--device /dev/kfd" in system.detect()["text"]
    shutil.rmtree(system.sysfs / "class")
    assert "modprobe amdgpu" in system.detect()["text"]


@pytest.mark.long
def test_against_sids_real_package_list():
    def detect(gpu, status):
        arguments = ("librocsparse1", "--json", "--suite", "sid", "--gpu", gpu)
        result = debgen("detect", *arguments, env=apt_environment("sid"), status=status)
        answer = json.loads(result.stdout)
        return answer["install"], " ".join(answer["advice"])

    install, advice = detect("RX 6800 XT", 0)
    assert (install, "has code for gfx1030" in advice) == (["librocsparse1"], True)
    install, advice = detect("gfx802", 1)
    assert (install, "has no code for gfx802" in advice) == ([], True)


def test_an_application_in_sids_real_package_list():
    arguments = ("llama.cpp", "--suite", "sid", "--gpu", "RX 7900 XTX")
    output = debgen("detect", *arguments, env=apt_environment("sid")).stdout
    assert "sudo apt install llama.cpp libggml0-backend-hip\n" in output
    assert re.search(r"librocblas\d+ \([\d,]+ MiB\).*sudo debgen setup --gpu gfx1100", output)


@pytest.mark.parametrize(
    ("suite", "package"), [("trixie", "librocsparse0"), ("sid", "librocsparse1")]
)
def test_apt_installs_what_quiet_prints_on_debian_as_it_is(suite, package):
    env = apt_environment(suite)
    names = debgen("detect", "-q", package, "--suite", suite, "--gpu", "RX 6800", env=env).stdout
    plan = subprocess.check_output(["apt-get", "-s", "install", *names.split()], env=env, text=True)
    assert f"Inst {package} " in plan
