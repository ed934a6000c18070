"""Print CuPy's uniform random numbers for one seed: cupy_random.py SITE-PACKAGES

CuPy's wheels for HIP 5 end at Python 3.12, and the runtime that takes emulated GPUs has 3.13.
So the module is not imported: it is opened lazily, and the functions that Python would call are.
"""

import glob
import os
import sys
from ctypes import CDLL, byref, c_double, c_int, c_size_t, c_void_p, sizeof

PHILOX, DEVICE_TO_HOST, COUNT = 2, 2, 256
INITIALISE = "_Z21init_curand_generatorilmll"
RANDOM_UNIFORM = "_Z14random_uniformilllll"


def main(site):
    hip, libc = CDLL("libamdhip64.so.5"), CDLL(None)
    (module,) = glob.glob(f"{site}/cupy/random/_generator_api.*.so")
    libc.dlopen.restype = c_void_p
    cupy = CDLL(module, handle=libc.dlopen(os.fsencode(module), os.RTLD_LAZY))
    state, on_gpu, count = c_void_p(), c_void_p(), c_size_t(COUNT)
    for buffer in (state, on_gpu):
        hip.hipMalloc(byref(buffer), c_size_t(1 << 20))
    cupy[INITIALISE](c_int(PHILOX), state, c_size_t(42), count, None)
    cupy[RANDOM_UNIFORM](c_int(PHILOX), state, count, on_gpu, count, None)
    numbers = (c_double * COUNT)()
    hip.hipMemcpy(numbers, on_gpu, c_size_t(sizeof(numbers)), DEVICE_TO_HOST)
    print(*numbers)


if __name__ == "__main__":
    main(sys.argv[1])
