/* Usage: fuzz STUB FILE PACK ROUNDS SEED
 *
 * Damages STUB, which is the stub of the cut file FILE, or that file's PACK, and has the loader
 * join them. An empty PACK means the first pack that is inside the stub's section. Build it with
 * ASan and UBSan. A damaged pack must never give other code than the sound one. Prints how many
 * stubs and packs were accepted and refused.
 */
#include "filler.h"
#include "join.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct bytes {
    char *data;
    size_t size;
};

static void require(bool condition, const char *what)
{
    if (!condition) {
        printf("FAILED: %s\n", what);
        exit(1);
    }
}

static struct bytes read_file(const char *path)
{
    static char buffer[1 << 20];
    FILE *file = fopen(path, "rb");
    require(file, path);
    size_t size = fread(buffer, 1, sizeof buffer, file);
    fclose(file);
    return (struct bytes){memcpy(malloc(size), buffer, size), size};
}

static void write_file(const char *path, struct bytes bytes)
{
    FILE *file = fopen(path, "wb");
    require(file && fwrite(bytes.data, 1, bytes.size, file) == bytes.size && !fclose(file), path);
}

/* A copy of just the right size, so that ASan sees any read beyond it. Changes lie before `limit`.
 */
static struct bytes damage(struct bytes sound, size_t limit)
{
    static const uint64_t extremes[] = {0,         1,          64,         4096,
                                        INT32_MAX, UINT32_MAX, UINT64_MAX, 1UL << 33};
    size_t size = random() % 8 ? sound.size : 1 + (size_t)random() % sound.size;
    struct bytes copy = {malloc(size), size};
    if (!copy.data)
        abort();
    memcpy(copy.data, sound.data, size);

    limit = limit < size ? limit : size;
    for (long changes = 1 + random() % 3; changes--;) {
        size_t reach = random() % 2 && limit > 256 ? 256 : limit, at = (size_t)random() % reach;
        size_t width = random() % 2 ? 4 : 8;
        if (random() % 2 || at / 4 * 4 + width > limit)
            copy.data[at] ^= (char)(1 << random() % 8);
        else
            memcpy(copy.data + at / 4 * 4, &extremes[random() % 8], width);
    }
    return copy;
}

/* Give a damaged header a good checksum, to reach the checks behind it. */
static void seal(struct bytes pack, size_t end)
{
    uint32_t low = 1, high = 0;

    if (pack.size < end)
        return;
    for (size_t n = offsetof(struct pack_header, id); n < end; n++) {
        low = (low + (uint8_t)pack.data[n]) % 65521;
        high = (high + low) % 65521;
    }
    ((struct pack_header *)pack.data)->checksum = high << 16 | low;
}

/* Reads every byte that the runtime might, and gives a hash of the real code. */
static uint64_t walk(const struct joined *joined, uint32_t bundle, uint64_t *entries)
{
    const char *header = joined_bundle(joined, bundle), *row = header + 32;
    uint64_t hash = 0, count, fields[3];

    memcpy(&count, header + 24, sizeof count);
    for (; count--; row += sizeof fields + fields[2]) {
        memcpy(fields, row, sizeof fields);
        size_t room = joined->mapped_size - (size_t)(header - joined->headers);
        require(!joined->mapped_size || (fields[0] <= room && fields[1] <= room - fields[0]),
                "in one mapping");
        if (fields[1] == filler_size && !memcmp(header + fields[0], filler, filler_size))
            continue;
        ++*entries;
        for (uint64_t at = 0; at < fields[1]; at++)
            hash = hash * 31 + (uint8_t)header[fields[0] + at];
    }
    require(row <= header + joined->header_size, "headers apart");
    return hash;
}

/* All the real code that the runtime would get. */
struct outcome {
    bool accepted; /* the stub is */
    uint64_t entries, hash;
};

