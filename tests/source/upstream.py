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

# The stand-ins need none of the real build dependencies, and have no documentation.
OPTIONS = {"DEB_BUILD_OPTIONS": "nodoc noautodbgsym parallel=2"}

# Like Tensile: code objects for each ISA, none in assembly for gfx803, and one index of them all.
TENSILE = """
        foreach(isa IN LISTS AMDGPU_TARGETS)
          set(object ${PROJECT_BINARY_DIR}/data/Kernels.so-000-${isa}.hsaco)
          file(APPEND ${PROJECT_BINARY_DIR}/data/TensileLibrary.dat "${isa}\\n")
          execute_process(COMMAND_ERROR_IS_FATAL ANY COMMAND clang-17 -target amdgcn-amd-amdhsa
            -mcpu=${isa} -nogpulib -x cl ${PROJECT_SOURCE_DIR}/tensile.cl -o ${object})
          if(NOT isa STREQUAL gfx803)
            file(COPY_FILE ${object} ${PROJECT_BINARY_DIR}/data/TensileLibrary_${isa}.co)
          endif()
        endforeach()
        file(WRITE ${PROJECT_BINARY_DIR}/data/TensileLibrary_fallback.dat "the same for all")
        file(WRITE ${PROJECT_BINARY_DIR}/data/TensileManifest.txt "${AMDGPU_TARGETS}")
        install(DIRECTORY ${PROJECT_BINARY_DIR}/data/
          DESTINATION ${ROCBLAS_TENSILE_LIBRARY_DIR}/library)
"""

# rocBLAS looks beside the path that it was loaded by, without resolving links.
LOOKUP = """
import ctypes, os
class Info(ctypes.Structure):
    _fields_ = [(name, ctypes.c_char_p) for name in ("file", "base", "symbol", "address")]
info = Info()
ctypes.CDLL(None).dladdr(ctypes.CDLL("librocblas.so.0").stand_in_targets, ctypes.byref(info))
data = os.path.dirname(info.file.decode()) + "/rocblas/2.47.0/library"
assert os.path.exists(f"{data}/TensileLibrary_fallback.dat")
for isa in open(f"{data}/TensileLibrary.dat").read().split():
    assert open(f"{data}/Kernels.so-000-{isa}.hsaco", "rb").read(4) == b"\\x7fELF"
    print(isa)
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
