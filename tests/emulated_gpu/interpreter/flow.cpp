// Branches, calls and barriers.
#include "table.h"

static void define_branch(const std::string &name, bool (*is_taken)(const Wave &))
{
    define(name, [=](Wave &wave, const Instruction &in) {
        if (is_taken(wave))
            wave.pc += 4 * wave.read<i16>(in[0]);
    });
}

void define_flow()
{
    define_branch("s_branch", [](const Wave &) { return true; });
    define_branch("s_cbranch_scc0", [](const Wave &wave) { return !wave.scc; });
    define_branch("s_cbranch_scc1", [](const Wave &wave) { return wave.scc; });
    define_branch("s_cbranch_vccz", [](const Wave &wave) { return wave.mask(VCC) == 0; });
    define_branch("s_cbranch_vccnz", [](const Wave &wave) { return wave.mask(VCC) != 0; });
    define_branch("s_cbranch_execz", [](const Wave &wave) { return wave.mask(EXEC) == 0; });
    define_branch("s_cbranch_execnz", [](const Wave &wave) { return wave.mask(EXEC) != 0; });

    define("s_getpc_b64", [](Wave &wave, const Instruction &in) { wave.write(in[0], wave.pc); });
    define("s_setpc_b64",
           [](Wave &wave, const Instruction &in) { wave.pc = wave.read<u64>(in[0]); });
    define("s_swappc_b64", [](Wave &wave, const Instruction &in) {
        u64 callee = wave.read<u64>(in[1]);
        wave.write(in[0], wave.pc);
        wave.pc = callee;
    });

    define("s_barrier s_barrier_wait",
           [](Wave &wave, const Instruction &) { wave.state = Wave::AT_BARRIER; });
    define("s_endpgm", [](Wave &wave, const Instruction &) { wave.state = Wave::ENDED; });
}
