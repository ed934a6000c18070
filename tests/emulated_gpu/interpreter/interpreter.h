// An interpreter for AMD GPU code, from gfx8 to gfx12. comgr, which HIP needs anyway, turns each
// instruction into assembly text, so one table of mnemonics serves every generation.
//
//   launch.cpp     sets up each workgroup's waves, and runs them in turn
//   decode.cpp     from bytes to text, with comgr
//   parse.cpp      from text to an Instruction, with operands.cpp
//   wave.cpp       a wave's registers
//   table.cpp      the table of mnemonics, which these files fill:
//     bits.cpp, integers.cpp, carries.cpp, reals.cpp, compares.cpp   arithmetic
//     packed.cpp     arithmetic on pairs
//     matrix.cpp     CDNA's matrix products
//     lanes.cpp      moving values between lanes
//     flow.cpp       branches, calls and barriers
//     memory.cpp, atomics.cpp   memory, at the places that addresses.cpp works out
//
// It has no timing, caches, page protection, traps, rounding modes or half floats. To add an
// instruction, add a line to the file of its kind.
#pragma once

#include <hsa/hsa.h>

#include <string>

// Call this before execute(), in one of the program's own threads. A program may wait for the GPU
// inside dlopen(), and the GPU's thread would then wait for ever for the dynamic linker's lock.
void load_disassembler();

// Run one dispatch to its end. `processor` is as "gfx1100". A GPU address is an address in this
// process. Returns how many instructions the waves executed.
uint64_t execute(const std::string &processor, const hsa_kernel_dispatch_packet_t &packet,
                 const void *queue);

// The driver defines this. The interpreter never guesses: it stops at what it does not know,
// and in a kernel that does not end.
[[noreturn]] void unimplemented(const std::string &what);

// A flat address in one of these windows stands for a workgroup's or a work item's own memory.
constexpr uint64_t SHARED_APERTURE = 1ull << 48;
constexpr uint64_t PRIVATE_APERTURE = 2ull << 48;
