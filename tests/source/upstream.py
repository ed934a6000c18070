"""Real packaging and real sources, downloaded; and stand-ins for sources that take hours."""

import re
import subprocess

from tests.support.archive import packaging_tarball, upstream_tarball
from tests.support.toy import write_files

KERNEL = """
    #include <hip/hip_runtime.h>
    static __global__ void kernel(int *value) { *value = 1; }
    extern "C" __attribute__((visibility("hidden"))) void launch(int *value)
    { kernel<<<1, 1>>>(value); }
    """


def unpack_packaging(tree, suite, source):
    tree.mkdir(parents=True, exist_ok=True)
    subprocess.run(["tar", "-C", tree, "-xf", packaging_tarball(suite, source)], check=True)
    return tree


def unpack_upstream(tree, suite, source):
    tree.mkdir(parents=True)
    tarball = upstream_tarball(suite, source)
    subprocess.run(["tar", "-C", tree, "--strip-components=1", "-xf", tarball], check=True)
    return tree


def stand_in(tree, suite, source, clients, extra_cmake=""):
    """Debian's debian/ on a one-kernel upstream that installs the same files.

    `clients` maps each program to the CMake option that switches it on. The library exports what
    the real symbols file demands, and `stand_in_targets()`.
    """
    unpack_packaging(tree, suite, source)
    (tree / "debian/patches/series").write_text("")
    symbols = "".join(path.read_text() for path in tree.glob("debian/*.symbols.amd64"))
    names = re.findall(r"^ (?:\((?!optional|regex)[^)]*\))?(\w+)@Base", symbols, re.MULTILINE)
    programs = "".join(
        f"""
        if({option})
          add_executable({name} client.cpp)
          target_link_libraries({name} {source})
          set_target_properties({name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY clients/staging)
          install(TARGETS {name})
        endif()
        """
        for name, option in clients.items()
    )
    gentest = "import sys\nopen(sys.argv[-1], 'w').write('test data')\n"
    return write_files(
        tree,
        {
            "CMakeLists.txt": f"""
        cmake_minimum_required(VERSION 3.21)
        set(CMAKE_CXX_COMPILER_WORKS ON)
        project({source} CXX)
        include(GNUInstallDirs)
        find_package(hip REQUIRED)
        list(JOIN GPU_TARGETS " " targets)
        file(CONFIGURE OUTPUT targets.h CONTENT "#define TARGETS \\"${{targets}}\\"\\n")
        add_library({source} SHARED library.cpp)
        target_include_directories({source} PRIVATE ${{PROJECT_BINARY_DIR}})
        target_link_libraries({source} PRIVATE hip::device)
        set_target_properties({source} PROPERTIES
          VERSION 0.1 SOVERSION 0 LIBRARY_OUTPUT_DIRECTORY library)
        install(TARGETS {source} EXPORT config)
        install(EXPORT config DESTINATION ${{CMAKE_INSTALL_LIBDIR}}/cmake/{source})
        install(FILES api.h DESTINATION include/{source} RENAME {source}.h)
        install(FILES api.h DESTINATION include/{source}/internal)
        {programs}{extra_cmake}
        """,
            "api.h": "const char *stand_in_targets(void);\n",
            "library.cpp": KERNEL
            + """
    #include "targets.h"
    extern "C" const char *stand_in_targets() { return TARGETS; }
    """
            + "".join(f'void f{i}() asm("{n}"); void f{i}() {{}}\n' for i, n in enumerate(names)),
            "client.cpp": """
                extern "C" const char *stand_in_targets();
                int main() { return !stand_in_targets(); }
                """,
            f"clients/common/{source}_gentest.py": gentest,
        },
    )


def cut_down_rocsparse(tree):
    """Keep a few kernel files of the real rocSPARSE, and only their part of the symbols file."""
    path = tree / "library/src/CMakeLists.txt"
    kept = ("handle", "status", "rocsparse_auxiliary", "rocsparse_envariables", "rocsparse_memstat",
            "rocsparse_axpyi", "rocsparse_gthr", "rocsparse_sctr")  # fmt: skip
    path.write_text(
        re.sub(
            r"^\s*src/(?:\S+/)?(\w+)\.cpp$",
            lambda match: match[0] if match[1] in kept else "",
            path.read_text(),
            flags=re.MULTILINE,
        )
    )
    for symbols in tree.glob("debian/librocsparse0.symbols*"):
        lines = symbols.read_text().splitlines(keepends=True)
        wanted = re.compile(r"[^ ]| rocsparse_[sdcz](axpyi|gthr|sctr)@| rocsparse_create_handle@")
        symbols.write_text("".join(filter(wanted.match, lines)))
