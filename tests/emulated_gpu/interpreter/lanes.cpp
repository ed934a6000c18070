// Moving values between lanes. A row is 16 lanes, and a bank is 4 lanes of each row.
#include <array>

#include "interpreter.h"
#include "table.h"

constexpr int ROW = 16, NO_LANE = -1;

static bool is_active(const Wave &wave, int lane)
{
    return lane != NO_LANE && bit_field(wave.mask(EXEC), lane, 1);
}

// The lane that `lane` reads from, under the modifiers of DPP (data-parallel primitives).
static int dpp_source(const Instruction &in, int lane)
{
    int column = lane % ROW, row_start = lane - column;
    auto in_row = [&](int other) {
        return other >= 0 && other < ROW ? row_start + other : NO_LANE;
    };

    if (in.has("quad_perm"))
        return lane - lane % 4 + in.digit("quad_perm", lane % 4);
    if (in.has("row_shr"))
        return in_row(column - in.number("row_shr"));
    if (in.has("row_shl"))
        return in_row(column + in.number("row_shl"));
    if (in.has("row_ror"))
        return in_row((column + ROW - in.number("row_ror")) % ROW);
    if (in.has("row_xmask"))
        return lane ^ in.number("row_xmask");
    if (in.has("row_share"))
        return in_row(in.number("row_share"));
    if (in.has("row_mirror"))
        return lane ^ 15;
    if (in.has("row_half_mirror"))
        return lane ^ 7;
    if (in.has("wave_shr"))
        return lane > 0 ? lane - 1 : NO_LANE;
    if (in.number("row_bcast") == 15)
        return lane >= ROW ? row_start - 1 : NO_LANE;
    if (in.number("row_bcast") == 31)
        return lane >= 32 ? 31 : NO_LANE;
    unimplemented("this form of DPP");
}

// The values are gathered in the spare register, and the instruction reads that.
void apply_dpp(Instruction &instruction)
{
    std::array<int, MAX_LANES> sources;
    u64 masked_out = 0;
    for (int lane = 0; lane < MAX_LANES; lane++) {
        sources[lane] = dpp_source(instruction, lane);
        bool row_enabled = bit_field(instruction.number("row_mask"), lane / ROW, 1);
        bool bank_enabled = bit_field(instruction.number("bank_mask"), lane % ROW / 4, 1);
        if (!row_enabled || !bank_enabled)
            masked_out |= 1ull << lane;
    }
    bool missing_is_zero = instruction.has("bound_ctrl");
    bool has_carry_out = instruction[1].kind != Operand::VECTOR;
    int original = std::exchange(instruction.operands[has_carry_out ? 2 : 1].index, SPARE);

    instruction.action = [=, plain = instruction.action](Wave &wave, const Instruction &in) {
        wave.held_back = masked_out;
        for (int lane = 0; lane < wave.lanes; lane++) {
            bool present = is_active(wave, sources[lane]);
            wave.vectors[SPARE][lane] = present ? wave.vectors[original][sources[lane]] : 0;
            if (!present && !missing_is_zero)
                wave.held_back |= 1ull << lane;
        }
        plain(wave, in);
        wave.held_back = 0;
    };
}

// Each active lane takes `data` from the lane that source_of() names, or 0 if that is not active.
static void gather(Wave &wave, const Operand &to, const Operand &data,
                   const std::function<int(int)> &source_of)
{
    u32 values[MAX_LANES];
    for (int lane : wave.active()) {
        int source = source_of(lane);
        values[lane] = is_active(wave, source) ? wave.read<u32>(data, source) : 0;
    }
    for (int lane : wave.active())
        wave.write(to, values[lane], lane);
}

static void permute_by_address(Wave &wave, const Instruction &in)
{
    gather(wave, in[0], in[2],
           [&](int lane) { return (wave.read<u32>(in[1], lane) + in.offset) / 4 % wave.lanes; });
}

