/* The part of HIP's interface that the loader uses. It is the same in HIP 5 and later, so the
 * loader needs neither HIP's headers nor any one of its libraries. */
#ifndef PACKS_HIP_H
#define PACKS_HIP_H

#include "linker.h"

#include <stddef.h>
#include <stdint.h>

enum {
    HIP_SUCCESS = 0,
    HIP_INVALID_DEVICE_FUNCTION = 98,
    HIP_INVALID_IMAGE = 200,
    HIP_NO_BINARY_FOR_GPU = 209,
    HIP_INVALID_KERNEL_FILE = 218,
    HIP_SHARED_OBJECT_INIT_FAILED = 303,
    HIP_NOT_SUPPORTED = 801,
};

typedef struct {
    uint32_t x, y, z;
} dim3;

/* What a translation unit's constructor hands to __hipRegisterFatBinary. */
struct hip_wrapper {
    uint32_t magic;
    uint32_t version;
    const char *bundle;
    void *unused;
};

/* hipDeviceProp_t, as the symbol hipGetDeviceProperties fills it in. */
struct hip_properties {
    char name[256];
    uint64_t before[17];
    int gcn_arch;
    char target[256]; /* gcnArchName, as in gfx90a:sramecc+:xnack- */
    char after[512];
};

/* The start of HIP 6's larger structure, which hipGetDevicePropertiesR0600 fills in. */
struct hip_properties_6 {
    char before[1160];
    char target[256];
};

/* hipLaunchParams */
struct hip_launch {
    const void *kernel;
    dim3 grid, block;
    void **arguments;
    size_t shared;
    void *stream;
};

/* The start of hipLaunchConfig_t. */
struct hip_launch_config {
    dim3 grid, block;
    size_t shared;
    void *stream;
};

/* The start of hipKernelNodeParams. */
struct hip_kernel_node {
    dim3 block;
    void **extra;
    const void *kernel;
};

/* The start of hipGraphNodeParams. */
struct hip_node {
    enum { HIP_KERNEL_NODE = 0 } type;
    int reserved[3];
    struct hip_kernel_node launch;
};

/* clang-format off */
#define LAUNCH_PARAMETERS \
    const void *kernel, dim3 grid, dim3 block, void **arguments, size_t shared, void *stream
#define COOPERATIVE_PARAMETERS \
    const void *kernel, dim3 grid, dim3 block, void **arguments, unsigned shared, void *stream
#define LAUNCH_ARGUMENTS kernel, grid, block, arguments, shared, stream
#define TO_PARAMETERS const void *variable, const void *from, size_t size, size_t offset, int kind
#define TO_ARGUMENTS variable, from, size, offset, kind
#define FROM_PARAMETERS void *to, const void *variable, size_t size, size_t offset, int kind
#define FROM_ARGUMENTS to, variable, size, offset, kind
#define ADD_PARAMETERS void *node, void *graph, const void *after, size_t count
#define ADD_ARGUMENTS node, graph, after, count

/* The functions that take one kernel or device variable: the name, the parameters, the arguments,
 * the kernel or variable, the stream, and the purpose. debgen/packs/interface.py has them too. */
