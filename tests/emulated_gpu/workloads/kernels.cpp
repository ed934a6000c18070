// The workload for kernels.hip.
#include "workload.h"

extern "C" void check_kernels(void *handle)
{
    constexpr int COUNT = 1000, CALLERS = 100;
    Library library(handle);
    std::vector<float> x = digits(COUNT), y = digits(COUNT), sum(1);
    void *gpu_x = library.to_gpu(x), *gpu_y = library.to_gpu(y), *gpu_sum = library.to_gpu(sum);

    library.call("run_saxpy", COUNT, 3.0f, gpu_x, gpu_y);
    for (int i = 0; i < COUNT; i++)
        y[i] += 3 * x[i];
    library.check("saxpy", gpu_y, y);

    library.call("run_sum", COUNT, gpu_x, gpu_sum);
    for (float value : x)
        sum[0] += value;
    library.check("sum", gpu_sum, sum);

    library.call("run_indirect", CALLERS, gpu_x);
    x.resize(CALLERS);
    for (int i = 0; i < CALLERS; i++)
        x[i] = i % 2 ? x[i] * x[i] + 10 : 2 * x[i] + 20;
    library.check("indirect", gpu_x, x);
}
