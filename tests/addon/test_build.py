"""One build of a source that has all that makes dividing hard, on each suite and compat level."""

import re
import shutil

import pytest

from tests.addon import hiptoy, support
from tests.formats.split import packs_inside_deb
from tests.pretend_gpu import RUNTIME, PretendGpus
from tests.source import debs
from tests.source.debs import LIBDIR
from tests.support import toy
from tests.support.chroot import Chroot
from tests.support.cli import debgen

pytestmark = pytest.mark.chroot

PACKS = f"{LIBDIR}/amdgpu-packs/libtoy.so.0.1"
DATA = f"{LIBDIR}/{hiptoy.DATA}"
SPLIT_FOR = "gfx803;gfx906;gfx1030;gfx1100"
# No code for gfx8, and no package for gfx90a.
BUILT_FOR = "gfx906;gfx90a:xnack-;gfx1030;gfx1100"
GROUPS = ("gfx9-gcn", "gfx10", "gfx11")

MORE_CMAKE = """
    add_custom_command(OUTPUT toy-test libtoy.a DEPENDS libtoy.so.0.1
      COMMAND ${hipcc} -pie ${CMAKE_SOURCE_DIR}/test.hip -L. -ltoy -o toy-test
      COMMAND ${hipcc} -c ${CMAKE_SOURCE_DIR}/library.hip -o library.o
      COMMAND ar rcD libtoy.a library.o)
    add_custom_target(more ALL DEPENDS toy-test libtoy.a)
    add_dependencies(more library)
    install(PROGRAMS ${out}/toy-test DESTINATION libexec/toy)
    install(FILES ${out}/libtoy.a DESTINATION ${CMAKE_INSTALL_LIBDIR})
    """
MORE_PACKAGES = """
    Package: libtoy0-tests
    Section: libdevel
    Architecture: any
    Depends: ${misc:Depends}, ${shlibs:Depends}
    Description: stand-in for a GPU library - test program
     It has a kernel of its own, and calls the library.

    Package: toy-tools
    Section: devel
    Architecture: any
    Depends: ${misc:Depends}, ${shlibs:Depends}
    Description: stand-in for a GPU library - tools
     This package is not split.

    Package: toy-doc
    Section: doc
    Architecture: all
    Depends: ${misc:Depends}
    Description: stand-in for a GPU library - documentation
     It is the same for all architectures.
    """
MORE_RULES = """
    # As on arm64, the first load segment then holds the GPU code.
    export DEB_LDFLAGS_MAINT_APPEND = -Wl,-z,noseparate-code

    execute_after_dh_install-arch:
    \tinstall -d debian/toy-tools/usr/libexec/toy
    \tfor name in cut skipped linked; do \\
    \t\tcp debian/tmp/usr/libexec/toy/toy-test debian/toy-tools/usr/libexec/toy/$$name; \\
    \t\tobjcopy -R .note.gnu.build-id -S debian/toy-tools/usr/libexec/toy/$$name; \\
    \tdone
    \tln debian/toy-tools/usr/libexec/toy/linked debian/toy-tools/usr/libexec/toy/linked2

    override_dh_dwz:

    override_dh_debgen:
    \tdh_debgen -Xtoy/skipped

    override_dh_makeshlibs:
    \tdh_makeshlibs -plibtoy0 -V'libtoy0 (>= 0.9)' -- -c1
    \tdh_makeshlibs --remaining-packages
    """


