"""Pretend AMD GPUs under Debian's own HIP runtime.

    gpus = PretendGpus(chroot, "gfx1030", "gfx90a:xnack+")
    run = gpus.run("./program")
    assert run.isas_by_agent == {0: {"gfx1030"}, 1: {"gfx90a:xnack+"}}
    assert gpus.compute("rocrand", "librocrand.so.1").right_on == {0, 1}

One description of a machine serves both. compute() and emulate() give real results, from the real
ROCr on tests/emulated_gpu. call() and run() give a log of dispatches, and suit any library.

For those two, hsa/ stands in for libhsa-runtime64.so.1, the layer between HIP and the driver. The
unmodified libamdhip64 of each suite chooses, loads and dispatches code objects, and the stand-in
logs them. Kernels do not execute. HIP's choice is real; ROCr's acceptance of it is a model, and so
are ROCR_VISIBLE_DEVICES and HSA_OVERRIDE_GFX_VERSION. test_model.py holds that model to the real
ROCr.

Assert on dispatches, never on a status: rocSPARSE and trixie's rocBLAS return success when nothing
was dispatched. HIP loads lazily, for each translation unit and device, and takes another path for
a library that is opened after it has started.
"""

from .log import Dispatch, Load, Refusal, Run
from .machine import RUNTIME, SUITES, PretendGpus

__all__ = ["RUNTIME", "SUITES", "Dispatch", "Load", "PretendGpus", "Refusal", "Run"]
