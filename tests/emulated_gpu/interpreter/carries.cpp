// Integer arithmetic with a carry. A vector instruction keeps its carries in a mask, and a scalar
// one in SCC.
#include "table.h"

// What each of a sum's terms is multiplied by.
struct Signs {
    i64 first, second, carry;

    i64 sum(u32 a, u32 b, bool carried) const
    {
        return first * a + second * b + carry * carried;
    }
};

constexpr Signs ADD = {1, 1, 0}, SUBTRACT = {1, -1, 0}, SUBTRACT_REVERSED = {-1, 1, 0};
constexpr Signs ADD_CARRY = {1, 1, 1}, SUBTRACT_BORROW = {1, -1, -1};
constexpr Signs SUBTRACT_BORROW_REVERSED = {-1, 1, -1};

// The operands are: result, carries out, first, second, and perhaps carries in.
static void define_vector_sum(const std::string &names, Signs signs)
{
    define(names, [=](Wave &wave, const Instruction &in) {
        u64 carries_in = signs.carry ? wave.read<u64>(in[4]) : 0;
        u64 carries_out = 0;
        for (int lane : wave.active()) {
            u32 a = wave.read<u32>(in[2], lane), b = wave.read<u32>(in[3], lane);
            i64 sum = signs.sum(a, b, bit_field(carries_in, lane, 1));
            bool carries = sum >> 32 != 0;
            // Only gfx8's subtractions come with "clamp" here.
            if (carries && in.has("clamp"))
                sum = sum < 0 ? 0 : UINT32_MAX;
            wave.write<u32>(in[0], sum, lane);
            carries_out |= u64(carries) << lane;
        }
        wave.write_mask(in[1], carries_out);
    });
}

static void define_scalar_sum(const std::string &names, Signs signs)
{
    define(names, [=](Wave &wave, const Instruction &in) {
        i64 sum = signs.sum(wave.read<u32>(in[1]), wave.read<u32>(in[2]), wave.scc);
        wave.write<u32>(in[0], sum);
        wave.scc = sum >> 32 != 0;
    });
}

// In the signed forms, SCC tells of an overflow.
static void write_signed(Wave &wave, const Operand &to, i64 sum)
{
    wave.write<i32>(to, sum);
    wave.scc = sum != i32(sum);
}

// A 64-bit product of two 32-bit factors, plus a 64-bit term. The carry is the sum's 65th bit.
template <class Factor, class Term> static void multiply_and_add(Wave &wave, const Instruction &in)
{
    u64 carries = 0;
    for (int lane : wave.active()) {
        __int128 first = wave.read<Factor>(in[2], lane);
        __int128 sum = first * wave.read<Factor>(in[3], lane) + wave.read<Term>(in[4], lane);
        wave.write<u64>(in[0], sum, lane);
        carries |= u64(sum >> 64 & 1) << lane;
    }
    wave.write_mask(in[1], carries);
}

void define_carries()
{
    define_vector_sum("v_add_co_u32", ADD);
    define_vector_sum("v_sub_co_u32 v_sub_co_u32_clamp", SUBTRACT);
    define_vector_sum("v_subrev_co_u32", SUBTRACT_REVERSED);
    define_vector_sum("v_addc_u32 v_addc_co_u32 v_add_co_ci_u32", ADD_CARRY);
    define_vector_sum("v_subb_u32 v_subb_co_u32 v_sub_co_ci_u32", SUBTRACT_BORROW);
    define_vector_sum("v_subbrev_u32 v_subbrev_co_u32 v_subrev_co_ci_u32",
                      SUBTRACT_BORROW_REVERSED);
    define("v_mad_u64_u32 v_mad_co_u64_u32", multiply_and_add<u32, u64>);
    define("v_mad_i64_i32 v_mad_co_i64_i32", multiply_and_add<i32, i64>);

    define_scalar_sum("s_add_u32 s_add_co_u32", ADD);
    define_scalar_sum("s_sub_u32 s_sub_co_u32", SUBTRACT);
    define_scalar_sum("s_addc_u32 s_add_co_ci_u32", ADD_CARRY);
    define_scalar_sum("s_subb_u32 s_sub_co_ci_u32", SUBTRACT_BORROW);
    define("s_add_i32 s_add_co_i32", [](Wave &wave, const Instruction &in) {
        write_signed(wave, in[0], i64(wave.read<i32>(in[1])) + wave.read<i32>(in[2]));
    });
    define("s_sub_i32 s_sub_co_i32", [](Wave &wave, const Instruction &in) {
        write_signed(wave, in[0], i64(wave.read<i32>(in[1])) - wave.read<i32>(in[2]));
    });
    define("s_addk_i32 s_addk_co_i32", [](Wave &wave, const Instruction &in) {
        write_signed(wave, in[0], i64(wave.read<i32>(in[0])) + wave.read<i16>(in[1]));
    });
}
