// The packet processor: a thread that takes the packets from every queue, in order.
#include <hsa/amd_hsa_queue.h>
#include <hsa/amd_hsa_signal.h>
#include <hsa/hsa_ext_amd.h>
#include <unistd.h>

#include <map>
#include <thread>

#include "driver.h"
#include "interpreter/interpreter.h"

// Every kind of packet has this one's size, and its header and completion signal at the same place.
using Packet = hsa_kernel_dispatch_packet_t;

static auto &queues = *new std::map<uint32_t, UserQueue>;

static volatile int64_t *value_of(hsa_signal_t signal)
{
    return &reinterpret_cast<amd_signal_t *>(signal.handle)->value;
}

static void complete(hsa_signal_t handle)
{
    auto *signal = reinterpret_cast<amd_signal_t *>(handle.handle);
    signal->start_ts = nanoseconds();
    signal->end_ts = signal->start_ts + 1;
    __atomic_fetch_sub(&signal->value, 1, __ATOMIC_SEQ_CST);
}

static bool is_open(const hsa_barrier_and_packet_t &barrier)
{
    for (hsa_signal_t signal : barrier.dep_signal)
        if (signal.handle && *value_of(signal) != 0)
            return false;
    return true;
}

static bool is_open(const hsa_amd_barrier_value_packet_t &barrier)
{
    if (!barrier.signal.handle)
        return true;
    int64_t value = *value_of(barrier.signal) & barrier.mask;
    switch (barrier.cond) {
    case HSA_SIGNAL_CONDITION_EQ:
        return value == barrier.value;
    case HSA_SIGNAL_CONDITION_NE:
        return value != barrier.value;
    case HSA_SIGNAL_CONDITION_LT:
        return value < barrier.value;
    default:
        return value >= barrier.value;
    }
}

// ROCr sends raw commands only to flush caches, and there are none here. On gfx8 they stand in the
// packet itself, after a command that does nothing.
static bool is_cache_flush(const hsa_amd_vendor_packet_header_t &vendor)
{
    constexpr int RAW_COMMANDS = 1, GFX8_NO_OPERATION = 0x1000;
    return vendor.AmdFormat == RAW_COMMANDS || vendor.header == GFX8_NO_OPERATION;
}

static bool process_vendor_packet(const Packet &packet)
{
    const auto &barrier = reinterpret_cast<const hsa_amd_barrier_value_packet_t &>(packet);
    if (is_cache_flush(barrier.header))
        return true;
    if (barrier.header.AmdFormat != HSA_AMD_PACKET_TYPE_BARRIER_VALUE)
        unimplemented("a vendor packet of format " + std::to_string(barrier.header.AmdFormat));
    return is_open(barrier);
}

static void dispatch(const UserQueue &queue, const Packet &packet)
{
    // A kernel may look at ROCr's record of the queue, of which the read index is a field.
    const char *record =
        reinterpret_cast<char *>(queue.read_index) - offsetof(amd_queue_t, read_dispatch_id);
    log_start(packet.kernel_object);
    log_execution(queue.gpu, packet.kernel_object, execute(queue.processor, packet, record));
}

// Returns false if the packet has to wait, or has not been written yet.
static bool process(const UserQueue &queue, const Packet &packet)
{
    switch (__atomic_load_n(&packet.header, __ATOMIC_ACQUIRE) & 0xff) {
    case HSA_PACKET_TYPE_INVALID:
        return false;
    case HSA_PACKET_TYPE_BARRIER_AND:
        return is_open(reinterpret_cast<const hsa_barrier_and_packet_t &>(packet));
    case HSA_PACKET_TYPE_VENDOR_SPECIFIC:
        return process_vendor_packet(packet);
    case HSA_PACKET_TYPE_KERNEL_DISPATCH:
        dispatch(queue, packet);
        return true;
    }
    unimplemented("a packet with the header " + std::to_string(packet.header));
}

static void drain(const UserQueue &queue)
{
    for (;;) {
        Packet &packet = queue.ring[*queue.read_index % queue.size];
        if (!process(queue, packet))
            return;
        // Once the read index has moved, the packet may be written again.
        hsa_signal_t completion = packet.completion_signal;
        __atomic_store_n(&packet.header, HSA_PACKET_TYPE_INVALID, __ATOMIC_RELEASE);
        __atomic_fetch_add(queue.read_index, 1, __ATOMIC_SEQ_CST);
        if (completion.handle)
            complete(completion);
    }
}

// ROCr rings a queue's doorbell with a plain store, which wakes nobody, so this polls.
static void process_queues()
{
    for (;;) {
        usleep(200);
        Lock lock(driver_mutex);
        for (const auto &entry : queues)
            drain(entry.second);
    }
}

uint32_t add_queue(const UserQueue &queue)
{
    static uint32_t last_id;
    if (last_id == 0)
        std::thread(process_queues).detach();
    queues[++last_id] = queue;
    return last_id;
}

void remove_queue(uint32_t id)
{
    queues.erase(id);
}
