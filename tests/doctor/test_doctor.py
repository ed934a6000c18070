"""`debgen doctor`, on trees of small libraries."""

import io
import json
import re
import shlex
import shutil
import zipfile
from dataclasses import replace

import pytest

from debgen.formats.model import Scan
from debgen.machine import setuprecord
from debgen.machine.doctor import survey
from debgen.machine.setuprecord import SetupRecord, SetupSettings, SlimmedPackage
from tests.formats import samples
from tests.formats.samples import FAT, MAP, bundle, compressed
from tests.formats.split import PACKS, install
from tests.support.cli import debgen
from tests.support.sysfs import write_sysfs

from .image import LIB, LOADER, Image
from .trees import doctor, write

FOO = f"{LIB}/libfoo.so.0"
TENSILE = f"{LIB}/rocblas/library"


@pytest.fixture(scope="module")
def only(linker):
    """The bytes of a library with code for these targets alone."""
    made = {}

    def make(*targets):
        if targets not in made:
            made[targets] = linker.link([bundle(targets)]).read_bytes()
        return made[targets]

    return make


def with_blas(directory, library, *cards, suite="sid"):
    image = Image(directory, *cards, suite=suite)
    image.install("libfoo0", {FOO: library.read_bytes(), **samples.tensile(TENSILE)})
    return image


def causes(tree):
    return "\n".join(c for each in tree["libraries"] for gpu in each["gpus"] for c in gpu["causes"])


def test_all_is_well_and_most_could_go(tmp_path, library):
    image = with_blas(tmp_path, library, "gfx1030")
    (found,) = image.doctor()["libraries"]
    assert (found["name"], found["gpus"][0]["uses"]) == ("libfoo0", ["gfx1030"])
    assert 6 * 42000 < found["saving"] < found["size"]
    assert re.search(r"To save about \d+ KiB, inside .*: sudo debgen setup\n", image.text())


def test_node_types_by_libraries(tmp_path, library, only):
    image = with_blas(tmp_path, library)
    image.install("libbar1", {f"{LIB}/libbar.so.1": only("gfx908", "gfx90a", "gfx942")})
    text = image.text("--gpu=MI100,MI210,MI300A", status=1)
    rows = [line.split() for line in text.splitlines()[2:5]]
    assert [[row[0], *row[-3:]] for row in rows] == [
        ["Library", "MI100", "MI210", "MI300A"],
        ["libbar1", "works", "works", "works"],
        ["libfoo0", "FAILS", "works", "FAILS"],
    ]
    assert "libfoo0 has no code for MI300A (gfx942):" in text and "no command fixes this" in text
    assert "VISIBLE_DEVICES" not in text and "return success without computing" in text


@pytest.mark.parametrize(
    ("path", "data", "cause"),
    [
        (f"{TENSILE}/Kernels.so-000-gfx1030.hsaco", b"", "it is empty"),
        (f"{TENSILE}/TensileLibrary_lazy_gfx1030.dat", None, "it is missing"),
        (f"{TENSILE}/TensileLibrary_Type_SS_fallback.dat", None, "it is missing"),
        (FOO, None, "it is missing"),
        (FOO, b"\x7fELF", "the ELF header ends"),
    ],
)
def test_a_lost_or_spoilt_file_is_reinstalled(tmp_path, library, path, data, cause):
    image = with_blas(tmp_path, library, "gfx1030")
    (image.root / path).unlink()
    image.write({} if data is None else {path: data})
    found = image.doctor(status=1)
    assert cause in causes(found) and found["fixes"] == ["sudo apt install --reinstall libfoo0"]


def test_another_gpus_file_is_not_missed(tmp_path, library):
    image = with_blas(tmp_path, library, "gfx1030")
    (image.root / TENSILE / "Kernels.so-000-gfx1100.hsaco").unlink()
    assert image.doctor()["fixes"] == []