static const struct stub *find_stub(struct bytes bytes)
{
    size_t first = sizeof(struct stub) + sizeof(struct stub_more);
    const char *record = bytes.data + (bytes.size > first ? first : 0), *fault;
    uint32_t number;

    const struct stub *stub = stub_find(record, bytes.data, bytes.data + bytes.size, &fault);
    return stub && stub_bundle_number(stub, record, &number) ? stub : NULL;
}

static struct outcome try_join(struct bytes bytes, const char *file)
{
    const struct stub *stub = find_stub(bytes);
    struct outcome outcome = {.accepted = stub != NULL};
    struct store store;

    if (!stub)
        return outcome;
    struct gpus *gpus = gpus_expected(stub);
    require(gpus && store_open(&store, stub, file, file), "opened");
    for (uint32_t n = 0; n < stub->bundles.count; n++) {
        struct joined joined;
        require(join(&joined, &store, stub_bundle(stub, n)->frame, gpus), "joined");
        outcome.hash = outcome.hash * 31 + walk(&joined, n, &outcome.entries);
        join_release(&joined);
    }
    /* What else the loader reads of a stub. */
    (void)store_is_in_place(&store);
    (void)stub_exports(stub, 4096, false);
    (void)gpu_named(stub, "gfx906:sramecc+:xnack-");
    require(!stub_remedy(stub, true) || strlen(stub_remedy(stub, true)) < stub->size, "a remedy");
    store_close(&store);
    free(gpus);
    return outcome;
}

/* The same section, with these bytes for its first pack. They end it, for ASan to watch. */
static struct outcome try_inside(struct bytes section, struct bytes pack, const char *file)
{
    size_t offset = (section.size + 15) / 16 * 16;
    struct bytes copy = {calloc(1, offset + pack.size), offset + pack.size};
    if (!copy.data)
        abort();
    memcpy(copy.data, section.data, section.size);
    memcpy(copy.data + offset, pack.data, pack.size);
    const struct stub_more *more = (const void *)(copy.data + sizeof(struct stub));
    *(struct stub_place *)(copy.data + more->places.offset) =
        (struct stub_place){offset, pack.size, PLACE_INSIDE, 0};

    struct outcome outcome = try_join(copy, file);
    free(copy.data);
    return outcome;
}

int main(int argc, char **argv)
{
    require(argc == 6, "usage");
    const char *file = argv[2], *pack_path = argv[3];
    struct bytes section = read_file(argv[1]);
    const struct stub *stub = find_stub(section);
    require(stub, "the sound stub");
    struct stub_place place = stub_place(stub, 0);
    struct bytes pack =
        *pack_path ? read_file(pack_path) : (struct bytes){section.data + place.offset, place.size};
    size_t tables_end = sizeof(struct pack_header) + stub->bundles.count * sizeof(struct pack_row) +
                        sizeof(uint64_t) + stub_frame_count(stub) * sizeof(struct pack_frame);
    struct outcome sound = try_join(section, file);
    long stubs[2] = {0}, packs[2] = {0};

    require(stub_frame_count(stub) > 1 && sound.entries == 7, "frames, and a near GPU");
    srandom((unsigned)atoi(argv[5]));
    for (long round = atol(argv[4]); round--;) {
        struct bytes bytes = damage(section, stub->size);
        stubs[try_join(bytes, file).accepted]++;
        free(bytes.data);
    }
    for (long round = atol(argv[4]); round--;) {
        bool sealed = round % 2;
        struct bytes bytes = damage(pack, sealed ? tables_end : pack.size);
        if (sealed)
            seal(bytes, tables_end);
        if (*pack_path)
            write_file(pack_path, bytes);
        struct outcome now =
            *pack_path ? try_join(section, file) : try_inside(section, bytes, file);
        require(now.accepted, "the sound stub");
        require(sealed || now.entries < sound.entries || now.hash == sound.hash, "no wrong code");
        packs[now.entries == sound.entries]++;
        free(bytes.data);
    }
    printf("%ld %ld %ld %ld\n", stubs[1], stubs[0], packs[1], packs[0]);
    free(section.data);
    if (*pack_path)
        free(pack.data);
    return 0;
}
