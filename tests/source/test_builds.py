"""The ways in which a generated source gets built, and the guards that stop a wrong build."""

import subprocess

import pytest

from tests.formats import samples
from tests.source import debs, upstream
from tests.source.debs import LIBDIR
from tests.source.test_shapes import append
from tests.support import toy
from tests.support.chroot import Chroot, image
from tests.support.cli import debgen
from tests.support.sysfs import write_sysfs

pytestmark = pytest.mark.chroot

ARCH_PACKAGES = {"libtoy0", "libtoy0-common", "libtoy0-gfx9-gcn", "libtoy0-gfx10", "libtoy-dev"}


def take_debs(directory):
    contents = {path.name: path.read_bytes() for path in directory.glob("*.deb")}
    for name in contents:
        (directory / name).unlink()
    return contents


def failure(machine, tree, **options):
    result = toy.build(machine, tree, check=False, **options)
    assert result.returncode != 0
    assert not debs.built(machine.shared)
    return result.stdout


def test_source_indep_arch_and_a_second_build(machine, small):
    append(
        small / "debian/control",
        "\nPackage: libtoy-doc\nArchitecture: all\nDescription: documentation\n Text.\n",
    )
    append(small / "debian/rules", "\nexecute_after_dh_auto_build:\n\t:\n")
    subprocess.run(
        ["tar", "--exclude=debian", "-czf", "toy_1.0.orig.tar.gz", "toy"], cwd=small.parent
    )
    debgen("init", cwd=small)
    control = (small / "debian/control").read_text()

    toy.build(machine, small, "-A")
    assert list(take_debs(machine.shared)) == ["libtoy-doc_1.0-2_all.deb"]
    assert not list(small.glob("obj-*-gfx*"))
    toy.build(machine, small, "-B", env={"DEB_BUILD_OPTIONS": "nocheck"})
    assert {name for name in debs.built(machine.shared) if "dbgsym" not in name} == ARCH_PACKAGES
    first = take_debs(machine.shared)
    # This also proves the clean target: dpkg-source refuses a tree with leftovers.
    toy.build(machine, small, "-F", env={"DEB_BUILD_OPTIONS": ""})
    second = take_debs(machine.shared)
    assert second.pop("libtoy-doc_1.0-2_all.deb")
    assert first == second
    assert (small / "debian/control").read_text() == control

    toy.edit(small / "debian/rules", "gfx906;gfx1030", "$(shell touch list-was-read)")
    toy.build(machine, small, "-S")
    assert not (small / "list-was-read").exists()
    machine.run("dpkg-source -x toy_1.0-2.dsc unpacked; test -x unpacked/debian/debgen/select")


@pytest.mark.long
def test_a_binnmu_of_a_released_split(machine, small):
    debgen("init", cwd=small)
    toy.release(small)
    changelog = small / "debian/changelog"
    toy.edit(changelog, "(1.0-2) unstable", "(1.0-2~exp1) experimental")
    entry = toy.changelog_entry("toy", "1.0-2~exp1+b1").replace("medium", "low, binary-only=yes")
    changelog.write_text(f"{entry}\n{changelog.read_text()}")
    toy.build(machine, small, "-B")
    write_sysfs(machine.sysfs, "gfx1030")
    toy.offer(machine)
    machine.run("apt-get install -y libtoy-dev")
    assert "libtoy0-gfx10 (= 1.0-2~exp1+b1)" in debs.field(machine.shared, "libtoy0", "Depends")
    assert debs.call(machine, "libtoy.so.0", "toy_targets") == "gfx1030"
    news = machine.output(
        "dpkg-deb --fsys-tarfile libtoy0_*.deb | tar xO --wildcards '*/NEWS.Debian.gz' | gunzip"
    )
    assert news.startswith("toy (1.0-2~exp1) experimental;") and "ROCR_VISIBLE_DEVICES" in news


@pytest.mark.parametrize("own_override", [True, False])
@pytest.mark.long
def test_tests_run_only_on_a_gpu_of_the_first_group(machine, small, own_override):
    if own_override:
        append(small / "debian/rules", "\noverride_dh_auto_test-arch:\n\ttouch tests-ran\n")
    else:
        append(
            small / "CMakeLists.txt",
            "enable_testing()\nadd_test(NAME gpu COMMAND touch ${PROJECT_SOURCE_DIR}/tests-ran)\n",
        )
    debgen("init", cwd=small)
    machine.run("touch /dev/kfd")
    write_sysfs(machine.sysfs, "gfx1030")
    log = machine.run("cd toy; debian/rules build").stdout
    profiles = "pkg.toy.only pkg.toy.gfx10"
    assert "tests skipped" in log and f'DEB_BUILD_PROFILES="{profiles}"' in log
    assert not (small / "tests-ran").exists()

    toy.build(machine, small, env={"DEB_BUILD_PROFILES": profiles})
    assert (small / "tests-ran").exists()
    assert debs.built(machine.shared) == ARCH_PACKAGES - {"libtoy0-gfx9-gcn"}
    toy.offer(machine)
    machine.run("apt-get install -y libtoy0")
    assert debs.call(machine, "libtoy.so.0", "toy_targets") == "gfx1030"


