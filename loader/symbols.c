#include "symbols.h"

#include <stdlib.h>

bool symbols_add(struct symbols *symbols, struct symbol symbol)
{
    if (symbols->count == symbols->room) {
        uint32_t room = symbols->room ? 2 * symbols->room : 64;
        struct symbol *list = realloc(symbols->list, room * sizeof *list);
        if (!list)
            return false;
        symbols->list = list;
        symbols->room = room;
    }
    symbols->list[symbols->count++] = symbol;
    return true;
}

/* The slot that has this address, or else the empty one where it belongs. */
static uint32_t *slot_of(const struct symbols *symbols, const void *address)
{
    uint32_t at = (uint32_t)((uintptr_t)address * 0x9e3779b97f4a7c15 >> 32);

    for (;; at++) {
        uint32_t *slot = &symbols->slots[at & (symbols->slot_count - 1)];
        if (!*slot || symbols->list[*slot - 1].address == address)
            return slot;
    }
}

static bool update_index(struct symbols *symbols)
{
    if (symbols->slot_count < 2 * symbols->room) {
        uint32_t *slots = calloc(2 * (size_t)symbols->room, sizeof *slots);
        if (!slots)
            return false;
        free(symbols->slots);
        symbols->slots = slots;
        symbols->slot_count = 2 * symbols->room;
        symbols->indexed = 0;
    }
    while (symbols->indexed < symbols->count) {
        uint32_t *slot = slot_of(symbols, symbols->list[symbols->indexed++].address);
        if (!*slot)
            *slot = symbols->indexed;
    }
    return true;
}

struct symbol *symbols_find(struct symbols *symbols, const void *address)
{
    if (symbols->count && update_index(symbols)) {
        uint32_t position = *slot_of(symbols, address);
        return position ? &symbols->list[position - 1] : NULL;
    }
    /* There is no memory for the table. */
    for (uint32_t n = 0; n < symbols->count; n++)
        if (symbols->list[n].address == address)
            return &symbols->list[n];
    return NULL;
}

void symbols_free(const struct symbols *symbols)
{
    free(symbols->list);
    free(symbols->slots);
}
