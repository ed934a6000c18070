#include "table.h"

// The driver's thread may still run at exit, so the table is never destroyed.
static auto &table = *new std::map<std::string, Action>;

void define(const std::string &names, const Action &action)
{
    for (const std::string &name : words_of(names))
        table[name] = action;
}

Action action_of(const std::string &name)
{
    if (table.empty()) {
        define_atomics();
        define_bits();
        define_carries();
        define_compares();
        define_flow();
        define_integers();
        define_lanes();
        define_matrix();
        define_memory();
        define_packed();
        define_reals();
    }
    auto found = table.find(name);
    return found == table.end() ? Action() : found->second;
}
