#include "linker.h"

#include <dlfcn.h>
#include <link.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>

static uintptr_t page_of(uintptr_t address)
{
    return address & ~(getauxval(AT_PAGESZ) - 1);
}

struct search {
    uintptr_t address;
    struct loaded_file file;
};

/* The segment around `address` is filled in if the file has one. */
static struct loaded_file describe(const struct dl_phdr_info *info, uintptr_t address)
{
    struct loaded_file file = {
        .name = info->dlpi_name, .base = info->dlpi_addr, .start = UINTPTR_MAX};

    for (int n = 0; n < info->dlpi_phnum; n++) {
        uintptr_t start = info->dlpi_addr + info->dlpi_phdr[n].p_vaddr;
        uintptr_t end = start + info->dlpi_phdr[n].p_memsz;
        if (info->dlpi_phdr[n].p_type == PT_DYNAMIC)
            file.dynamic = (const Elf64_Dyn *)start;
        if (info->dlpi_phdr[n].p_type == PT_GNU_RELRO) {
            file.relro_start = page_of(start);
            file.relro_end = page_of(end);
        }
        if (info->dlpi_phdr[n].p_type != PT_LOAD)
            continue;
        file.start = start < file.start ? start : file.start;
        file.end = end > file.end ? end : file.end;
        if (start <= address && address < end) {
            file.segment_start = (const char *)start;
            file.segment_end = (const char *)end;
        }
    }
    return file;
}

static int examine(struct dl_phdr_info *info, size_t size, void *data)
{
    struct search *search = data;
    struct loaded_file file = describe(info, search->address);

    (void)size;
    if (file.segment_start)
        search->file = file;
    return file.segment_start != NULL;
}

struct loaded_file file_at(const void *address)
{
    struct search search = {.address = (uintptr_t)address};

    dl_iterate_phdr(examine, &search);
    return search.file;
}

const char *file_as_named(const struct loaded_file *file)
{
    return *file->name ? file->name : (const char *)getauxval(AT_EXECFN);
}

char *file_resolved(const struct loaded_file *file)
{
    char *path = NULL;

    /* If the program was started as `ld.so PROGRAM`, the kernel knows only of ld.so. */
    if (!*file->name && getauxval(AT_BASE))
        path = realpath("/proc/self/exe", NULL);
    if (!path)
        path = realpath(file_as_named(file), NULL);
    return path ? path : strdup(file_as_named(file));
}

