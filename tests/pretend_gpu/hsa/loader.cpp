// Code objects: check each against its GPU, copy its segments, and index its symbols.
// Nothing is relocated, as nothing runs.
#include <elf.h>

#include <cstdio>
#include <map>

#include "common.h"

constexpr int OSABI_AMDHSA = 64;

struct Symbol {
    hsa_symbol_kind_t kind;
    char *address;
    size_t size;
};

struct Executable {
    std::map<std::string, Symbol> symbols;
    std::vector<char *> images;
};

struct CodeObject {
    const char *data;
    size_t size;

    template <class Type> const Type *at(uint64_t offset) const
    {
        return reinterpret_cast<const Type *>(data + offset);
    }
    bool contains(uint64_t offset, uint64_t length) const
    {
        return offset <= size && length <= size - offset;
    }
    const Elf64_Ehdr &header() const
    {
        return *at<Elf64_Ehdr>(0);
    }
    const Elf64_Phdr &segment(int index) const
    {
        return at<Elf64_Phdr>(header().e_phoff)[index];
    }
    const Elf64_Shdr &section(int index) const
    {
        return at<Elf64_Shdr>(header().e_shoff)[index];
    }
    unsigned version() const
    {
        return header().e_ident[EI_ABIVERSION] + 2;
    }
};

// By the address of the kernel's descriptor, which is what a dispatch packet names.
static auto &kernels = *new std::map<uint64_t, Kernel>;

Kernel find_kernel(uint64_t descriptor)
{
    auto found = kernels.find(descriptor);
    return found == kernels.end() ? Kernel{} : found->second;
}

// zlib's CRC-32, without needing zlib in the chroot.
static uint32_t crc32(const char *data, size_t size, uint32_t earlier = 0)
{
    uint32_t table[256];
    for (uint32_t byte = 0; byte < 256; byte++) {
        table[byte] = byte;
        for (int bit = 0; bit < 8; bit++)
            table[byte] = (table[byte] >> 1) ^ ((table[byte] & 1) ? 0xedb88320 : 0);
    }
    uint32_t crc = ~earlier;
    for (size_t i = 0; i < size; i++)
        crc = table[(crc ^ data[i]) & 0xff] ^ (crc >> 8);
    return ~crc;
}

static std::string describe(const CodeObject &code, const Isa &isa)
{
    char text[160];
    snprintf(text, sizeof text, "isa=%s size=%zu crc32=%08x", isa.target_id().c_str(), code.size,
             crc32(code.data, code.size));
    return text;
}

static bool is_amdhsa(const CodeObject &code)
{
    return code.size >= sizeof(Elf64_Ehdr) && !memcmp(code.data, ELFMAG, SELFMAG) &&
           code.header().e_ident[EI_CLASS] == ELFCLASS64 &&
           code.header().e_ident[EI_OSABI] == OSABI_AMDHSA && code.header().e_machine == EM_AMDGPU;
}

static bool is_complete(const CodeObject &code)
{
    const Elf64_Ehdr &header = code.header();
    if (!code.contains(header.e_phoff, header.e_phnum * sizeof(Elf64_Phdr)) ||
        !code.contains(header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr)))
        return false;
    for (int i = 0; i < header.e_phnum; i++) {
        const Elf64_Phdr &segment = code.segment(i);
        if (segment.p_type != PT_LOAD)
            continue;
        if (!code.contains(segment.p_offset, segment.p_filesz) ||
            segment.p_filesz > segment.p_memsz)
            return false;
    }
    for (int i = 0; i < header.e_shnum; i++) {
        const Elf64_Shdr &section = code.section(i);
        if (section.sh_type != SHT_NOBITS && !code.contains(section.sh_offset, section.sh_size))
            return false;
    }
    return true;
}

static size_t image_size(const CodeObject &code)
{
    size_t size = 0;
    for (int i = 0; i < code.header().e_phnum; i++)
        if (code.segment(i).p_type == PT_LOAD)
            size = std::max(size, code.segment(i).p_vaddr + code.segment(i).p_memsz);
    return size;
}