def write_source(tree, compat):
    hiptoy.write_library(tree, targets=SPLIT_FOR)
    hiptoy.append(tree / "CMakeLists.txt", MORE_CMAKE)
    hiptoy.append(tree / "debian/control", MORE_PACKAGES)
    hiptoy.append(tree / "debian/rules", MORE_RULES)
    hiptoy.append(tree / "debian/libtoy0.install", "toy.conf etc\n")
    hiptoy.append(tree / "debian/libtoy-dev.install", "usr/lib/*/libtoy.a\n")
    toy.edit(tree / "debian/control", "(= 13)", f"(= {compat})")
    toy.write_files(
        tree,
        {
            "test.hip": hiptoy.kernel_source("test", "toy")
            + "int main() { return test_launch(); }",
            "toy.conf": "level = 1\n",
            "debian/libtoy0-tests.install": "usr/libexec/toy\n",
            "debian/toy-doc.docs": "toy.conf\n",
            "debian/libtoy0.symbols": """
                libtoy.so.0 libtoy0 #MINVER#
                 (regex|optional)"^__hip_" 0.5
                 toy_launch@Base 0.5
                """,
            "debian/libtoy0.postinst": """
                #!/bin/sh
                set -e
                test -e /etc/toy.conf
                echo "toy: $1 as $DPKG_MAINTSCRIPT_PACKAGE"
                #DEBHELPER#
                """,
            "debian/libtoy0.maintscript": "rm_conffile /etc/toy-old.conf 1.0-2~\n",
            "debian/libtoy0.triggers": "interest-noawait /usr/share/toy\n",
            "debian/libtoy0.lintian-overrides": """
                # The stand-in is linked without -z now.
                libtoy0: hardening-no-bindnow [usr/lib/*/libtoy.so.0.1]
                """,
        },
    )
    debgen("init", "--package=libtoy0", "--package=libtoy0-tests", cwd=tree)
    toy.release(tree)
    toy.edit(tree / "debian/rules", SPLIT_FOR, BUILT_FOR)
    return tree


TRIXIE_13, SID_14 = "trixie-13", "sid-14"
WITH_SID_AS_LONG = [TRIXIE_13, pytest.param(SID_14, marks=pytest.mark.long)]


@pytest.fixture(scope="module", params=[TRIXIE_13, SID_14])
def builder(request, tmp_path_factory):
    """The machine after the build. Its log is /build/log."""
    suite, compat = request.param.split("-")
    directory = tmp_path_factory.mktemp("build")
    tree = write_source(directory / "toy", compat)
    with support.builder(suite, directory) as machine:
        log = toy.build(machine, tree, env={"DEB_BUILD_OPTIONS": "parallel=2"}).stdout
        (directory / "log").write_text(log)
        yield machine


@pytest.fixture
def built(builder):
    return builder.shared


def field(built, package, name):
    return [clause.strip() for clause in debs.field(built, package, name).split(",") if clause]


def test_the_upload_has_the_groups_with_code_and_their_debug_packages(built):
    parts = [f"{p}-{part}" for p in ("libtoy0", "libtoy0-tests") for part in ("common", *GROUPS)]
    expected = {"libtoy0", "libtoy0-tests", "libtoy-dev", "toy-tools", "toy-doc", *parts}
    expected |= {f"{part}-dbgsym" for part in parts}
    assert debs.built(built) == expected
    for listing in (*built.glob("*.changes"), *built.glob("*.buildinfo")):
        assert set(re.findall(r" (\S+?)_\S+\.deb$", listing.read_text(), re.M)) == expected


def test_each_file_is_in_its_package(built):
    assert debs.files(built, "libtoy0") == set()
    assert debs.files(built, "libtoy0-gfx10") == {
        f"{PACKS}/gfx1030.pack",
        f"{DATA}/TensileLibrary_gfx1030.dat",
    }
    assert debs.files(built, "libtoy0-gfx10-dbgsym") == {f"usr/lib/debug/{PACKS}/gfx1030.debug"}
    assert debs.files(built, "libtoy0-common") == {
        "etc/toy.conf",
        f"{LIBDIR}/libtoy.so.0",
        f"{LIBDIR}/libtoy.so.0.1",
        f"{DATA}/TensileLibrary_gfx90a:xnack-.dat",
        f"{DATA}/TensileLibrary_fallback.dat",
        "usr/share/amdgpu-variants/libtoy0/x86_64-linux-gnu/groups",
        "usr/share/amdgpu-variants/libtoy0/x86_64-linux-gnu/packs",
    }
    assert debs.files(built, "libtoy0-tests-gfx11") == {
        "usr/lib/amdgpu-packs/libexec/toy/toy-test/gfx1100.pack"
    }
    assert not any(path.endswith(".pack") for path in debs.files(built, "toy-tools"))
    tools = debs.deb(built, "toy-tools")
    for name in ("cut", "linked"):
        assert len(packs_inside_deb(tools, f"usr/libexec/toy/{name}")) == 4
    # gfx90a has no group package, so its pack stays in the library.
    common = debs.deb(built, "libtoy0-common")
    assert len(packs_inside_deb(common, f"{LIBDIR}/libtoy.so.0.1")) == 1


