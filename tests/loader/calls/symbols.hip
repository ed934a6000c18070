#include "small_hip.h"

#define EIGHT(F, n) F(n##0) F(n##1) F(n##2) F(n##3) F(n##4) F(n##5) F(n##6) F(n##7)
#define ALL(F) EIGHT(F, 0) EIGHT(F, 1) EIGHT(F, 2) EIGHT(F, 3) EIGHT(F, 4) EIGHT(F, 5) EIGHT(F, 6)

#define DEFINE(n) \
    static __device__ int variable##n[64]; \
    static __global__ void kernel##n() { variable##n[0]++; }
#define KERNEL(n) (const void *)kernel##n,
#define VARIABLE(n) &variable##n,

ALL(DEFINE)

extern "C" const void *kernel_number(int n)
{
    const void *kernels[] = {ALL(KERNEL)};
    return kernels[n];
}

extern "C" const void *variable_number(int n)
{
    const void *variables[] = {ALL(VARIABLE)};
    return variables[n];
}
