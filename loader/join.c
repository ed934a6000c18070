#include "join.h"

#include "filler.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define BUNDLE_MAGIC "__CLANG_OFFLOAD_BUNDLE__"
#define ENTRY_PREFIX "hipv4-amdgcn-amd-amdhsa--"
/* HIP 6 reads no more of a bundle's header, and reads that much whatever its size. */
#define LONGEST_HEADER 4096
#define CODE_ALIGNMENT 4096
#define HUGE_PAGE (2 << 20)

/* One pack's frame, as it is or for a near GPU. */
struct piece {
    uint32_t pack;
    struct copy *copy;
    struct frame frame;
    const struct gpu *near;
    size_t offset; /* in the mapping */
};

/* A frame being joined. */
struct work {
    const struct store *store;
    const struct stub *stub;
    const struct gpus *gpus;
    uint32_t frame, end_bundle;
    struct joined *joined;
    struct piece *pieces;
    size_t piece_count;
    size_t filler_offset;
};

static size_t round_up(size_t size, size_t unit)
{
    return (size + unit - 1) / unit * unit;
}

pack_set joined_for(const struct joined *joined, const struct gpu *gpu)
{
    uint8_t machine = (uint8_t)gpu->near.own_machine;
    bool was_there = joined->near_machines[machine / 64] >> machine % 64 & 1;

    return (joined->loaded & gpu->usable) | (was_there ? joined->loaded_near & gpu->near.packs : 0);
}

static void add_piece(struct work *work, uint32_t pack, const struct gpu *near)
{
    struct joined *joined = work->joined;

    for (size_t n = 0; near && n < work->piece_count; n++) {
        const struct piece *piece = &work->pieces[n];
        if (piece->pack == pack && piece->near &&
            piece->near->near.own_machine == near->near.own_machine)
            return;
    }
    struct copy *copy = joined->no_memory & pack_bit(pack) ? NULL : store_find(work->store, pack);
    if (!copy)
        return;
    work->pieces[work->piece_count++] =
        (struct piece){pack, copy, pack_frame(copy->pack, work->frame), near, 0};
    if (near) {
        uint8_t machine = (uint8_t)near->near.own_machine;
        joined->near_machines[machine / 64] |= (uint64_t)1 << machine % 64;
        joined->loaded_near |= pack_bit(pack);
    } else {
        joined->loaded |= pack_bit(pack);
    }
}

/* Take each pack that the GPUs want, that has code in this frame, and that can be had. */
static void choose_pieces(struct work *work)
{
    struct joined *joined = work->joined;
    pack_set in_frame = 0;

    *joined = (struct joined){.first_bundle = joined->first_bundle, .no_memory = joined->no_memory};
    work->piece_count = 0;
    for (uint32_t n = joined->first_bundle; n < work->end_bundle; n++)
        in_frame |= stub_packs_of(work->stub, n);
    for (uint32_t pack = 0; pack < work->stub->packs.count; pack++) {
        if (in_frame & work->gpus->wanted & pack_bit(pack))
            add_piece(work, pack, NULL);
        for (size_t n = 0; n < work->gpus->count; n++)
            if (in_frame & work->gpus->list[n].near.packs & pack_bit(pack))
                add_piece(work, pack, &work->gpus->list[n]);
    }
}

/* A bundle's header being written or, without `start`, only measured. */
struct header {
    char *start;
    size_t offset; /* in the mapping */
    size_t size;
    uint64_t count;
};

/* An entry's ID is put together from up to three parts. */
struct entry_id {
    const char *start, *processor, *features;
};

static size_t id_length(struct entry_id id)
{
    return strlen(id.start) + strcspn(id.processor, ":") + strlen(id.features);
}

static size_t entry_size(struct entry_id id)
{
    return 3 * sizeof(uint64_t) + id_length(id);
}

static void add_entry(struct header *header, struct entry_id id, size_t code_offset, uint64_t size)
{
    if (header->start) {
        const uint64_t fields[] = {code_offset - header->offset, size, id_length(id)};
        char *to = mempcpy(header->start + header->size, fields, sizeof fields);
        to = mempcpy(to, id.start, strlen(id.start));
        to = mempcpy(to, id.processor, strcspn(id.processor, ":"));
        memcpy(to, id.features, strlen(id.features));
    }
    header->size += entry_size(id);
    header->count++;
}

