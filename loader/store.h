/* Where a cut file's packs are: inside it, or in files of their own.
 *
 * Files are mapped when the cut file is loaded, and read only when they are needed. dpkg replaces a
 * file by renaming, so an upgrade under a running process leaves them as they were.
 */
#ifndef PACKS_STORE_H
#define PACKS_STORE_H

#include "pack.h"

/* For a -dbgsym package's pack and for the usual one: three directories each. */
#define MOST_COPIES 6

struct copy {
    char *path; /* NULL for the pack inside the file */
    struct pack pack;
    const char *fault; /* why it cannot be used, once that is known */
    bool checked, named;
};

struct stored_pack {
    struct copy copies[MOST_COPIES]; /* the best first */
    unsigned count;
};

struct store {
    const struct stub *stub;
    const char *file;
    struct stored_pack *packs; /* as in the stub */
};

/* `file` is the cut file's resolved path, which must stay valid, and `alias` the one that it was
 * loaded by. Fails only for want of memory. */
bool store_open(struct store *store, const struct stub *stub, const char *file, const char *alias);
void store_close(const struct store *store);

/* The best copy of a pack that is not known to be faulty, or NULL. It names each faulty one once.
 */
struct copy *store_find(const struct store *store, uint32_t pack);

/* Tell the user why this copy of the pack is not used. */
void store_skip(const struct store *store, uint32_t pack, const struct copy *copy,
                const char *fault);

/* Whether the file lies in its tree as it was cut, so that the way from it leads to its packs. */
bool store_is_in_place(const struct store *store);

#endif
