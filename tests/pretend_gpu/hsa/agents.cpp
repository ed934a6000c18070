// Start-up, and what the system and each GPU say about themselves.
#include <dlfcn.h>

#include <array>
#include <cstdlib>

#include "common.h"

std::mutex &state_mutex = *new std::mutex;
bool on_trixie, has_hip5;

static auto &agents = *new std::vector<Agent *>;

// ROCR_VISIBLE_DEVICES, with indexes only. A bad or repeated one ends the list.
static std::vector<Isa> visible_gpus(std::vector<Isa> gpus)
{
    const char *setting = getenv("ROCR_VISIBLE_DEVICES");
    if (!setting)
        return gpus;
    std::vector<Isa> visible;
    for (const std::string &word : split(setting, ',')) {
        char *end;
        size_t index = strtoul(word.c_str(), &end, 10);
        if (word.empty() || *end || index >= gpus.size() || !gpus[index].processor)
            break;
        visible.push_back(gpus[index]);
        gpus[index] = {};
    }
    return visible;
}

static void add_agent(int index, const Isa &isa)
{
    constexpr auto GLOBAL = HSA_AMD_SEGMENT_GLOBAL;
    constexpr uint32_t KERNARG = HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT;
    constexpr uint32_t FINE = HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_FINE_GRAINED;
    constexpr uint32_t COARSE = HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED;
    constexpr size_t SIZE = 16ull << 30;

    Agent *agent = new Agent{index, isa, {}};
    agent->pools.push_back({agent, GLOBAL, agent->is_gpu() ? COARSE : FINE, SIZE});
    if (agent->is_gpu()) {
        agent->pools.push_back({agent, GLOBAL, FINE, SIZE});
        agent->pools.push_back({agent, HSA_AMD_SEGMENT_GROUP, 0, 65536});
        log_line("agent agent=%d isa=%s", index, isa.target_id().c_str());
    } else {
        agent->pools.push_back({agent, GLOBAL, FINE | KERNARG, SIZE});
        agent->pools.push_back({agent, GLOBAL, COARSE, SIZE});
    }
    agents.push_back(agent);
}

hsa_status_t hsa_init()
{
    Lock lock(state_mutex);
    if (!agents.empty())
        return OK;
    const char *gpus = getenv("PRETEND_GPUS");
    if (!gpus || !*gpus)
        return HSA_STATUS_ERROR_OUT_OF_RESOURCES; // as ROCr without /dev/kfd

    open_log();
    const char *suite = getenv("PRETEND_SUITE");
    on_trixie = suite && !strcmp(suite, "trixie");
    has_hip5 = dlopen("libamdhip64.so.5", RTLD_LAZY | RTLD_NOLOAD) != nullptr;

    std::vector<Isa> isas;
    int node = 1; // the CPU's is 0
    for (const std::string &target_id : split(gpus, ',')) {
        std::optional<Isa> isa = isa_of_gpu(target_id, node++);
        if (!isa)
            return HSA_STATUS_ERROR_OUT_OF_RESOURCES;
        isas.push_back(*isa);
    }
    add_agent(-1, Isa{});
    int index = 0;
    for (const Isa &isa : visible_gpus(isas))
        if (isa.processor)
            add_agent(index++, isa);
    return OK;
}

hsa_status_t hsa_status_string(hsa_status_t status, const char **out)
{
    bool incompatible = status == HSA_STATUS_ERROR_INCOMPATIBLE_ARGUMENTS;
    *out = incompatible ? "HSA_STATUS_ERROR_INCOMPATIBLE_ARGUMENTS" : "error on a pretend GPU";
    return OK;
}

hsa_status_t hsa_system_get_info(hsa_system_info_t attribute, void *out)
{
    switch (int(attribute)) {
    case HSA_SYSTEM_INFO_TIMESTAMP:
        return answer(out, nanoseconds());
    case HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY:
        return answer<uint64_t>(out, 1000000000);
    case HSA_AMD_SYSTEM_INFO_SVM_SUPPORTED:
    case HSA_AMD_SYSTEM_INFO_SVM_ACCESSIBLE_BY_DEFAULT:
    case HSA_AMD_SYSTEM_INFO_VIRTUAL_MEM_API_SUPPORTED:
        return answer(out, false);
    }
    return unknown_attribute(__func__, attribute);
}

