"""Hold what the map says of each suite to that suite's own compiler and HIP runtime."""

import shutil
import signal

import pytest

from debgen.formats.target_id import BUNDLE_FORMATS, Target
from debgen.gpus import archmap
from tests.support.chroot import Chroot

from . import SUITES, PretendGpus

pytestmark = [pytest.mark.chroot, pytest.mark.long]

MAP = archmap.load()
PROCESSORS = (*MAP.isas, *MAP.generics)
TARGETS = (*PROCESSORS, "gfx90a:xnack-", "gfx90a:xnack+", "gfx906:sramecc+", "gfx906:sramecc-")
GPUS = (*MAP.isas, "gfx90a:xnack+", "gfx906:sramecc+")

# Without HIP's headers, which take far longer to parse than this takes to compile.
UNIT = """
struct dim3 { unsigned x, y, z; };
typedef struct ihipStream_t *hipStream_t;
extern "C" int hipLaunchKernel(const void *, dim3, dim3, void **, unsigned long, hipStream_t);
extern "C" int hipFuncGetAttributes(void *, const void *);
extern "C" __attribute__((global)) void KERNEL(float **x) { **x *= 2; }
extern "C" int LAUNCH() {
    void *x = 0, *arguments[] = {&x};
    return hipLaunchKernel((void *)KERNEL, {1, 1, 1}, {1, 1, 1}, arguments, 0, 0);
}
extern "C" int PROBE() {
    long attributes[64];
    return hipFuncGetAttributes(attributes, (void *)KERNEL);
}
"""


def identifier(target):
    return target.translate(str.maketrans({":": "_", "-": "_", "+": "_on"}))


def compile_unit(name, targets, flags=""):
    """The command that builds NAME.o, in which launch_NAME() launches kernel_NAME."""
    arches = " ".join(f"--offload-arch={target}" for target in targets)
    names = f"-DKERNEL=kernel_{name} -DLAUNCH=launch_{name} -DPROBE=probe_{name}"
    return f"hipcc -nogpuinc -fPIC -c {arches} {flags} {names} unit.hip -o {name}.o"


def link(chroot, names):
    """Link NAME.o into units.so, whose launch_all() launches each that has code.

    It asks first, since HIP 7 crashes on a launch that finds none.
    """
    declarations = "".join(f"int launch_{name}(void), probe_{name}(void);\n" for name in names)
    calls = "".join(f"if (!probe_{name}()) launch_{name}();\n" for name in names)
    source = f"{declarations}int launch_all(void) {{\n{calls}return 0;\n}}\n"
    (chroot.shared / "all.c").write_text(source)
    objects = " ".join(f"{name}.o" for name in names)
    chroot.run(f"gcc -fPIC -shared all.c {objects} -lamdhip64 -o units.so")


def launch_all(chroot, gpu, **options):
    return PretendGpus(chroot, gpu).call("launch_all", "./units.so", check=False, **options)


@pytest.fixture(scope="module")
def objects(once):
    """For a suite, a directory with an object file for each target that its hipcc builds."""

    def of_suite(suite):
        return once(f"objects-{suite}", lambda directory: compile_all(suite, TARGETS, directory))

    return of_suite


def compile_all(suite, targets, directory):
    (directory / "unit.hip").write_text(UNIT)
    with Chroot(suite, "build", shared=directory) as builder:
        builder.run("\n".join(f"{compile_unit(identifier(t), [t])} || true" for t in targets))


@pytest.fixture(params=SUITES)
def chroot(request):
    with Chroot(request.param, "build") as machine:
        (machine.shared / "unit.hip").write_text(UNIT)
        yield machine


def built_in(directory, targets):
    return {target for target in targets if (directory / f"{identifier(target)}.o").exists()}


@pytest.mark.parametrize("suite", SUITES)
def test_what_hipcc_builds(objects, suite):
    # gfx6 has no flat addressing: it builds some small kernels, and no real library.
    processors = [name for name in PROCESSORS if not name.startswith("gfx6")]
    assert built_in(objects(suite), processors) == MAP.suite(suite).compiles


