/* Every call of this HIP that takes a kernel or a device variable.
 *
 * each_call() makes them all, but for those in $SKIP, and prints "call NAME STATUS" for each.
 * each_call_in_a_child() adds "end NAME WAIT-STATUS", and so outlives a call that ends its process.
 */
#define __HIP_PLATFORM_AMD__
#include <hip/hip_runtime_api.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

const void *kernel_number(int n), *variable_number(int n), *base_kernel(void), *base_variable(void);

/* The headers declare these only for code that asks for a stream for each thread. */
__typeof__(hipLaunchKernel) hipLaunchKernel_spt;
__typeof__(hipLaunchCooperativeKernel) hipLaunchCooperativeKernel_spt;
__typeof__(hipMemcpyToSymbol) hipMemcpyToSymbol_spt;
__typeof__(hipMemcpyFromSymbol) hipMemcpyFromSymbol_spt;
__typeof__(hipMemcpyToSymbolAsync) hipMemcpyToSymbolAsync_spt;
__typeof__(hipMemcpyFromSymbolAsync) hipMemcpyFromSymbolAsync_spt;

static const dim3 one = {1, 1, 1};
static const void *kernel, *variable;
static void *no_arguments[1], *on_device, *any[64];
static int on_host, count;
static size_t size;
static hipStream_t stream;
static hipGraph_t graph;
static hipGraphExec_t instance;
static hipGraphNode_t node;
static const hipChannelFormatDesc format = {32, 0, 0, 0, hipChannelFormatKindSigned};

#define LAUNCH kernel, one, one, no_arguments, 0, stream
#define TO variable, &on_host, sizeof on_host, 0, hipMemcpyHostToDevice
#define FROM &on_host, variable, sizeof on_host, 0, hipMemcpyDeviceToHost
#define ADD &node, graph, NULL, 0
#define NODE(function) \
    { \
        .blockDim = one, .func = (void *)(function), .gridDim = one, .kernelParams = no_arguments \
    }
#define KERNEL_NODE (&(hipKernelNodeParams)NODE(kernel))
#define ANY_NODE (&(hipGraphNodeParams){.type = hipGraphNodeTypeKernel, .kernel = NODE(kernel)})
#define SEVERAL (&(hipLaunchParams){(void *)kernel, one, one, no_arguments, 0, stream}), 1, 0

static void kernel_node(void)
{
    hipGraphAddKernelNode(ADD, &(hipKernelNodeParams)NODE(base_kernel()));
}

static void to_node(void)
{
    hipGraphAddMemcpyNodeToSymbol(ADD, base_variable(), &on_host, 4, 0, hipMemcpyHostToDevice);
}

static void from_node(void)
{
    hipGraphAddMemcpyNodeFromSymbol(ADD, &on_host, base_variable(), 4, 0, hipMemcpyDeviceToHost);
}

static void instantiate(void)
{
    hipGraphInstantiate(&instance, graph, NULL, NULL, 0);
}

static int then_launch(int status)
{
    if (!status && !instance)
        instantiate();
    return status ? status : (int)hipGraphLaunch(instance, stream);
}

static int capture(void)
{
    hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal);
    int status = hipLaunchKernel(LAUNCH), ended = hipStreamEndCapture(stream, &graph);
    return then_launch(status ? status : ended);
}

#define LOOKED_UP(lookup) (lookup, ((__typeof__(hipLaunchKernel) *)any[0])(LAUNCH))