@pytest.mark.parametrize(
    ("targets", "card", "setting"),
    [
        (("gfx1030",), "gfx1031", "HSA_OVERRIDE_GFX_VERSION=10.3.0"),
        (("gfx90a:xnack+",), "gfx90a", "HSA_XNACK=1"),
    ],
)
def test_a_variable_fixes_it(tmp_path, only, targets, card, setting):
    image = Image(tmp_path, card)
    image.install("libfoo0", {FOO: only(*targets)})
    assert image.doctor(status=1)["fixes"] == [f"export {setting}"]
    image.doctor(env=dict([setting.split("=")]))


@pytest.mark.parametrize("variable", ["HSA_OVERRIDE_GFX_VERSION", "HSA_OVERRIDE_GFX_VERSION_1"])
def test_an_override_that_the_map_does_not_list_is_not_said_to_work(tmp_path, only, variable):
    image, env = Image(tmp_path, "gfx1103"), {variable: "11.0.0"}
    image.install("libfoo0", {FOO: only("gfx1100")})
    text = image.text(env=env)
    assert "loads, may not work\n" in text and "has what is needed" not in text
    (warning,) = image.doctor(env=env)["libraries"][0]["warnings"]
    assert f"{variable}=11.0.0 looks wrong" in warning and warning in text
    said = debgen("detect", "libfoo0", "--root", image.root, "--sysfs", image.sysfs, env=env).stdout
    assert "libfoo0: loads on gfx1103" in said and warning in said


def test_a_variable_is_for_its_own_type_of_node(tmp_path, only):
    image = Image(tmp_path)
    image.install("libfoo0", {FOO: only("gfx908", "gfx1030")})
    assert image.doctor("--gpu=MI100,RX 6700 XT", status=1)["fixes"] == [
        "export HSA_OVERRIDE_GFX_VERSION=10.3.0  # only on RX 6700 XT nodes"
    ]


def test_the_installed_runtime_decides(tmp_path, library):
    image = with_blas(tmp_path, library, "gfx1031", suite="trixie")
    assert image.doctor()["libraries"][0]["gpus"][0]["uses"] == ["gfx1030"]
    image.doctor("--suite=sid", status=1)


@pytest.mark.parametrize(
    ("suite", "cards", "status", "card"),
    [
        ("sid", ("gfx1100", "gfx1103"), 0, 0),
        ("sid", ("gfx1103", "gfx1100"), 1, 1),
        ("trixie", ("gfx1100", "gfx1103"), 1, 0),
        ("sid", ("gfx1100", "gfx1201"), 1, 0),
    ],
)
def test_a_gpu_that_never_had_code_beside_one_that_works(
    tmp_path, library, suite, cards, status, card
):
    """An integrated one fails the check only where it takes the other down."""
    image = with_blas(tmp_path, library, *cards, suite=suite)
    assert f": export ROCR_VISIBLE_DEVICES={card}\n" in image.text(status=status)
    image.text(env={"ROCR_VISIBLE_DEVICES": str(card)})


def set_up_for_gfx1030(tmp_path, only, version="1", **settings):
    image = Image(tmp_path, "gfx1030")
    image.install("libfoo0", {FOO: only("gfx1030")}, version=version)
    dropped = tuple(target for target in FAT if target != "gfx1030")
    cut = SlimmedPackage("1", ("gfx1030",), dropped, False, {FOO: len(only("gfx1030"))}, ())
    setuprecord.write(
        SetupRecord(SetupSettings(("gfx1030",), **settings), {"libfoo0": cut}), image.root
    )
    return image


def test_a_swapped_card_after_setup(tmp_path, only):
    image = set_up_for_gfx1030(tmp_path, only)
    assert image.doctor()["changed_hardware"] is None
    image.swap("gfx1100")
    found = image.doctor(status=1)
    assert found["fixes"] == ["sudo debgen setup"] and "now has" in found["changed_hardware"]
    fixes = image.doctor("--gpu=gfx906", status=1)["fixes"]
    assert fixes == ["sudo debgen setup --gpu gfx1030,gfx906"]
    assert image.doctor("--gpu=gfx1201", status=1)["fixes"] == []


