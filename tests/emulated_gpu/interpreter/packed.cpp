// CDNA's arithmetic on pairs of floats, each in two registers.
#include <cmath>

#include "table.h"

enum Half { LOW, HIGH };

// Source `n`'s contribution to one half of the result. Modifiers say which of its halves that is.
static f32 read_half(const Wave &wave, const Instruction &in, size_t n, Half half, int lane)
{
    if (n + 1 == in.operands.size())
        return 0;
    Operand source = in[n + 1];
    bool from_high = half == HIGH ? in.digit("op_sel_hi", n, 1) : in.digit("op_sel", n);
    if (from_high && (source.kind == Operand::INTEGER || source.kind == Operand::REAL))
        source = {}; // a constant fills only the low half
    source.index += from_high;
    source.negated = in.digit(half == HIGH ? "neg_hi" : "neg_lo", n);
    return wave.read<f32>(source, lane);
}

static void write_pair(Wave &wave, const Operand &to, f32 low, f32 high, int lane)
{
    wave.write(to, u64(std::bit_cast<u32>(high)) << 32 | std::bit_cast<u32>(low), lane);
}

static void define_pairwise(const std::string &name, f32 (*function)(f32, f32, f32))
{
    define(name, [=](Wave &wave, const Instruction &in) {
        for (int lane : wave.active()) {
            auto result = [&](Half half) {
                return function(read_half(wave, in, 0, half, lane),
                                read_half(wave, in, 1, half, lane),
                                read_half(wave, in, 2, half, lane));
            };
            write_pair(wave, in[0], result(LOW), result(HIGH), lane);
        }
    });
}

void define_packed()
{
    define_pairwise("v_pk_add_f32", [](f32 a, f32 b, f32) { return a + b; });
    define_pairwise("v_pk_mul_f32", [](f32 a, f32 b, f32) { return a * b; });
    define_pairwise("v_pk_fma_f32", [](f32 a, f32 b, f32 c) { return std::fma(a, b, c); });

    // One half of each source.
    define("v_pk_mov_b32", [](Wave &wave, const Instruction &in) {
        for (int lane : wave.active())
            write_pair(wave, in[0], read_half(wave, in, 0, LOW, lane),
                       read_half(wave, in, 1, LOW, lane), lane);
    });
}
