// The requests of <linux/kfd_ioctl.h>.
#include <linux/kfd_ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <chrono>
#include <vector>

#include "driver.h"
#include "interpreter/interpreter.h"

std::mutex &driver_mutex = *new std::mutex;

constexpr uint32_t FIRST_GPU_ID = 1001; // as in the fake /sys

// The processor of each GPU: "gfx90a" for "gfx90a:xnack+".
static std::vector<std::string> processors()
{
    std::vector<std::string> names;
    std::string list = getenv("PRETEND_GPUS");
    for (size_t start = 0; (start = list.find("gfx", start)) != std::string::npos; start++)
        names.push_back(list.substr(start, list.find_first_of(":,", start) - start));
    return names;
}

static void get_version(kfd_ioctl_get_version_args &version)
{
    version = {.major_version = 1, .minor_version = 11};
}

static void get_apertures(kfd_ioctl_get_process_apertures_new_args &request)
{
    auto *apertures =
        reinterpret_cast<kfd_process_device_apertures *>(request.kfd_process_device_apertures_ptr);
    request.num_of_nodes = processors().size();
    for (uint32_t gpu = 0; gpu < request.num_of_nodes; gpu++)
        apertures[gpu] = {
            .lds_base = SHARED_APERTURE,
            .lds_limit = SHARED_APERTURE + UINT32_MAX,
            .scratch_base = PRIVATE_APERTURE,
            .scratch_limit = PRIVATE_APERTURE + UINT32_MAX,
            .gpuvm_base = 1 << 24,
            .gpuvm_limit = (1ull << 47) - 1,
            .gpu_id = FIRST_GPU_ID + gpu,
            .pad = 0,
        };
}

// A negative mode asks for the current one.
static void set_xnack_mode(kfd_ioctl_set_xnack_mode_args &request)
{
    static int enabled;
    if (request.xnack_enabled >= 0)
        enabled = request.xnack_enabled;
    request.xnack_enabled = enabled;
}

uint64_t nanoseconds()
{
    return std::chrono::steady_clock::now().time_since_epoch().count();
}

static void get_clocks(kfd_ioctl_get_clock_counters_args &clocks)
{
    uint64_t now = nanoseconds();
    clocks.gpu_clock_counter = clocks.cpu_clock_counter = clocks.system_clock_counter = now;
    clocks.system_clock_freq = 1000000000;
}

static void get_available_memory(kfd_ioctl_get_available_memory_args &request)
{
    request.available = 8ull << 30;
}

// ROCr has reserved the addresses already.
static void allocate(kfd_ioctl_alloc_memory_of_gpu_args &request)
{
    static uint64_t last_handle;
    request.handle = ++last_handle;
    if (request.flags & KFD_IOC_ALLOC_MEM_FLAGS_USERPTR) {
        if (request.mmap_offset != request.va_addr)
            unimplemented("a second address for the host's memory");
        return;
    }
    request.mmap_offset = 0;
    int flags = MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    void *address = reinterpret_cast<void *>(request.va_addr);
    if (mmap(address, request.size, PROT_READ | PROT_WRITE, flags, -1, 0) == MAP_FAILED)
        unimplemented("running out of memory");
}

// Every GPU sees all memory anyway.
template <class Request> static void map_or_unmap(Request &request)
{
    request.n_success = request.n_devices;
}

static void create_event(kfd_ioctl_create_event_args &request)
{
    static uint32_t last_id;
    request.event_id = ++last_id;
    request.event_slot_index = request.event_id % KFD_SIGNAL_EVENT_LIMIT;
}

// After a timeout ROCr looks at its signals again, so events need no state.
static void wait_for_events(kfd_ioctl_wait_events_args &request)
{
    usleep(1000);
    request.wait_result = KFD_IOC_WAIT_RESULT_TIMEOUT;
}