#define WATCHED_FUNCTIONS(W) \
    W(hipLaunchKernel, (LAUNCH_PARAMETERS), (LAUNCH_ARGUMENTS), kernel, stream, TO_RUN) \
    W(hipLaunchKernel_spt, (LAUNCH_PARAMETERS), (LAUNCH_ARGUMENTS), kernel, stream, TO_RUN) \
    W(hipExtLaunchKernel, (LAUNCH_PARAMETERS, void *start, void *stop, int flags), \
      (LAUNCH_ARGUMENTS, start, stop, flags), kernel, stream, TO_RUN) \
    W(hipLaunchKernelExC, \
      (const struct hip_launch_config *config, const void *kernel, void **arguments), \
      (config, kernel, arguments), kernel, config ? config->stream : NULL, TO_RUN) \
    W(hipLaunchByPtr, (const void *kernel), (kernel), kernel, NULL, TO_RUN) \
    W(hipLaunchCooperativeKernel, (COOPERATIVE_PARAMETERS), (LAUNCH_ARGUMENTS), \
      kernel, stream, TO_RUN) \
    W(hipLaunchCooperativeKernel_spt, (COOPERATIVE_PARAMETERS), (LAUNCH_ARGUMENTS), \
      kernel, stream, TO_RUN) \
    \
    W(hipGraphAddKernelNode, (ADD_PARAMETERS, const struct hip_kernel_node *launch), \
      (ADD_ARGUMENTS, launch), launch ? launch->kernel : NULL, NULL, TO_RUN) \
    W(hipGraphKernelNodeSetParams, (void *node, const struct hip_kernel_node *launch), \
      (node, launch), launch ? launch->kernel : NULL, NULL, TO_RUN) \
    W(hipGraphExecKernelNodeSetParams, \
      (void *graph, void *node, const struct hip_kernel_node *launch), \
      (graph, node, launch), launch ? launch->kernel : NULL, NULL, TO_RUN) \
    W(hipGraphAddNode, (ADD_PARAMETERS, const struct hip_node *any), \
      (ADD_ARGUMENTS, any), kernel_of_node(any), NULL, TO_RUN) \
    W(hipGraphNodeSetParams, (void *node, const struct hip_node *any), \
      (node, any), kernel_of_node(any), NULL, TO_RUN) \
    W(hipGraphExecNodeSetParams, (void *graph, void *node, const struct hip_node *any), \
      (graph, node, any), kernel_of_node(any), NULL, TO_RUN) \
    \
    W(hipMemcpyToSymbol, (TO_PARAMETERS), (TO_ARGUMENTS), variable, NULL, TO_COPY) \
    W(hipMemcpyToSymbol_spt, (TO_PARAMETERS), (TO_ARGUMENTS), variable, NULL, TO_COPY) \
    W(hipMemcpyFromSymbol, (FROM_PARAMETERS), (FROM_ARGUMENTS), variable, NULL, TO_COPY) \
    W(hipMemcpyFromSymbol_spt, (FROM_PARAMETERS), (FROM_ARGUMENTS), variable, NULL, TO_COPY) \
    /* HIP takes the current device's variable, whatever the stream's device. */ \
    W(hipMemcpyToSymbolAsync, (TO_PARAMETERS, void *stream), (TO_ARGUMENTS, stream), \
      variable, NULL, TO_COPY) \
    W(hipMemcpyToSymbolAsync_spt, (TO_PARAMETERS, void *stream), (TO_ARGUMENTS, stream), \
      variable, NULL, TO_COPY) \
    W(hipMemcpyFromSymbolAsync, (FROM_PARAMETERS, void *stream), (FROM_ARGUMENTS, stream), \
      variable, NULL, TO_COPY) \
    W(hipMemcpyFromSymbolAsync_spt, (FROM_PARAMETERS, void *stream), (FROM_ARGUMENTS, stream), \
      variable, NULL, TO_COPY) \
    W(hipGraphAddMemcpyNodeToSymbol, (ADD_PARAMETERS, TO_PARAMETERS), \
      (ADD_ARGUMENTS, TO_ARGUMENTS), variable, NULL, TO_COPY) \
    W(hipGraphAddMemcpyNodeFromSymbol, (ADD_PARAMETERS, FROM_PARAMETERS), \
      (ADD_ARGUMENTS, FROM_ARGUMENTS), variable, NULL, TO_COPY) \
    W(hipGraphMemcpyNodeSetParamsToSymbol, (void *node, TO_PARAMETERS), \
      (node, TO_ARGUMENTS), variable, NULL, TO_COPY) \
    W(hipGraphMemcpyNodeSetParamsFromSymbol, (void *node, FROM_PARAMETERS), \
      (node, FROM_ARGUMENTS), variable, NULL, TO_COPY) \
    W(hipGraphExecMemcpyNodeSetParamsToSymbol, (void *graph, void *node, TO_PARAMETERS), \
      (graph, node, TO_ARGUMENTS), variable, NULL, TO_COPY) \
    W(hipGraphExecMemcpyNodeSetParamsFromSymbol, (void *graph, void *node, FROM_PARAMETERS), \
      (graph, node, FROM_ARGUMENTS), variable, NULL, TO_COPY) \
    W(hipBindTexture, \
      (size_t *offset, const void *texture, const void *memory, const void *format, size_t size), \
      (offset, texture, memory, format, size), texture, NULL, TO_COPY) \
    W(hipBindTexture2D, \
      (size_t *offset, const void *texture, const void *memory, const void *format, \
       size_t width, size_t height, size_t pitch), \
      (offset, texture, memory, format, width, height, pitch), texture, NULL, TO_COPY) \
    W(hipBindTextureToArray, (const void *texture, const void *array, const void *format), \
      (texture, array, format), texture, NULL, TO_COPY) \
    W(hipBindTextureToMipmappedArray, \
      (const void *texture, const void *array, const void *format), \
      (texture, array, format), texture, NULL, TO_COPY) \
    \
    W(hipFuncGetAttributes, (void *attributes, const void *kernel), (attributes, kernel), \
      kernel, NULL, TO_ASK) \
    W(hipFuncSetAttribute, (const void *kernel, int attribute, int value), \
      (kernel, attribute, value), kernel, NULL, TO_ASK) \
    W(hipFuncSetCacheConfig, (const void *kernel, int config), (kernel, config), \
      kernel, NULL, TO_ASK) \
    W(hipFuncSetSharedMemConfig, (const void *kernel, int config), (kernel, config), \
      kernel, NULL, TO_ASK) \
    W(hipGetFuncBySymbol, (void *function, const void *kernel), (function, kernel), \
      kernel, NULL, TO_ASK) \
    W(hipOccupancyMaxActiveBlocksPerMultiprocessor, \
      (int *blocks, const void *kernel, int block, size_t shared), \
      (blocks, kernel, block, shared), kernel, NULL, TO_ASK) \
    W(hipOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, \
      (int *blocks, const void *kernel, int block, size_t shared, unsigned flags), \
      (blocks, kernel, block, shared, flags), kernel, NULL, TO_ASK) \
    W(hipOccupancyMaxPotentialBlockSize, \
      (int *grid, int *block, const void *kernel, size_t shared, int limit), \
      (grid, block, kernel, shared, limit), kernel, NULL, TO_ASK) \
    W(hipOccupancyAvailableDynamicSMemPerBlock, \
      (size_t *shared, const void *kernel, int blocks, int block), \
      (shared, kernel, blocks, block), kernel, NULL, TO_ASK) \
    W(hipGetSymbolAddress, (void **address, const void *variable), (address, variable), \
      variable, NULL, TO_LOCATE) \
    W(hipGetSymbolSize, (size_t *size, const void *variable), (size, variable), \
      variable, NULL, TO_LOCATE) \
    W(hipGetTextureReference, (void *texture, const void *variable), (texture, variable), \
      variable, NULL, TO_LOCATE)

