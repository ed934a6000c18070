/* What the dynamic linker knows of a loaded file, and how it binds that file's imports. */
#ifndef PACKS_LINKER_H
#define PACKS_LINKER_H

#include <elf.h>
#include <stdint.h>

struct loaded_file {
    const char *name; /* as it was loaded; empty for the program, and NULL if there is no file */
    uintptr_t base;   /* what is added to its symbols' values */
    uintptr_t start, end;
    uintptr_t relro_start, relro_end; /* what is made read-only once it is loaded */
    const Elf64_Dyn *dynamic;
    const char *segment_start, *segment_end; /* around the address that it was found by */
};

struct loaded_file file_at(const void *address);

/* The file's path with no links in it, or else as it was loaded. Free it. */
char *file_resolved(const struct loaded_file *file);

/* The path that it was loaded by, which may be that of a link. */
const char *file_as_named(const struct loaded_file *file);

/* The places in which a file's imports are looked up, in order. Either may be NULL. */
struct scope {
    void *first, *second;
};

struct scope scope_open(const struct loaded_file *file);
void *scope_find(struct scope scope, const char *name);
void scope_close(struct scope scope);

/* Bind to this copy of the loader those of its functions that the file has yet to call. A wheel
 * carries its own copy, and another that came first by then would know nothing of the file. */
void bind_to_this_loader(const struct loaded_file *file);

/* Gives the function to call in place of the one with this name, or NULL. */
typedef void *replacement_finder(const char *name);

/* Replace imports in each loaded file that is linked to `library`. Call it from one of the
 * library's constructors, so that those files have not run yet. */
void rebind_dependants(const struct loaded_file *library, replacement_finder *replacement_for);

#endif
