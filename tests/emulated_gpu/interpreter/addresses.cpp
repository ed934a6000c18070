#include "addresses.h"

#include "interpreter.h"

static char *in_shared(Wave &wave, u32 address, int size)
{
    return u64(address) + size <= wave.shared->size() ? wave.shared->data() + address : nullptr;
}

static char *in_scratch(Wave &wave, u32 address, int lane, int size)
{
    size_t per_lane = wave.scratch.size() / wave.lanes;
    if (u64(address) + size > per_lane)
        unimplemented("an access beyond the scratch memory");
    return &wave.scratch[per_lane * lane + address];
}

static char *in_any_memory(Wave &wave, u64 address, int lane, int size)
{
    if (address >> 32 == SHARED_APERTURE >> 32)
        return in_shared(wave, address, size);
    if (address >> 32 == PRIVATE_APERTURE >> 32)
        return in_scratch(wave, address, lane, size);
    return reinterpret_cast<char *>(address);
}

// The last two operands are the buffer's descriptor, and an offset for the whole wave.
static char *in_buffer(Wave &wave, const Instruction &in, u32 lane_offset, int lane, int size)
{
    const u32 *descriptor = &wave.scalars[in[2].index];
    u32 wave_offset = wave.read<u32>(in[3]);
    if (descriptor[3] & BUFFER_PER_LANE)
        return in_scratch(wave, wave_offset / wave.lanes + lane_offset, lane, size);

    u64 base = descriptor[0] | bit_field(descriptor[1], 0, 16) << 32;
    u32 stride = bit_field(descriptor[1], 16, 14), length = descriptor[2];
    if (stride)
        unimplemented("a buffer with a stride");
    u64 offset = u64(lane_offset) + wave_offset;
    return offset + size <= length ? reinterpret_cast<char *>(base + offset) : nullptr;
}

char *locate(Space space, Wave &wave, const Instruction &in, const Operand &address, int lane,
             i64 offset, int size)
{
    u64 at = address.registers == 2 ? wave.read<u64>(address, lane) : wave.read<u32>(address, lane);
    at += in.offset + offset;
    const Operand &scalar_base = in.operands.back();
    switch (space) {
    case Space::GLOBAL:
        return reinterpret_cast<char *>(at + wave.read<u64>(scalar_base));
    case Space::SCRATCH:
        return in_scratch(wave, at + wave.read<u32>(scalar_base), lane, size);
    case Space::BUFFER:
        return in_buffer(wave, in, at, lane, size);
    case Space::DS:
        return in_shared(wave, at, size);
    default:
        return in_any_memory(wave, at, lane, size);
    }
}
