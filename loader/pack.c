#include "pack.h"

#include <string.h>
#include <zstd.h>

#define LARGEST_PACK ((uint64_t)16 << 30)
#define ADLER_MODULUS 65521
#define ADLER_RUN (1 << 20) /* sums of 64 bits cannot overflow within it */

const char NO_MEMORY[] = "there is not enough memory for it";
static const char DAMAGED[] = "it is damaged";
static const char CUT_SHORT[] = "it is cut short";

static uint32_t adler32(const char *data, size_t size)
{
    uint64_t low = 1, high = 0;

    for (size_t done = 0; done < size;) {
        for (size_t end = size - done > ADLER_RUN ? done + ADLER_RUN : size; done < end; done++) {
            low += (uint8_t)data[done];
            high += low;
        }
        low %= ADLER_MODULUS;
        high %= ADLER_MODULUS;
    }
    return (uint32_t)(high << 16 | low);
}

static const struct pack_header *header_of(struct pack pack)
{
    return (const void *)pack.bytes;
}

static size_t rows_end(const struct pack_header *header)
{
    return sizeof *header + header->bundle_count * sizeof(struct pack_row);
}

struct pack_row pack_row(struct pack pack, uint32_t bundle)
{
    return ((const struct pack_row *)(header_of(pack) + 1))[bundle];
}

static struct pack_frame frame_row(struct pack pack, uint32_t number)
{
    const struct pack_header *header = header_of(pack);

    if (header->version == 1)
        return (struct pack_frame){.stored_end = header->stored_size, .end = header->size};
    const void *table = pack.bytes + rows_end(header) + sizeof(uint64_t);
    return ((const struct pack_frame *)table)[number];
}

struct frame pack_frame(struct pack pack, uint32_t number)
{
    const struct pack_header *header = header_of(pack);
    struct pack_frame row = frame_row(pack, number), before = {0};

    if (number)
        before = frame_row(pack, number - 1);
    return (struct frame){
        .stored = pack.bytes + header->data_offset + before.stored_end,
        .stored_size = row.stored_end - before.stored_end,
        .start = before.end,
        .size = row.end - before.end,
        .is_plain = header->method == PACK_PLAIN,
        .has_checksum = header->version > 1,
        .checksum = row.checksum,
    };
}

static const char *check_header(struct pack pack, const struct stub *stub, uint32_t number)
{
    const struct pack_header *header = header_of(pack);
    const char *target = stub_text(stub, stub_pack(stub, number)->target);

    if (pack.size < sizeof *header)
        return CUT_SHORT;
    if (memcmp(header->magic, PACK_MAGIC, sizeof header->magic) != 0)
        return "it is not a pack";
    if (header->version != stub->version || memcmp(header->id, stub->id, sizeof stub->id) != 0)
        return "it is from another version";
    if (strncmp(header->target, target, sizeof header->target) != 0)
        return "it has the code of another GPU";
    if (header->bundle_count != stub->bundles.count || header->method > PACK_ZSTD ||
        header->size > LARGEST_PACK || header->stored_size > LARGEST_PACK ||
        header->data_offset > LARGEST_PACK)
        return DAMAGED;
    if (header->data_offset + header->stored_size > pack.size)
        return CUT_SHORT;
    return header->data_offset + header->stored_size == pack.size ? NULL : DAMAGED;
}

static bool tables_are_intact(struct pack pack, const struct stub *stub)
{
    const struct pack_header *header = header_of(pack);
    size_t start = offsetof(struct pack_header, id), end = rows_end(header);

    if (header->version > 1)
        end += sizeof(uint64_t) + stub_frame_count(stub) * sizeof(struct pack_frame);
    if (header->version == 1 && stub_frame_count(stub) != 1)
        return false;
    return end <= header->data_offset &&
           adler32(pack.bytes + start, end - start) == header->checksum;
}

static bool frames_are_sound(struct pack pack, const struct stub *stub)
{
    const struct pack_header *header = header_of(pack);
    struct pack_frame before = {0};

    for (uint32_t n = 0; n < stub_frame_count(stub); n++) {
        struct pack_frame row = frame_row(pack, n);
        if (row.stored_end < before.stored_end || row.end < before.end ||
            (header->method == PACK_PLAIN && row.stored_end != row.end))
            return false;
        before = row;
    }
    return before.stored_end == header->stored_size && before.end == header->size;
}

/* Each code object that the stub expects is there, and lies within its bundle's frame. */
static bool rows_are_sound(struct pack pack, const struct stub *stub, uint32_t number)
{
    for (uint32_t n = 0; n < stub->bundles.count; n++) {
        struct pack_row row = pack_row(pack, n);
        struct frame frame = pack_frame(pack, stub_bundle(stub, n)->frame);
        bool expected = stub_packs_of(stub, n) & pack_bit(number);
        if ((row.size != 0) != expected)
            return false;
        if (expected && (row.offset < frame.start || row.offset - frame.start > frame.size ||
                         row.size > frame.size - (row.offset - frame.start)))
            return false;
    }
    return true;
}

const char *pack_check(struct pack pack, const struct stub *stub, uint32_t number)
{
    const char *fault = check_header(pack, stub, number);

    if (fault)
        return fault;
    if (!tables_are_intact(pack, stub) || !frames_are_sound(pack, stub))
        return DAMAGED;
    return rows_are_sound(pack, stub, number) ? NULL : DAMAGED;
}

const char *frame_check(const struct frame *frame)
{
    bool sound = !frame->has_checksum || adler32(frame->stored, frame->size) == frame->checksum;
    return sound ? NULL : DAMAGED;
}

const char *frame_unpack(const struct frame *frame, char *to)
{
    if (frame->is_plain) {
        memcpy(to, frame->stored, frame->size);
        return frame_check(frame);
    }
    /* Given a context, zstd needs no more memory, so any failure is the pack's. */
    ZSTD_DCtx *context = ZSTD_createDCtx();
    if (!context)
        return NO_MEMORY;
    /* This also checks the frame's checksum. An error is a number far above any size. */
    size_t size = ZSTD_decompressDCtx(context, to, frame->size, frame->stored, frame->stored_size);
    ZSTD_freeDCtx(context);
    return size == frame->size ? NULL : DAMAGED;
}
