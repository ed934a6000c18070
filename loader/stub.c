#include "stub.h"

#include <stdlib.h>
#include <string.h>

#define MOST_GPUS 1024
#define LONGEST_NAME 128 /* of a target or an entry */

static bool table_fits(const struct stub *stub, struct stub_table table, size_t row_size,
                       uint32_t most)
{
    return table.offset % 8 == 0 && table.count <= most &&
           table.offset + (uint64_t)table.count * row_size <= stub->size;
}

/* The stub's last byte is zero, so every string that starts within it ends there too. */
static bool text_fits(const struct stub *stub, stub_string text)
{
    return text < stub->size;
}

static bool name_fits(const struct stub *stub, stub_string text)
{
    return text_fits(stub, text) && strnlen(stub_text(stub, text), LONGEST_NAME) < LONGEST_NAME;
}

static bool header_is_sound(const struct stub *stub)
{
    return stub_text(stub, stub->size - 1)[0] == '\0' && text_fits(stub, stub->directory) &&
           text_fits(stub, stub->relative_directory) && text_fits(stub, stub->debug_directory) &&
           text_fits(stub, stub->relative_debug_directory) &&
           table_fits(stub, stub->bundles, sizeof(struct stub_bundle), MOST_BUNDLES) &&
           table_fits(stub, stub->packs, sizeof(struct stub_pack), MOST_PACKS) &&
           table_fits(stub, stub->gpus, sizeof(struct stub_gpu), MOST_GPUS) &&
           table_fits(stub, stub->entries, sizeof(struct stub_entry), UINT32_MAX);
}

static bool rows_are_sound(const struct stub *stub)
{
    for (uint32_t n = 0; n < stub->packs.count; n++) {
        const struct stub_pack *pack = stub_pack(stub, n);
        if (!name_fits(stub, pack->target) || !text_fits(stub, pack->file) ||
            !text_fits(stub, pack->debug_file) || !text_fits(stub, pack->package))
            return false;
    }
    for (uint32_t n = 0; n < stub->gpus.count; n++)
        if (!name_fits(stub, stub_gpu(stub, n)->target))
            return false;
    for (uint32_t n = 0; n < stub->entries.count; n++) {
        const struct stub_entry *entry = stub_entry(stub, n);
        if (!name_fits(stub, entry->id) ||
            (entry->pack != NO_PACK && entry->pack >= stub->packs.count))
            return false;
    }
    for (uint32_t n = 0; n < stub->bundles.count; n++) {
        const struct stub_bundle *bundle = stub_bundle(stub, n);
        if (n == 0 ? bundle->frame != 0 : bundle->frame - bundle[-1].frame > 1)
            return false;
        if (bundle->entry_count > MOST_PACKS + 1 ||
            (uint64_t)bundle->first_entry + bundle->entry_count > stub->entries.count)
            return false;
    }
    return stub->bundles.count > 0;
}

static const struct stub_more *more_of(const struct stub *stub)
{
    return stub->version > 1 ? stub_at(stub, sizeof *stub) : NULL;
}

/* `room` is the number of readable bytes from the stub's start on. */
static bool more_is_sound(const struct stub *stub, uint64_t room)
{
    const struct stub_more *more = more_of(stub);

    if (!more)
        return true;
    if (stub->size < sizeof *stub + sizeof *more || more->places.count != stub->packs.count ||
        more->nears.count != stub->gpus.count ||
        !table_fits(stub, more->places, sizeof(struct stub_place), MOST_PACKS) ||
        !table_fits(stub, more->nears, sizeof(struct stub_near), MOST_GPUS) ||
        !table_fits(stub, more->exports, sizeof(uint64_t), UINT32_MAX) ||
        !text_fits(stub, more->remedy_if_missing) || !text_fits(stub, more->remedy_if_damaged))
        return false;
    for (uint32_t n = 0; n < stub->packs.count; n++) {
        struct stub_place place = stub_place(stub, n);
        if (place.place > PLACE_DROPPED || place.offset % 8 || place.offset > room ||
            place.size > room - place.offset)
            return false;
    }
    return true;
}