/* clang-format off */
#define CALLS_OF_HIP_5(C) \
    C(hipLaunchKernel, hipLaunchKernel(LAUNCH)) \
    C(captured, capture()) \
    C(hipLaunchKernel_spt, hipLaunchKernel_spt(LAUNCH)) \
    C(hipExtLaunchKernel, hipExtLaunchKernel(LAUNCH, NULL, NULL, 0)) \
    C(hipLaunchByPtr, (hipConfigureCall(one, one, 0, stream), hipLaunchByPtr(kernel))) \
    C(hipLaunchCooperativeKernel, hipLaunchCooperativeKernel(LAUNCH)) \
    C(hipLaunchCooperativeKernel_spt, hipLaunchCooperativeKernel_spt(LAUNCH)) \
    C(hipLaunchCooperativeKernelMultiDevice, hipLaunchCooperativeKernelMultiDevice(SEVERAL)) \
    C(hipExtLaunchMultiKernelMultiDevice, hipExtLaunchMultiKernelMultiDevice(SEVERAL)) \
    C(hipGraphAddKernelNode, then_launch(hipGraphAddKernelNode(ADD, KERNEL_NODE))) \
    C(hipGraphKernelNodeSetParams, \
      (kernel_node(), then_launch(hipGraphKernelNodeSetParams(node, KERNEL_NODE)))) \
    C(hipGraphExecKernelNodeSetParams, (kernel_node(), instantiate(), \
      then_launch(hipGraphExecKernelNodeSetParams(instance, node, KERNEL_NODE)))) \
    C(hipMemcpyToSymbol, hipMemcpyToSymbol(TO)) \
    C(hipMemcpyToSymbol_spt, hipMemcpyToSymbol_spt(TO)) \
    C(hipMemcpyToSymbolAsync, hipMemcpyToSymbolAsync(TO, stream)) \
    C(hipMemcpyToSymbolAsync_spt, hipMemcpyToSymbolAsync_spt(TO, stream)) \
    C(hipMemcpyFromSymbol, hipMemcpyFromSymbol(FROM)) \
    C(hipMemcpyFromSymbol_spt, hipMemcpyFromSymbol_spt(FROM)) \
    C(hipMemcpyFromSymbolAsync, hipMemcpyFromSymbolAsync(FROM, stream)) \
    C(hipMemcpyFromSymbolAsync_spt, hipMemcpyFromSymbolAsync_spt(FROM, stream)) \
    C(hipGraphAddMemcpyNodeToSymbol, hipGraphAddMemcpyNodeToSymbol(ADD, TO)) \
    C(hipGraphAddMemcpyNodeFromSymbol, hipGraphAddMemcpyNodeFromSymbol(ADD, FROM)) \
    C(hipGraphMemcpyNodeSetParamsToSymbol, \
      (to_node(), hipGraphMemcpyNodeSetParamsToSymbol(node, TO))) \
    C(hipGraphMemcpyNodeSetParamsFromSymbol, \
      (from_node(), hipGraphMemcpyNodeSetParamsFromSymbol(node, FROM))) \
    C(hipGraphExecMemcpyNodeSetParamsToSymbol, \
      (to_node(), instantiate(), hipGraphExecMemcpyNodeSetParamsToSymbol(instance, node, TO))) \
    C(hipGraphExecMemcpyNodeSetParamsFromSymbol, (from_node(), instantiate(), \
      hipGraphExecMemcpyNodeSetParamsFromSymbol(instance, node, FROM))) \
    C(hipBindTexture, hipBindTexture(&size, variable, on_device, &format, 4)) \
    C(hipBindTexture2D, hipBindTexture2D(&size, variable, on_device, &format, 1, 1, 4)) \
    C(hipBindTextureToArray, hipBindTextureToArray(variable, NULL, &format)) \
    C(hipBindTextureToMipmappedArray, hipBindTextureToMipmappedArray(variable, NULL, &format)) \
    C(hipFuncGetAttributes, hipFuncGetAttributes((void *)any, kernel)) \
    C(hipFuncSetAttribute, \
      hipFuncSetAttribute(kernel, hipFuncAttributeMaxDynamicSharedMemorySize, 64)) \
    C(hipFuncSetCacheConfig, hipFuncSetCacheConfig(kernel, hipFuncCachePreferNone)) \
    C(hipFuncSetSharedMemConfig, hipFuncSetSharedMemConfig(kernel, hipSharedMemBankSizeDefault)) \
    C(hipKernelNameRefByPtr, hipKernelNameRefByPtr(kernel, stream) ? 0 : 98) \
    C(hipOccupancyMaxActiveBlocksPerMultiprocessor, \
      hipOccupancyMaxActiveBlocksPerMultiprocessor(&count, kernel, 64, 0)) \
    C(hipOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, \
      hipOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(&count, kernel, 64, 0, 0)) \
    C(hipOccupancyMaxPotentialBlockSize, \
      hipOccupancyMaxPotentialBlockSize(&count, &on_host, kernel, 0, 0)) \
    C(hipGetSymbolAddress, hipGetSymbolAddress(any, variable)) \
    C(hipGetSymbolSize, hipGetSymbolSize(&size, variable)) \
    C(hipGetTextureReference, hipGetTextureReference((void *)any, variable))

