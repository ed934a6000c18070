// The packet processor. A kernel's dispatch is logged and completed at once.
#include <hsa/amd_hsa_queue.h>
#include <sys/mman.h>

#include <list>

#include "common.h"

// Every kind of packet has this one's size, and its header and completion signal at the same place.
using Packet = hsa_kernel_dispatch_packet_t;

// HIP looks behind an hsa_queue_t, for the amd_queue_t that it is the head of.
struct Queue {
    amd_queue_t amd;
    const Agent *agent;
};

struct Copy {
    void *to;
    const void *from;
    size_t size;
    std::vector<hsa_signal_t> dependencies;
    hsa_signal_t completion;
};

static auto &queues = *new std::list<Queue *>;
static auto &copies = *new std::list<Copy>;

static Queue *queue_of(const hsa_queue_t *head)
{
    return reinterpret_cast<Queue *>(const_cast<hsa_queue_t *>(head));
}

template <class Signals> static bool all_complete(const Signals &signals)
{
    for (hsa_signal_t signal : signals)
        if (signal.handle && signal_value(signal) != 0)
            return false;
    return true;
}

static void dispatch(const Agent *agent, const Packet *packet)
{
    Kernel kernel = find_kernel(packet->kernel_object);
    if (kernel.name.empty()) {
        log_line("unimplemented dispatch of a kernel that is not loaded");
        return;
    }
    bool blit = is_blit_kernel(kernel.name);
    // The third word of a kernel's descriptor is the size of its arguments.
    uint32_t argument_bytes = reinterpret_cast<const uint32_t *>(packet->kernel_object)[2];
    log_line("%s agent=%d %s kernel=%s grid=%u,%u,%u workgroup=%u,%u,%u arguments=%u",
             blit ? "blit" : "dispatch", agent->index, kernel.origin.c_str(), kernel.name.c_str(),
             packet->grid_size_x, packet->grid_size_y, packet->grid_size_z,
             packet->workgroup_size_x, packet->workgroup_size_y, packet->workgroup_size_z,
             argument_bytes);
    if (blit)
        run_blit_kernel(kernel.name, packet->kernarg_address);
}

// Returns false if the packet has to wait.
static bool process_packet(const Agent *agent, const Packet *packet)
{
    int type = __atomic_load_n(&packet->header, __ATOMIC_ACQUIRE) & 0xff;
    // HIP moves the write index first, and writes the packet afterwards.
    if (type == HSA_PACKET_TYPE_INVALID)
        return false;
    if (type == HSA_PACKET_TYPE_BARRIER_AND)
        return all_complete(reinterpret_cast<const hsa_barrier_and_packet_t *>(packet)->dep_signal);
    if (type == HSA_PACKET_TYPE_VENDOR_SPECIFIC &&
        (packet->setup & 0xff) == HSA_AMD_PACKET_TYPE_BARRIER_VALUE) {
        auto barrier = reinterpret_cast<const hsa_amd_barrier_value_packet_t *>(packet);
        if (!barrier->signal.handle)
            return true;
        int64_t value = signal_value(barrier->signal) & barrier->mask;
        return condition_holds(value, barrier->cond, barrier->value);
    }
    if (type == HSA_PACKET_TYPE_KERNEL_DISPATCH)
        dispatch(agent, packet);
    else
        log_line("unimplemented packet type=%d", type);
    return true;
}

// Returns whether a packet was taken from the queue.
static bool advance(Queue *queue)
{
    amd_queue_t &amd = queue->amd;
    if (amd.read_dispatch_id >= amd.write_dispatch_id)
        return false;
    Packet *ring = static_cast<Packet *>(amd.hsa_queue.base_address);
    Packet *packet = &ring[amd.read_dispatch_id % amd.hsa_queue.size];
    if (!process_packet(queue->agent, packet))
        return false;

    hsa_signal_t completion = packet->completion_signal;
    packet->header = HSA_PACKET_TYPE_INVALID;
    __atomic_fetch_add(&amd.read_dispatch_id, 1, __ATOMIC_SEQ_CST);
    complete_signal(completion);
    return true;
}

