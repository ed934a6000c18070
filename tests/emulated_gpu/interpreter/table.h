// The table that gives each mnemonic its Action. `names` lists mnemonics with spaces between, as
// AMD has renamed many from one generation to the next.
#pragma once

#include <utility>

#include "wave.h"

void define(const std::string &names, const Action &action);

// Empty if the mnemonic is unknown.
Action action_of(const std::string &name);

void define_atomics();
void define_bits();
void define_carries();
void define_compares();
void define_flow();
void define_integers();
void define_lanes();
void define_matrix();
void define_memory();
void define_packed();
void define_reals();

// lanes.cpp. Makes an instruction take its first source from another lane.
void apply_dpp(Instruction &instruction);

// reals.cpp. Applies the modifiers "mul", "div" and "clamp".
f64 scale_and_clamp(const Instruction &instruction, f64 result);

enum Effect { PLAIN, SETS_SCC, ACCUMULATES };

template <class Result, class... Sources, size_t... N>
Action arithmetic(Result (*function)(Sources...), Effect effect, std::index_sequence<N...>)
{
    return [=](Wave &wave, const Instruction &in) {
        auto source = [&](size_t n) -> const Operand & {
            return effect == ACCUMULATES && n + 1 == sizeof...(Sources) ? in[0] : in[n + 1];
        };
        // A scalar instruction runs once, whichever lanes are active.
        for (int lane : in[0].kind == Operand::VECTOR ? wave.active() : Lanes{1}) {
            Result result = function(wave.read<Sources>(source(N), lane)...);
            if (std::is_floating_point_v<Result> && !in.modifiers.empty())
                result = scale_and_clamp(in, result);
            wave.write(in[0], result, lane);
            if (effect == SETS_SCC)
                wave.scc = result != 0;
        }
    };
}

template <class Result, class... Sources>
void define_arithmetic(const std::string &names, Result (*function)(Sources...), Effect effect)
{
    Action action = arithmetic(function, effect, std::index_sequence_for<Sources...>{});
    define(names, action);
    if (std::is_floating_point_v<Result>)
        for (const std::string &name : words_of(names))
            define(name + "_clamp", action);
}

// Define "destination = function(sources...)". The lambda's signature gives the operands' types.
template <class Lambda> void operation(const std::string &names, Lambda function)
{
    define_arithmetic(names, +function, PLAIN);
}

// The same, and SCC tells whether the result is not 0.
template <class Lambda> void operation_with_scc(const std::string &names, Lambda function)
{
    define_arithmetic(names, +function, SETS_SCC);
}

// The same, with the destination as the last source too.
template <class Lambda> void accumulation(const std::string &names, Lambda function)
{
    define_arithmetic(names, +function, ACCUMULATES);
}