def test_the_log_tells_what_was_not_cut_or_split(built):
    log = (built / "log").read_text()
    for notice in (
        "libtoy0: cut 1 file, with code for gfx906 gfx90a:xnack- gfx1030 gfx1100",
        "libtoy0: gfx90a:xnack- went into libtoy0-common",
        "libtoy0: left out, as they got no code: libtoy0-gfx8",
        f"libtoy-dev: not cut: {LIBDIR}/libtoy.a: a static archive",
        "toy-tools: cut 2 files",
    ):
        assert f"\ndh_debgen: {notice}" in log
    # At compat 14 debhelper itself leaves ${misc:Depends} undefined, in any source.
    warnings = re.findall("dpkg-gencontrol: warning.*", log)
    assert [line for line in warnings if "${misc:Depends}" not in line] == []


def test_relations(built):
    assert field(built, "libtoy0", "Depends") == [
        *(f"libtoy0-{group} (= 1.0-2) | amdgpu-without-{group}" for group in GROUPS),
        "libtoy0-common (= 1.0-2)",
    ]
    assert field(built, "libtoy0-gfx10", "Depends") == ["libtoy0-common (= 1.0-2)"]
    # This is the split's first version, so no earlier -common can have held a pack.
    assert field(built, "libtoy0-gfx10", "Replaces") == ["libtoy0 (<< 1.0-2~)"]
    needed = {clause.split()[0] for clause in field(built, "libtoy0-common", "Depends")}
    assert {"libamdgpu-packs1", *RUNTIME["trixie"], *RUNTIME["sid"]} & needed > {"libamdgpu-packs1"}
    assert "libtoy0" not in needed
    assert field(built, "libtoy0-tests-gfx10", "Depends")[0] == "libtoy0-gfx10"
    assert "libtoy0-meta" in field(built, "libtoy0-tests", "Depends")
    assert "libtoy0 (>= 0.5)" in field(built, "libtoy0-tests-common", "Depends")

    assert "libtoy0-dbgsym (<< 1.0-2)" in field(built, "libtoy0-gfx10-dbgsym", "Replaces")
    assert re.fullmatch("[0-9a-f]{40}", debs.field(built, "libtoy0-common-dbgsym", "Build-Ids"))

    gpu_field = "X-ROCm-GPU-Architecture"
    assert debs.field(built, "libtoy0", gpu_field) == "gfx906 gfx1030 gfx1100 gfx90a:xnack-"
    assert debs.field(built, "libtoy0-gfx10", gpu_field) == "gfx1030"
    assert debs.field(built, "libtoy0-gfx10-dbgsym", gpu_field) == ""
    assert re.search(r"\* gfx1030: .*RX 6800", debs.field(built, "libtoy0-gfx10", "Description"))


def test_control_files_follow_the_library(built):
    def of_common(name):
        return debs.control_file(built, "libtoy0-common", name)

    assert of_common("shlibs") == "libtoy 0 libtoy0 (>= 0.9)\n"
    assert of_common("symbols").startswith("libtoy.so.0 libtoy0 #MINVER#\n")
    assert of_common("conffiles") == "/etc/toy.conf\n"
    assert {"interest-noawait /usr/share/toy", "activate-noawait ldconfig"} < set(
        of_common("triggers").splitlines()
    )
    control = built / "toy/debian/libtoy0/DEBIAN"
    scripts = {"preinst", "postinst", "prerm", "postrm"}
    assert {path.name for path in control.iterdir()} == {"control", "md5sums", *scripts}
    assert "rm_conffile /etc/toy-old.conf" in (control / "postinst").read_text()
    assert "echo" not in (control / "postinst").read_text()
    group_control = built / "toy/debian/libtoy0-gfx10/DEBIAN"
    assert {path.name for path in group_control.iterdir()} == {"control", "md5sums"}


