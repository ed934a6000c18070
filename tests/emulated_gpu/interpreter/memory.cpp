// Loads and stores. A mnemonic spells the space, the direction and the format, as in
// global_load_dwordx2, and the table gets every combination.
#include "addresses.h"
#include "table.h"

struct Format {
    const char *names;
    int size;
    bool is_signed = false;
    enum { WHOLE, LOW_HALF, HIGH_HALF } part = WHOLE; // of the register

    int words() const
    {
        return (size + 3) / 4;
    }
};

constexpr Format FORMATS[] = {
    {"byte ubyte b8 u8", 1},
    {"sbyte i8", 1, true},
    {"short ushort b16 u16", 2},
    {"sshort i16", 2, true},
    {"dword b32", 4},
    {"dwordx2 b64", 8},
    {"dwordx3 b96", 12},
    {"dwordx4 b128", 16},
    {"dwordx8 b256", 32},
    {"dwordx16 b512", 64},
    {"ubyte_d16 u8_d16 d16_u8", 1, false, Format::LOW_HALF},
    {"short_d16 u16_d16 d16_b16", 2, false, Format::LOW_HALF},
    {"byte_d16_hi ubyte_d16_hi b8_d16_hi u8_d16_hi d16_hi_b8 d16_hi_u8", 1, false,
     Format::HIGH_HALF},
    {"short_d16_hi b16_d16_hi u16_d16_hi d16_hi_b16", 2, false, Format::HIGH_HALF},
};

// The register, or the half of it, that holds word `n` of the data.
static Operand word_of(const Operand &data, int n, const Format &format)
{
    Operand word = {.kind = data.kind, .index = data.index + n};
    if (format.part != Format::WHOLE) {
        word.width = 16;
        word.shift = format.part == Format::HIGH_HALF ? 16 : 0;
        word.keeps_other_bits = true;
    }
    return word;
}

static u32 load_word(const char *place, const Format &format)
{
    int size = std::min(format.size, 4);
    u32 word = 0;
    if (place)
        memcpy(&word, place, size);
    return format.is_signed ? signed_bit_field(word, 0, 8 * size) : word;
}

// ds_read2 and ds_write2 go to two places, and count their offsets in units of `pair_stride`.
// For all others that is 0.
struct Transfer {
    Space space;
    Format format;
    int pair_stride = 0;

    int words() const
    {
        return format.words() * (pair_stride ? 2 : 1);
    }

    // A range check applies to each word by itself.
    char *place_of(int n, Wave &wave, const Instruction &in, const Operand &address, int lane) const
    {
        i64 offset = 4 * (n % format.words());
        if (pair_stride)
            offset += pair_stride * in.number(n < format.words() ? "offset0" : "offset1");
        return locate(space, wave, in, address, lane, offset, std::min(format.size, 4));
    }
};

static Action load(Transfer transfer)
{
    return [=](Wave &wave, const Instruction &in) {
        for (int lane : wave.active()) {
            // The destination may be the address's registers, so it is written last.
            u32 words[16];
            for (int n = 0; n < transfer.words(); n++)
                words[n] = load_word(transfer.place_of(n, wave, in, in[1], lane), transfer.format);
            for (int n = 0; n < transfer.words(); n++)
                wave.write(word_of(in[0], n, transfer.format), words[n], lane);
        }
    };
}

static Action store(Transfer transfer)
{
    return [=](Wave &wave, const Instruction &in) {
        const Format &format = transfer.format;
        bool data_first = transfer.space == Space::BUFFER;
        const Operand &address = in[data_first ? 1 : 0];
        for (int n = 0; n < transfer.words(); n++) {
            const Operand &data = data_first ? in[0] : in[1 + n / format.words()];
            Operand source = word_of(data, n % format.words(), format);
            for (int lane : wave.active()) {
                u32 word = wave.read<u32>(source, lane);
                if (char *place = transfer.place_of(n, wave, in, address, lane))
                    memcpy(place, &word, std::min(format.size, 4));
            }
        }
    };
}

// One load for the whole wave, as of a kernel's arguments.
static Action scalar_load(Format format)
{
    return [=](Wave &wave, const Instruction &in) {
        i64 offset = in[2].kind == Operand::SCALAR ? wave.read<u32>(in[2]) : in[2].integer;
        u64 address = wave.read<u64>(in[1]) + offset + in.offset;
        address -= address % std::min(format.size, 4);
        for (int n = 0; n < format.words(); n++) {
            auto place = reinterpret_cast<const char *>(address + 4 * n);
            wave.write(word_of(in[0], n, format), load_word(place, format));
        }
    };
}

static void define_format(const std::string &name, const Format &format)
{
    define("s_load_" + name, scalar_load(format));
    for (auto [prefix, space] : SPACES) {
        define(prefix + ("_load_" + name), load({space, format}));
        define(prefix + ("_store_" + name), store({space, format}));
    }
    // The older names for shared memory, and its pairs.
    define("ds_read_" + name, load({Space::DS, format}));
    define("ds_write_" + name, store({Space::DS, format}));
    Transfer pair = {Space::DS, format, format.size};
    Transfer far_pair = {Space::DS, format, 64 * format.size};
    define("ds_read2_" + name + " ds_load_2addr_" + name, load(pair));
    define("ds_write2_" + name + " ds_store_2addr_" + name, store(pair));
    define("ds_read2st64_" + name + " ds_load_2addr_stride64_" + name, load(far_pair));
    define("ds_write2st64_" + name + " ds_store_2addr_stride64_" + name, store(far_pair));
}

void define_memory()
{
    for (const Format &format : FORMATS)
        for (const std::string &name : words_of(format.names))
            define_format(name, format);
}
