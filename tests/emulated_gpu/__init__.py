"""An emulated AMD GPU under Debian's own HIP and ROCr, on which kernels compute.

Tests reach it through tests.pretend_gpu.PretendGpus, with compute() and emulate().

    driver/       stands in for the kernel's driver, amdkfd; topology.py writes its part of /sys
    interpreter/  executes the GPU's code, one instruction at a time
    workloads/    call a library, and compare its results with the CPU's
    kernels.hip   a small library for them, which kernels.py builds with each suite's hipcc

Everything above the driver is Debian's and unmodified, so ROCr really checks, loads and relocates
the code. The emulator is this project's own: it is not a real GPU.
"""