#define CALLS_OF_HIP_6(C) \
    C(hipGetFuncBySymbol, hipGetFuncBySymbol((void *)any, kernel)) \
    C(hipGraphAddNode, then_launch(hipGraphAddNode(ADD, ANY_NODE))) \
    C(hipGraphNodeSetParams, (kernel_node(), then_launch(hipGraphNodeSetParams(node, ANY_NODE)))) \
    C(hipGraphExecNodeSetParams, (kernel_node(), instantiate(), \
      then_launch(hipGraphExecNodeSetParams(instance, node, ANY_NODE)))) \
    C(hipGetProcAddress, LOOKED_UP(hipGetProcAddress("hipLaunchKernel", any, 600, 0, NULL)))

#define CALLS_OF_HIP_7(C) \
    C(hipLaunchKernelExC, \
      hipLaunchKernelExC(&(hipLaunchConfig_t){one, one, 0, stream}, kernel, no_arguments)) \
    C(hipOccupancyAvailableDynamicSMemPerBlock, \
      hipOccupancyAvailableDynamicSMemPerBlock(&size, kernel, 1, 64)) \
    C(hipGetDriverEntryPoint, LOOKED_UP(hipGetDriverEntryPoint("hipLaunchKernel", any, 0, NULL))) \
    C(hipGetDriverEntryPoint_spt, \
      LOOKED_UP(hipGetDriverEntryPoint_spt("hipLaunchKernel", any, 0, NULL)))
/* clang-format on */

static void start_call(int number)
{
    kernel = kernel_number(number);
    variable = variable_number(number);
    if (instance)
        hipGraphExecDestroy(instance);
    instance = NULL;
    hipGraphCreate(&graph, 0);
}

static void end_call(const char *name, int status, int in_a_child)
{
    printf("call %s %d\n", name, status);
    if (in_a_child)
        _exit(0);
    hipDeviceSynchronize();
}

/* Whether this process is to make the call. */
static int is_turn_of(const char *name, int in_a_child)
{
    const char *skipped = getenv("SKIP");
    char word[100];
    int status;

    snprintf(word, sizeof word, " %s ", name);
    if (skipped && strstr(skipped, word))
        return 0;
    if (!in_a_child)
        return 1;
    if (fork() == 0) {
        alarm(60);
        return 1;
    }
    wait(&status);
    printf("end %s %d\n", name, status);
    return 0;
}

static int make_calls(int in_a_child)
{
    int number = 0;

    hipStreamCreate(&stream);
    hipMalloc(&on_device, 4096);
    hipFuncGetAttributes((void *)any, base_kernel()); /* A child could not load it. */
#define CALL(name, expression) \
    start_call(number++); \
    if (is_turn_of(#name, in_a_child)) \
        end_call(#name, expression, in_a_child);
    CALLS_OF_HIP_5(CALL)
#if HIP_VERSION_MAJOR >= 6
    CALLS_OF_HIP_6(CALL)
#endif
#if HIP_VERSION_MAJOR >= 7
    CALLS_OF_HIP_7(CALL)
#endif
    start_call(0);
    hipStreamDestroy(stream);
    return 0;
}

int each_call(void)
{
    return make_calls(0);
}

int each_call_in_a_child(void)
{
    return make_calls(1);
}
