"""Package shapes, each adopted by debgen init, built and installed."""

import pytest

from tests.source import debs
from tests.source.conftest import TWO_GROUPS
from tests.source.debs import LIBDIR
from tests.support import toy
from tests.support.cli import debgen
from tests.support.sysfs import write_sysfs

pytestmark = pytest.mark.chroot


def append(path, text):
    path.write_text(path.read_text() + text)


def install(machine, gpu, *packages):
    write_sysfs(machine.sysfs, gpu)
    toy.offer(machine)
    return machine.run(f"apt-get install -y {' '.join(packages)}").stdout


def test_programs_several_libraries_and_inline_flags(machine, small):
    toy.write_files(
        small,
        {
            "second.c": "const char *toy_targets(void);\nconst char *second(void) "
            "{ return toy_targets(); }\n",
            "helper.c": "int puts(const char *); const char *toy_targets(void);\n"
            "int main(void) { return puts(toy_targets()) < 0; }\n",
            "tuner.c": "int puts(const char *); int main(void) { return puts(TARGETS) < 0; }\n",
            "toy tables.txt": "the same for every GPU\n",
        },
    )
    append(
        small / "CMakeLists.txt",
        """
        add_library(second SHARED second.c)
        set_target_properties(second PROPERTIES SOVERSION 3)
        add_executable(helper helper.c)
        add_executable(tuner tuner.c)
        target_link_libraries(second toy)
        target_link_libraries(helper toy)
        target_compile_definitions(tuner PRIVATE "TARGETS=\\"${targets} ${GREETING}\\"")
        install(TARGETS second helper tuner LIBRARY NAMELINK_SKIP)
        install(FILES "toy tables.txt" DESTINATION share/toy)
        """,
    )
    append(small / "debian/libtoy0.install", "usr/lib/*/libsecond.so.*\nusr/bin\nusr/share/toy\n")
    toy.write_files(
        small,
        {
            "debian/rules": f"""
            #!/usr/bin/make -f
            %:
            \tdh $@

            # Flags are inline.
            override_dh_auto_configure:
            \tCFLAGS="$(CFLAGS) -O1" dh_auto_configure -- \\
            \t\t-DAMDGPU_TARGETS='{TWO_GROUPS}' \\
            \t\t-DGREETING="two words"

            LATER += -DGREETING="three more words"
            include debian/hooks.mk

            # Not execute_after_dh_auto_build: that would run for documentation too.
            execute_after_dh_auto_build-arch:
            \ttouch arch-hook-ran
            """,
            "debian/hooks.mk": "execute_before_dh_install:\n\ttouch own-hook-ran\n",
        },
    )
    debgen("init", cwd=small)
    toy.edit(small / "debian/rules", "LATER", "override_dh_auto_configure: CMAKE_FLAGS")
    debgen("generate", cwd=small)
    toy.build(machine, small)

    assert (small / "own-hook-ran").exists() and (small / "arch-hook-ran").exists()
    common = debs.files(machine.shared, "libtoy0-common")
    assert {"usr/bin/helper", "usr/share/toy/toy tables.txt"} <= common
    assert {f"{LIBDIR}/gfx10/bin/tuner", f"{LIBDIR}/gfx10/libsecond.so.3"} <= debs.files(
        machine.shared, "libtoy0-gfx10"
    )
    assert debs.field(machine.shared, "libtoy0-common", "Multi-Arch") in ("", "no")
    assert "libtoy0" not in debs.field(machine.shared, "libtoy0-common", "Depends")
    shlibs = debs.control_file(machine.shared, "libtoy0-gfx10", "shlibs")
    assert shlibs == "libsecond 3 libtoy0 (>= 1.0)\nlibtoy 0 libtoy0 (>= 1.0)\n"
    install(machine, "gfx1030", "libtoy0")
    assert machine.output("helper; tuner") == "gfx1030\ngfx1030 three more words"
    assert debs.call(machine, "libsecond.so.3", "second") == "gfx1030"


@pytest.mark.long
def test_a_plug_in_that_is_its_sources_only_package(machine, small):
    toy.edit(small / "CMakeLists.txt", "toy SHARED", "toy MODULE")
    toy.edit(small / "CMakeLists.txt", "VERSION 0.1 SOVERSION 0", 'PREFIX ""')
    toy.edit(small / "CMakeLists.txt", "TARGETS toy)", "TARGETS toy DESTINATION lib/host/plugins)")
    control = (small / "debian/control").read_text().partition("\n# The")[0]
    (small / "debian/control").write_text(control.replace("libtoy0", "host-plugin-hip"))
    for path in small.glob("debian/*.install"):
        path.unlink()
    debgen("init", cwd=small)
    toy.build(machine, small)
    install(machine, "gfx1030", "host-plugin-hip")
    assert debs.call(machine, "/usr/lib/host/plugins/toy.so", "toy_targets") == "gfx1030"