// Returns whether a copy was ready.
static bool run_a_copy()
{
    for (auto copy = copies.begin(); copy != copies.end(); ++copy) {
        if (all_complete(copy->dependencies)) {
            memmove(copy->to, copy->from, copy->size);
            complete_signal(copy->completion);
            copies.erase(copy);
            return true;
        }
    }
    return false;
}

// One packet or copy can release another, so go round until nothing moves.
void process_queues()
{
    for (bool moved = true; moved;) {
        moved = run_a_copy();
        for (Queue *queue : queues)
            while (advance(queue))
                moved = true;
    }
    wake_waiters();
}

hsa_status_t hsa_queue_create(hsa_agent_t agent, uint32_t size, hsa_queue_type32_t type,
                              void (*)(hsa_status_t, hsa_queue_t *, void *), void *, uint32_t,
                              uint32_t, hsa_queue_t **out)
{
    Packet *ring = reinterpret_cast<Packet *>(map_pages(size * sizeof(Packet)));
    if (!ring)
        return HSA_STATUS_ERROR_OUT_OF_RESOURCES;
    // Zeros would read as vendor packets.
    for (uint32_t i = 0; i < size; i++)
        ring[i].header = HSA_PACKET_TYPE_INVALID;

    Queue *queue = new Queue{{}, object_of<Agent>(agent)};
    hsa_queue_t *head = &queue->amd.hsa_queue;
    head->type = type;
    head->features = HSA_QUEUE_FEATURE_KERNEL_DISPATCH;
    head->size = size;
    head->base_address = ring;
    hsa_signal_create(0, 0, nullptr, &head->doorbell_signal);

    Lock lock(state_mutex);
    head->id = queues.size();
    queues.push_back(queue);
    return answer(out, head);
}

hsa_status_t hsa_queue_destroy(hsa_queue_t *head)
{
    Lock lock(state_mutex);
    queues.remove(queue_of(head));
    munmap(head->base_address, head->size * sizeof(Packet));
    delete queue_of(head);
    return OK;
}

uint64_t hsa_queue_add_write_index_screlease(const hsa_queue_t *head, uint64_t count)
{
    return __atomic_fetch_add(&queue_of(head)->amd.write_dispatch_id, count, __ATOMIC_SEQ_CST);
}

uint64_t hsa_queue_load_write_index_relaxed(const hsa_queue_t *head)
{
    return queue_of(head)->amd.write_dispatch_id;
}

uint64_t hsa_queue_load_read_index_relaxed(const hsa_queue_t *head)
{
    return queue_of(head)->amd.read_dispatch_id;
}

uint64_t hsa_queue_load_read_index_scacquire(const hsa_queue_t *head)
{
    return queue_of(head)->amd.read_dispatch_id;
}

hsa_status_t hsa_amd_queue_set_priority(hsa_queue_t *, hsa_amd_queue_priority_t)
{
    return OK;
}

hsa_status_t hsa_amd_queue_cu_set_mask(const hsa_queue_t *, uint32_t, const uint32_t *)
{
    return OK;
}

hsa_status_t hsa_amd_memory_async_copy(void *to, hsa_agent_t, const void *from, hsa_agent_t,
                                       size_t size, uint32_t count,
                                       const hsa_signal_t *dependencies, hsa_signal_t completion)
{
    Lock lock(state_mutex);
    copies.push_back({to, from, size, {dependencies, dependencies + count}, completion});
    process_queues();
    return OK;
}

hsa_status_t hsa_amd_memory_get_preferred_copy_engine(hsa_agent_t, hsa_agent_t, uint32_t *mask)
{
    return answer<uint32_t>(mask, 0);
}

hsa_status_t hsa_amd_memory_async_copy_on_engine(void *to, hsa_agent_t to_agent, const void *from,
                                                 hsa_agent_t from_agent, size_t size,
                                                 uint32_t count, const hsa_signal_t *dependencies,
                                                 hsa_signal_t completion, hsa_amd_sdma_engine_id_t,
                                                 bool)
{
    return hsa_amd_memory_async_copy(to, to_agent, from, from_agent, size, count, dependencies,
                                     completion);
}