// Of the bytes that reach the GPU, which stripping does not change. The ELF header is left out,
// since it says where the sections are.
static uint32_t loaded_crc32(const CodeObject &code)
{
    uint32_t crc = 0;
    for (int i = 0; i < code.header().e_phnum; i++) {
        const Elf64_Phdr &segment = code.segment(i);
        size_t start = std::max(segment.p_offset, sizeof(Elf64_Ehdr));
        size_t end = segment.p_offset + segment.p_filesz;
        if (segment.p_type == PT_LOAD && start < end)
            crc = crc32(code.data + start, end - start, crc);
    }
    return crc;
}

// Why ROCr would not load the code, in one word, or null.
static const char *objection(const CodeObject &code, const Isa &isa, const Agent *agent)
{
    if (!is_amdhsa(code))
        return "not-amdhsa";
    if (!isa.processor || code.version() < 3 || code.version() > (on_trixie ? 5u : 6u))
        return "version-or-machine";
    bool has_generic_version = code.version() >= 6 && code.header().e_flags >> 24;
    if (!rocr_accepts(isa, agent->isa) ||
        (strstr(isa.processor->name, "generic") && !has_generic_version))
        return "isa";
    if (!is_complete(code))
        return "truncated";
    return image_size(code) ? nullptr : "no-segments";
}

static char *copy_segments(const CodeObject &code)
{
    char *image = map_pages(image_size(code));
    for (int i = 0; image && i < code.header().e_phnum; i++) {
        const Elf64_Phdr &segment = code.segment(i);
        if (segment.p_type == PT_LOAD)
            memcpy(image + segment.p_vaddr, code.data + segment.p_offset, segment.p_filesz);
    }
    return image;
}

// The variables and kernel descriptors. A kernel's descriptor is the object NAME.kd.
static std::map<std::string, Symbol> read_symbols(const CodeObject &code, char *image)
{
    std::map<std::string, Symbol> symbols;
    for (int i = 0; i < code.header().e_shnum; i++) {
        const Elf64_Shdr &table = code.section(i);
        if (table.sh_type != SHT_DYNSYM || table.sh_link >= code.header().e_shnum)
            continue;
        const Elf64_Shdr &names = code.section(table.sh_link);
        for (size_t n = 0; n < table.sh_size / sizeof(Elf64_Sym); n++) {
            const Elf64_Sym &symbol = code.at<Elf64_Sym>(table.sh_offset)[n];
            if (symbol.st_shndx == SHN_UNDEF || ELF64_ST_TYPE(symbol.st_info) != STT_OBJECT ||
                symbol.st_name >= names.sh_size)
                continue;
            std::string name = code.at<char>(names.sh_offset + symbol.st_name);
            bool is_kernel = name.size() > 3 && name.substr(name.size() - 3) == ".kd";
            auto kind = is_kernel ? HSA_SYMBOL_KIND_KERNEL : HSA_SYMBOL_KIND_VARIABLE;
            symbols[name] = {kind, image + symbol.st_value, symbol.st_size};
        }
    }
    return symbols;
}

hsa_status_t hsa_executable_load_agent_code_object(hsa_executable_t handle,
                                                   hsa_agent_t agent_handle,
                                                   hsa_code_object_reader_t reader, const char *,
                                                   hsa_loaded_code_object_t *out)
{
    Executable *executable = object_of<Executable>(handle);
    Agent *agent = object_of<Agent>(agent_handle);
    const CodeObject &code = *object_of<CodeObject>(reader);
    Isa isa = is_amdhsa(code) ? isa_of_code(code.header().e_flags, code.version()) : Isa{};
    std::string origin = describe(code, isa);

    if (const char *why = objection(code, isa, agent)) {
        log_line("refuse agent=%d %s why=%s", agent->index, origin.c_str(), why);
        return strcmp(why, "isa") ? HSA_STATUS_ERROR_INVALID_CODE_OBJECT
                                  : HSA_STATUS_ERROR_INCOMPATIBLE_ARGUMENTS;
    }
    origin += " loaded=" + std::to_string(loaded_crc32(code));
    char *image = copy_segments(code);
    if (!image)
        return HSA_STATUS_ERROR_OUT_OF_RESOURCES;

    Lock lock(state_mutex);
    executable->images.push_back(image);
    remember_block(image, image_size(code), agent);
    int kernel_count = 0;
    bool blit = false;
    for (const auto &[name, symbol] : read_symbols(code, image)) {
        executable->symbols[name] = symbol;
        if (symbol.kind == HSA_SYMBOL_KIND_KERNEL) {
            kernels[uint64_t(symbol.address)] = {name.substr(0, name.size() - 3), origin};
            kernel_count++;
            blit |= is_blit_kernel(name);
        }
    }
    log_line("%s agent=%d %s cov=%u kernels=%d", blit ? "blitload" : "load", agent->index,
             origin.c_str(), code.version(), kernel_count);
    if (out)
        *out = handle_of<hsa_loaded_code_object_t>(image);
    return OK;
}

