/* Real calls into the libraries that tests/pretend_gpu/call.c does not know. Each function is a
 * workload for that driver. The libraries are found with dlopen, so no header is needed.
 */
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

typedef void *Pointer;

enum { SIZE = 128 };

static void *find(const char *soname, const char *name)
{
    void *library = dlopen(soname, RTLD_NOW | RTLD_GLOBAL);
    void *function = library ? dlsym(library, name) : NULL;
    if (!function) {
        fprintf(stderr, "workloads: %s\n", dlerror());
        exit(2);
    }
    return function;
}

#define CALL(name, types, ...) ((int(*) types)find(soname, #name))(__VA_ARGS__)

static Pointer buffer(const char *soname)
{
    Pointer memory = NULL;
    CALL(hipMalloc, (Pointer *, size_t), &memory, 1 << 22);
    return memory;
}

/* Unlike the driver's own workload, it launches no kernel that is linked in. */
int gemm(void)
{
    enum { NO_TRANSPOSE = 111 };
    const char *soname =
        dlopen("librocblas.so.4", RTLD_NOW) ? "librocblas.so.4" : "librocblas.so.0";
    Pointer handle = NULL;
    float one = 1;
    return CALL(rocblas_create_handle, (Pointer *), &handle)
               ?: CALL(rocblas_sgemm,
                       (Pointer, int, int, int, int, int, Pointer, Pointer, int, Pointer, int,
                        Pointer, Pointer, int),
                       handle, NO_TRANSPOSE, NO_TRANSPOSE, SIZE, SIZE, SIZE, &one, buffer(soname),
                       SIZE, buffer(soname), SIZE, &one, buffer(soname), SIZE);
}

int rocsolver(void)
{
    const char *soname = "librocsolver.so.0";
    Pointer handle = NULL;
    return CALL(rocblas_create_handle, (Pointer *), &handle)
               ?: CALL(rocsolver_sgetrf, (Pointer, int, int, Pointer, int, Pointer, Pointer),
                       handle, SIZE, SIZE, buffer(soname), SIZE, buffer(soname), buffer(soname));
}

/* It launches no kernel of rocBLAS. */
int rocsolver_alone(void)
{
    const char *soname = "librocsolver.so.0";
    Pointer handle = NULL;
    return CALL(rocblas_create_handle, (Pointer *), &handle)
               ?: CALL(rocsolver_clacgv, (Pointer, int, Pointer, int), handle, SIZE, buffer(soname),
                       1);
}

int hipblaslt(void)
{
    enum { FLOAT = 0, HALF = 2, COMPUTE_FLOAT = 2 };
    const char *soname = "libhipblaslt.so.1";
    Pointer handle = NULL, layout = NULL, product = NULL;
    float one = 1;
    return CALL(hipblasLtCreate, (Pointer *), &handle)
        ?: CALL(hipblasLtMatrixLayoutCreate, (Pointer *, int, uint64_t, uint64_t, int64_t), &layout,
                HALF, SIZE, SIZE, SIZE)
        ?: CALL(hipblasLtMatmulDescCreate, (Pointer *, int, int), &product, COMPUTE_FLOAT, FLOAT)
        ?: CALL(hipblasLtMatmul,
                (Pointer, Pointer, Pointer, Pointer, Pointer, Pointer, Pointer, Pointer, Pointer,
                 Pointer, Pointer, Pointer, Pointer, Pointer, size_t, Pointer),
                handle, product, &one, buffer(soname), layout, buffer(soname), layout, &one,
                buffer(soname), layout, buffer(soname), layout, NULL, buffer(soname), 1 << 22, NULL);
}

static Pointer magma_queue(const char *soname)
{
    Pointer queue = NULL;
    int device = 0;
    CALL(magma_init, (void));
    CALL(hipGetDevice, (int *), &device);
    CALL(magma_queue_create_internal, (int, Pointer *, const char *, const char *, int), device,
         &queue, __func__, __FILE__, __LINE__);
    return queue;
}

int magma(void)
{
    enum { FULL = 123 };
    const char *soname = "libmagma.so.2";
    CALL(magmablas_slaset, (int, int, int, float, float, Pointer, int, Pointer), FULL, SIZE, SIZE,
         0, 1, buffer(soname), SIZE, magma_queue(soname));
    return 0;
}

int magma_sparse(void)
{
    enum { NO_TRANSPOSE = 111 };
    const char *soname = "libmagma_sparse.so.2";
    return CALL(magma_sgecsrmv,
                (int, int, int, float, Pointer, Pointer, Pointer, Pointer, float, Pointer, Pointer),
                NO_TRANSPOSE, SIZE, SIZE, 1, buffer(soname), buffer(soname), buffer(soname),
                buffer(soname), 0, buffer(soname), magma_queue(soname));
}

/* A communicator needs a real driver. This only opens the library, and makes HIP start. */
int rccl(void)
{
    const char *soname = "librccl.so.1";
    int version = 0;
    return CALL(ncclGetVersion, (int *), &version) ?: !buffer(soname);
}
