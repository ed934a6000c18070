/* Reading the stub. Once stub_find() has accepted one, no offset in it needs checking again. */
#ifndef PACKS_STUB_H
#define PACKS_STUB_H

#include "format.h"

#include <stdbool.h>
#include <stddef.h>

/* The stub that `record` is part of, within the readable bytes [start, end). NULL, with the reason
 * in `fault`, if there is no sound one. */
const struct stub *stub_find(const char *record, const char *start, const char *end,
                             const char **fault);

/* Whether `record` is that of one of the stub's bundles, and of which. */
bool stub_bundle_number(const struct stub *stub, const char *record, uint32_t *number);

/* The packs that hold this bundle's code. */
pack_set stub_packs_of(const struct stub *stub, uint32_t bundle);

/* The packs that might serve a GPU which the stub does not list, such as gfx1205:xnack-. */
pack_set stub_packs_for_other(const struct stub *stub, const char *gpu);

/* These three give what holds for format 1 too. */
struct stub_place stub_place(const struct stub *stub, uint32_t pack);
struct stub_near stub_near(const struct stub *stub, uint32_t gpu);
/* What to do about missing or damaged code. NULL: install or reinstall the pack's package. */
const char *stub_remedy(const struct stub *stub, bool damaged);

/* Whether other files may use the kernel or variable that is this far from the file's base. With
 * `elsewhere`, the dynamic linker has given it another file's address. */
bool stub_exports(const struct stub *stub, uint64_t address, bool elsewhere);

static inline pack_set pack_bit(uint32_t pack)
{
    return (pack_set)1 << pack;
}

static inline const void *stub_at(const struct stub *stub, uint32_t offset)
{
    return (const char *)stub + offset;
}

static inline const char *stub_text(const struct stub *stub, stub_string text)
{
    return stub_at(stub, text);
}

static inline const struct stub_bundle *stub_bundle(const struct stub *stub, uint32_t number)
{
    return (const struct stub_bundle *)stub_at(stub, stub->bundles.offset) + number;
}

static inline uint32_t stub_frame_count(const struct stub *stub)
{
    return stub_bundle(stub, stub->bundles.count - 1)->frame + 1;
}

static inline const struct stub_pack *stub_pack(const struct stub *stub, uint32_t number)
{
    return (const struct stub_pack *)stub_at(stub, stub->packs.offset) + number;
}

static inline const struct stub_gpu *stub_gpu(const struct stub *stub, uint32_t number)
{
    return (const struct stub_gpu *)stub_at(stub, stub->gpus.offset) + number;
}

static inline const struct stub_entry *stub_entry(const struct stub *stub, uint32_t number)
{
    return (const struct stub_entry *)stub_at(stub, stub->entries.offset) + number;
}

#endif
