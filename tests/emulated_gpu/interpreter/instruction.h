// A decoded instruction, such as "global_load_b32 v1, v[2:3], off offset:16".
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

// The names that mnemonics give to types.
using u16 = uint16_t;
using i16 = int16_t;
using u32 = uint32_t;
using i32 = int32_t;
using u64 = uint64_t;
using i64 = int64_t;
using f32 = float;
using f64 = double;

// Where the scalar registers with names are kept. A 64-bit one takes two places.
enum { VCC = 106, TTMP = 108, M0 = 124, EXEC = 126, FLAT_SCRATCH = 128, SCALAR_REGISTERS = 132 };

// CDNA's accumulators follow the vector registers. The spare is the interpreter's own.
enum { ACCUMULATORS = 256, SPARE = 512, VECTOR_REGISTERS };

struct Operand {
    // NONE is "off" or "null", which reads as 0 and drops what is written to it.
    enum Kind { NONE, SCALAR, VECTOR, INTEGER, REAL } kind = NONE;
    int index = 0;
    int registers = 1;
    i64 integer = 0;
    f64 real = 0;

    // An operand can be a part of a register: `width` bits, from bit `shift`.
    int shift = 0;
    int width = 32;
    bool sign_extended = false;
    bool keeps_other_bits = false; // otherwise a narrow result clears them

    bool negated = false;
    bool absolute = false;
};

struct Wave;
struct Instruction;
using Action = std::function<void(Wave &, const Instruction &)>;

struct Instruction {
    std::vector<Operand> operands; // the destination first
    std::map<std::string, std::string> modifiers;
    i64 offset = 0; // the "offset" modifier
    Action action;

    const Operand &operator[](size_t position) const
    {
        return operands.at(position);
    }
    bool has(const char *modifier) const;
    // The value of a modifier such as "row_shr:4".
    i64 number(const char *modifier, i64 otherwise = 0) const;
    // One digit of a modifier such as "op_sel:[0,1,0]".
    int digit(const char *modifier, size_t position, int otherwise = 0) const;
};

// parse.cpp. `generation` is 9 for gfx90a, and 11 for gfx1100.
Instruction parse(const std::string &text, int generation);
std::vector<std::string> words_of(const std::string &text);

// operands.cpp. False if the word is no operand.
bool parse_operand(std::string word, Operand &operand);

// decode.cpp
struct Decoded {
    const Instruction *instruction = nullptr;
    u64 size = 0;
};
Decoded decode(const std::string &processor, u64 address);
int generation_of(const std::string &processor);