hsa_status_t hsa_code_object_reader_create_from_memory(const void *data, size_t size,
                                                       hsa_code_object_reader_t *out)
{
    if (!data || !size)
        return HSA_STATUS_ERROR_INVALID_ARGUMENT;
    const CodeObject *code = new CodeObject{static_cast<const char *>(data), size};
    return answer(out, handle_of<hsa_code_object_reader_t>(code));
}

hsa_status_t hsa_code_object_reader_destroy(hsa_code_object_reader_t reader)
{
    delete object_of<CodeObject>(reader);
    return OK;
}

hsa_status_t hsa_executable_create_alt(hsa_profile_t, hsa_default_float_rounding_mode_t,
                                       const char *, hsa_executable_t *out)
{
    return answer(out, handle_of<hsa_executable_t>(new Executable));
}

hsa_status_t hsa_executable_freeze(hsa_executable_t, const char *)
{
    return OK;
}

hsa_status_t hsa_executable_destroy(hsa_executable_t handle)
{
    Lock lock(state_mutex);
    Executable *executable = object_of<Executable>(handle);
    for (const auto &entry : executable->symbols)
        kernels.erase(uint64_t(entry.second.address));
    for (char *image : executable->images)
        release_block(image);
    delete executable;
    return OK;
}

hsa_status_t hsa_executable_agent_global_variable_define(hsa_executable_t handle, hsa_agent_t,
                                                         const char *name, void *address)
{
    Symbol symbol = {HSA_SYMBOL_KIND_VARIABLE, static_cast<char *>(address), 0};
    object_of<Executable>(handle)->symbols[name] = symbol;
    return OK;
}

hsa_status_t hsa_executable_get_symbol_by_name(hsa_executable_t handle, const char *name,
                                               const hsa_agent_t *, hsa_executable_symbol_t *out)
{
    const auto &symbols = object_of<Executable>(handle)->symbols;
    auto found = symbols.find(name);
    if (found == symbols.end())
        return HSA_STATUS_ERROR_INVALID_SYMBOL_NAME;
    return answer(out, handle_of<hsa_executable_symbol_t>(&found->second));
}

hsa_status_t hsa_executable_iterate_symbols(hsa_executable_t handle,
                                            hsa_status_t (*visit)(hsa_executable_t,
                                                                  hsa_executable_symbol_t, void *),
                                            void *data)
{
    for (const auto &entry : object_of<Executable>(handle)->symbols) {
        auto symbol = handle_of<hsa_executable_symbol_t>(&entry.second);
        if (hsa_status_t status = visit(handle, symbol, data))
            return status;
    }
    return OK;
}

hsa_status_t hsa_executable_symbol_get_info(hsa_executable_symbol_t handle,
                                            hsa_executable_symbol_info_t attribute, void *out)
{
    // In a kernel's descriptor.
    constexpr int DYNAMIC_STACK_BYTE = 57, DYNAMIC_STACK_BIT = 8;

    const Symbol &symbol = *object_of<Symbol>(handle);
    switch (int(attribute)) {
    case HSA_EXECUTABLE_SYMBOL_INFO_TYPE:
        return answer(out, symbol.kind);
    case HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT:
    case HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_ADDRESS:
        return answer(out, symbol.address);
    case HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_SIZE:
        return answer<uint32_t>(out, symbol.size);
    case HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_ALLOCATION:
        return answer(out, HSA_VARIABLE_ALLOCATION_AGENT);
    case HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_IS_CONST:
        return answer(out, false);
    case HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_DYNAMIC_CALLSTACK:
        return answer<bool>(out, symbol.address[DYNAMIC_STACK_BYTE] & DYNAMIC_STACK_BIT);
    }
    return unknown_attribute(__func__, attribute);
}
