// Reading and writing a wave's registers.
#include "wave.h"

u64 bit_field(u64 value, int shift, int width)
{
    return width < 64 ? (value >> shift) & ((1ull << width) - 1) : value >> shift;
}

i64 signed_bit_field(u64 value, int shift, int width)
{
    if (width == 0)
        return 0;
    int unused = width < 64 ? 64 - width : 0;
    return i64(u64(i64(value) >> shift) << unused) >> unused;
}

u64 Wave::mask(int index) const
{
    return lanes == 64 ? scalars[index] | u64(scalars[index + 1]) << 32 : scalars[index];
}

void Wave::write_mask(const Operand &to, u64 bits)
{
    write_bits(to, 0, lanes, bits);
}

static u64 constant_bits(const Operand &from, int width, bool is_real)
{
    if (from.kind == Operand::REAL)
        return width == 64 ? std::bit_cast<u64>(from.real) : std::bit_cast<u32>(f32(from.real));
    // An instruction has room for 32 bits of a double, and they are the upper ones. Integers up to
    // 64 have short encodings of their own.
    if (is_real && width == 64 && from.integer > 64 && from.integer >> 32 == 0)
        return u64(from.integer) << 32;
    return from.integer;
}

u64 Wave::read_bits(const Operand &from, int lane, int width, bool is_real) const
{
    u64 bits;
    if (from.kind == Operand::VECTOR) {
        bits = vectors[from.index][lane];
        if (width == 64)
            bits |= u64(vectors[from.index + 1][lane]) << 32;
    } else if (from.kind == Operand::SCALAR) {
        bits = scalars[from.index];
        if (width == 64)
            bits |= u64(scalars[from.index + 1]) << 32;
    } else {
        bits = constant_bits(from, width, is_real);
    }

    if (from.width < 32 && from.sign_extended)
        bits = signed_bit_field(bits, from.shift, from.width);
    else if (from.width < 32)
        bits = bit_field(bits, from.shift, from.width);

    u64 sign = 1ull << (width - 1);
    if (from.absolute)
        bits &= ~sign;
    if (from.negated)
        bits ^= sign;
    return bits;
}

void Wave::write_bits(const Operand &to, int lane, int width, u64 bits)
{
    if (to.kind == Operand::NONE)
        return;
    auto word = [&](int n) -> u32 & {
        return to.kind == Operand::VECTOR ? vectors[to.index + n][lane] : scalars[to.index + n];
    };
    if (width == 64) {
        word(0) = bits;
        word(1) = bits >> 32;
        return;
    }
    u32 part = bit_field(~0ull, 0, std::min(width, to.width)) << to.shift;
    u32 others = to.keeps_other_bits ? word(0) & ~part : 0;
    word(0) = others | (bits << to.shift & part);
}
