// Floating-point arithmetic, in single and double precision. Where a GPU approximates, as for a
// reciprocal or a sine, this gives the C library's answer.
#include <algorithm>
#include <cmath>
#include <limits>

#include "table.h"

f64 scale_and_clamp(const Instruction &in, f64 result)
{
    result = result * in.number("mul", 1) / in.number("div", 1);
    return in.has("clamp") ? std::clamp(result, 0.0, 1.0) : result;
}

template <class Integer, class Real> static Integer to_integer(Real value)
{
    using Limits = std::numeric_limits<Integer>;
    return std::isnan(value) ? 0 : Integer(std::clamp<f64>(value, Limits::min(), Limits::max()));
}

template <class Real> static Real mantissa(Real value)
{
    int exponent;
    return std::frexp(value, &exponent);
}

template <class Real> static i32 exponent(Real value)
{
    int exponent;
    std::frexp(value, &exponent);
    return exponent;
}

// A division is a sequence: v_div_scale, some steps that refine a reciprocal, v_div_fmas and
// v_div_fixup. The last is given both operands again, so here it divides, and nothing is scaled.
template <class T> static void define_division(const std::string &suffix)
{
    define("v_div_scale" + suffix, [](Wave &wave, const Instruction &in) {
        for (int lane : wave.active())
            wave.write(in[0], wave.read<T>(in[2], lane), lane);
        wave.write_mask(in[1], 0);
    });
    operation("v_div_fmas" + suffix, [](T a, T b, T c) { return std::fma(a, b, c); });
    operation("v_div_fixup" + suffix, [](T, T divisor, T dividend) { return dividend / divisor; });
}

template <class T> static void define_for_type(const std::string &suffix)
{
    // gfx12 has scalar forms too.
    auto names = [&](const std::string &stems) {
        std::string all;
        for (const std::string &stem : words_of(stems))
            all += "v_" + stem + suffix + " s_" + stem + suffix + " ";
        return all;
    };

    operation(names("add"), [](T a, T b) { return a + b; });
    operation(names("sub"), [](T a, T b) { return a - b; });
    operation(names("subrev"), [](T a, T b) { return b - a; });
    operation(names("mul"), [](T a, T b) { return a * b; });
    operation(names("min min_num"), [](T a, T b) { return std::fmin(a, b); });
    operation(names("max max_num"), [](T a, T b) { return std::fmax(a, b); });
    operation(names("fma fmaak fmamk"), [](T a, T b, T c) { return std::fma(a, b, c); });
    accumulation(names("fmac"), [](T a, T b, T c) { return std::fma(a, b, c); });
    operation(names("mad madak madmk"), [](T a, T b, T c) { return a * b + c; });
    accumulation(names("mac"), [](T a, T b, T c) { return a * b + c; });

    operation(names("rcp rcp_iflag s_rcp"), [](T a) { return 1 / a; });
    operation(names("rsq"), [](T a) { return 1 / std::sqrt(a); });
    operation(names("sqrt"), [](T a) { return std::sqrt(a); });
    operation(names("log"), [](T a) { return std::log2(a); });
    operation(names("exp"), [](T a) { return std::exp2(a); });
    operation(names("sin"), [](T turns) -> T { return std::sin(2 * M_PI * turns); });
    operation(names("cos"), [](T turns) -> T { return std::cos(2 * M_PI * turns); });

    operation(names("trunc"), [](T a) { return std::trunc(a); });
    operation(names("floor"), [](T a) { return std::floor(a); });
    operation(names("ceil"), [](T a) { return std::ceil(a); });
    operation(names("rndne"), [](T a) { return std::nearbyint(a); });
    operation(names("fract"), [](T a) { return a - std::floor(a); });
    operation(names("ldexp"), [](T a, i32 n) { return std::ldexp(a, n); });
    operation(names("frexp_mant"), mantissa<T>);
    operation(names("frexp_exp_i32"), exponent<T>);

    operation(names("cvt_u32"), to_integer<u32, T>);
    operation(names("cvt_i32"), to_integer<i32, T>);
    operation("v_cvt" + suffix + "_u32 s_cvt" + suffix + "_u32", [](u32 a) { return T(a); });
    operation("v_cvt" + suffix + "_i32 s_cvt" + suffix + "_i32", [](i32 a) { return T(a); });
    define_division<T>(suffix);
}

void define_reals()
{
    define_for_type<f32>("_f32");
    define_for_type<f64>("_f64");
    operation("v_cvt_f64_f32", [](f32 a) { return f64(a); });
    operation("v_cvt_f32_f64", [](f64 a) { return f32(a); });
    operation("v_cvt_f32_ubyte0", [](u32 a) { return f32(a & 0xff); });
}