static uintptr_t dynamic_value(const struct loaded_file *file, Elf64_Sxword tag)
{
    for (const Elf64_Dyn *entry = file->dynamic; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    return 0;
}

/* The dynamic linker adds the base to these, unless the dynamic section is read-only. */
static const void *dynamic_table(const struct loaded_file *file, Elf64_Sxword tag)
{
    uintptr_t address = dynamic_value(file, tag);
    return (const void *)(address && address < file->start ? address + file->base : address);
}

/* A word of the file that the dynamic linker fills with an imported symbol's address. */
typedef void import_visitor(const char *name, void **slot, void *data);

static void visit_imports(const struct loaded_file *file, Elf64_Sxword table, Elf64_Sxword size,
                          import_visitor *visit, void *data)
{
    const Elf64_Rela *rows = dynamic_table(file, table);
    const Elf64_Sym *symbols = dynamic_table(file, DT_SYMTAB);
    const char *names = dynamic_table(file, DT_STRTAB);

    if (!rows || !symbols || !names)
        return;
    for (size_t n = 0, count = dynamic_value(file, size) / sizeof *rows; n < count; n++) {
        const Elf64_Sym *symbol = &symbols[ELF64_R_SYM(rows[n].r_info)];
        if (symbol != symbols && symbol->st_shndx == SHN_UNDEF)
            visit(names + symbol->st_name, (void **)(file->base + rows[n].r_offset), data);
    }
}

struct evidence {
    void *global, *own;
    bool own_comes_first;
};

static void weigh_import(const char *name, void **slot, void *data)
{
    struct evidence *evidence = data;

    if (strncmp(name + strspn(name, "_"), "hip", 3) != 0)
        return;
    void *own = dlsym(evidence->own, name), *global = dlsym(evidence->global, name);
    if (global && own != global && *slot == own)
        evidence->own_comes_first = true;
}

/* Usually the global scope comes first, with any tracer in LD_PRELOAD, and then the file's own
 * dependencies, which is where HIP is under RTLD_LOCAL. RTLD_DEEPBIND reverses that. No call says
 * whether it was used, but an import that is bound already shows it. The cutter adds one that is.
 */
struct scope scope_open(const struct loaded_file *file)
{
    struct evidence evidence = {
        .global = dlopen(NULL, RTLD_LAZY),
        .own = *file->name ? dlopen(file->name, RTLD_LAZY | RTLD_NOLOAD) : NULL,
    };

    if (evidence.global && evidence.own) {
        void *global = dlsym(evidence.global, "__hipRegisterFatBinary");
        if (global && global != dlsym(evidence.own, "__hipRegisterFatBinary")) {
            visit_imports(file, DT_RELA, DT_RELASZ, weigh_import, &evidence);
            visit_imports(file, DT_JMPREL, DT_PLTRELSZ, weigh_import, &evidence);
        }
    }
    if (evidence.own_comes_first)
        return (struct scope){evidence.own, evidence.global};
    return (struct scope){evidence.global, evidence.own};
}

void *scope_find(struct scope scope, const char *name)
{
    void *address = scope.first ? dlsym(scope.first, name) : NULL;
    return address || !scope.second ? address : dlsym(scope.second, name);
}

void scope_close(struct scope scope)
{
    if (scope.first)
        dlclose(scope.first);
    if (scope.second)
        dlclose(scope.second);
    (void)dlerror(); /* The program must not take a failed lookup for one of its own. */
}

struct binding {
    const struct loaded_file *file;
    struct scope loader;
};

static void bind_import(const char *name, void **slot, void *data)
{
    const struct binding *binding = data;
    /* Until the first call, the slot leads back into the file, and is writable. */
    bool unbound =
        binding->file->start <= (uintptr_t)*slot && (uintptr_t)*slot < binding->file->end;

    if (unbound && strncmp(name, "amdgpu_packs", strlen("amdgpu_packs")) == 0) {
        void *function = scope_find(binding->loader, name);
        if (function)
            *slot = function;
    }
}

void bind_to_this_loader(const struct loaded_file *file)
{
    const char *loader = file_at((const void *)bind_import).name;
    struct binding binding = {file, {dlopen(loader, RTLD_LAZY | RTLD_NOLOAD), NULL}};

    visit_imports(file, DT_JMPREL, DT_PLTRELSZ, bind_import, &binding);
    scope_close(binding.loader);
}

struct rebinding {
    const char *library; /* the name by which other files ask for it */
    replacement_finder *replacement_for;
    struct loaded_file dependant;
};

static bool is_linked_to(const struct loaded_file *file, const char *library)
{
    const char *names = dynamic_table(file, DT_STRTAB);

    for (const Elf64_Dyn *entry = file->dynamic; names && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_NEEDED && strcmp(basename(names + entry->d_un.d_val), library) == 0)
            return true;
    return false;
}

static void rebind_import(const char *name, void **slot, void *data)
{
    const struct rebinding *rebinding = data;
    void *function = rebinding->replacement_for(name);
    uintptr_t page = page_of((uintptr_t)slot);
    bool is_read_only =
        rebinding->dependant.relro_start <= page && page < rebinding->dependant.relro_end;

    if (!function || (is_read_only && mprotect((void *)page, 1, PROT_READ | PROT_WRITE) != 0))
        return;
    *slot = function;
    if (is_read_only)
        mprotect((void *)page, 1, PROT_READ);
}

static int rebind_if_dependant(struct dl_phdr_info *info, size_t size, void *data)
{
    struct rebinding *rebinding = data;

    (void)size;
    rebinding->dependant = describe(info, 0);
    if (is_linked_to(&rebinding->dependant, rebinding->library)) {
        visit_imports(&rebinding->dependant, DT_RELA, DT_RELASZ, rebind_import, rebinding);
        visit_imports(&rebinding->dependant, DT_JMPREL, DT_PLTRELSZ, rebind_import, rebinding);
    }
    return 0;
}

void rebind_dependants(const struct loaded_file *library, replacement_finder *replacement_for)
{
    const char *names = dynamic_table(library, DT_STRTAB);
    uintptr_t soname = dynamic_value(library, DT_SONAME);
    struct rebinding rebinding = {
        .library = basename(soname ? names + soname : library->name),
        .replacement_for = replacement_for,
    };

    dl_iterate_phdr(rebind_if_dependant, &rebinding);
}