def test_a_gpu_that_setup_left_out_on_purpose(tmp_path, only):
    image = set_up_for_gfx1030(tmp_path, only, ignored=("gfx1100",))
    image.swap("gfx1100")
    assert image.doctor(status=1)["fixes"] == ["sudo debgen setup --detected"]
    image.swap("gfx1030", "gfx1100")
    assert image.doctor()["libraries"][0]["gpus"][0]["harmless"]


def test_an_upgrade_that_setup_has_not_seen(tmp_path, only):
    text = set_up_for_gfx1030(tmp_path, only, version="2").text()
    assert "works\n" in text and "Stale: libfoo0 was upgraded from 1" in text


def test_a_cut_of_the_last_release_is_to_be_packed(tmp_path, only):
    image = set_up_for_gfx1030(tmp_path, only)
    record = setuprecord.read(image.root)
    lossy = {"libfoo0": replace(record.packages["libfoo0"], lossy=True)}
    setuprecord.write(replace(record, packages=lossy), image.root)
    assert "without computing. To pack it, run `sudo debgen setup`." in image.text()


def test_what_setup_was_told_to_keep_is_no_saving(tmp_path, library):
    image = with_blas(tmp_path, library, "gfx1030")

    def saving(**settings):
        setuprecord.write(SetupRecord(SetupSettings(**settings)), image.root)
        return image.doctor()["libraries"][0]["saving"]

    everything = saving(named=True, all_gpus=True)
    assert saving(gpus=("gfx1030",)) > everything > saving(exclude=("libfoo*",)) == 0


def test_debug_information_that_setup_keeps_is_no_saving(tmp_path, linker):
    image = Image(tmp_path, "gfx1030")
    image.install("libfoo0", {FOO: linker.link([bundle(["gfx1030"], debug=16000)]).read_bytes()})
    savings = []
    for keep_debug in (False, True):
        settings = SetupSettings(gpus=("gfx1030",), keep_debug=keep_debug)
        setuprecord.write(SetupRecord(settings), image.root)
        savings.append(image.doctor()["libraries"][0]["saving"])
    assert savings[0] - savings[1] == 4000


def test_a_record_that_was_edited_by_hand(tmp_path, library):
    image = with_blas(tmp_path, library, "gfx1030")
    setuprecord.write(SetupRecord(SetupSettings(gpus=(1030,))), image.root)
    said = debgen("doctor", image.root, "--sysfs", image.sysfs, status=2).stderr
    assert "setup.json" in said and "gpus is not a list of names" in said


def test_a_record_that_has_the_size_saved_still_opens(tmp_path):
    entry = {"version": "1", "saved": 9}
    stored = {"format": 2, "settings": {}, "packages": {"libfoo0": entry}}
    write(tmp_path, {setuprecord.PATH: json.dumps(stored).encode()})
    assert setuprecord.read(tmp_path).packages == {"libfoo0": SlimmedPackage("1")}


def test_without_sysfs_the_remedy_is_given_once(tmp_path):
    assert (
        debgen("doctor", Image(tmp_path).root, "--sysfs", tmp_path, status=3).stderr.count("--gpu")
        == 1
    )


def test_without_a_gpu(tmp_path, library, only):
    with_blas(tmp_path / "plain", library).text(status=3)
    image = set_up_for_gfx1030(tmp_path, only)
    image.swap()
    assert image.doctor()["libraries"][0]["gpus"][0]["isa"] == "gfx1030"


def set_up_for_a_group(tmp_path, only, *groups):
    image = Image(tmp_path)
    image.install("libbar1", {f"{LIB}/libbar.so.1": only("gfx1100", "gfx1101")})
    image.install("libfoo0", {FOO: only("gfx1100")})
    setuprecord.write(SetupRecord(SetupSettings(groups=groups, named=True)), image.root)
    return image


def test_without_a_gpu_a_group_stands_for_those_that_it_was_built_for(tmp_path, only):
    image = set_up_for_a_group(tmp_path, only, "gfx11")
    rows = [line.split() for line in image.text().splitlines()[2:5]]
    assert rows[0][4:] == ["gfx1100", "gfx1101"]
    assert [" ".join(row[5:]) for row in rows[1:]] == ["works works", "works no code, harmless"]

    (image.root / FOO).unlink()
    image.install("libbaz2", {f"{LIB}/libbaz.so.2": only("gfx1030")})
    assert "libbaz2 has no code for gfx1100" in image.text(status=1)


