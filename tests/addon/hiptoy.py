"""Small HIP source packages that the real hipcc builds in half a second, as they use no header.

`int NAME_launch(void)` launches the kernel NAME_kernel.
"""

import textwrap

from tests.support import toy

THREE_GROUPS = "gfx906;gfx1010;gfx1030;gfx1100"
DATA = "toy/kernels"

RUNTIME_HEADER = """
    struct dim3 { unsigned x, y, z; dim3(unsigned x = 1) : x(x), y(1), z(1) {} };
    extern "C" {
    int __hipPushCallConfiguration(dim3, dim3, unsigned long = 0, void * = 0);
    int hipLaunchKernel(const void *, dim3, dim3, void **, unsigned long, void *);
    int hipGetLastError();
    int hipDeviceSynchronize();
    }
    """


def kernel_source(name, uses=None):
    """With `uses`, NAME_launch() calls that library's launch function first."""
    first = f"if (int status = {uses}_launch()) return status;" if uses else ""
    return f"""
        #include "runtime.h"
        extern "C" int {uses or name}_launch();
        __attribute__((global)) static void {name}_kernel(int *value) {{ if (value) *value = 1; }}
        extern "C" int {name}_launch()
        {{
            {first}
            {name}_kernel<<<1, 1>>>(nullptr);
            return hipGetLastError() ?: hipDeviceSynchronize();
        }}
        """


def write_library(tree, name="toy", version="1.0-1", targets=THREE_GROUPS, uses=None):
    """libNAME0 and libNAME-dev, with per-ISA and shared data files named as Tensile's are."""
    toy.write_library(tree, name, version, targets, uses, data=True)
    (tree / f"{name}.c").unlink()
    library = f"lib{name}.so.0.1"
    return toy.write_files(
        tree,
        {
            "runtime.h": RUNTIME_HEADER,
            "library.hip": kernel_source(name, uses),
            "CMakeLists.txt": f"""
                cmake_minimum_required(VERSION 3.16)
                project({name} NONE)
                set(out ${{CMAKE_BINARY_DIR}})
                list(TRANSFORM AMDGPU_TARGETS PREPEND --offload-arch= OUTPUT_VARIABLE architectures)
                separate_arguments(flags UNIX_COMMAND "$ENV{{LDFLAGS}} $ENV{{HIPFLAGS}}")
                set(hipcc hipcc -g -gdwarf-4 -O2 -fPIC -nogpuinc -nogpulib ${{architectures}}
                  -ffile-prefix-map=${{CMAKE_SOURCE_DIR}}=. -fuse-cuid=none
                  -Wl,--as-needed ${{flags}})
                add_custom_command(OUTPUT {library}
                  COMMAND ${{hipcc}} ${{CMAKE_SOURCE_DIR}}/library.hip {f"-l{uses}" if uses else ""}
                    -shared -Wl,-soname,lib{name}.so.0 -o {library})
                add_custom_target(library ALL DEPENDS {library})
                file(CREATE_LINK {library} ${{out}}/lib{name}.so.0 SYMBOLIC)
                file(CREATE_LINK lib{name}.so.0 ${{out}}/lib{name}.so SYMBOLIC)
                foreach(isa IN LISTS AMDGPU_TARGETS ITEMS fallback)
                  file(WRITE ${{out}}/kernels/TensileLibrary_${{isa}}.dat "${{isa}}")
                endforeach()
                install(FILES ${{out}}/{library} ${{out}}/lib{name}.so.0 ${{out}}/lib{name}.so
                  DESTINATION ${{CMAKE_INSTALL_LIBDIR}})
                install(DIRECTORY ${{out}}/kernels DESTINATION ${{CMAKE_INSTALL_LIBDIR}}/{name})
                """,
        },
    )


def add_build_dependency(tree):
    toy.edit(tree / "debian/control", ", cmake", ", cmake, dh-sequence-debgen")


def append(path, text):
    with open(path, "a") as file:
        file.write(textwrap.dedent(text))