@pytest.mark.long
def test_a_file_that_only_a_later_group_stages_must_be_installed(machine, small):
    append(
        small / "CMakeLists.txt",
        "if(gfx1030 IN_LIST AMDGPU_TARGETS)\ninstall(FILES toy.c DESTINATION share/a)\nendif()\n",
    )
    debgen("init", cwd=small)
    assert "usr/share/a/toy.c exists in debian/tmp but is not" in failure(machine, small)


@pytest.mark.long
def test_an_index_of_one_groups_isas_must_not_go_to_another_package(machine, small):
    append(
        small / "CMakeLists.txt",
        'file(WRITE ${PROJECT_BINARY_DIR}/index "${targets}")\n'
        "install(FILES ${PROJECT_BINARY_DIR}/index DESTINATION share/toy)\n",
    )
    append(small / "debian/libtoy-dev.install", "usr/share/toy\n")
    debgen("init", cwd=small)
    assert "index in libtoy-dev describes the build for gfx9-gcn only" in failure(machine, small)


@pytest.mark.long
def test_a_fix_up_in_rules_must_reach_every_group(machine, small):
    library = f"{LIBDIR}/libtoy.so.0.1"
    append(
        small / "debian/rules",
        f"\nexecute_after_dh_auto_install:\n\techo x >>debian/tmp/{library}\n",
    )
    debgen("init", cwd=small)
    assert "fixup hook" in failure(machine, small)
    append(small / "debian/debgen.yaml", f'hooks:\n  fixup: echo x >>"$DESTDIR/{library}"\n')
    debgen("generate", cwd=small)
    toy.build(machine, small, "-b -nc", env={"DEB_BUILD_OPTIONS": "nostrip"})
    assert (
        (small / f"debian/libtoy0-gfx10/{LIBDIR}/gfx10/libtoy.so.0.1").read_bytes().endswith(b"x\n")
    )


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("gfx1030", "gfx1030;gfx1100", "no package for gfx1100"),
        ("-- $(CMAKE_FLAGS)", "-- $(CMAKE_FLAGS) -DNEW=1", "run debgen generate"),
        ("%:", "override_dh_auto_build:\n\tdh_auto_build -- A=1\n%:", "changed its overrides"),
    ],
)
def test_rules_edited_without_generate_stop_the_build_early(machine, small, old, new, message):
    debgen("init", cwd=small)
    toy.edit(small / "debian/rules", old, new)
    assert message in failure(machine, small)
    assert not list(small.glob("obj-*"))


def test_compat_14_and_a_list_that_leaves_a_group_out(tmp_path):
    """It has the forms of debian/rules that make reads differently from us, too."""
    tree = toy.write_library(tmp_path / "toy", targets="gfx803;gfx906;gfx1030")
    toy.edit(tree / "debian/control", "(= 13)", "(= 14)")
    toy.edit(tree / "debian/rules", "-DAMDGPU", "-D AMDGPU")
    toy.edit(tree / "debian/rules", "-- $(CMAKE_FLAGS)", "-- $(CMAKE_FLAGS); # a comment")
    debgen("init", cwd=tree)
    toy.edit(tree / "debian/rules", "gfx803;", "")
    with Chroot("sid", "build", shared=tmp_path) as machine:
        # Until a level is declared stable, debhelper does not provide it as a package.
        log = toy.build(machine, tree, "-b -d", env={"DEB_BUILD_OPTIONS": ""}).stdout
        assert "libtoy0-gfx8: left out" in log
        assert {name for name in debs.built(tmp_path) if "dbgsym" not in name} == ARCH_PACKAGES
        assert "libtoy0-gfx10-dbgsym" in debs.built(tmp_path)
        assert "gfx8" not in debs.field(tmp_path, "libtoy0", "Depends")
        write_sysfs(machine.sysfs, "gfx1030")
        machine.run("dpkg -i libtoy0_*.deb libtoy0-common_*.deb libtoy0-gfx*[0n]_*.deb")
        assert debs.call(machine, "libtoy.so.0", "toy_targets") == "gfx1030"


def test_a_script_with_crlf_stops_the_build_early(machine, small):
    debgen("init", cwd=small)
    path = small / "debian/libtoy0-gfx10.postinst"
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert "postinst has CRLF line ends: run debgen generate" in failure(machine, small)


