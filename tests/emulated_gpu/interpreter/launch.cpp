// Run a dispatch: one workgroup after another, and in each the waves in turn. LLVM's AMDGPUUsage,
// under "Initial Kernel Execution State", says what a wave finds in its registers.
#include <algorithm>
#include <array>
#include <unordered_map>

#include "addresses.h"
#include "interpreter.h"

using Triple = std::array<u32, 3>;

// A workgroup that executes more instructions than this is taken to be in an endless loop. One that
// waits for a later workgroup is in such a loop too, since they run one after another.
constexpr u64 WORKGROUP_LIMIT = 20'000'000;

// The start of what a dispatch packet names as its kernel.
struct KernelDescriptor {
    u32 sizes[4];
    i64 entry_offset;
    u32 other[6];
    u32 resources1;
    u32 resources2;
    u16 properties;

    int lanes() const
    {
        return bit_field(properties, 10, 1) ? 32 : 64;
    }
    bool rounds_to_nearest() const
    {
        return bit_field(resources1, 12, 4) == 0;
    }
    int user_scalars() const
    {
        return bit_field(resources2, 1, 5);
    }
    bool wants_user_value(int n) const
    {
        return bit_field(properties, n, 1);
    }
    bool wants_group_id(int dimension) const
    {
        return bit_field(resources2, 7 + dimension, 1);
    }
};

struct Launch {
    const std::string &processor;
    const hsa_kernel_dispatch_packet_t &packet;
    const KernelDescriptor &kernel;
    const void *queue;
    std::vector<char> shared = {};
    std::vector<Wave> waves = {};
    std::unordered_map<u64, Decoded> code = {}; // by address
    u64 executed = 0;
};

static void set_up_scalars(const Launch &launch, Wave &wave, const Triple &group_id, int number)
{
    memset(wave.scalars, 0, sizeof wave.scalars);
    int next = 0;
    if (launch.kernel.wants_user_value(0)) { // the descriptor of the scratch buffer
        wave.scalars[3] = BUFFER_PER_LANE;
        next = 4;
    }
    const void *pointers[] = {&launch.packet, launch.queue, launch.packet.kernarg_address};
    for (int n = 0; n < 3; n++) {
        if (launch.kernel.wants_user_value(1 + n)) {
            wave.write(scalar(next), pointers[n]);
            next += 2;
        }
    }

    // Those that follow have to do with the place of scratch memory, and 0 serves for them all.
    next = launch.kernel.user_scalars();
    for (int dimension = 0; dimension < 3; dimension++)
        if (launch.kernel.wants_group_id(dimension))
            wave.scalars[next++] = group_id[dimension];

    // gfx12 looks here instead.
    wave.scalars[TTMP + 7] = group_id[1] | group_id[2] << 16;
    wave.scalars[TTMP + 8] = number << 25;
    wave.scalars[TTMP + 9] = group_id[0];
}

// Gives each lane its work item's ID, and makes it active.
static void set_up_lanes(const Launch &launch, Wave &wave, const Triple &size, int number)
{
    const std::string &processor = launch.processor;
    bool ids_in_one_register = generation_of(processor) >= 11 || processor == "gfx90a" ||
                               processor.starts_with("gfx94") || processor.starts_with("gfx95");
    for (int lane = 0; lane < wave.lanes; lane++) {
        u32 item = number * wave.lanes + lane;
        u32 x = item % size[0], y = item / size[0] % size[1], z = item / size[0] / size[1];
        if (z >= size[2])
            break;
        wave.vectors[0][lane] = ids_in_one_register ? x | y << 10 | z << 20 : x;
        wave.vectors[1][lane] = y;
        wave.vectors[2][lane] = z;
        wave.scalars[EXEC + lane / 32] |= 1u << lane % 32;
    }
}

// A turn has a limit, because a wave may be waiting in a loop for another.
static void take_turn(Launch &launch, Wave &wave)
{
    constexpr int TURN = 10000;
    for (int n = 0; n < TURN && wave.state == Wave::RUNNING; n++) {
        Decoded &decoded = launch.code[wave.pc];
        if (!decoded.instruction)
            decoded = decode(launch.processor, wave.pc);
        wave.pc += decoded.size;
        decoded.instruction->action(wave, *decoded.instruction);
        launch.executed++;
    }
}

[[noreturn]] static void stop_endless_loop(const Launch &launch)
{
    const Wave &wave = *std::ranges::find(launch.waves, Wave::RUNNING, &Wave::state);
    i64 position = wave.pc - launch.packet.kernel_object - launch.kernel.entry_offset;
    unimplemented("a workgroup that has not ended after " + std::to_string(WORKGROUP_LIMIT) +
                  " instructions; a wave is at byte " + std::to_string(position));
}

static void run_workgroup(Launch &launch, const Triple &id, const Triple &size)
{
    int number = 0;
    for (Wave &wave : launch.waves) {
        set_up_scalars(launch, wave, id, number);
        set_up_lanes(launch, wave, size, number++);
        wave.pc = launch.packet.kernel_object + launch.kernel.entry_offset;
        wave.state = wave.mask(EXEC) ? Wave::RUNNING : Wave::ENDED;
    }

    auto any_is = [&](Wave::State state) {
        return std::ranges::count(launch.waves, state, &Wave::state) > 0;
    };
    u64 limit = launch.executed + WORKGROUP_LIMIT;
    while (any_is(Wave::RUNNING)) {
        if (launch.executed > limit)
            stop_endless_loop(launch);
        for (Wave &wave : launch.waves)
            take_turn(launch, wave);
        if (any_is(Wave::RUNNING))
            continue;
        // All have ended or reached the barrier, so it opens.
        for (Wave &wave : launch.waves)
            if (wave.state == Wave::AT_BARRIER)
                wave.state = Wave::RUNNING;
    }
}

uint64_t execute(const std::string &processor, const hsa_kernel_dispatch_packet_t &packet,
                 const void *queue)
{
    const auto &kernel = *reinterpret_cast<const KernelDescriptor *>(packet.kernel_object);
    const Triple grid = {packet.grid_size_x, packet.grid_size_y, packet.grid_size_z};
    const Triple full = {packet.workgroup_size_x, packet.workgroup_size_y, packet.workgroup_size_z};

    if (!kernel.rounds_to_nearest())
        unimplemented("a kernel with a rounding mode of its own");

    Launch launch = {processor, packet, kernel, queue};
    launch.shared.resize(packet.group_segment_size);
    launch.waves.resize((full[0] * full[1] * full[2] + kernel.lanes() - 1) / kernel.lanes());
    for (Wave &wave : launch.waves) {
        wave.lanes = kernel.lanes();
        wave.shared = &launch.shared;
        wave.scratch.resize(packet.private_segment_size * wave.lanes);
    }

    // The grid counts work items, so the last workgroup in each dimension may be smaller.
    auto size_of = [&](int dimension, u32 id) -> u32 {
        i64 left = i64(grid[dimension]) - i64(id) * full[dimension];
        return std::clamp<i64>(left, 0, full[dimension]);
    };
    for (u32 z = 0; size_of(2, z); z++)
        for (u32 y = 0; size_of(1, y); y++)
            for (u32 x = 0; size_of(0, x); x++)
                run_workgroup(launch, {x, y, z}, {size_of(0, x), size_of(1, y), size_of(2, z)});
    return launch.executed;
}
