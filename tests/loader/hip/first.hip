#include "small_hip.h"

__global__ void first(float *x) { *x *= 2; }

static float *nothing;
static void *arguments[] = {&nothing};

extern "C" int launch_second();

extern "C" int launch()
{
    first<<<1, 1>>>(nothing);
    int status = hipGetLastError();
    return status ? status : launch_second();
}

/* As rocSPARSE does. */
extern "C" int swallow()
{
    first<<<1, 1>>>(nothing);
    return 0;
}

extern "C" int launch_ext()
{
    return hipExtLaunchKernel((void *)first, 1, 1, arguments, 0, 0, 0, 0, 0);
}

extern "C" int launch_cooperative()
{
    return hipLaunchCooperativeKernel((void *)first, 1, 1, arguments, 0, 0);
}

extern "C" int launch_on_a_stream_of_gpu_1()
{
    hipStream_t stream;
    hipSetDevice(1);
    hipStreamCreate(&stream);
    hipSetDevice(0);
    return hipLaunchKernel((void *)first, 1, 1, arguments, 0, stream);
}

extern "C" int launch_too_large()
{
    first<<<1, 100000>>>(nothing);
    return hipGetLastError();
}

extern "C" int ask()
{
    char attributes[256];
    return hipFuncGetAttributes(attributes, (void *)first);
}

extern "C" int hipGetDeviceProperties(void *, int);
extern "C" int puts(const char *);
extern "C" int print_the_isas()
{
    enum { GCN_ARCH_NAME = 396 };
    char properties[2048];
    for (int device = 0; hipGetDeviceProperties(properties, device) == 0; device++)
        puts(properties + GCN_ARCH_NAME);
    return 0;
}

/* As trixie's rocBLAS does, where its kernel files are not installed. */
extern "C" int glob(const char *, int, void *, void *);
extern "C" int swallow_an_empty_search()
{
    size_t found[32];
    glob("/nonexistent/*gfx*co", 0, 0, found);
    return 0;
}

extern "C" int swallow_a_missing_file()
{
    void *module;
    hipModuleLoad(&module, "/nonexistent.hsaco");
    return 0;
}
