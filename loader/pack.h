/* Checking one pack, which is a range of bytes, and unpacking its frames.
 *
 * A result that is a string says what is wrong with the pack. NULL means success.
 */
#ifndef PACKS_PACK_H
#define PACKS_PACK_H

#include "stub.h"

/* The result that says nothing against the pack. */
extern const char NO_MEMORY[];

struct pack {
    const char *bytes;
    size_t size;
};

struct frame {
    const char *stored;
    size_t stored_size;
    uint64_t start; /* within the pack's unpacked data */
    size_t size;
    bool is_plain;
    bool has_checksum; /* format 1's plain packs have none that is quick to check */
    uint32_t checksum;
};

/* Check all but the data of the stub's pack of this number. The other functions need that done. */
const char *pack_check(struct pack pack, const struct stub *stub, uint32_t number);

struct frame pack_frame(struct pack pack, uint32_t number);
struct pack_row pack_row(struct pack pack, uint32_t bundle);

/* Check a plain frame where it lies. */
const char *frame_check(const struct frame *frame);

/* Write the frame's `size` bytes, and check them. */
const char *frame_unpack(const struct frame *frame, char *to);

#endif
