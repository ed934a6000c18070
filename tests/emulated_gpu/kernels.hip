// Three kernels that need different things of the loader, the runtime and the GPU.
#include <hip/hip_runtime.h>

constexpr int BLOCK = 256;

__global__ void saxpy(int count, float a, const float *x, float *y)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count)
        y[i] += a * x[i];
}

// Shared memory, barriers and an atomic.
__global__ void sum(int count, const float *x, float *total)
{
    __shared__ float parts[BLOCK];
    int thread = threadIdx.x, i = blockIdx.x * BLOCK + thread;
    parts[thread] = i < count ? x[i] : 0;
    for (int half = BLOCK / 2; half > 0; half /= 2) {
        __syncthreads();
        if (thread < half)
            parts[thread] += parts[thread + half];
    }
    if (thread == 0)
        atomicAdd(total, parts[0]);
}

__device__ __noinline__ float twice(float x)
{
    return 2 * x;
}

__device__ __noinline__ float square(float x)
{
    return x * x;
}

__device__ float terms[2] = {10, 20};
__device__ float *term_of[2] = {&terms[1], &terms[0]};
__device__ float (*function_of[2])(float) = {twice, square};

// Device variables, with pointers in them that ROCr must relocate.
__global__ void indirect(float *x)
{
    int i = threadIdx.x;
    x[i] = function_of[i % 2](x[i]) + *term_of[i % 2];
}

extern "C" int run_saxpy(int count, float a, const float *x, float *y)
{
    saxpy<<<(count + BLOCK - 1) / BLOCK, BLOCK>>>(count, a, x, y);
    return hipGetLastError();
}

extern "C" int run_sum(int count, const float *x, float *total)
{
    sum<<<(count + BLOCK - 1) / BLOCK, BLOCK>>>(count, x, total);
    return hipGetLastError();
}

extern "C" int run_indirect(int count, float *x)
{
    indirect<<<1, count>>>(x);
    return hipGetLastError();
}
