// From one word of assembly text to an Operand.
#include "instruction.h"
#include "interpreter.h"

constexpr std::pair<const char *, int> NAMED_REGISTERS[] = {
    {"vcc", VCC},
    {"vcc_lo", VCC},
    {"vcc_hi", VCC + 1},
    {"exec", EXEC},
    {"exec_lo", EXEC},
    {"exec_hi", EXEC + 1},
    {"flat_scratch_lo", FLAT_SCRATCH},
    {"flat_scratch_hi", FLAT_SCRATCH + 1},
    {"m0", M0},
};

// Take `opening` and `closing` from the ends of the word, if it has them.
static bool unwrap(std::string &word, const std::string &opening, const std::string &closing)
{
    if (!word.starts_with(opening) || !word.ends_with(closing))
        return false;
    word = word.substr(opening.size(), word.size() - opening.size() - closing.size());
    return true;
}

static bool parse_number(const std::string &word, Operand &operand)
{
    if (!isdigit(word[word.starts_with('-') ? 1 : 0]))
        return false;
    if (word.find('.') != std::string::npos) {
        operand.kind = Operand::REAL;
        operand.real = std::stod(word);
    } else {
        operand.kind = Operand::INTEGER;
        operand.integer = std::stoull(word, nullptr, 0);
    }
    return true;
}

// As "v7", "v7.h" or "s[4:7]".
static bool parse_register(std::string word, Operand &operand)
{
    bool is_high_half = unwrap(word, "", ".h");
    if (is_high_half || unwrap(word, "", ".l")) {
        operand.width = 16;
        operand.shift = is_high_half ? 16 : 0;
    }
    char file[5];
    int first, last;
    if (sscanf(word.c_str(), "%4[a-z][%d:%d]", file, &first, &last) == 3)
        operand.registers = last - first + 1;
    else if (sscanf(word.c_str(), "%4[a-z]%d", file, &first) != 2)
        return false;

    std::string name = file;
    if (name == "v" || name == "a") {
        operand.kind = Operand::VECTOR;
        operand.index = name == "a" ? ACCUMULATORS + first : first;
    } else if (name == "s" || name == "ttmp") {
        operand.kind = Operand::SCALAR;
        operand.index = name == "ttmp" ? TTMP + first : first;
    }
    return operand.kind != Operand::NONE;
}

bool parse_operand(std::string word, Operand &operand)
{
    unwrap(word, "lit(", ")"); // a number that has a longer encoding than it needs
    if (parse_number(word, operand))
        return true;
    operand.sign_extended = unwrap(word, "sext(", ")");
    operand.negated = unwrap(word, "neg(", ")") || unwrap(word, "-", "");
    operand.absolute = unwrap(word, "|", "|");

    for (auto [name, index] : NAMED_REGISTERS) {
        if (word == name) {
            operand.kind = Operand::SCALAR;
            operand.index = index;
            return true;
        }
    }
    if (word == "src_shared_base" || word == "src_private_base") {
        operand.kind = Operand::INTEGER;
        operand.integer = word == "src_shared_base" ? SHARED_APERTURE : PRIVATE_APERTURE;
        return true;
    }
    return word == "off" || word == "null" || parse_number(word, operand) ||
           parse_register(word, operand);
}
