// Atomic updates of memory. Lanes and waves take turns here, so a plain update is atomic.
#include "addresses.h"
#include "table.h"

// The new value, from the old one and the lane's data. Only a compare-and-swap has `expected`.
template <class T> using Update = T (*)(T old, T data, T expected);

// `returns` tells whether the first operand takes the old value.
template <class T>
static void update(Wave &wave, const Instruction &in, Space space, bool returns, Update<T> function)
{
    const Operand &address = in[returns || space == Space::BUFFER ? 1 : 0];
    const Operand &data = space == Space::BUFFER ? in[0] : in[returns ? 2 : 1];
    Operand expected = data;
    expected.index += sizeof(T) / 4;
    for (int lane : wave.active()) {
        T old = 0;
        if (char *place = locate(space, wave, in, address, lane, 0, sizeof(T))) {
            memcpy(&old, place, sizeof old);
            T value = function(old, wave.read<T>(data, lane), wave.read<T>(expected, lane));
            memcpy(place, &value, sizeof value);
        }
        if (returns)
            wave.write(in[0], old, lane);
    }
}

// Outside shared memory, a modifier asks for the old value. Each generation has its own.
static bool asks_for_old_value(const Instruction &in)
{
    if (in.has("th")) // which has hints for the caches too
        return in.modifiers.at("th").ends_with("_RETURN");
    return in.has("glc") || in.has("sc0");
}

template <class T> static void define_global(const std::string &names, Update<T> function)
{
    for (const std::string &name : words_of(names))
        for (auto [prefix, space] : SPACES)
            define(prefix + ("_atomic_" + name), [=](Wave &wave, const Instruction &in) {
                update(wave, in, space, asks_for_old_value(in), function);
            });
}

// `older_name` is that before gfx11, where it did not spell the type.
template <class T>
static void define_atomic(const std::string &stem, const std::string &type,
                          const std::string &older_name, Update<T> function)
{
    define_global(stem + "_" + type + " " + older_name, function);
    for (bool returns : {false, true})
        define("ds_" + stem + (returns ? "_rtn_" : "_") + type,
               [=](Wave &wave, const Instruction &in) {
                   update(wave, in, Space::DS, returns, function);
               });
}

template <class T> static T add(T old, T data, T)
{
    return old + data;
}

template <class T> static T swap(T, T data, T)
{
    return data;
}

template <class T> static T compare_and_swap(T old, T data, T expected)
{
    return old == expected ? data : old;
}

void define_atomics()
{
    define_atomic<u32>("add", "u32", "add", add);
    define_atomic<u64>("add", "u64", "add_x2", add);
    define_atomic<f32>("add", "f32", "", add);
    define_atomic<u32>("or", "b32", "or", [](u32 old, u32 data, u32) { return old | data; });
    define_atomic<u32>("min", "u32", "umin",
                       [](u32 old, u32 data, u32) { return std::min(old, data); });
    define_atomic<u32>("max", "u32", "umax",
                       [](u32 old, u32 data, u32) { return std::max(old, data); });
    define_atomic<i32>("min", "i32", "smin",
                       [](i32 old, i32 data, i32) { return std::min(old, data); });
    define_atomic<i32>("max", "i32", "smax",
                       [](i32 old, i32 data, i32) { return std::max(old, data); });
    define_global<u32>("swap swap_b32", swap);
    define_global<u64>("swap_x2 swap_b64", swap);
    define_global<u32>("cmpswap cmpswap_b32", compare_and_swap);
    define_global<u64>("cmpswap_x2 cmpswap_b64", compare_and_swap);
}
