/* Workloads for tests/pretend_gpu/call.c. LIBRARY in the environment names the library to call. */
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

typedef void *Pointer;

enum { SIZE = 512, BYTES = 1 << 25 };

static void *find(const char *name)
{
    void *library = dlopen(getenv("LIBRARY"), RTLD_NOW);
    void *function = library ? dlsym(library, name) : NULL;
    if (!function) {
        fprintf(stderr, "calls: %s\n", dlerror());
        exit(2);
    }
    return function;
}

#define CALL(name, types, ...) ((int(*) types)find(#name))(__VA_ARGS__)

static Pointer buffer(void)
{
    Pointer memory = NULL;
    CALL(hipMalloc, (Pointer *, size_t), &memory, BYTES);
    return memory;
}

/* It loads all of the GPU's kernel files at once. */
int initialize(void)
{
    CALL(rocblas_initialize, (void));
    return 0;
}

/* It launches only a kernel of Tensile's. */
int gemm(void)
{
    enum { NO_TRANSPOSE = 111 };
    Pointer handle = NULL;
    float one = 1;
    return CALL(rocblas_create_handle, (Pointer *), &handle)
               ?: CALL(rocblas_sgemm,
                       (Pointer, int, int, int, int, int, Pointer, Pointer, int, Pointer, int,
                        Pointer, Pointer, int),
                       handle, NO_TRANSPOSE, NO_TRANSPOSE, SIZE, SIZE, SIZE, &one, buffer(), SIZE,
                       buffer(), SIZE, &one, buffer(), SIZE);
}

static int matmul(Pointer handle, int type)
{
    enum { FLOAT = 0, COMPUTE_FLOAT = 2 };
    Pointer layout = NULL, product = NULL, result = buffer();
    float one = 1;

    CALL(hipblasLtMatmulDescCreate, (Pointer *, int, int), &product, COMPUTE_FLOAT, FLOAT);
    CALL(hipblasLtMatrixLayoutCreate, (Pointer *, int, uint64_t, uint64_t, int64_t), &layout, type,
         SIZE, SIZE, SIZE);
    return CALL(hipblasLtMatmul,
                (Pointer, Pointer, Pointer, Pointer, Pointer, Pointer, Pointer, Pointer, Pointer,
                 Pointer, Pointer, Pointer, Pointer, Pointer, size_t, Pointer),
                handle, product, &one, buffer(), layout, buffer(), layout, &one, result, layout,
                result, layout, NULL, buffer(), BYTES, NULL);
}

/* The two types have their kernels in two files. */
int two_matmuls(void)
{
    enum { HALF = 2, BFLOAT16 = 14 };
    Pointer handle = NULL;
    return CALL(hipblasLtCreate, (Pointer *), &handle)
               ?: matmul(handle, HALF) ?: matmul(handle, BFLOAT16);
}

/* Its kernel is in extop_ISA.co, which a plain index names. */
int softmax(void)
{
    enum { FLOAT = 0 };
    return CALL(hipblasltExtSoftmax, (int, uint32_t, uint32_t, uint32_t, Pointer, Pointer, Pointer),
                FLOAT, 16, 16, 1, buffer(), buffer(), NULL);
}