/* The other functions that the loader calls: the name, the result and the parameters. */
#define OTHER_FUNCTIONS(F) \
    F(__hipRegisterFatBinary, void *, (const struct hip_wrapper *)) \
    F(__hipUnregisterFatBinary, void, (void *)) \
    F(__hipRegisterFunction, void, \
      (void *, const void *, const char *, const char *, unsigned, \
       void *, void *, void *, void *, void *)) \
    F(__hipRegisterVar, void, \
      (void *, const void *, const char *, const char *, int, size_t, int, int)) \
    F(__hipRegisterManagedVar, void, (void *, void *, void *, const char *, size_t, unsigned)) \
    F(__hipRegisterSurface, void, (void *, void *, const char *, const char *, int, int)) \
    F(__hipRegisterTexture, void, (void *, void *, const char *, const char *, int, int, int)) \
    F(hipGetDevice, int, (int *)) \
    F(hipSetDevice, int, (int)) \
    F(hipGetDeviceCount, int, (int *)) \
    F(hipGetStreamDeviceId, int, (void *)) \
    F(hipGetDeviceProperties, int, (struct hip_properties *, int)) \
    F(hipGetDevicePropertiesR0000, int, (struct hip_properties *, int)) \
    F(hipGetDevicePropertiesR0600, int, (struct hip_properties_6 *, int)) \
    F(hipLaunchCooperativeKernelMultiDevice, int, (struct hip_launch *, int, unsigned)) \
    F(hipExtLaunchMultiKernelMultiDevice, int, (struct hip_launch *, int, unsigned)) \
    F(hipKernelNameRefByPtr, const char *, (const void *, void *)) \
    F(hipGetProcAddress, int, (const char *, void **, int, uint64_t, void *)) \
    F(hipGetDriverEntryPoint, int, (const char *, void **, uint64_t, void *)) \
    F(hipGetDriverEntryPoint_spt, int, (const char *, void **, uint64_t, void *)) \
    F(hipModuleLoad, int, (void *, const char *)) \
    F(hipModuleLoadData, int, (void *, const void *)) \
    F(hipModuleGetFunction, int, (void *, void *, const char *)) \
    /* These are libstdc++'s. They are found with HIP's, and as early: dlsym() on the thread that \
     * Tensile starts could wait for ever on a program that is still loading. */ \
    F(_ZNSt14basic_ifstreamIcSt11char_traitsIcEEC1EPKcSt13_Ios_Openmode, void, \
      (void *, const char *, int)) \
    F(_ZNSt13basic_filebufIcSt11char_traitsIcEE4openEPKcSt13_Ios_Openmode, void *, \
      (void *, const char *, int))
/* clang-format on */

/* The functions of one HIP runtime. Those that it lacks are NULL. */
struct hip {
#define WATCHED(name, parameters, ...) int(*name) parameters;
#define OTHER(name, result, parameters) result(*name) parameters;
    WATCHED_FUNCTIONS(WATCHED)
    OTHER_FUNCTIONS(OTHER)
#undef WATCHED
#undef OTHER
};

/* The runtime that a loaded file's own imports are bound to, or NULL. Equal results are one
 * pointer, which stays valid. */
const struct hip *hip_of(const struct loaded_file *file);

#endif
