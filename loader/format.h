/* The stub and the pack as they are stored: formats 1 and 2, little-endian.
 *
 * docs/packs.md describes them; debgen/formats/stub.py and pack.py write them.
 */
#ifndef PACKS_FORMAT_H
#define PACKS_FORMAT_H

#include <stdint.h>

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__ || UINTPTR_MAX != UINT64_MAX
#error "HIP, and so this library, is for little-endian 64-bit machines"
#endif

#define STUB_MAGIC "AMDGPUST"
#define PACK_MAGIC "AMDGPUPK"
#define FORMAT_VERSION 2
#define MOST_PACKS 64
#define MOST_BUNDLES 65536
#define NO_PACK UINT32_MAX

/* Bit N stands for the stub's pack N. */
typedef uint64_t pack_set;

/* Where a string starts, counted like every offset of the stub from its first byte. */
typedef uint32_t stub_string;

struct stub_table {
    uint32_t offset;
    uint32_t count;
};

struct stub {
    char magic[8];
    uint32_t version;
    uint32_t size;
    uint8_t id[16];
    stub_string relative_directory; /* from the cut file's directory */
    stub_string directory;          /* from the root */
    stub_string relative_debug_directory;
    stub_string debug_directory;
    struct stub_table bundles;
    struct stub_table packs;
    struct stub_table gpus;
    struct stub_table entries;
    pack_set for_other_gpus; /* the packs that a GPU which is not listed might use */
    uint64_t flags;          /* those that a loader does not know, it ignores */
};

enum { STUB_HAS_MANAGED_VARIABLES = 1, STUB_ON_DEMAND = 2, STUB_NEAR_GPUS = 4 };

/* From format 2 on, this follows struct stub. */
struct stub_more {
    struct stub_table places;  /* one for each pack */
    struct stub_table nears;   /* one for each GPU */
    struct stub_table exports; /* sorted addresses of 64 bits, as the file's symbols give them */
    stub_string remedy_if_missing; /* empty: install the pack's package */
    stub_string remedy_if_damaged; /* empty: reinstall it */
};

/* What a wrapper points to. Every later format keeps the first field, to find the version. */
struct stub_bundle {
    uint32_t own_offset;
    uint32_t first_entry;
    uint32_t entry_count;
    uint32_t frame; /* counts up from 0; a frame's bundles are unpacked together */
};

struct stub_pack {
    stub_string target;
    stub_string file;
    stub_string debug_file;
    stub_string package;
};

enum { PLACE_FILE, PLACE_INSIDE, PLACE_DROPPED };

struct stub_place {
    uint64_t offset, size; /* of a pack that is inside, which is after the stub */
    uint32_t place;
    uint32_t unused;
};

struct stub_gpu {
    stub_string target; /* rows that differ only in their version follow one another */
    uint32_t version;   /* KFD's gfx_target_version */
    pack_set usable;    /* the runtime would accept their code */
    pack_set unpack;    /* worth unpacking where this GPU is present */
};

/* A neighbour's code that may be offered under the GPU's own name. */
struct stub_near {
    pack_set packs;
    uint32_t their_machine, own_machine; /* the low byte of a code object's e_flags */
};

struct stub_entry {
    stub_string id;
    uint32_t pack; /* NO_PACK for the host's empty placeholder */
};

enum { PACK_PLAIN, PACK_ZSTD };

/* One pack_row for each of the stub's bundles follows it. From format 2 on, so do a count of 64
 * bits and that many pack_frames. In format 1 all the data is one frame. */
struct pack_header {
    char magic[8];
    uint32_t version;
    uint32_t checksum; /* Adler-32 of the rest of the header, and of the tables */
    uint8_t id[16];
    uint8_t digest[16]; /* for debgen check; zstd has a checksum of its own */
    char target[48];
    uint32_t method;
    uint32_t bundle_count;
    uint64_t data_offset;
    uint64_t stored_size;
    uint64_t size;
};

/* A code object within the unpacked data. Its size is 0 if the bundle has none. */
struct pack_row {
    uint64_t offset;
    uint64_t size;
};

/* It starts where the one before it ends. */
struct pack_frame {
    uint64_t stored_end;
    uint64_t end;      /* within the unpacked data */
    uint32_t checksum; /* Adler-32 of a plain frame */
    uint32_t unused;
};

#endif
