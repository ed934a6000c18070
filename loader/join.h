/* Joining one frame of a cut file's packs into plain bundles, which every HIP runtime reads.
 *
 * A bundle's entries are offsets from its header, and some runtimes refuse one that leads out of
 * the header's mapping. So all goes into one mapping:
 *
 *     | the header of each bundle | the filler | one pack's frame | another pack's frame |
 */
#ifndef PACKS_JOIN_H
#define PACKS_JOIN_H

#include "gpus.h"
#include "store.h"

struct joined {
    const char *headers; /* NULL until the frame is joined */
    size_t header_size;
    size_t mapped_size; /* 0 for a plain pack's own bundle, which is used where it lies */
    uint32_t first_bundle;
    pack_set loaded;           /* as they are */
    pack_set loaded_near;      /* under the name of each near GPU that was there */
    uint64_t near_machines[4]; /* those GPUs, as a bit for each number in e_flags */
    pack_set no_memory;
    bool has_filler;
    bool is_crowded; /* a header had no room for all the fillers */
};

/* Fails only if there is no memory even for the headers. */
bool join(struct joined *joined, const struct store *store, uint32_t frame,
          const struct gpus *gpus);

void join_release(const struct joined *joined);

static inline const char *joined_bundle(const struct joined *joined, uint32_t bundle)
{
    return joined->headers + (bundle - joined->first_bundle) * joined->header_size;
}

/* The packs whose code this GPU gets from the frame. */
pack_set joined_for(const struct joined *joined, const struct gpu *gpu);

#endif