static size_t code_offset(const struct piece *piece, uint32_t bundle)
{
    return piece->offset + pack_row(piece->copy->pack, bundle).offset - piece->frame.start;
}

static void add_code(const struct work *work, struct header *header, uint32_t number)
{
    const struct stub_bundle *bundle = stub_bundle(work->stub, number);

    for (uint32_t n = 0; n < bundle->entry_count; n++) {
        const struct stub_entry *entry = stub_entry(work->stub, bundle->first_entry + n);
        const char *own_id = stub_text(work->stub, entry->id);
        for (size_t p = 0; p < work->piece_count; p++) {
            const struct piece *piece = &work->pieces[p];
            if (piece->pack != entry->pack)
                continue;
            struct entry_id id = {own_id, "", ""};
            if (piece->near)
                id = (struct entry_id){ENTRY_PREFIX, piece->near->target, strchrnul(own_id, ':')};
            add_entry(header, id, code_offset(piece, number),
                      pack_row(piece->copy->pack, number).size);
        }
    }
}

static bool repeats_an_earlier_gpu(const struct gpus *gpus, size_t number)
{
    /* In the long lists that come from the stub, equal names follow one another. */
    size_t first = gpus->list[number].product[0] || !number ? 0 : number - 1;

    for (size_t n = first; n < number; n++)
        if (strcmp(gpus->list[n].target, gpus->list[number].target) == 0)
            return true;
    return false;
}

static void add_fillers(const struct work *work, struct header *header, uint32_t number)
{
    pack_set packs = stub_packs_of(work->stub, number);

    for (size_t n = 0; n < work->gpus->count; n++) {
        const struct gpu *gpu = &work->gpus->list[n];
        if (packs & joined_for(work->joined, gpu) || repeats_an_earlier_gpu(work->gpus, n))
            continue;
        struct entry_id id = {ENTRY_PREFIX, gpu->target, strchrnul(gpu->target, ':')};
        work->joined->has_filler = true;
        if (header->size + entry_size(id) <= LONGEST_HEADER)
            add_entry(header, id, work->filler_offset, filler_size);
        else
            work->joined->is_crowded = true;
    }
}

/* Gives the header's size. `start` may be NULL. */
static size_t write_header(const struct work *work, uint32_t number, char *start, size_t offset)
{
    struct header header = {start, offset, strlen(BUNDLE_MAGIC) + sizeof header.count, 0};

    add_code(work, &header, number);
    add_fillers(work, &header, number);
    if (start)
        memcpy(mempcpy(start, BUNDLE_MAGIC, strlen(BUNDLE_MAGIC)), &header.count,
               sizeof header.count);
    return header.size;
}

/* Give each part its place, and the size of the mapping. */
static size_t lay_out(struct work *work)
{
    struct joined *joined = work->joined;

    for (uint32_t n = joined->first_bundle; n < work->end_bundle; n++) {
        size_t size = round_up(write_header(work, n, NULL, 0), 64);
        joined->header_size = size > joined->header_size ? size : joined->header_size;
    }
    work->filler_offset = joined->header_size * (work->end_bundle - joined->first_bundle);
    size_t end = work->filler_offset + filler_size;
    for (size_t n = 0; n < work->piece_count; n++) {
        work->pieces[n].offset = round_up(end, CODE_ALIGNMENT);
        end = work->pieces[n].offset + work->pieces[n].frame.size;
    }
    return end + LONGEST_HEADER;
}

/* A plain frame starts with the header that its bundle has if one kind of GPU is all there is. It
 * need not be copied then, and processes share its pages. */
static bool is_ready_made(struct work *work)
{
    char header[256];
    struct piece *piece = work->pieces;

    if (work->piece_count != 1 || !piece->frame.is_plain || piece->near ||
        work->end_bundle != work->joined->first_bundle + 1 || piece->frame.size < LONGEST_HEADER ||
        work->joined->has_filler || work->joined->header_size > sizeof header)
        return false;
    size_t offset = piece->offset;
    piece->offset = 0;
    size_t size = write_header(work, work->joined->first_bundle, header, 0);
    piece->offset = offset;
    return memcmp(header, piece->frame.stored, size) == 0;
}