def test_without_a_gpu_a_group_that_nothing_was_built_for_fails(tmp_path, only):
    image = set_up_for_a_group(tmp_path, only, "gfx11", "gfx12")
    assert "libfoo0 has no code for gfx1201" in image.text(status=1)


def test_a_groups_missing_packs_are_fixed_for_that_group(tmp_path, packages):
    image = Image(tmp_path)
    image.install_packs(packages, "gfx10")
    image.install("amdgpu-local", {}, "Conflicts: amdgpu-code-gfx11\n")
    setuprecord.write(SetupRecord(SetupSettings(groups=("gfx11",), named=True)), image.root)
    assert image.doctor(status=1)["fixes"] == ["sudo debgen setup --group gfx11"]


def test_a_slim_package_and_a_file_that_was_cut_by_hand(tmp_path, only):
    image = Image(tmp_path, "gfx1100")
    field = "X-ROCm-GPU-Architecture: gfx1030"
    image.install("libfoo0-slim", {FOO: only("gfx1030")}, f"{field}\n")
    image.install("libbar1", {f"{LIB}/libbar.so.1": only("gfx1030")}, f"{field} gfx1100\n")
    fixes = image.doctor(status=1)["fixes"]
    assert fixes == ["sudo apt install --reinstall libbar1", "sudo apt install libfoo0"]


def test_packs(tmp_path, packages):
    image = Image(tmp_path, "gfx1030", "gfx1100")
    image.install_packs(packages, "gfx10", "gfx9-gcn")
    found = image.doctor(status=1)
    (foo,) = found["libraries"]
    assert (foo["name"], found["fixes"]) == ("libfoo0", ["sudo apt install libfoo0-gfx11"])
    spare = (packages / "libfoo0-gfx9-gcn").rglob("*.pack")
    assert foo["saving"] == sum(path.stat().st_size for path in spare)

    image.install("amdgpu-local", {}, "Conflicts: amdgpu-code-gfx11\n")
    assert image.doctor(status=1)["fixes"] == ["sudo debgen setup"]

    image.swap("gfx1030")
    image.doctor()
    pack = image.root / PACKS / "gfx1030.pack"
    data = pack.read_bytes()
    pack.write_bytes(data[:-500] + bytes(9) + data[-491:])
    assert image.doctor(status=1)["fixes"] == ["sudo apt install --reinstall libfoo0-gfx10"]


def test_packs_outside_dpkg_save_what_was_promised(tmp_path, packages):
    tree = write(install(packages, tmp_path / "tree", "gfx10", "gfx11"), LOADER)

    def size():
        return sum(path.stat().st_size for path in tree.rglob("*") if path.is_file())

    before = size()
    (found,) = json.loads(debgen("doctor", "--json", tree, "--gpu=gfx1030").stdout)["trees"]
    debgen("slim", "--in-place", "--gpu=gfx1030", tree)
    assert found["libraries"][0]["saving"] == before - size() > 0


def test_compressed_bundles_on_sid_get_a_warning(tmp_path, linker):
    image = Image(tmp_path, "gfx1030")
    image.install("libfoo0", {FOO: linker.link([compressed(bundle())]).read_bytes()})
    assert "AMD_COMGR_CACHE=0" in image.text()


def test_a_venv_is_slimmed_by_the_printed_command_and_then_lacks_another_gpu(tmp_path, library):
    site = tmp_path / "my venv/lib/python3.11/site-packages"
    wheel = samples.wheel({"foo/libfoo.so": library.read_bytes(), **samples.tensile("foo/blas")})
    with zipfile.ZipFile(io.BytesIO(wheel)) as archive:
        archive.extractall(site)
    venv = site.parents[2]
    text = debgen("doctor", venv, "--gpu=gfx1030").stdout
    assert [line.split()[0] for line in text.splitlines()[3:5]] == ["foo/blas/", "foo/libfoo.so"]
    debgen(*shlex.split(text.splitlines()[-1].partition(": debgen ")[2]))
    assert doctor(venv, "--gpu=gfx1030")["libraries"][1]["saving"] == 0

    (tree,) = json.loads(debgen("doctor", "--json", venv, "--gpu=gfx1100", status=1).stdout)[
        "trees"
    ]
    assert tree["fixes"] == ["python3 -m pip install --force-reinstall --no-deps foo==1"]