@pytest.mark.parametrize("builder", WITH_SID_AS_LONG, indirect=True)
def test_lintian_has_no_error_or_warning(builder):
    packages = (
        "libtoy0_* libtoy0-common_* libtoy0-common-dbgsym_* libtoy0-gfx10_* libtoy0-gfx10-dbg*"
    )
    report = builder.output(f"lintian --allow-root --fail-on none -I --show-overrides {packages}")
    assert re.findall(r"^[EW]: .*|.*unused-override.*", report, re.M) == []
    assert "O: libtoy0-common: hardening-no-bindnow" in report


def test_kernels_are_dispatched_and_with_dbgsym_from_the_fat_code_objects(builder, built):
    shutil.copy(built / f"toy/debian/tmp/{LIBDIR}/libtoy.so.0.1", built / "fat.so")
    with Chroot(builder.suite, "minimal", RUNTIME[builder.suite], built) as machine:
        support.offer(machine)
        gpus = PretendGpus(machine, "gfx1030", "gfx90a")
        before = gpus.call("toy_launch", "/build/fat.so").dispatches
        log = machine.run("apt-get install -y libtoy0-tests-gfx10").stdout
        assert "toy: configure as libtoy0-common" in log
        assert debs.installed(machine, "libtoy0*") == {
            f"{package}-{part}"
            for package in ("libtoy0", "libtoy0-tests")
            for part in ("common", "gfx10")
        }
        run = gpus.run("/usr/libexec/toy/toy-test")
        assert [(d.isa, d.kernel) for d in run.dispatches] == [
            ("gfx1030", "_ZL10toy_kernelPi"),
            ("gfx1030", "_ZL11test_kernelPi"),
        ]
        stripped = gpus.call("toy_launch", "libtoy.so.0").dispatches
        assert [(d.isa, d.kernel) for d in stripped] == [(d.isa, d.kernel) for d in before]
        assert len(before) == 2 and all(
            s.size < b.size for s, b in zip(stripped, before, strict=True)
        )

        machine.run("apt-get install -y libtoy0-common-dbgsym libtoy0-gfx10-dbgsym")
        assert gpus.call("toy_launch", "libtoy.so.0").dispatches == before


@pytest.mark.parametrize("builder", WITH_SID_AS_LONG, indirect=True)
def test_gdb_and_elfutils_find_the_lines_of_the_host_code(builder, built):
    tools = [*RUNTIME[builder.suite], "gdb", "elfutils"]
    with Chroot(builder.suite, "minimal", tools, built) as machine:
        support.offer(machine)
        machine.run("apt-get install -y libtoy0-tests-gfx10 libtoy0-common-dbgsym")
        commands = "-ex 'set breakpoint pending on' -ex 'break toy_launch' -ex run -ex 'bt 1'"
        output = machine.run(f"gdb -batch {commands} /usr/libexec/toy/toy-test").stdout
        assert re.search(r"^#0 .*toy_launch \(\) at \S*library.hip:\d+", output, re.M), output
        library = f"/{LIBDIR}/libtoy.so.0.1"
        address = re.search(r"toy_launch T (\w+)", machine.output(f"eu-nm -DP {library}"))[1]
        place = machine.output(f"eu-addr2line -e {library} 0x{address}")
        assert re.search(r"library.hip:\d+", place), place


@pytest.mark.parametrize("builder", WITH_SID_AS_LONG, indirect=True)
def test_the_build_is_reproducible_with_or_without_dbgsym_and_in_two_halves(builder):
    builder.run(
        """
        mkdir /tmp/first; cp *.deb /tmp/first; mkdir /tmp/again; cp -a toy /tmp/again
        cd /tmp/again/toy; umask 077
        export DEB_BUILD_OPTIONS='noautodbgsym parallel=2' TZ=Asia/Tokyo
        dpkg-buildpackage -us -uc -A
        test "$(cd ..; ls *.deb)" = toy-doc_1.0-2_all.deb
        dpkg-buildpackage -us -uc -B
        cd ..; rm /tmp/first/*-dbgsym_* /tmp/first/libamdgpu-packs1_* -f
        diff -r --exclude=toy --exclude='*.changes' --exclude='*.buildinfo' /tmp/first .
        """
    )