hsa_status_t hsa_system_get_major_extension_table(uint16_t, uint16_t, size_t size, void *table)
{
    memset(table, 0, size);
    return HSA_STATUS_ERROR;
}

hsa_status_t hsa_system_extension_supported(uint16_t, uint16_t, uint16_t, bool *out)
{
    return answer(out, false);
}

hsa_status_t hsa_agent_extension_supported(uint16_t, hsa_agent_t, uint16_t, uint16_t, bool *out)
{
    return answer(out, false);
}

hsa_status_t hsa_iterate_agents(hsa_status_t (*visit)(hsa_agent_t, void *), void *data)
{
    for (const Agent *agent : agents)
        if (hsa_status_t status = visit(handle_of<hsa_agent_t>(agent), data))
            return status;
    return OK;
}

// The attributes that are the same for every agent.
static hsa_status_t answer_for_any_agent(int attribute, void *out)
{
    static uint32_t flush_registers[2];

    switch (attribute) {
    case HSA_AGENT_INFO_WORKGROUP_MAX_SIZE:
        return answer<uint32_t>(out, 1024);
    case HSA_AGENT_INFO_WORKGROUP_MAX_DIM:
        return answer(out, std::array<uint16_t, 3>{1024, 1024, 1024});
    case HSA_AGENT_INFO_CACHE_SIZE:
        return answer(out, std::array<uint32_t, 4>{16384, 4 << 20, 0, 0});
    case HSA_AGENT_INFO_VERSION_MAJOR:
    case HSA_AGENT_INFO_VERSION_MINOR:
        return answer<uint16_t>(out, 1);
    case HSA_AGENT_INFO_EXTENSIONS:
        return answer(out, std::array<uint8_t, 128>{});
    case HSA_AGENT_INFO_QUEUE_MAX_SIZE:
        return answer<uint32_t>(out, 131072);
    case HSA_AMD_AGENT_INFO_CHIP_ID:
        return answer<uint32_t>(out, 0x7300);
    case HSA_AMD_AGENT_INFO_DOMAIN:
    case HSA_AMD_AGENT_INFO_ASIC_REVISION:
        return answer<uint32_t>(out, 0);
    case HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT:
    case HSA_AMD_AGENT_INFO_COOPERATIVE_COMPUTE_UNIT_COUNT:
    case HSA_AMD_AGENT_INFO_CACHELINE_SIZE:
        return answer<uint32_t>(out, 64);
    case HSA_AMD_AGENT_INFO_MAX_CLOCK_FREQUENCY:
    case HSA_AMD_AGENT_INFO_MEMORY_MAX_FREQUENCY:
        return answer<uint32_t>(out, 1000);
    case HSA_AMD_AGENT_INFO_TIMESTAMP_FREQUENCY:
        return answer<uint64_t>(out, 100000000);
    case HSA_AMD_AGENT_INFO_MEMORY_WIDTH:
        return answer<uint32_t>(out, 256);
    case HSA_AMD_AGENT_INFO_NUM_SDMA_ENG:
        return answer<uint32_t>(out, 2);
    case HSA_AMD_AGENT_INFO_NUM_XCC:
        return answer<uint32_t>(out, 1);
    case HSA_AMD_AGENT_INFO_SCRATCH_LIMIT_MAX:
    case HSA_AMD_AGENT_INFO_SCRATCH_LIMIT_CURRENT:
        return answer<uint64_t>(out, 1 << 30);
    case HSA_AMD_AGENT_INFO_MAX_WAVES_PER_CU:
        return answer<uint32_t>(out, 32);
    case HSA_AMD_AGENT_INFO_COOPERATIVE_QUEUES:
    case HSA_AMD_AGENT_INFO_SVM_DIRECT_HOST_ACCESS:
        return answer(out, false);
    case HSA_AMD_AGENT_INFO_HDP_FLUSH:
        return answer(out, hsa_amd_hdp_flush_t{&flush_registers[0], &flush_registers[1]});
    case HSA_AMD_AGENT_INFO_MEMORY_PROPERTIES:
        return answer(out, std::array<uint8_t, 8>{});
    }
    return unknown_attribute("hsa_agent_get_info", attribute);
}

