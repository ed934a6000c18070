// Moves, logic, shifts and bit fields.
#include "table.h"

// `suffix` is "_b32" or "_b64", here and below.
template <class T>
static void define_logic(const std::string &stems, const std::string &suffix, T (*function)(T, T))
{
    for (const std::string &stem : words_of(stems)) {
        operation_with_scc("s_" + stem + suffix, function);
        operation("v_" + stem + suffix, function);
        // This is how an "if" starts: it narrows EXEC, and keeps the old one for afterwards.
        define("s_" + stem + "_saveexec" + suffix, [=](Wave &wave, const Instruction &in) {
            T before = wave.read<T>(scalar(EXEC));
            T after = function(wave.read<T>(in[1]), before);
            wave.write(in[0], before);
            wave.write(scalar(EXEC), after);
            wave.scc = after != 0;
        });
    }
}

template <class T> static void define_for_width(const std::string &suffix)
{
    constexpr int WIDTH = 8 * sizeof(T);
    auto names = [&](const std::string &stems) {
        std::string all;
        for (const std::string &stem : words_of(stems))
            all += stem + suffix + " ";
        return all;
    };

    define_logic<T>("and", suffix, [](T a, T b) { return a & b; });
    define_logic<T>("or", suffix, [](T a, T b) { return a | b; });
    define_logic<T>("xor", suffix, [](T a, T b) { return a ^ b; });
    define_logic<T>("nand", suffix, [](T a, T b) { return ~(a & b); });
    define_logic<T>("nor", suffix, [](T a, T b) { return ~(a | b); });
    define_logic<T>("xnor", suffix, [](T a, T b) { return ~(a ^ b); });
    define_logic<T>("andn2 and_not1", suffix, [](T a, T b) { return a & ~b; });
    define_logic<T>("orn2 or_not1", suffix, [](T a, T b) { return a | ~b; });

    operation(names("s_mov v_mov v_accvgpr_read v_accvgpr_write v_accvgpr_mov"),
              [](T a) { return a; });
    operation_with_scc(names("s_not"), [](T a) { return ~a; });
    operation(names("v_not"), [](T a) { return ~a; });
    operation_with_scc(names("s_lshl"), [](T a, u32 n) { return a << n % WIDTH; });
    operation_with_scc(names("s_lshr"), [](T a, u32 n) { return a >> n % WIDTH; });
    operation(names("v_lshlrev"), [](u32 n, T a) { return a << n % WIDTH; });
    operation(names("v_lshrrev"), [](u32 n, T a) { return a >> n % WIDTH; });
    operation(names("s_bfm v_bfm"),
              [](u32 width, u32 shift) { return ((T(1) << width % WIDTH) - 1) << shift % WIDTH; });
    accumulation(names("s_bitset0"), [](u32 n, T a) { return a & ~(T(1) << n % WIDTH); });
    accumulation(names("s_bitset1"), [](u32 n, T a) { return a | T(1) << n % WIDTH; });
    operation_with_scc(names("s_bcnt1_i32"), [](T a) { return std::popcount(a); });
    operation(names("s_ff1_i32 s_ctz_i32 v_ffbl v_ctz_i32"),
              [](T a) { return a ? std::countr_zero(a) : -1; });

    define(names("s_cselect"), [](Wave &wave, const Instruction &in) {
        wave.write(in[0], wave.read<T>(wave.scc ? in[1] : in[2]));
    });
    define(names("s_cmov"), [](Wave &wave, const Instruction &in) {
        if (wave.scc)
            wave.write(in[0], wave.read<T>(in[1]));
    });
    for (u64 wanted : {0, 1})
        define(names(wanted ? "s_bitcmp1" : "s_bitcmp0"), [=](Wave &wave, const Instruction &in) {
            wave.scc = bit_field(wave.read<T>(in[0]), wave.read<u32>(in[1]) % WIDTH, 1) == wanted;
        });
}

static u32 reverse_bits(u32 value)
{
    u32 reversed = 0;
    for (int n = 0; n < 32; n++)
        reversed |= bit_field(value, n, 1) << (31 - n);
    return reversed;
}

