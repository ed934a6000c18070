/* Fails to compile if loader/hip.h and the real header disagree on a structure. */
#define __HIP_PLATFORM_AMD__
#define dim3 real_dim3
#define HIP_SUCCESS REAL_SUCCESS
#include <hip/hip_runtime_api.h>
#if HIP_VERSION_MAJOR >= 6
#include <hip/hip_deprecated.h>
#undef hipDeviceProp_t
#define hipDeviceProp_t hipDeviceProp_tR0000
#endif
#undef dim3
#undef HIP_SUCCESS
#undef hipGetDeviceProperties

#include "hip.h"

#define SAME(ours, our_field, theirs, their_field) \
    _Static_assert(offsetof(struct ours, our_field) == offsetof(theirs, their_field), #their_field)

SAME(hip_properties, target, hipDeviceProp_t, gcnArchName);
#if HIP_VERSION_MAJOR >= 6
SAME(hip_properties_6, target, hipDeviceProp_tR0600, gcnArchName);
SAME(hip_node, launch, hipGraphNodeParams, kernel);
#endif
#if HIP_VERSION_MAJOR >= 7
SAME(hip_launch_config, stream, hipLaunchConfig_t, stream);
#endif
_Static_assert((int)hipGraphNodeTypeKernel == HIP_KERNEL_NODE, "the kind of node");
SAME(hip_launch, stream, hipLaunchParams, stream);
SAME(hip_kernel_node, kernel, hipKernelNodeParams, func);
_Static_assert(sizeof(struct hip_launch) == sizeof(hipLaunchParams), "hipLaunchParams");
_Static_assert(sizeof(struct hip_properties) >= sizeof(hipDeviceProp_t), "hipDeviceProp_t");
_Static_assert((int)hipErrorInvalidDeviceFunction == HIP_INVALID_DEVICE_FUNCTION, "status");