@pytest.mark.long
def test_another_build_system_through_hooks(machine, small):
    (small / "CMakeLists.txt").unlink()
    toy.write_files(
        small,
        {
            # Like make, it would reuse the first group's output if groups shared a tree.
            "build.sh": """
                #!/bin/sh
                so=libtoy.so.0
                [ -e $so ] || gcc -shared -fPIC -Wl,-soname,$so "-DTARGETS=\\"$1\\"" toy.c -o $so
                """,
            "install.sh": f"""
                #!/bin/sh
                install -D -t "$1/{LIBDIR}" libtoy.so.0
                ln -s libtoy.so.0 "$1/{LIBDIR}/libtoy.so"
                """,
            "debian/rules": """
                #!/usr/bin/make -f
                export GPUS ?= gfx906 gfx1010 gfx1030
                %:
                \tdh $@
                override_dh_auto_build:
                \t./build.sh "$(GPUS)"
                override_dh_auto_install:
                \t./install.sh debian/tmp
                """,
        },
    )
    error = debgen("init", cwd=small, status=2).stderr
    assert "debian/rules:5:" in error and "--hook build=" in error
    hooks = ('build=./build.sh "$TARGETS" # $(error x) `:`', 'install=./install.sh "$DESTDIR"')
    debgen("init", *(f"--hook={hook}" for hook in hooks), cwd=small)
    toy.build(machine, small)
    install(machine, "gfx1030", "libtoy0")
    assert debs.call(machine, "libtoy.so.0", "toy_targets") == "gfx1010 gfx1030"
    assert debs.call(machine, f"/{LIBDIR}/gfx9-gcn/libtoy.so.0", "toy_targets") == "gfx906"


@pytest.mark.long
def test_all_that_is_made_from_an_exported_list_follows_the_group(machine, small):
    toy.edit(small / "CMakeLists.txt", '"${AMDGPU_TARGETS}"', '"${ARCHS} $ENV{ARCHS}"')
    rules = """
        #!/usr/bin/make -f
        export GPUS = gfx906 gfx1030
        export ARCHS = env-$(GPUS)
        FLAGS = -DARCHS="flag-$(GPUS)"
        %:
        \tdh $@
        override_dh_auto_configure:
        \tdh_auto_configure -- $(FLAGS)
        """
    toy.write_files(small, {"debian/rules": rules})
    debgen("init", cwd=small)
    toy.build(machine, small)
    for group, isa in (("gfx9-gcn", "gfx906"), ("gfx10", "gfx1030")):
        library = f"/build/toy/debian/libtoy0-{group}/{LIBDIR}/{group}/libtoy.so.0"
        assert debs.call(machine, library, "toy_targets") == f"flag-{isa} env-{isa}"


@pytest.mark.long
def test_calls_in_branches_and_a_library_outside_the_multiarch_directory(machine, small):
    toy.edit(small / "CMakeLists.txt", "TARGETS toy)", "TARGETS toy DESTINATION lib)")
    toy.edit(small / "CMakeLists.txt", '"${AMDGPU_TARGETS}"', '"${VENDOR} ${AMDGPU_TARGETS}"')
    for path in small.glob("debian/*.install"):
        toy.edit(path, "lib/*/", "lib/")
    rules = f"""
        #!/usr/bin/make -f
        %:
        \tdh $@
        override_dh_auto_configure:
        ifdef CUDA
        \tdh_auto_configure -- -DVENDOR=other
        else ifneq (,$(shell command -v hipcc))
        \tdh_auto_configure -- -DVENDOR=amd -DAMDGPU_TARGETS="{TWO_GROUPS}"
        else
        \tdh_auto_configure -- -DVENDOR=none
        endif
        override_dh_auto_build:
        ifdef NEVER
        \tdh_auto_build -- no-such-target
        else
        \tdh_auto_build
        endif
        """
    toy.write_files(small, {"debian/rules": rules})
    debgen("init", cwd=small)
    assert "uninitialized" not in toy.build(machine, small).stdout
    install(machine, "gfx1030", "libtoy0")
    assert debs.call(machine, "libtoy.so.0", "toy_targets") == "amd gfx1030"
    other = {"LD_LIBRARY_PATH": f"/{LIBDIR}/gfx9-gcn"}
    assert debs.call(machine, "libtoy.so.0", "toy_targets", env=other) == "amd gfx906"


