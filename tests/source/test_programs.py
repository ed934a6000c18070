"""What programs.cmake does to the first group's build, with trixie's CMake and hipcc."""

import json
import re

import pytest

from tests.source.test_shapes import append
from tests.support import toy
from tests.support.cli import debgen

pytestmark = pytest.mark.chroot


def configure(machine, tree, cmake):
    append(tree / "CMakeLists.txt", cmake)
    debgen("init", cwd=tree)
    return machine.output(
        "cd toy; debian/rules execute_before_dh_auto_configure-arch override_dh_auto_configure"
        " execute_after_dh_auto_configure-arch",
        env={"CXX": "hipcc", "CXXFLAGS": "-O0", "CMAKE_EXPORT_COMPILE_COMMANDS": "ON"},
    )


@pytest.mark.long
def test_only_programs_that_follow_the_list_get_the_other_isas(machine, small):
    followers = {"linked", "options", "source", "directory"}
    toy.write_files(small, {f"{name}.cpp": "int main() {}\n" for name in {"plain", *followers}})
    toy.write_files(
        small,
        {
            "sub/CMakeLists.txt": """
                string(APPEND CMAKE_CXX_FLAGS " ${flag}")
                add_executable(directory ../directory.cpp)
                """
        },
    )
    configure(
        machine,
        small,
        """
        enable_language(CXX)
        set(flag --offload-arch=${AMDGPU_TARGETS})
        add_library(device INTERFACE)
        target_compile_options(device INTERFACE ${flag})
        foreach(name plain linked options source)
          add_executable(${name} ${name}.cpp)
        endforeach()
        target_link_libraries(linked device)
        target_compile_options(options PRIVATE ${flag})
        set_source_files_properties(source.cpp PROPERTIES COMPILE_FLAGS ${flag})
        add_subdirectory(sub)
        """,
    )
    (first,) = small.glob("obj-*-gnu/compile_commands.json")
    isas = {
        entry["file"].rsplit("/", 1)[1]: set(re.findall(r"offload-arch=(\w+)", entry["command"]))
        for entry in json.loads(first.read_text())
    }
    assert isas == {"toy.c": set(), "plain.cpp": set()} | {
        f"{name}.cpp": {"gfx906", "gfx1030"} for name in followers
    }


@pytest.mark.long
def test_the_compiler_is_probed_once_for_all_groups(machine, small):
    log = configure(
        machine,
        small,
        """
        include(CheckCCompilerFlag)
        check_c_compiler_flag(-O2 COMPILER_HAS_TARGET_ID_yes)
        check_c_compiler_flag(--no-such-flag COMPILER_HAS_TARGET_ID_no)
        check_c_compiler_flag(-O2 OTHER_PROBE)
        message(STATUS "answers [${COMPILER_HAS_TARGET_ID_yes}] [${COMPILER_HAS_TARGET_ID_no}]")
        """,
    )
    assert log.count("Performing Test COMPILER_HAS_TARGET_ID_yes - Success") == 1
    assert log.count("Performing Test COMPILER_HAS_TARGET_ID_no - Failed") == 1
    assert log.count("Performing Test OTHER_PROBE - Success") == 2
    assert log.count("answers [1] []") == 2
