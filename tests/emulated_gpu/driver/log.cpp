// The log, which results.py reads: a line when a kernel starts, and one when it has ended.
#include <dlfcn.h>
#include <fcntl.h>
#include <unistd.h>

#include <map>

#include "driver.h"
#include "interpreter/interpreter.h"

// By the address of the kernel's descriptor, which is all that a dispatch packet has.
static auto &kernel_names = *new std::map<uint64_t, std::string>;

static int log_descriptor()
{
    static int descriptor = open(getenv("PRETEND_GPU_LOG"), O_WRONLY | O_APPEND | O_CLOEXEC);
    return descriptor;
}

// ROCr copies memory with kernels that it does not load by name, and those are not logged.
void log_start(uint64_t kernel)
{
    if (kernel_names.contains(kernel))
        dprintf(log_descriptor(), "started %s\n", kernel_names[kernel].c_str());
}

void log_execution(unsigned gpu, uint64_t kernel, uint64_t instructions)
{
    if (kernel_names.contains(kernel))
        dprintf(log_descriptor(), "executed %u %lu %s\n", gpu, instructions,
                kernel_names[kernel].c_str());
}

void unimplemented(const std::string &what)
{
    dprintf(log_descriptor(), "unimplemented %s\n", what.c_str());
    _exit(98);
}

template <class Function> static Function *in_rocr(const char *name)
{
    void *rocr = dlopen("libhsa-runtime64.so.1", RTLD_LAZY | RTLD_NOLOAD);
    return reinterpret_cast<Function *>(dlsym(rocr, name));
}

// This only watches HIP's call to the real ROCr.
hsa_status_t hsa_executable_get_symbol_by_name(hsa_executable_t executable, const char *name,
                                               const hsa_agent_t *agent,
                                               hsa_executable_symbol_t *symbol)
{
    static auto find = in_rocr<decltype(hsa_executable_get_symbol_by_name)>(__func__);
    static auto ask =
        in_rocr<decltype(hsa_executable_symbol_get_info)>("hsa_executable_symbol_get_info");

    hsa_status_t status = find(executable, name, agent, symbol);
    std::string descriptor = name;
    if (status == HSA_STATUS_SUCCESS && descriptor.ends_with(".kd")) {
        uint64_t address = 0;
        ask(*symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT, &address);
        Lock lock(driver_mutex);
        kernel_names[address] = descriptor.substr(0, descriptor.rfind('.'));
    }
    return status;
}