@pytest.mark.long
def test_links_and_shared_files_resolve_from_the_group_directory(machine, small):
    """The library is in a prefix of its own, and its name is not in lower case."""
    toy.edit(
        small / "CMakeLists.txt",
        "install(TARGETS toy)",
        """
        set_target_properties(toy PROPERTIES OUTPUT_NAME Toy)
        install(TARGETS toy LIBRARY DESTINATION libexec/toy NAMELINK_SKIP)
        file(CREATE_LINK ../../libexec/toy/libToy.so.0 ${PROJECT_BINARY_DIR}/link SYMBOLIC)
        install(FILES ${PROJECT_BINARY_DIR}/link DESTINATION ${CMAKE_INSTALL_LIBDIR}
          RENAME libToy.so.0)
        install(FILES toy.c DESTINATION ${CMAKE_INSTALL_LIBDIR}/toy)
        """,
    )
    (small / "debian/libtoy0.install").write_text("usr/lib/*/lib*.so.*\nusr/lib/*/toy\nusr/libexec")
    (small / "debian/libtoy-dev.install").unlink()
    debgen("init", cwd=small)
    toy.build(machine, small)
    install(machine, "gfx1030", "libtoy0")
    assert debs.call(machine, f"/{LIBDIR}/libToy.so.0", "toy_targets") == "gfx1030"
    other = {"LD_LIBRARY_PATH": f"/{LIBDIR}/gfx9-gcn"}
    assert debs.call(machine, "libToy.so.0", "toy_targets", env=other) == "gfx906"
    assert "toy_targets" in machine.output(f"cat /{LIBDIR}/gfx9-gcn/toy/toy.c")


def build_dependant(machine, base, targets, *init_options):
    toy.build(machine, base)
    install(machine, "gfx1030", "libtoy-dev")
    user = toy.write_library(machine.shared / "user", "user", targets=targets, uses="toy")
    debgen("init", *init_options, cwd=user)
    toy.build(machine, user)
    machine.run("apt-get purge -y 'libtoy*'")


@pytest.mark.long
def test_a_split_library_on_a_split_library_that_lacks_a_group(machine, small):
    debgen("init", cwd=small)
    build_dependant(machine, small, f"{TWO_GROUPS};gfx1100")
    assert debs.field(machine.shared, "libuser0", "Depends").startswith("libtoy0-meta,")
    assert "libtoy0-" not in debs.field(machine.shared, "libuser0-gfx11", "Depends")

    install(machine, "gfx1030", "libuser0-gfx10")
    assert debs.installed(machine, "lib*0-gfx*") == {"libuser0-gfx10", "libtoy0-gfx10"}
    install(machine, "gfx906", "libuser0")
    assert debs.call(machine, "libuser.so.0", "user_targets") == "gfx906"
    assert debs.call(machine, "libuser.so.0", "user_uses") == "gfx906"

    machine.run("apt-get purge -y 'libtoy*' 'libuser*'")
    log = install(machine, "gfx1100", "libuser0-gfx11")
    assert debs.call(machine, "libuser.so.0", "user_targets") == "gfx1100"
    assert any("libtoy0:" in line and "gfx1100" in line for line in log.splitlines()), log


@pytest.mark.long
def test_a_split_library_on_an_unsplit_one(machine, small):
    build_dependant(machine, small, TWO_GROUPS)
    install(machine, "gfx1030", "libuser0")
    assert debs.call(machine, "libuser.so.0", "user_targets") == "gfx1030"
    assert debs.call(machine, "libuser.so.0", "user_uses") == "gfx906 gfx1030"


@pytest.mark.long
def test_whole_gfx9_on_a_library_with_both_halves(machine):
    base = toy.write_library(machine.shared / "toy", targets="gfx906;gfx90a")
    debgen("init", cwd=base)
    build_dependant(machine, base, "gfx906;gfx90a", "--whole", "gfx9")
    install(machine, "gfx90a", "libuser0-gfx9")
    assert debs.call(machine, "libuser.so.0", "user_targets") == "gfx906 gfx90a"
    assert debs.call(machine, "libuser.so.0", "user_uses") == "gfx90a"