@pytest.mark.long
def test_a_package_of_test_programs_is_split(machine):
    """trixie's rocthrust: headers in an Architecture: all package, and its programs."""
    tree = upstream.unpack_packaging(machine.shared / "rocthrust", "trixie", "rocthrust")
    cmake = """
        cmake_minimum_required(VERSION 3.21)
        project(rocthrust CXX)
        find_package(hip REQUIRED)
        install(FILES test.cpp DESTINATION include/thrust)
        if(BUILD_TEST)
          add_executable(test_sort test.cpp)
          target_link_libraries(test_sort hip::device)
          install(TARGETS test_sort)
        endif()
        """
    files = {"CMakeLists.txt": cmake, "test.cpp": upstream.KERNEL + "int main() {}\n"}
    toy.write_files(tree, {**files, "debian/patches/series": ""})
    (tree / "debian/librocthrust-dev.install").write_text("usr/include\n")
    toy.edit(tree / "debian/rules", toy.TEN_ISAS, "gfx906;gfx1030")
    debgen("init", "--package", "librocthrust-tests", tree)
    toy.release(tree)
    toy.build(machine, tree, "-B -d")
    program = f"{LIBDIR}/gfx10/libexec/rocm/librocthrust-tests/test_sort"
    assert debs.isas(machine, "librocthrust-tests-gfx10", program) == {"gfx1030"}
    debgen("check", *machine.shared.glob("*.changes"))


def test_gpu_code_for_the_wrong_isas_stops_the_build(machine, small):
    """The first mistake is in the library, the second in a file of another package."""
    toy.write_files(small, {"kernel.hip": upstream.KERNEL})
    machine.run("cd toy; hipcc -fPIC --offload-arch=gfx906 -c kernel.hip")
    original = (small / "CMakeLists.txt").read_text()
    append(small / "CMakeLists.txt", "target_sources(toy PRIVATE kernel.o)\n")
    debgen("init", cwd=small)
    assert "libtoy0-gfx10 must hold code for gfx1030, but holds gfx906" in failure(machine, small)

    (small / "CMakeLists.txt").write_text(original + "install(FILES kernel.o DESTINATION lib)\n")
    append(small / "debian/libtoy-dev.install", "usr/lib/kernel.o\n")
    assert "usr/lib/kernel.o in libtoy-dev has no code for gfx1030" in failure(machine, small)
    append(small / "debian/debgen.yaml", "allow-partial: [usr/lib/*.o]\n")
    debgen("generate", cwd=small)
    toy.build(machine, small, "-b -nc")
    assert debs.built(machine.shared) == ARCH_PACKAGES


def test_compressed_bundles_are_checked_too(machine, small):
    """Each form holds one ISA, so the message shows that all were read."""
    forms = {"gfx900": (1, "zlib"), "gfx906": (2, "zstd"), "gfx11-generic": (3, "zstd")}
    (small / "fatbin").write_bytes(
        b"".join(
            samples.compressed(samples.bundle([isa], size=10**version * 900), version, method)
            for isa, (version, method) in forms.items()
        )
    )
    section = f'.section .hip_fatbin,\\"a\\"; .incbin \\"/build/{small.name}/fatbin\\"; .text'
    append(small / "toy.c", f'asm("{section}");\n')
    debgen("init", cwd=small)
    log = failure(machine, small)
    assert "must hold code for gfx906, but holds gfx11-generic gfx900 gfx906:" in log


def test_variants_that_are_all_the_same_stop_the_build(machine, small):
    toy.edit(small / "toy.c", "TARGETS", '"no GPU code"')
    debgen("init", cwd=small)
    assert "every variant of libtoy0 is the same" in failure(machine, small)


@pytest.mark.long
def test_an_architecture_all_package_never_describes_one_group_only(machine, small):
    append(
        small / "CMakeLists.txt",
        'file(WRITE ${PROJECT_BINARY_DIR}/index "${targets}")\n'
        "install(FILES ${PROJECT_BINARY_DIR}/index DESTINATION share/toy)\n",
    )
    append(small / "debian/control", "\nPackage: toy-data\nArchitecture: all\nDescription: data\n")
    (small / "debian/toy-data.install").write_text("usr/share/toy\n")
    debgen("init", cwd=small)
    assert "index in toy-data describes the build for gfx9-gcn only" in failure(machine, small)
    toy.build(machine, small, "-A")
    assert (small / "debian/toy-data/usr/share/toy/index").read_text() == "gfx906 gfx1030"


@pytest.mark.long
def test_sbuild(tmp_path, small):
    subprocess.run(["tar", "--exclude=debian", "-czf", "toy_1.0.orig.tar.gz", "toy"], cwd=tmp_path)
    debgen("init", cwd=small)
    subprocess.run(["cp", "-a", image("trixie", "minimal"), tmp_path / "root"], check=True)
    (tmp_path / "schroot.conf").write_text(
        "[trixie]\ntype=directory\ndirectory=/build/root\nprofile=sbuild\nroot-users=root\n"
    )
    with Chroot("trixie", "build", ["mount", "sbuild", "schroot"], shared=tmp_path) as machine:
        machine.run(
            """
            cp schroot.conf /etc/schroot/chroot.d/trixie
            dpkg-source -b toy
            sbuild --chroot-mode=schroot -d trixie -c trixie --no-run-lintian -v toy_1.0-2.dsc
            """
        )
    assert {name for name in debs.built(tmp_path) if "dbgsym" not in name} == ARCH_PACKAGES
