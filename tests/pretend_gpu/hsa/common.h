// A stand-in for libhsa-runtime64.so.1 (ROCr). It exports what libamdhip64 imports.
//
//   agents.cpp         start-up, and what each GPU says about itself
//   isa.cpp            target IDs, and the model of which code ROCr accepts
//   memory.cpp         memory pools, which are all host memory
//   loader.cpp         code objects and their symbols
//   queues.cpp         the packet processor, which logs a dispatch and completes it at once
//   signals.cpp        signals and their handlers
//   blit.cpp           the effect of HIP's own copy and fill kernels
//   log.cpp            the log
//   unimplemented.cpp  what HIP imports and no test needs
//
// $PRETEND_GPUS lists the GPUs, with commas between, and $PRETEND_GPU_LOG names the log.
// $PRETEND_SUITE says whose ROCr to imitate.
#pragma once

#include <hsa/amd_hsa_signal.h>
#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>

#include <cstring>
#include <mutex>
#include <string>
#include <vector>

#include "isa.h"

constexpr hsa_status_t OK = HSA_STATUS_SUCCESS;

struct Agent;

struct Pool {
    Agent *owner;
    hsa_amd_segment_t segment;
    uint32_t flags;
    size_t size;
};

struct Agent {
    int index; // among the GPUs; -1 for the CPU
    Isa isa;
    std::vector<Pool> pools;

    bool is_gpu() const
    {
        return index >= 0;
    }
};

// HIP calls in from its exit handlers, so no global may be destroyed: each is made with `new`.
// One lock guards them all.
extern std::mutex &state_mutex;
using Lock = std::unique_lock<std::mutex>;

// Whether this stands in for trixie's ROCr, which is older than the others.
extern bool on_trixie;
extern bool has_hip5;

// A handle is the address of the object that it stands for.
template <class Object, class Handle> Object *object_of(Handle handle)
{
    return reinterpret_cast<Object *>(handle.handle);
}

template <class Handle> Handle handle_of(const void *object)
{
    return Handle{reinterpret_cast<uint64_t>(object)};
}

// Answer a query. The width of an attribute is that of `Value`, and they differ.
template <class Value> hsa_status_t answer(void *out, const Value &value)
{
    memcpy(out, &value, sizeof value);
    return OK;
}

inline hsa_status_t answer_text(void *out, const std::string &text, size_t size)
{
    memset(out, 0, size);
    text.copy(static_cast<char *>(out), size - 1);
    return OK;
}

// log.cpp
void open_log();
__attribute__((format(printf, 1, 2))) void log_line(const char *format, ...);
hsa_status_t unknown_attribute(const char *function, int attribute);

// memory.cpp. The two that keep track of blocks need the lock.
char *map_pages(size_t size);
void remember_block(char *start, size_t size, Agent *owner);
void release_block(char *start);

// loader.cpp. Needs the lock.
struct Kernel {
    std::string name;
    std::string origin; // its code object, in the log's words
};
Kernel find_kernel(uint64_t descriptor);

// blit.cpp
bool is_blit_kernel(const std::string &name);
void run_blit_kernel(const std::string &name, const void *arguments);

// signals.cpp
uint64_t nanoseconds();
int64_t signal_value(hsa_signal_t signal);
bool condition_holds(int64_t value, int condition, int64_t operand);
void complete_signal(hsa_signal_t signal);
void wake_waiters();

// queues.cpp. Needs the lock.
void process_queues();