def test_a_wheel_is_reinstalled_for_what_any_cut_took_from_that_wheel(tmp_path, library, only):
    wheel, site = tmp_path / "foo-1-py3-none-any.whl", tmp_path / "site"
    wheel.write_bytes(samples.wheel({"foo/libfoo.so": library.read_bytes()}))
    debgen("slim", wheel, "--gpu=gfx900,gfx906,gfx1100", "--in-place")
    debgen("slim", wheel, "--gpu=gfx906,gfx1100", "--in-place")
    shutil.unpack_archive(wheel, site, "zip")
    (site / "libbar.so").write_bytes(only("gfx908", "gfx1100"))
    debgen("slim", site, "--gpu=gfx1100", "--in-place")

    def fixes(gpu):
        said = debgen("doctor", "--json", site, "--gpu", gpu, status=1).stdout
        return json.loads(said)["trees"][0]["fixes"]

    reinstall = ["python3 -m pip install --force-reinstall --no-deps foo==1"]
    assert fixes("gfx1030") == fixes("gfx900") == fixes("gfx906") == reinstall
    assert fixes("gfx908") == []


def test_another_wheels_damaged_record_is_passed_over(tmp_path, library):
    damaged = {"a-1.dist-info/RECORD": b"x" * 200_000}
    doctor(write(tmp_path, {"libfoo.so": library.read_bytes(), **damaged}), "--gpu=gfx1030")


def test_the_saving_command_keeps_what_an_integrated_gpu_can_use(tmp_path, library):
    sysfs = write_sysfs(tmp_path / "sys", "gfx1100", "gfx1036")
    copy = shutil.copy(library, tmp_path / "libfoo.so")
    text = debgen("doctor", copy, "--sysfs", sysfs).stdout
    debgen(*shlex.split(text.splitlines()[-1].partition(": debgen ")[2]))
    (found,) = doctor(copy, "--gpu=gfx1030,gfx1100,gfx906", status=1)["libraries"]
    assert [gpu["loads"] for gpu in found["gpus"]] == [True, True, False]


def test_a_lone_library_a_damaged_one_and_a_package(tmp_path, library):
    debgen("doctor", library, "--gpu=gfx1030")
    debgen("doctor", library, "--gpu=gfx1201", status=1)
    assert "nothing was judged" in debgen("doctor", tmp_path, "--gpu=gfx1030", status=3).stdout
    (tmp_path / "cut.so").write_bytes(library.read_bytes()[:9000])
    assert "Not judged: cut.so" in debgen("doctor", tmp_path, "--gpu=gfx1030", status=2).stdout
    shutil.copy(library, tmp_path)
    said = debgen("doctor", tmp_path, "--gpu=gfx1030", "--json", status=2).stdout
    assert json.loads(said)["ok"] is False
    (tmp_path / "a.deb").write_bytes(samples.deb({}))
    assert "debgen inspect" in debgen("doctor", tmp_path / "a.deb", "--gpu=gfx906", status=2).stderr


def test_of_the_running_system_only_the_likely_places_are_read(tmp_path, library, monkeypatch):
    image = with_blas(tmp_path, library)
    data = library.read_bytes()
    image.write({"opt/rocm/lib/libx.so": data, "home/libnot.so": data})
    image.install("libfoo-dev", {f"{LIB}/libfoo.a": samples.ar([("a.o/", data)])})
    monkeypatch.setattr(survey, "_is_this_system", lambda _: True)
    tree = survey.read_tree(str(image.root), MAP, Scan(), {})
    assert [each.name for each in tree.libraries] == ["libfoo0", "opt/rocm/lib/libx.so"]
