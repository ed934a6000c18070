// Comparisons, and the choices that follow them.
#include <cmath>

#include "table.h"

// A relation is the set of outcomes for which it holds. UNORDERED is that of a NaN.
enum { LESS = 1, EQUAL = 2, GREATER = 4, UNORDERED = 8 };

constexpr std::pair<const char *, int> RELATIONS[] = {
    {"lt", LESS},
    {"le", LESS | EQUAL},
    {"eq", EQUAL},
    {"ge", GREATER | EQUAL},
    {"gt", GREATER},
    {"ne", LESS | GREATER},
    {"lg", LESS | GREATER},
    {"o", LESS | EQUAL | GREATER},
    {"u", UNORDERED},
    {"nlt", ~LESS},
    {"nle", ~(LESS | EQUAL)},
    {"neq", ~EQUAL},
    {"nge", ~(GREATER | EQUAL)},
    {"ngt", ~GREATER},
    {"nlg", ~(LESS | GREATER)},
};

using Test = std::function<bool(const Wave &, const Operand &, const Operand &, int lane)>;
using Compare = int (*)(const Wave &, const Operand &, const Operand &, int lane);

template <class T>
static int compare(const Wave &wave, const Operand &first, const Operand &second, int lane)
{
    T a = wave.read<T>(first, lane), b = wave.read<T>(second, lane);
    if (a < b)
        return LESS;
    if (a > b)
        return GREATER;
    return a == b ? EQUAL : UNORDERED;
}

// The second operand has a bit for each class of number. After two for NaNs, they go from minus
// infinity up to plus infinity.
template <class T>
static bool is_in_class(const Wave &wave, const Operand &number, const Operand &classes, int lane)
{
    constexpr int QUIET_NAN = 1, MINUS_ZERO = 5, PLUS_ZERO = 6;
    T value = wave.read<T>(number, lane);
    int steps_from_zero = std::isinf(value) ? 3 : std::isnormal(value) ? 2 : value != 0;
    int bit = std::signbit(value) ? MINUS_ZERO - steps_from_zero : PLUS_ZERO + steps_from_zero;
    return bit_field(wave.read<u32>(classes, lane), std::isnan(value) ? QUIET_NAN : bit, 1);
}

// v_cmpx writes its mask to EXEC too, and from gfx10 on only there.
static void define_vector_test(const std::string &name, const Test &test)
{
    for (bool sets_exec : {false, true})
        define((sets_exec ? "v_cmpx_" : "v_cmp_") + name, [=](Wave &wave, const Instruction &in) {
            size_t first = in.operands.size() - 2;
            u64 mask = 0;
            for (int lane : wave.active())
                mask |= u64(test(wave, in[first], in[first + 1], lane)) << lane;
            if (first == 1)
                wave.write_mask(in[0], mask);
            if (sets_exec)
                wave.write_mask(scalar(EXEC), mask);
        });
}

static void define_relations(const std::string &suffix, Compare outcome)
{
    bool is_signed = suffix[1] == 'i';
    for (auto [relation, outcomes] : RELATIONS) {
        Test test = [=](const Wave &wave, const Operand &a, const Operand &b, int lane) {
            return (outcome(wave, a, b, lane) & outcomes) != 0;
        };
        std::string name = relation + suffix;
        define_vector_test(name, test);
        define("s_cmp_" + name,
               [=](Wave &wave, const Instruction &in) { wave.scc = test(wave, in[0], in[1], 0); });
        define("s_cmpk_" + name, [=](Wave &wave, const Instruction &in) {
            Operand constant = in[1];
            constant.width = 16;
            constant.sign_extended = is_signed;
            wave.scc = test(wave, in[0], constant, 0);
        });
    }
}

template <class T> static void choose_by_mask(Wave &wave, const Instruction &in)
{
    u64 mask = in.operands.size() > 3 ? wave.read<u64>(in[3]) : wave.mask(VCC);
    for (int lane : wave.active())
        wave.write(in[0], wave.read<T>(bit_field(mask, lane, 1) ? in[2] : in[1], lane), lane);
}

void define_compares()
{
    define_relations("_u16", compare<u16>);
    define_relations("_i16", compare<i16>);
    define_relations("_u32", compare<u32>);
    define_relations("_i32", compare<i32>);
    define_relations("_u64", compare<u64>);
    define_relations("_i64", compare<i64>);
    define_relations("_f32", compare<f32>);
    define_relations("_f64", compare<f64>);
    define_vector_test("class_f32", is_in_class<f32>);
    define_vector_test("class_f64", is_in_class<f64>);
    define("v_cndmask_b16", choose_by_mask<u16>);
    define("v_cndmask_b32", choose_by_mask<u32>);
}