static void create_queue(kfd_ioctl_create_queue_args &request)
{
    if (request.queue_type != KFD_IOC_QUEUE_TYPE_COMPUTE_AQL)
        unimplemented("a copy engine: set HSA_ENABLE_SDMA=0");
    unsigned gpu = request.gpu_id - FIRST_GPU_ID;
    request.doorbell_offset = 0;
    request.queue_id = add_queue({
        .gpu = gpu,
        .processor = processors().at(gpu),
        .ring = reinterpret_cast<hsa_kernel_dispatch_packet_t *>(request.ring_base_address),
        .size = request.ring_size / sizeof(hsa_kernel_dispatch_packet_t),
        .read_index = reinterpret_cast<uint64_t *>(request.read_pointer_address),
    });
}

static void destroy_queue(kfd_ioctl_destroy_queue_args &request)
{
    remove_queue(request.queue_id);
}

template <class Request> static int handle(void (*handler)(Request &), void *arguments)
{
    handler(*static_cast<Request *>(arguments));
    return 0;
}

// A request's size has grown with some kernels, so only its number counts.
int kfd_ioctl(unsigned long request, void *arguments)
{
    if (_IOC_NR(request) == _IOC_NR(AMDKFD_IOC_WAIT_EVENTS))
        return handle(wait_for_events, arguments);
    if (_IOC_NR(request) == _IOC_NR(AMDKFD_IOC_CREATE_QUEUE))
        load_disassembler();

    Lock lock(driver_mutex);
    switch (_IOC_NR(request)) {
    case _IOC_NR(AMDKFD_IOC_GET_VERSION):
        return handle(get_version, arguments);
    case _IOC_NR(AMDKFD_IOC_GET_PROCESS_APERTURES_NEW):
        return handle(get_apertures, arguments);
    case _IOC_NR(AMDKFD_IOC_SET_XNACK_MODE):
        return handle(set_xnack_mode, arguments);
    case _IOC_NR(AMDKFD_IOC_GET_CLOCK_COUNTERS):
        return handle(get_clocks, arguments);
    case _IOC_NR(AMDKFD_IOC_AVAILABLE_MEMORY):
        return handle(get_available_memory, arguments);
    case _IOC_NR(AMDKFD_IOC_ALLOC_MEMORY_OF_GPU):
        return handle(allocate, arguments);
    case _IOC_NR(AMDKFD_IOC_MAP_MEMORY_TO_GPU):
        return handle(map_or_unmap<kfd_ioctl_map_memory_to_gpu_args>, arguments);
    case _IOC_NR(AMDKFD_IOC_UNMAP_MEMORY_FROM_GPU):
        return handle(map_or_unmap<kfd_ioctl_unmap_memory_from_gpu_args>, arguments);
    case _IOC_NR(AMDKFD_IOC_CREATE_EVENT):
        return handle(create_event, arguments);
    case _IOC_NR(AMDKFD_IOC_CREATE_QUEUE):
        return handle(create_queue, arguments);
    case _IOC_NR(AMDKFD_IOC_DESTROY_QUEUE):
        return handle(destroy_queue, arguments);

    // These need nothing done.
    case _IOC_NR(AMDKFD_IOC_ACQUIRE_VM):
    case _IOC_NR(AMDKFD_IOC_DESTROY_EVENT):
    case _IOC_NR(AMDKFD_IOC_FREE_MEMORY_OF_GPU):
    case _IOC_NR(AMDKFD_IOC_SET_CU_MASK):
    case _IOC_NR(AMDKFD_IOC_SET_EVENT):
    case _IOC_NR(AMDKFD_IOC_SET_MEMORY_POLICY):
    case _IOC_NR(AMDKFD_IOC_SET_SCRATCH_BACKING_VA):
    case _IOC_NR(AMDKFD_IOC_SET_TRAP_HANDLER):
    case _IOC_NR(AMDKFD_IOC_SVM):
    case _IOC_NR(AMDKFD_IOC_UPDATE_QUEUE):
        return 0;
    }
    unimplemented("the ioctl with the number " + std::to_string(_IOC_NR(request)));
}
