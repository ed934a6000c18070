// A wave is 32 or 64 work items, its lanes, that run one instruction stream together. A scalar
// register holds one value for the wave, and a vector register holds one for each lane. The bits of
// the register EXEC say which lanes take part.
#pragma once

#include <bit>
#include <cstring>
#include <type_traits>

#include "instruction.h"

constexpr int MAX_LANES = 64;

// The numbers of a mask's set bits, for a loop: for (int lane : wave.active()).
struct Lanes {
    u64 left;

    Lanes begin() const
    {
        return *this;
    }
    Lanes end() const
    {
        return {0};
    }
    int operator*() const
    {
        return std::countr_zero(left);
    }
    void operator++()
    {
        left &= left - 1;
    }
    bool operator==(const Lanes &) const = default;
};

struct Wave {
    enum State { RUNNING, AT_BARRIER, ENDED } state;
    int lanes;
    u64 pc;   // of the next instruction
    bool scc; // the scalar condition code
    u32 scalars[SCALAR_REGISTERS];
    u32 vectors[VECTOR_REGISTERS][MAX_LANES];
    u64 held_back;             // lanes that DPP keeps out of the current instruction
    std::vector<char> *shared; // the workgroup's memory, or LDS
    std::vector<char> scratch; // each lane's own memory, one after the other

    // A mask has one bit for each lane, so its size is the wave's.
    u64 mask(int scalar) const;
    void write_mask(const Operand &to, u64 bits);

    Lanes active() const
    {
        return {mask(EXEC) & ~held_back};
    }

    template <class Type> Type read(const Operand &from, int lane = 0) const
    {
        u64 bits = read_bits(from, lane, 8 * sizeof(Type), std::is_floating_point_v<Type>);
        Type value;
        memcpy(&value, &bits, sizeof value);
        return value;
    }

    template <class Type> void write(const Operand &to, Type value, int lane = 0)
    {
        u64 bits = 0;
        memcpy(&bits, &value, sizeof value);
        write_bits(to, lane, 8 * sizeof value, bits);
    }

    u64 read_bits(const Operand &from, int lane, int width, bool is_real) const;
    void write_bits(const Operand &to, int lane, int width, u64 bits);
};

inline Operand scalar(int index)
{
    return {.kind = Operand::SCALAR, .index = index};
}

// `width` bits of `value`, from bit `shift`.
u64 bit_field(u64 value, int shift, int width);
i64 signed_bit_field(u64 value, int shift, int width);
