/* Make real calls into a HIP library, on each GPU in turn.
 *
 * Usage: call [-l] [-d DEVICE]... [-w FILE] WORKLOAD LIBRARY
 *
 * WORKLOAD is rocrand, rocsparse, rocblas, or the name of an "int function(void)" in LIBRARY.
 *   -l         open the library late, when HIP has already loaded its modules
 *   -d DEVICE  use only these devices, in this order
 *   -w FILE    WORKLOAD is a function in FILE instead, and is given LIBRARY's handle
 *
 * Prints "DEVICE FUNCTION STATUS" for each call, and exits with 1 if a status was not 0.
 * Everything is found with dlsym, so one build serves every suite's HIP.
 */
#include <dlfcn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_DEVICES = 64, BUFFERS = 5, BUFFER_SIZE = 1 << 22 };
enum { PHILOX = 404, XORWOW = 401, NO_TRANSPOSE = 111, TRANSPOSE = 112 };

typedef void *Pointer;

static void *hip, *library, *workloads;
static int device;
static bool failed;
static Pointer buffer[BUFFERS];

static void *find(void *handle, const char *name)
{
    void *function = dlsym(handle, name);
    if (!function) {
        fprintf(stderr, "call: %s\n", dlerror());
        exit(2);
    }
    return function;
}

static void report(const char *name, int status)
{
    printf("%d %s %d\n", device, name, status);
    failed |= status != 0;
}

#define HIP(name, types, ...) ((int(*) types)find(hip, #name))(__VA_ARGS__)
#define CALL(name, types, ...) report(#name, ((int(*) types)find(library, #name))(__VA_ARGS__))

static void call_rocrand(void)
{
    Pointer generator = NULL;
    CALL(rocrand_create_generator, (Pointer *, int), &generator, PHILOX);
    CALL(rocrand_generate_uniform, (Pointer, Pointer, size_t), generator, buffer[0], 4096);
    CALL(rocrand_create_generator, (Pointer *, int), &generator, XORWOW);
    CALL(rocrand_generate_normal, (Pointer, Pointer, size_t, float, float), generator, buffer[0],
         4096, 0, 1);
}

static void call_rocsparse(void)
{
    Pointer handle = NULL, matrix = NULL;
    float one = 1;
    CALL(rocsparse_create_handle, (Pointer *), &handle);
    if (!handle)
        return;
    CALL(rocsparse_create_mat_descr, (Pointer *), &matrix);
    CALL(rocsparse_saxpyi, (Pointer, int, Pointer, Pointer, Pointer, Pointer, int), handle, 64,
         &one, buffer[0], buffer[1], buffer[2], 0);
    CALL(rocsparse_scsrmv,
         (Pointer, int, int, int, int, Pointer, Pointer, Pointer, Pointer, Pointer, Pointer,
          Pointer, Pointer, Pointer),
         handle, NO_TRANSPOSE, 64, 64, 128, &one, matrix, buffer[0], buffer[1], buffer[2], NULL,
         buffer[3], &one, buffer[4]);
    CALL(rocsparse_csr2coo, (Pointer, Pointer, int, int, Pointer, int), handle, buffer[0], 128, 64,
         buffer[1], 0);
}

#define GEMM_TYPES \
    (Pointer, int, int, int, int, int, Pointer, Pointer, int, Pointer, int, Pointer, Pointer, int)

/* saxpy is compiled into the library; the two gemms come from its per-ISA data files. */
static void call_rocblas(void)
{
    Pointer handle = NULL;
    float one = 1;
    double double_one = 1;
    CALL(rocblas_create_handle, (Pointer *), &handle);
    if (!handle)
        return;
    CALL(rocblas_saxpy, (Pointer, int, Pointer, Pointer, int, Pointer, int), handle, 1024, &one,
         buffer[0], 1, buffer[1], 1);
    CALL(rocblas_sgemm, GEMM_TYPES, handle, NO_TRANSPOSE, NO_TRANSPOSE, 512, 512, 512, &one,
         buffer[0], 512, buffer[1], 512, &one, buffer[2], 512);
    CALL(rocblas_dgemm, GEMM_TYPES, handle, NO_TRANSPOSE, TRANSPOSE, 512, 512, 512, &double_one,
         buffer[0], 512, buffer[1], 512, &double_one, buffer[2], 512);
}

static void run_on_device(const char *workload)
{
    HIP(hipSetDevice, (int), device);
    for (int i = 0; i < BUFFERS; i++)
        HIP(hipMalloc, (Pointer *, size_t), &buffer[i], BUFFER_SIZE);

    if (workloads)
        ((void (*)(void *))find(workloads, workload))(library);
    else if (!strcmp(workload, "rocrand"))
        call_rocrand();
    else if (!strcmp(workload, "rocsparse"))
        call_rocsparse();
    else if (!strcmp(workload, "rocblas"))
        call_rocblas();
    else
        report(workload, ((int (*)(void))find(library, workload))());

    /* This shows the error that a library swallowed. The exit status follows the library alone. */
    printf("%d hipGetLastError %d\n", device, HIP(hipGetLastError, (void)));
    HIP(hipDeviceSynchronize, (void));
}

static void *open_library(const char *path)
{
    void *handle = dlopen(path, RTLD_NOW);
    if (!handle) {
        fprintf(stderr, "call: %s\n", dlerror());
        exit(2);
    }
    return handle;
}

static void *open_hip(void)
{
    const char *sonames[] = {"libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5"};
    for (size_t i = 0; i < sizeof sonames / sizeof *sonames; i++) {
        void *handle = dlopen(sonames[i], RTLD_NOW);
        if (handle)
            return handle;
    }
    fprintf(stderr, "call: %s\n", dlerror());
    exit(2);
}

/* Asking about any kernel, even one that does not exist, makes HIP load its modules. */
static void start_hip(void)
{
    char attributes[256];
    HIP(hipFuncGetAttributes, (Pointer, const void *), attributes, &device);
    HIP(hipGetLastError, (void));
}

int main(int argc, char **argv)
{
    int devices[MAX_DEVICES], count = 0, option;
    bool late = false;
    while ((option = getopt(argc, argv, "ld:w:")) != -1) {
        if (option == 'l')
            late = true;
        else if (option == 'd' && count < MAX_DEVICES)
            devices[count++] = atoi(optarg);
        else if (option == 'w')
            workloads = open_library(optarg);
        else
            return 2;
    }
    if (argc - optind != 2) {
        fputs("usage: call [-l] [-d DEVICE]... [-w FILE] WORKLOAD LIBRARY\n", stderr);
        return 2;
    }
    setbuf(stdout, NULL);

    hip = open_hip();
    if (late)
        start_hip();
    library = open_library(argv[optind + 1]);

    if (count == 0) {
        int visible = 0;
        HIP(hipGetDeviceCount, (int *), &visible);
        for (; count < visible && count < MAX_DEVICES; count++)
            devices[count] = count;
    }
    for (int i = 0; i < count; i++) {
        device = devices[i];
        run_on_device(argv[optind]);
    }
    return failed || count == 0;
}
