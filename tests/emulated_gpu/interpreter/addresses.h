// Where a lane's load, store or atomic goes.
#pragma once

#include "wave.h"

// The first word of a memory instruction's mnemonic.
enum class Space { GLOBAL, FLAT, SCRATCH, BUFFER, DS };

constexpr std::pair<const char *, Space> SPACES[] = {
    {"global", Space::GLOBAL}, {"flat", Space::FLAT}, {"scratch", Space::SCRATCH},
    {"buffer", Space::BUFFER}, {"ds", Space::DS},
};

// In the last word of a buffer's descriptor, this bit gives each lane a part of its own. Before
// gfx11, compilers reach scratch memory through such a buffer.
constexpr u32 BUFFER_PER_LANE = 1 << 23;

// The `size` bytes that lie `offset` beyond the lane's address. Null if they are out of range, for
// a load to read as zeros and a store to drop: kernels rely on that at the edges of their data.
char *locate(Space space, Wave &wave, const Instruction &in, const Operand &address, int lane,
             i64 offset, int size);
