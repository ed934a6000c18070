#include "small_hip.h"

static __device__ int counter;
static __global__ void base() { counter++; }

extern "C" const void *base_kernel() { return (const void *)base; }
extern "C" const void *base_variable() { return &counter; }