// Each byte of `selectors` chooses a byte of the result.
static u32 permute_bytes(u32 high, u32 low, u32 selectors)
{
    u64 bytes = u64(high) << 32 | low;
    u32 result = 0;
    for (int shift = 0; shift < 32; shift += 8) {
        int selector = bit_field(selectors, shift, 8);
        u32 byte = selector == 12 ? 0 : 0xff;
        if (selector < 8)
            byte = bit_field(bytes, 8 * selector, 8);
        else if (selector < 12) // the sign of a 16-bit half, repeated
            byte = 0xff * bit_field(bytes, 16 * (selector - 8) + 15, 1);
        result |= byte << shift;
    }
    return result;
}

static void define_fields()
{
    // The scalar forms take the shift and the width from the two halves of one operand.
    operation_with_scc("s_bfe_u32",
                       [](u32 a, u32 b) -> u32 { return bit_field(a, b % 32, (b >> 16) % 128); });
    operation_with_scc("s_bfe_u64",
                       [](u64 a, u32 b) { return bit_field(a, b % 64, (b >> 16) % 128); });
    operation_with_scc("s_bfe_i32", [](i32 a, u32 b) -> i32 {
        return signed_bit_field(a, b % 32, (b >> 16) % 128);
    });
    operation_with_scc("s_bfe_i64",
                       [](i64 a, u32 b) { return signed_bit_field(a, b % 64, (b >> 16) % 128); });
    operation("v_bfe_u32", [](u32 a, u32 shift, u32 width) -> u32 {
        return bit_field(a, shift % 32, width % 32);
    });
    operation("v_bfe_i32", [](i32 a, u32 shift, u32 width) -> i32 {
        return signed_bit_field(a, shift % 32, width % 32);
    });
    operation("v_bfi_b32", [](u32 mask, u32 a, u32 b) { return (mask & a) | (~mask & b); });
    operation("v_alignbit_b32",
              [](u32 a, u32 b, u32 n) -> u32 { return (u64(a) << 32 | b) >> n % 32; });
    operation("v_perm_b32", permute_bytes);
    operation("s_brev_b32 v_bfrev_b32", reverse_bits);
    operation("s_pack_ll_b32_b16", [](u16 low, u16 high) { return low | u32(high) << 16; });
    operation("s_movk_i32 s_sext_i32_i16", [](i16 a) -> i32 { return a; });
    operation("s_sext_i32_i8", [](u32 a) -> i32 { return int8_t(a); });
}

void define_bits()
{
    define_for_width<u32>("_b32");
    define_for_width<u64>("_b64");
    define_fields();

    operation_with_scc("s_ashr_i32", [](i32 a, u32 n) { return a >> n % 32; });
    operation_with_scc("s_ashr_i64", [](i64 a, u32 n) { return a >> n % 64; });
    operation("v_ashrrev_i32", [](u32 n, i32 a) { return a >> n % 32; });
    operation("v_ashrrev_i64", [](u32 n, i64 a) { return a >> n % 64; });
    operation("v_bcnt_u32_b32", [](u32 a, u32 b) { return std::popcount(a) + b; });
    operation("v_ffbh_u32 v_clz_i32_u32 s_flbit_i32_b32 s_clz_i32_u32",
              [](u32 a) { return a ? std::countl_zero(a) : -1; });
    operation("s_flbit_i32_b64 s_clz_i32_u64", [](u64 a) { return a ? std::countl_zero(a) : -1; });

    operation("v_or3_b32", [](u32 a, u32 b, u32 c) { return a | b | c; });
    operation("v_xor3_b32", [](u32 a, u32 b, u32 c) { return a ^ b ^ c; });
    operation("v_and_or_b32", [](u32 a, u32 b, u32 c) { return (a & b) | c; });
    operation("v_lshl_or_b32", [](u32 a, u32 n, u32 c) { return a << n % 32 | c; });

    operation("v_mov_b16", [](u16 a) { return a; });
    operation("v_not_b16", [](u16 a) -> u16 { return ~a; });
    operation("v_and_b16", [](u16 a, u16 b) -> u16 { return a & b; });
    operation("v_or_b16", [](u16 a, u16 b) -> u16 { return a | b; });
    operation("v_xor_b16", [](u16 a, u16 b) -> u16 { return a ^ b; });
    operation("v_lshlrev_b16", [](u16 n, u16 a) -> u16 { return a << n % 16; });
    operation("v_lshrrev_b16", [](u16 n, u16 a) -> u16 { return a >> n % 16; });
    operation("v_ashrrev_i16", [](u16 n, i16 a) -> u16 { return a >> n % 16; });
}