hsa_status_t hsa_agent_get_info(hsa_agent_t handle, hsa_agent_info_t attribute, void *out)
{
    const Agent &agent = *object_of<Agent>(handle);
    bool is_gpu = agent.is_gpu();
    std::string name = is_gpu ? agent.isa.processor->name : "cpu";
    bool is_rdna = name.size() == strlen("gfx1030");

    switch (int(attribute)) {
    case HSA_AGENT_INFO_DEVICE:
        return answer<uint32_t>(out, is_gpu ? HSA_DEVICE_TYPE_GPU : HSA_DEVICE_TYPE_CPU);
    case HSA_AGENT_INFO_NAME:
        return answer_text(out, name, 64);
    case HSA_AMD_AGENT_INFO_PRODUCT_NAME:
        return answer_text(out, is_gpu ? "Pretend " + agent.isa.target_id() : name, 64);
    case HSA_AMD_AGENT_INFO_UUID:
        return answer_text(out, "GPU-" + std::to_string(1000000000000000 + agent.index), 21);
    case HSA_AGENT_INFO_PROFILE:
        return answer<uint32_t>(out, is_gpu ? HSA_PROFILE_BASE : HSA_PROFILE_FULL);
    case HSA_AGENT_INFO_WAVEFRONT_SIZE:
        return answer<uint32_t>(out, is_rdna ? 32 : 64);
    case HSA_AMD_AGENT_INFO_NUM_SIMDS_PER_CU:
        return answer<uint32_t>(out, is_rdna ? 2 : 4);
    // The node and the bus are numbered as in the fake /sys.
    case HSA_AGENT_INFO_NODE:
    case HSA_AMD_AGENT_INFO_DRIVER_NODE_ID:
        return answer<uint32_t>(out, agent.index + 1);
    case HSA_AMD_AGENT_INFO_BDFID:
        return answer<uint32_t>(out, (agent.index + 3) << 8);
    case HSA_AMD_AGENT_INFO_MEMORY_AVAIL:
        return answer<uint64_t>(out, agent.pools[0].size);
    }
    return answer_for_any_agent(attribute, out);
}

hsa_status_t hsa_agent_iterate_isas(hsa_agent_t handle, hsa_status_t (*visit)(hsa_isa_t, void *),
                                    void *data)
{
    const Agent *agent = object_of<Agent>(handle);
    return agent->is_gpu() ? visit(handle_of<hsa_isa_t>(&agent->isa), data) : OK;
}

hsa_status_t hsa_isa_get_info_alt(hsa_isa_t handle, hsa_isa_info_t attribute, void *out)
{
    std::string name = "amdgcn-amd-amdhsa--" + object_of<Isa>(handle)->target_id();
    if (attribute == HSA_ISA_INFO_NAME_LENGTH)
        return answer<uint32_t>(out, name.size() + 1);
    if (attribute == HSA_ISA_INFO_NAME)
        return answer_text(out, name, name.size() + 1);
    return unknown_attribute(__func__, attribute);
}

hsa_status_t hsa_shut_down()
{
    return OK;
}

hsa_status_t hsa_amd_register_system_event_handler(hsa_amd_system_event_callback_t, void *)
{
    return OK;
}

hsa_status_t hsa_amd_agent_set_async_scratch_limit(hsa_agent_t, size_t)
{
    return OK;
}

hsa_status_t hsa_amd_enable_logging(uint8_t *, void *)
{
    return OK;
}