// The reverse: each lane names the lane that is to have its value.
static void scatter_by_address(Wave &wave, const Instruction &in)
{
    u32 values[MAX_LANES] = {};
    for (int lane : wave.active())
        values[(wave.read<u32>(in[1], lane) + in.offset) / 4 % wave.lanes] =
            wave.read<u32>(in[2], lane);
    for (int lane : wave.active())
        wave.write(in[0], values[lane], lane);
}

// The offset is a pattern: four choices within each group of 4 lanes, or three masks that turn a
// lane's number into its source's within each group of 32.
static void swizzle(Wave &wave, const Instruction &in)
{
    u32 pattern = in.offset;
    if (pattern >= 0xc000)
        unimplemented("this form of ds_swizzle_b32");
    gather(wave, in[0], in[1], [&](int lane) -> int {
        if (pattern & 0x8000)
            return lane - lane % 4 + bit_field(pattern, 2 * (lane % 4), 2);
        int keep = bit_field(pattern, 0, 5), set = bit_field(pattern, 5, 5);
        int flip = bit_field(pattern, 10, 5);
        return (lane & 32) | (((lane & keep) | set) ^ flip);
    });
}

// Two scalars hold a column's number for each column. v_permlanex16 reads from the other row.
static void define_row_permutation(const std::string &name, int row_flip)
{
    define(name, [=](Wave &wave, const Instruction &in) {
        u64 columns = wave.read<u32>(in[2]) | u64(wave.read<u32>(in[3])) << 32;
        bool reads_inactive = in.digit("op_sel", 0), missing_is_zero = in.digit("op_sel", 1);
        memcpy(wave.vectors[SPARE], wave.vectors[in[1].index], sizeof wave.vectors[SPARE]);
        for (int lane : wave.active()) {
            int source = ((lane - lane % ROW) ^ row_flip) + bit_field(columns, 4 * (lane % ROW), 4);
            if (reads_inactive || is_active(wave, source))
                wave.write(in[0], wave.vectors[SPARE][source], lane);
            else if (missing_is_zero)
                wave.write(in[0], 0, lane);
        }
    });
}

// How many of a mask's bits belong to lower lanes. Each instruction takes half of the mask.
static void define_lane_count(const std::string &name, int first_lane)
{
    define(name, [=](Wave &wave, const Instruction &in) {
        for (int lane : wave.active()) {
            u32 lower_lanes = ((1ull << lane) - 1) >> first_lane;
            u32 count = std::popcount(wave.read<u32>(in[1], lane) & lower_lanes);
            wave.write(in[0], count + wave.read<u32>(in[2], lane), lane);
        }
    });
}

void define_lanes()
{
    define("v_readfirstlane_b32", [](Wave &wave, const Instruction &in) {
        int first = wave.mask(EXEC) ? *wave.active() : 0;
        wave.write(in[0], wave.read<u32>(in[1], first));
    });
    define("v_readlane_b32", [](Wave &wave, const Instruction &in) {
        wave.write(in[0], wave.read<u32>(in[1], wave.read<u32>(in[2]) % wave.lanes));
    });
    define("v_writelane_b32", [](Wave &wave, const Instruction &in) {
        wave.write(in[0], wave.read<u32>(in[1]), wave.read<u32>(in[2]) % wave.lanes);
    });
    define("ds_bpermute_b32", permute_by_address);
    define("ds_permute_b32", scatter_by_address);
    define("ds_swizzle_b32", swizzle);
    define_row_permutation("v_permlane16_b32", 0);
    define_row_permutation("v_permlanex16_b32", ROW);
    define_lane_count("v_mbcnt_lo_u32_b32", 0);
    define_lane_count("v_mbcnt_hi_u32_b32", 32);

    // These stay within a lane, and index an array of registers by M0.
    define("v_movrels_b32", [](Wave &wave, const Instruction &in) {
        for (int lane : wave.active())
            wave.write(in[0], wave.vectors[(in[1].index + wave.scalars[M0]) % SPARE][lane], lane);
    });
    define("v_movreld_b32", [](Wave &wave, const Instruction &in) {
        for (int lane : wave.active())
            wave.vectors[(in[0].index + wave.scalars[M0]) % SPARE][lane] =
                wave.read<u32>(in[1], lane);
    });
}
