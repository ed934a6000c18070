// Integer arithmetic that has no carry.
#include <algorithm>

#include "table.h"

static u64 low24(u32 value)
{
    return bit_field(value, 0, 24);
}

static i64 signed24(u32 value)
{
    return signed_bit_field(value, 0, 24);
}

template <class T> static T median(T a, T b, T c)
{
    return std::clamp(c, std::min(a, b), std::max(a, b));
}

template <class T> static void define_extremes(const std::string &suffix)
{
    operation("v_min" + suffix, [](T a, T b) { return std::min(a, b); });
    operation("v_max" + suffix, [](T a, T b) { return std::max(a, b); });
    operation("v_min3" + suffix, [](T a, T b, T c) { return std::min({a, b, c}); });
    operation("v_max3" + suffix, [](T a, T b, T c) { return std::max({a, b, c}); });
    operation("v_minmax" + suffix, [](T a, T b, T c) { return std::max(std::min(a, b), c); });
    operation("v_maxmin" + suffix, [](T a, T b, T c) { return std::min(std::max(a, b), c); });
    operation("v_med3" + suffix, median<T>);

    // SCC tells whether the first was chosen.
    for (bool minimum : {true, false})
        define((minimum ? "s_min" : "s_max") + suffix, [=](Wave &wave, const Instruction &in) {
            T a = wave.read<T>(in[1]), b = wave.read<T>(in[2]);
            wave.scc = minimum ? a < b : a > b;
            wave.write(in[0], wave.scc ? a : b);
        });
}

static void define_sums()
{
    operation("v_add_u32 v_add_nc_u32 v_add_i32 v_add_nc_i32", [](u32 a, u32 b) { return a + b; });
    operation("v_sub_u32 v_sub_nc_u32 v_sub_i32 v_sub_nc_i32", [](u32 a, u32 b) { return a - b; });
    operation("v_subrev_u32 v_subrev_nc_u32", [](u32 a, u32 b) { return b - a; });
    operation("v_add_u16 v_add_nc_u16", [](u16 a, u16 b) -> u16 { return a + b; });
    operation("v_sub_u16 v_sub_nc_u16", [](u16 a, u16 b) -> u16 { return a - b; });
    operation("s_add_nc_u64", [](u64 a, u64 b) { return a + b; });
    operation("s_sub_nc_u64", [](u64 a, u64 b) { return a - b; });
    operation_with_scc("s_abs_i32", [](i32 a) -> u32 { return std::abs(i64(a)); });

    operation("v_add3_u32", [](u32 a, u32 b, u32 c) { return a + b + c; });
    operation("v_xad_u32", [](u32 a, u32 b, u32 c) { return (a ^ b) + c; });
    operation("v_add_lshl_u32", [](u32 a, u32 b, u32 n) { return (a + b) << n % 32; });
    operation("v_lshl_add_u32", [](u32 a, u32 n, u32 c) { return (a << n % 32) + c; });
    operation("v_lshl_add_u64", [](u64 a, u32 n, u64 c) { return (a << n % 8) + c; });

    // With the modifier "clamp", which parse.cpp puts in the name.
    operation("v_sub_u32_clamp v_sub_nc_u32_clamp", [](u32 a, u32 b) { return a > b ? a - b : 0; });
}

static void define_products()
{
    operation("s_mul_i32 v_mul_lo_u32", [](u32 a, u32 b) { return a * b; });
    operation("s_mul_u64", [](u64 a, u64 b) { return a * b; });
    accumulation("s_mulk_i32", [](i16 a, u32 b) { return a * b; });
    operation("s_mul_hi_u32 v_mul_hi_u32", [](u32 a, u32 b) -> u32 { return u64(a) * b >> 32; });
    operation("s_mul_hi_i32 v_mul_hi_i32", [](i32 a, i32 b) -> i32 { return i64(a) * b >> 32; });
    operation("v_mul_lo_u16", [](u16 a, u16 b) -> u16 { return u32(a) * b; });
    operation("v_mad_u16 v_mad_legacy_u16",
              [](u16 a, u16 b, u16 c) -> u16 { return u32(a) * b + c; });
    operation("v_mad_u32_u16", [](u16 a, u16 b, u32 c) { return u32(a) * b + c; });

    operation("v_mul_u32_u24", [](u32 a, u32 b) -> u32 { return low24(a) * low24(b); });
    operation("v_mul_i32_i24", [](u32 a, u32 b) -> u32 { return signed24(a) * signed24(b); });
    operation("v_mul_hi_u32_u24", [](u32 a, u32 b) -> u32 { return low24(a) * low24(b) >> 32; });
    operation("v_mul_hi_i32_i24",
              [](u32 a, u32 b) -> u32 { return signed24(a) * signed24(b) >> 32; });
    operation("v_mad_u32_u24", [](u32 a, u32 b, u32 c) -> u32 { return low24(a) * low24(b) + c; });
    operation("v_mad_i32_i24",
              [](u32 a, u32 b, u32 c) -> u32 { return signed24(a) * signed24(b) + c; });
}

void define_integers()
{
    define_sums();
    define_products();
    define_extremes<u32>("_u32");
    define_extremes<i32>("_i32");
}
