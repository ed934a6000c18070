// From an instruction's bytes to its text, with the disassembler in the machine's own comgr.
#include <dlfcn.h>

#include <cstring>

#include "instruction.h"
#include "interpreter.h"

struct Decoder {
    u64 handle = 0;
    std::map<std::string, Instruction> parsed; // by text
};

// comgr is found at run time, so that one build serves every suite.
template <class... Arguments> static int call_comgr(const char *name, Arguments... arguments)
{
    static void *comgr =
        dlopen("libamd_comgr.so.3", RTLD_LAZY) ?: dlopen("libamd_comgr.so.2", RTLD_LAZY);
    if (!comgr)
        unimplemented("running without comgr");
    return reinterpret_cast<int (*)(Arguments...)>(dlsym(comgr, name))(arguments...);
}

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
    if (!decoder.handle && call_comgr("amd_comgr_create_disassembly_info", target.c_str(),
                                      read_code, keep_text, ignore_branch_target, &decoder.handle))
        unimplemented("a processor that comgr does not know: " + processor);

    std::string text;
    u64 size;
    if (call_comgr("amd_comgr_disassemble_instruction", decoder.handle, address, &text, &size))
        unimplemented("bytes that are no instruction of " + processor);

    // The text spells this pattern in several notations. The instruction's first 16 bits are
    // simpler.
    if (size_t pattern = text.find("swizzle("); pattern != std::string::npos)
        text = text.substr(0, pattern) + std::to_string(*reinterpret_cast<const u16 *>(address));

    if (!decoder.parsed.contains(text))
        decoder.parsed[text] = parse(text, generation_of(processor));
    return {&decoder.parsed[text], size};
}
