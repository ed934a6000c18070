/* A complete code object, version 4, with no kernels, for gfx700.
 *
 * It must be for a foreign ISA: HIP then refuses it, and a launch returns an error. If it loaded,
 * HIP would abort for want of the kernel's symbol. It must be complete: if so much as
 * the empty .strtab is missing, HIP returns an error and crashes later.
 */
#include "filler.h"

#include <elf.h>

#define OSABI_AMDGPU_HSA 64
#define ABI_VERSION_4 2
#define MACH_GFX700 0x22
#define NOTE_AMDGPU_METADATA 32

/* clang-format off */
/* MessagePack: a map of three, in which a string's first byte is 0xa0 plus its length. */
#define METADATA \
    "\x83" \
    "\xae" "amdhsa.kernels" "\x90" \
    "\xad" "amdhsa.target" "\xb9" "amdgcn-amd-amdhsa--gfx700" \
    "\xae" "amdhsa.version" "\x92\x01\x01"

#define NAMES "\0.note\0.dynsym\0.hash\0.dynstr\0.dynamic\0.shstrtab\0.strtab"
enum { NOTE = 1, DYNSYM, HASH, DYNSTR, DYNAMIC, SHSTRTAB, STRTAB, SECTION_COUNT };

struct code_object {
    Elf64_Ehdr header;
    Elf64_Phdr segments[3];
    struct {
        Elf64_Nhdr header;
        char owner[8];
        char metadata[(sizeof METADATA - 1 + 3) / 4 * 4];
    } note;
    Elf64_Sym symbols[1];
    Elf64_Word hash[4];
    char strings[1];
    Elf64_Dyn dynamic[6];
    char names[sizeof NAMES];
    Elf64_Shdr sections[SECTION_COUNT];
};

#define AT(part) offsetof(struct code_object, part)
#define SIZE(part) sizeof(((struct code_object *)0)->part)
#define SEGMENT(type, start, size, align) {type, PF_R, start, start, start, size, size, align}
#define LOADED(name, type, part, link, info, align, entry_size) \
    {name, type, SHF_ALLOC, AT(part), AT(part), SIZE(part), link, info, align, entry_size}

static const struct code_object object = {
    .header = {
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT,
                    OSABI_AMDGPU_HSA, ABI_VERSION_4},
        .e_type = ET_DYN,
        .e_machine = EM_AMDGPU,
        .e_version = EV_CURRENT,
        .e_phoff = AT(segments),
        .e_shoff = AT(sections),
        .e_flags = MACH_GFX700,
        .e_ehsize = sizeof(Elf64_Ehdr),
        .e_phentsize = sizeof(Elf64_Phdr),
        .e_phnum = SIZE(segments) / sizeof(Elf64_Phdr),
        .e_shentsize = sizeof(Elf64_Shdr),
        .e_shnum = SECTION_COUNT,
        .e_shstrndx = SHSTRTAB,
    },
    .segments = {
        SEGMENT(PT_LOAD, 0, AT(names), 4096),
        SEGMENT(PT_DYNAMIC, AT(dynamic), SIZE(dynamic), 8),
        SEGMENT(PT_NOTE, AT(note), SIZE(note), 4),
    },
    .note = {{sizeof "AMDGPU", sizeof METADATA - 1, NOTE_AMDGPU_METADATA}, "AMDGPU", METADATA},
    .hash = {1, 1, 0, 0},
    .dynamic = {
        {DT_SYMTAB, {AT(symbols)}},
        {DT_SYMENT, {sizeof(Elf64_Sym)}},
        {DT_STRTAB, {AT(strings)}},
        {DT_STRSZ, {SIZE(strings)}},
        {DT_HASH, {AT(hash)}},
    },
    .names = NAMES,
    /* The first number is where the name starts in NAMES. */
    .sections = {
        [NOTE] = LOADED(1, SHT_NOTE, note, 0, 0, 4, 0),
        [DYNSYM] = LOADED(7, SHT_DYNSYM, symbols, DYNSTR, 1, 8, sizeof(Elf64_Sym)),
        [HASH] = LOADED(15, SHT_HASH, hash, DYNSYM, 0, 4, 4),
        [DYNSTR] = LOADED(21, SHT_STRTAB, strings, 0, 0, 1, 0),
        [DYNAMIC] = LOADED(29, SHT_DYNAMIC, dynamic, DYNSTR, 0, 8, sizeof(Elf64_Dyn)),
        [SHSTRTAB] = {38, SHT_STRTAB, 0, 0, AT(names), SIZE(names), 0, 0, 1, 0},
        [STRTAB] = {48, SHT_STRTAB, 0, 0, AT(names), 1, 0, 0, 1, 0},
    },
};
/* clang-format on */

const void *const filler = &object;
const size_t filler_size = sizeof object;