/* ROCr takes a code object's ISA from its ELF header, whatever the bundle's entry says. */
static void relabel(const struct work *work, const struct piece *piece, char *mapping)
{
    for (uint32_t n = work->joined->first_bundle; n < work->end_bundle; n++)
        if (pack_row(piece->copy->pack, n).size >= sizeof(Elf64_Ehdr))
            mapping[code_offset(piece, n) + offsetof(Elf64_Ehdr, e_flags)] =
                (char)piece->near->near.own_machine;
}

/* The next attempt goes on without this piece, or with another copy of its pack. */
static void give_up_on(struct work *work, const struct piece *piece, const char *fault)
{
    if (fault != NO_MEMORY) {
        piece->copy->fault = fault;
    } else if (!(work->joined->no_memory & pack_bit(piece->pack))) {
        work->joined->no_memory |= pack_bit(piece->pack);
        store_skip(work->store, piece->pack, piece->copy, fault);
    }
}

static char *map_memory(size_t size)
{
    char *mapping = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (mapping == MAP_FAILED)
        return NULL;
    /* All of it is about to be written, and page faults would cost as much as the unpacking. */
    if (size > 2 * HUGE_PAGE)
        (void)madvise(mapping, size, MADV_HUGEPAGE);
#ifdef MADV_POPULATE_WRITE
    if (size < (size_t)512 * HUGE_PAGE)
        (void)madvise(mapping, size, MADV_POPULATE_WRITE);
#endif
    return mapping;
}

static bool fill(struct work *work, char *mapping)
{
    struct joined *joined = work->joined;

    for (size_t n = 0; n < work->piece_count; n++) {
        const struct piece *piece = &work->pieces[n];
        const char *fault = frame_unpack(&piece->frame, mapping + piece->offset);
        if (fault) {
            give_up_on(work, piece, fault);
            return false;
        }
        if (piece->near)
            relabel(work, piece, mapping);
    }
    memcpy(mapping + work->filler_offset, filler, filler_size);
    for (uint32_t n = joined->first_bundle; n < work->end_bundle; n++) {
        size_t offset = (n - joined->first_bundle) * joined->header_size;
        write_header(work, n, mapping + offset, offset);
    }
    return true;
}

/* It has succeeded if joined->headers is set. If not, the next attempt has less to work with. */
static void attempt(struct work *work)
{
    choose_pieces(work);
    size_t size = lay_out(work);

    if (is_ready_made(work)) {
        const char *fault = frame_check(&work->pieces->frame);
        if (fault)
            give_up_on(work, work->pieces, fault);
        else
            work->joined->headers = work->pieces->frame.stored;
        return;
    }
    char *mapping = map_memory(size);
    if (!mapping) {
        /* Go on without the code: the program may never launch a kernel. */
        for (size_t n = 0; n < work->piece_count; n++)
            give_up_on(work, &work->pieces[n], NO_MEMORY);
    } else if (fill(work, mapping)) {
        (void)mprotect(mapping, size, PROT_READ);
        work->joined->headers = mapping;
        work->joined->mapped_size = size;
    } else {
        munmap(mapping, size);
    }
}

bool join(struct joined *joined, const struct store *store, uint32_t frame, const struct gpus *gpus)
{
    const struct stub *stub = store->stub;
    struct work work = {store, stub, gpus, frame, .joined = joined};
    size_t most_pieces = stub->packs.count + 1;

    *joined = (struct joined){0};
    for (uint32_t n = 0; n < stub->bundles.count && stub_bundle(stub, n)->frame <= frame; n++) {
        joined->first_bundle += stub_bundle(stub, n)->frame < frame;
        work.end_bundle++;
    }
    for (size_t n = 0; n < gpus->count; n++)
        most_pieces += (size_t)__builtin_popcountll(gpus->list[n].near.packs);
    work.pieces = calloc(most_pieces, sizeof *work.pieces);
    if (!work.pieces)
        return false;
    do
        attempt(&work);
    while (!joined->headers && work.piece_count);
    free(work.pieces);
    return joined->headers != NULL;
}

void join_release(const struct joined *joined)
{
    if (joined->mapped_size)
        munmap((void *)joined->headers, joined->mapped_size);
}
