/* A cut file's kernels and device variables, by their addresses on the host. */
#ifndef PACKS_SYMBOLS_H
#define PACKS_SYMBOLS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct symbol {
    const void *address;
    const char *name;
    size_t size; /* of a variable */
    uint32_t bundle;
    bool is_variable, is_external, is_constant;
    bool held_back; /* HIP has not been told of it yet */
};

struct symbols {
    struct symbol *list;
    uint32_t count, room;
    /* A hash table of positions in the list, from 1. It is made at the first search, which a
     * process that launches nothing never pays for. */
    uint32_t *slots;
    uint32_t slot_count, indexed;
};

/* Fails only for want of memory. */
bool symbols_add(struct symbols *symbols, struct symbol symbol);

/* The first with this address, as in HIP, or NULL. It is valid until the next is added. */
struct symbol *symbols_find(struct symbols *symbols, const void *address);

void symbols_free(const struct symbols *symbols);

#endif