def test_which_code_each_gpu_is_given(objects, chroot):
    """Every GPU is offered each target's code, in a bundle of its own."""
    suite = MAP.suite(chroot.suite)
    shutil.copytree(objects(suite.name), chroot.shared, dirs_exist_ok=True)
    # The other suites' compilers supply what this one's cannot build.
    for other in SUITES:
        if lacking := MAP.suite(other).compiles - built_in(chroot.shared, TARGETS):
            compile_all(other, sorted(lacking), chroot.shared)
    codes = sorted(built_in(chroot.shared, TARGETS))
    link(chroot, list(map(identifier, codes)))

    dispatched, predicted = set(), set()
    for gpu in GPUS:
        run = launch_all(chroot, gpu)
        assert run.returncode in (0, 1), (gpu, run)
        agent = Target.parse(run.agents[0])
        dispatched |= {(dispatch.isa, gpu) for dispatch in run.dispatches}
        if agent.processor in suite.loads:
            predicted |= {
                (code, gpu) for code in codes if MAP.fit(Target.parse(code), agent, suite)
            }
    assert sorted(dispatched - predicted) == []
    assert sorted(predicted - dispatched) == []
    assert {Target.parse(code).processor for code, _ in dispatched} >= suite.loads


@pytest.mark.parametrize("format", BUNDLE_FORMATS)
def test_which_bundles_are_read(chroot, format):
    with Chroot("sid", "build", shared=chroot.shared) as builder:
        build_bundle(builder, format)
    link(chroot, ["a"])
    run = launch_all(chroot, "gfx1030")
    assert bool(run.dispatches) == (format in MAP.suite(chroot.suite).bundles), run


def build_bundle(builder, format):
    """Build a.o with sid's hipcc, in a code object version that trixie reads too."""
    flags = "-mcode-object-version=4"
    if format == "plain":
        builder.run(compile_unit("a", ["gfx1030"], flags))
        return
    version = int(format.removeprefix("compressed-"))
    command = compile_unit("a", ["gfx1030"], f"{flags} --offload-compress")
    builder.run(command, env={"COMPRESSED_BUNDLE_FORMAT_VERSION": max(version, 2)})
    path = builder.shared / "a.o"
    data = bytearray(path.read_bytes())
    start = data.index(b"CCOB")
    if version == 1:
        # No compiler here writes version 1, which is version 2 without the total size.
        end = start + int.from_bytes(data[start + 8 : start + 12], "little")
        data[start + 4] = 1
        data[start + 8 : end] = data[start + 12 : end] + bytes(4)
        path.write_bytes(data)
    assert data[start + 4] == version


@pytest.mark.parametrize("chroot", ["sid", "experimental"], indirect=True)
def test_whether_two_compressed_bundles_abort_a_program(chroot):
    chroot.run("\n".join(compile_unit(name, ["gfx1030"], "--offload-compress") for name in "ab"))
    link(chroot, "ab")
    run = launch_all(chroot, "gfx1030")
    assert (run.returncode == 134) == MAP.suite(chroot.suite).compressed_bundles_abort, run
    assert run.returncode or [d.kernel for d in run.dispatches] == ["kernel_a", "kernel_b"]
    run = launch_all(chroot, "gfx1030", env={"AMD_COMGR_CACHE": "0"})
    assert [dispatch.kernel for dispatch in run.dispatches] == ["kernel_a", "kernel_b"]


@pytest.mark.parametrize("chroot", ["sid"], indirect=True)
def test_generic_code_can_be_taken_before_exact_code(chroot):
    pairs = {"a": ("gfx1030", "gfx10-3-generic"), "b": ("gfx900", "gfx9-generic")}
    chroot.run("\n".join(compile_unit(name, targets) for name, targets in pairs.items()))
    link(chroot, pairs)
    taken = {d.isa for gpu, _ in pairs.values() for d in launch_all(chroot, gpu).dispatches}
    assert taken & MAP.generics.keys()


def test_the_error_that_users_see(chroot):
    chroot.run(compile_unit("a", ["gfx1100"]))
    link(chroot, "a")
    run = PretendGpus(chroot, "gfx1030").call("launch_a", "./units.so", check=False)
    hip_error_invalid_device_function = 98
    if MAP.suite(chroot.suite).hip_version < (7, 0):
        assert f"0 launch_a {hip_error_invalid_device_function}\n" in run.stdout
    else:
        assert (run.returncode, run.dispatches) == (128 + signal.SIGSEGV, [])
