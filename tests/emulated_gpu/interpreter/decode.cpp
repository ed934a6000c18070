// From an instruction's bytes to its text, with the disassembler in the machine's own comgr.
#include <dlfcn.h>

#include <cstring>

#include "instruction.h"
#include "interpreter.h"

struct Decoder {
    u64 handle = 0;
    std::map<std::string, Instruction> parsed; // by text
};

static u64 read_code(u64 from, char *to, u64 size, void *)
{
    memcpy(to, reinterpret_cast<const void *>(from), size);
    return size;
}

static void keep_text(const char *text, void *out)
{
    *static_cast<std::string *>(out) = text + strspn(text, " \t");
}

static void ignore_branch_target(u64, void *) {}

// comgr's functions are found at run time, so that one build serves every suite.
static int (*create_disassembler)(const char *target, decltype(read_code), decltype(keep_text),
                                  decltype(ignore_branch_target), u64 *handle);
static int (*disassemble)(u64 handle, u64 address, void *text, u64 *size);

void load_disassembler()
{
    void *comgr = dlopen("libamd_comgr.so.3", RTLD_LAZY) ?: dlopen("libamd_comgr.so.2", RTLD_LAZY);
    if (!comgr)
        unimplemented("running without comgr");
    create_disassembler = reinterpret_cast<decltype(create_disassembler)>(
        dlsym(comgr, "amd_comgr_create_disassembly_info"));
    disassemble =
        reinterpret_cast<decltype(disassemble)>(dlsym(comgr, "amd_comgr_disassemble_instruction"));
}

int generation_of(const std::string &processor)
{
    // The last two characters are the minor version and the stepping.
    return std::stoi(processor.substr(strlen("gfx"), processor.size() - strlen("gfx") - 2));
}

Decoded decode(const std::string &processor, u64 address)
{
    static auto &decoders = *new std::map<std::string, Decoder>;
    Decoder &decoder = decoders[processor];
    std::string target = "amdgcn-amd-amdhsa--" + processor;
    if (!decoder.handle && create_disassembler(target.c_str(), read_code, keep_text,
                                               ignore_branch_target, &decoder.handle))
        unimplemented("a processor that comgr does not know: " + processor);

    std::string text;
    u64 size;
    if (disassemble(decoder.handle, address, &text, &size))
        unimplemented("bytes that are no instruction of " + processor);

    // The text spells this pattern in several notations. The instruction's first 16 bits are
    // simpler.
    if (size_t pattern = text.find("swizzle("); pattern != std::string::npos)
        text = text.substr(0, pattern) + std::to_string(*reinterpret_cast<const u16 *>(address));

    if (!decoder.parsed.contains(text))
        decoder.parsed[text] = parse(text, generation_of(processor));
    return {&decoder.parsed[text], size};
}
