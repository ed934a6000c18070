/* Each call is passed on as it is. Once a kernel or variable is ready, that costs one comparison.
 */
#include "watch.h"

#include "near.h"
#include "use.h"

#include <dlfcn.h>
#include <string.h>

/* `address` is in the file whose runtime is meant, if it is valid. */
static inline const struct hip *runtime_for(const void *address, const void *caller)
{
    const struct hip *hip = atomic_load_explicit(&only_runtime, memory_order_acquire);

    if (__builtin_expect(!hip, 0) && address)
        hip = runtime_at(address);
    return hip ? hip : runtime_at(caller);
}

/* The result of the real function. */
#define CALL(function, address, arguments) \
    ({ \
        const struct hip *hip = runtime_for(address, CALLER); \
        hip && hip->function ? hip->function arguments : HIP_NOT_SUPPORTED; \
    })

#define DEFINE(result, function, parameters) \
    EXPORTED result amdgpu_packs_##function parameters; \
    result amdgpu_packs_##function parameters

static const void *kernel_of_node(const struct hip_node *node)
{
    return node && node->type == HIP_KERNEL_NODE ? node->launch.kernel : NULL;
}

#define WATCH(function, parameters, arguments, symbol, its_stream, its_purpose) \
    DEFINE(int, function, parameters) \
    { \
        struct use use = {symbol, CALLER, its_stream, its_purpose}; \
        int status = is_ready(use.address) ? HIP_SUCCESS : use_check(use); \
        if (status != HIP_SUCCESS) \
            return status; \
        status = CALL(function, use.address, arguments); \
        return status == HIP_SUCCESS ? status : use_failed(use, status); \
    }

WATCHED_FUNCTIONS(WATCH)

typedef int several_launches(struct hip_launch *launches, int count, unsigned flags);

static int launch_several(several_launches *launch, struct hip_launch *launches, int count,
                          unsigned flags, const void *caller)
{
    int status = launch ? HIP_SUCCESS : HIP_NOT_SUPPORTED;

    for (int n = 0; status == HIP_SUCCESS && launches && n < count; n++)
        status = use_check((struct use){launches[n].kernel, caller, launches[n].stream, TO_RUN});
    if (status != HIP_SUCCESS)
        return status;
    status = launch(launches, count, flags);
    /* The status does not say which of the launches failed. */
    if (status != HIP_SUCCESS && launches && count > 0)
        return use_failed((struct use){launches->kernel, caller, launches->stream, TO_RUN}, status);
    return status;
}

#define WATCH_SEVERAL(function) \
    DEFINE(int, function, (struct hip_launch * launches, int count, unsigned flags)) \
    { \
        const struct hip *hip = runtime_for(launches && count > 0 ? launches->kernel : 0, CALLER); \
        return launch_several(hip ? hip->function : NULL, launches, count, flags, CALLER); \
    }

WATCH_SEVERAL(hipLaunchCooperativeKernelMultiDevice)
WATCH_SEVERAL(hipExtLaunchMultiKernelMultiDevice)

DEFINE(const char *, hipKernelNameRefByPtr, (const void *kernel, void *stream))
{
    const struct hip *hip = runtime_for(kernel, CALLER);

    if (!hip || !hip->hipKernelNameRefByPtr || use_check((struct use){kernel, CALLER, 0, TO_ASK}))
        return NULL;
    return hip->hipKernelNameRefByPtr(kernel, stream);
}

#define TELL_THE_NAME(function, structure) \
    DEFINE(int, function, (struct structure * properties, int device)) \
    { \
        int status = CALL(function, NULL, (properties, device)); \
        if (status == HIP_SUCCESS) \
            near_rename(CALLER, properties->target, sizeof properties->target); \
        return status; \
    }

TELL_THE_NAME(hipGetDeviceProperties, hip_properties)
TELL_THE_NAME(hipGetDevicePropertiesR0000, hip_properties)
TELL_THE_NAME(hipGetDevicePropertiesR0600, hip_properties_6)

void *watcher_of(const char *name)
{
#define REPLACE(function, ...) \
    if (strcmp(name, #function) == 0) \
        return (void *)amdgpu_packs_##function;
    WATCHED_FUNCTIONS(REPLACE)
    REPLACE(hipLaunchCooperativeKernelMultiDevice)
    REPLACE(hipExtLaunchMultiKernelMultiDevice)
    REPLACE(hipKernelNameRefByPtr)
    REPLACE(hipGetDeviceProperties)
    REPLACE(hipGetDevicePropertiesR0000)
    REPLACE(hipGetDevicePropertiesR0600)
#undef REPLACE
    return NULL;
}

/* The loader's function in place of one that HIP has looked up, where there is one. HIP may have
 * given another than was named, to suit a version or a kind of stream. */
static void *watched_in_place_of(void *function)
{
    Dl_info real;

    if (!function || !dladdr(function, &real) || !real.dli_sname)
        return function;
    void *watcher = watcher_of(real.dli_sname);
    return watcher ? watcher : function;
}

#define LOOK_UP(function, parameters, arguments) \
    DEFINE(int, function, parameters) \
    { \
        int status = CALL(function, NULL, arguments); \
        if (status == HIP_SUCCESS && result) \
            *result = watched_in_place_of(*result); \
        return status; \
    }

LOOK_UP(hipGetProcAddress,
        (const char *name, void **result, int version, uint64_t flags, void *outcome),
        (name, result, version, flags, outcome))
LOOK_UP(hipGetDriverEntryPoint, (const char *name, void **result, uint64_t flags, void *outcome),
        (name, result, flags, outcome))
LOOK_UP(hipGetDriverEntryPoint_spt,
        (const char *name, void **result, uint64_t flags, void *outcome),
        (name, result, flags, outcome))
