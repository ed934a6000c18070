/* One of Tensile's files, as debgen/formats/tensilefile.py writes it: a header that zstd would
 * skip, and then one zstd frame. Nothing here trusts the bytes that it is given. */
#ifndef PACKS_TENSILE_FORMAT_H
#define PACKS_TENSILE_FORMAT_H

#include <stdbool.h>
#include <stddef.h>

enum tensile_form {
    TENSILE_PLAIN, /* it starts as a code object, a bundle or an index does */
    TENSILE_COMPRESSED,
    TENSILE_LEFT_OUT, /* a placeholder */
    TENSILE_TOO_NEW,
    TENSILE_DAMAGED,
};

/* The pointers lead into the bytes that were read. */
struct tensile_file {
    enum tensile_form form;
    const char *remedy; /* NULL unless the file has a sound header */
    const void *frame;
    size_t frame_size, plain_size;
};

struct tensile_file tensile_read(const unsigned char *bytes, size_t size);

/* `plain` has room for plain_size bytes. */
enum tensile_unpacking { TENSILE_UNPACKED, TENSILE_NO_MEMORY, TENSILE_BAD_FRAME };
enum tensile_unpacking tensile_unpack(const struct tensile_file *file, void *plain);

#endif