const struct stub *stub_find(const char *record, const char *start, const char *end,
                             const char **fault)
{
    uint32_t own_offset;

    *fault = "the table of its GPU code is damaged; reinstall it";
    if (record < start || end - record < (ptrdiff_t)sizeof own_offset)
        return NULL;
    memcpy(&own_offset, record, sizeof own_offset);
    if (own_offset > record - start)
        return NULL;
    const char *first = record - own_offset;
    if ((uintptr_t)first % 8 || end - first < (ptrdiff_t)offsetof(struct stub, id) ||
        memcmp(first, STUB_MAGIC, strlen(STUB_MAGIC)) != 0)
        return NULL;

    const struct stub *stub = (const void *)first;
    if (stub->version > FORMAT_VERSION) {
        *fault = "its GPU code is in a newer format; upgrade libamdgpu-packs1";
        return NULL;
    }
    if (stub->version == 0 || stub->size < sizeof *stub || stub->size > end - first)
        return NULL;
    if (!header_is_sound(stub) || !rows_are_sound(stub))
        return NULL;
    return more_is_sound(stub, (uint64_t)(end - first)) ? stub : NULL;
}

struct stub_place stub_place(const struct stub *stub, uint32_t pack)
{
    const struct stub_more *more = more_of(stub);

    if (!more)
        return (struct stub_place){.place = PLACE_FILE};
    return ((const struct stub_place *)stub_at(stub, more->places.offset))[pack];
}

struct stub_near stub_near(const struct stub *stub, uint32_t gpu)
{
    const struct stub_more *more = more_of(stub);

    if (!more)
        return (struct stub_near){0};
    return ((const struct stub_near *)stub_at(stub, more->nears.offset))[gpu];
}

const char *stub_remedy(const struct stub *stub, bool damaged)
{
    const struct stub_more *more = more_of(stub);

    if (!more)
        return NULL;
    const char *text = stub_text(stub, damaged ? more->remedy_if_damaged : more->remedy_if_missing);
    return *text ? text : NULL;
}

static int compare_addresses(const void *one, const void *other)
{
    uint64_t a = *(const uint64_t *)one, b = *(const uint64_t *)other;
    return (a > b) - (a < b);
}

bool stub_exports(const struct stub *stub, uint64_t address, bool elsewhere)
{
    const struct stub_more *more = more_of(stub);

    if (!more || !more->exports.count)
        return false;
    return elsewhere || bsearch(&address, stub_at(stub, more->exports.offset), more->exports.count,
                                sizeof address, compare_addresses);
}

bool stub_bundle_number(const struct stub *stub, const char *record, uint32_t *number)
{
    uintptr_t distance = (uintptr_t)record - (uintptr_t)stub_bundle(stub, 0);

    if (distance % sizeof(struct stub_bundle) ||
        distance / sizeof(struct stub_bundle) >= stub->bundles.count)
        return false;
    *number = (uint32_t)(distance / sizeof(struct stub_bundle));
    return true;
}

pack_set stub_packs_of(const struct stub *stub, uint32_t number)
{
    const struct stub_bundle *bundle = stub_bundle(stub, number);
    pack_set packs = 0;

    for (uint32_t n = 0; n < bundle->entry_count; n++) {
        uint32_t pack = stub_entry(stub, bundle->first_entry + n)->pack;
        if (pack != NO_PACK)
            packs |= pack_bit(pack);
    }
    return packs;
}

/* A generic target serves one generation: gfx12-generic may do for gfx1205, never for gfx1310. */
pack_set stub_packs_for_other(const struct stub *stub, const char *gpu)
{
    pack_set packs = 0;

    for (uint32_t n = 0; n < stub->packs.count; n++) {
        const char *target = stub_text(stub, stub_pack(stub, n)->target);
        size_t generation = strcspn(target, "-");
        if (strcspn(gpu, ":") == generation + 2 && strncmp(gpu, target, generation) == 0)
            packs |= pack_bit(n);
    }
    return packs & stub->for_other_gpus;
}
