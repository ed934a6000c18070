// A pretend amdkfd, the kernel's GPU driver, for LD_PRELOAD under Debian's own ROCr. All memory is
// the process's own, and one thread stands for the GPUs' packet processors.
//
//   devices.cpp   /dev/kfd and the render nodes, and libdrm
//   ioctls.cpp    what ROCr asks of the driver
//   queues.cpp    the packet processor, which gives each kernel to the interpreter
//   log.cpp       the log, and the kernels' names for it
//
// $PRETEND_GPUS lists the GPUs, and $PRETEND_GPU_LOG names the log. topology.py writes the /sys
// that goes with them.
#pragma once

#include <hsa/hsa.h>

#include <mutex>
#include <string>

// One lock guards all state. ROCr calls in from exit handlers, so no global is ever destroyed.
extern std::mutex &driver_mutex;
using Lock = std::unique_lock<std::mutex>;

// ioctls.cpp. Returns what ioctl() would.
int kfd_ioctl(unsigned long request, void *arguments);
uint64_t nanoseconds(); // the GPUs' clock

// queues.cpp. These need the lock.
struct UserQueue {
    unsigned gpu; // its position in $PRETEND_GPUS
    std::string processor;
    hsa_kernel_dispatch_packet_t *ring;
    uint64_t size; // in packets
    uint64_t *read_index;
};
uint32_t add_queue(const UserQueue &queue);
void remove_queue(uint32_t id);

// log.cpp. These need the lock.
void log_start(uint64_t kernel);
void log_execution(unsigned gpu, uint64_t kernel, uint64_t instructions);
