// From a line of assembly text to an Instruction.
#include <algorithm>

#include "interpreter.h"
#include "table.h"

// How the instructions start that only wait, hint, or look after caches.
constexpr const char *WITHOUT_EFFECT[] = {
    "s_nop",
    "v_nop",
    "s_wait",
    "s_delay_alu",
    "s_sleep",
    "s_clause",
    "s_setprio",
    "s_sendmsg sendmsg(MSG_DEALLOC_VGPRS)",
    "s_barrier_signal -1", // the workgroup's barrier, where s_barrier_wait does the work
    "s_inst_prefetch",
    "s_set_inst_prefetch",
    "s_dcache_inv",
    "s_dcache_wb",
    "buffer_gl",
    "buffer_inv",
    "buffer_wb",
    "global_inv",
    "global_wb",
    "s_setreg_b32 hwreg(HW_REG_FLAT_SCR",
};

// A modifier that is not here might change the result, so it stops the run.
constexpr char KNOWN_MODIFIERS[] =
    "offset offset0 offset1 offen glc slc dlc sc0 sc1 nt th scope clamp mul div "
    "src0_sel src1_sel dst_sel dst_unused op_sel op_sel_hi neg_lo neg_hi "
    "quad_perm row_shr row_shl row_ror row_xmask row_share row_mirror row_half_mirror row_bcast "
    "wave_shr row_mask bank_mask bound_ctrl";

// A comma ends a word only before a space, so "op_sel:[0,1]" is one word.
std::vector<std::string> words_of(const std::string &text)
{
    std::vector<std::string> words;
    size_t end = 0;
    for (size_t start; (start = text.find_first_not_of(" \t", end)) != std::string::npos;) {
        end = text.find_first_of(" \t", start);
        words.push_back(text.substr(start, end - start));
        if (words.back().ends_with(','))
            words.back().pop_back();
    }
    return words;
}

bool Instruction::has(const char *modifier) const
{
    return modifiers.contains(modifier);
}

i64 Instruction::number(const char *modifier, i64 otherwise) const
{
    return has(modifier) ? std::stoll(modifiers.at(modifier), nullptr, 0) : otherwise;
}

int Instruction::digit(const char *modifier, size_t position, int otherwise) const
{
    return has(modifier) ? modifiers.at(modifier).at(1 + 2 * position) - '0' : otherwise;
}

// The name in the table. It leaves out what only tells of the encoding.
static std::string table_name(std::string name, const Instruction &in)
{
    for (std::string suffix : {"_dpp", "_sdwa", "_e32", "_e64"})
        if (name.ends_with(suffix))
            name.resize(name.size() - suffix.size());
    if (name.starts_with("v_dual_"))
        name.erase(1, strlen("_dual"));
    // On gfx8 these have a carry. Later generations call that form _co_.
    if ((name == "v_add_u32" || name == "v_sub_u32" || name == "v_subrev_u32") &&
        in.operands.size() == 4)
        name.insert(name.size() - strlen("u32"), "co_");
    // "clamp" makes another operation, so that one which would ignore it is not found.
    if (in.has("clamp"))
        name += "_clamp";
    return name;
}

// `selection` is as "BYTE_2", "WORD_1" or "DWORD".
static void select_part(Operand &operand, const std::string &selection)
{
    if (selection == "DWORD")
        return;
    operand.width = selection.starts_with("BYTE") ? 8 : 16;
    operand.shift = operand.width * (selection.back() - '0');
}

// SDWA (sub-dword addressing) makes operands of bytes and half words.
static void apply_sdwa(Instruction &in, bool has_carry_out)
{
    size_t first_source = has_carry_out ? 2 : 1;
    select_part(in.operands[first_source], in.modifiers["src0_sel"]);
    if (in.has("src1_sel"))
        select_part(in.operands[first_source + 1], in.modifiers["src1_sel"]);
    if (in.has("dst_sel")) {
        if (in.modifiers["dst_unused"] == "UNUSED_SEXT")
            unimplemented("dst_unused:UNUSED_SEXT");
        select_part(in.operands[0], in.modifiers["dst_sel"]);
        in.operands[0].keeps_other_bits = in.modifiers["dst_unused"] == "UNUSED_PRESERVE";
    }
}

// In a 16-bit instruction, "op_sel" picks high halves: of each source, and last of the destination.
static void apply_op_sel(Instruction &in)
{
    size_t sources = in.operands.size() - 1;
    for (size_t n = 0; n <= sources; n++)
        if (in.digit("op_sel", n))
            select_part(in.operands[n < sources ? n + 1 : 0], "WORD_1");
    in.operands[0].keeps_other_bits = true;
}

static Instruction parse_single(const std::string &text, int generation)
{
    static const auto &known = *new std::vector(words_of(KNOWN_MODIFIERS));
    std::vector<std::string> words = words_of(text);
    Instruction in;
    for (size_t n = 1; n < words.size(); n++) {
        size_t colon = words[n].find(':');
        std::string key = words[n].substr(0, colon);
        if (std::ranges::count(known, key))
            in.modifiers[key] = colon == std::string::npos ? "" : words[n].substr(colon + 1);
        else if (Operand operand; parse_operand(words[n], operand))
            in.operands.push_back(operand);
        else
            unimplemented(text);
    }
    in.offset = in.number("offset");

    std::string name = table_name(words[0], in);
    in.action = action_of(name);
    if (!in.action)
        unimplemented(text);

    // Before gfx10, a 16-bit result clears the other half of its register.
    if (generation >= 10 && !in.operands.empty())
        in.operands[0].keeps_other_bits = true;
    if (words[0].ends_with("_sdwa"))
        apply_sdwa(in, name.find("_co_") != std::string::npos);
    if (in.has("op_sel") && !name.starts_with("v_pk_") && !name.starts_with("v_permlane"))
        apply_op_sel(in);
    if (words[0].ends_with("_dpp")) {
        // Its first operand is a source, where apply_dpp() expects the destination.
        if (name.starts_with("v_cmpx_"))
            unimplemented(text);
        apply_dpp(in);
    }
    return in;
}

// From gfx11 on, "A :: B" does two things at once. So B must not see what A writes.
static Action at_once(const Instruction &first, const Instruction &second)
{
    return [=](Wave &wave, const Instruction &) {
        auto &destination = wave.vectors[first[0].index];
        auto &spare = wave.vectors[SPARE];
        memcpy(spare, destination, MAX_LANES * sizeof(u32));
        first.action(wave, first);
        std::swap(spare, destination);
        second.action(wave, second);
        std::swap(spare, destination);
    };
}

Instruction parse(const std::string &text, int generation)
{
    Instruction in;
    auto starts_text = [&](const char *start) { return text.starts_with(start); };
    if (std::ranges::any_of(WITHOUT_EFFECT, starts_text))
        in.action = [](Wave &, const Instruction &) {};
    else if (size_t middle = text.find("::"); middle != std::string::npos)
        in.action = at_once(parse_single(text.substr(0, middle), generation),
                            parse_single(text.substr(middle + 2), generation));
    else
        in = parse_single(text, generation);
    return in;
}
