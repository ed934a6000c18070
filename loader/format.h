/* The stub and the pack as they are stored: format 1, little-endian.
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
#define FORMAT_VERSION 1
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

#define STUB_HAS_MANAGED_VARIABLES 1

/* What a wrapper points to. Every later format keeps the first field, to find the version. */
struct stub_bundle {
    uint32_t own_offset;
    uint32_t first_entry;
    uint32_t entry_count;
    uint32_t unused;
};

struct stub_pack {
    stub_string target;
    stub_string file;
    stub_string debug_file;
    stub_string package;
};

struct stub_gpu {
    stub_string target; /* rows that differ only in their version follow one another */
    uint32_t version;   /* KFD's gfx_target_version */
    pack_set usable;    /* the runtime would accept their code */
    pack_set unpack;    /* worth unpacking where this GPU is present */
};

struct stub_entry {
    stub_string id;
    uint32_t pack; /* NO_PACK for the host's empty placeholder */
};

enum { PACK_PLAIN, PACK_ZSTD };

/* One pack_row for each of the stub's bundles follows it. */
struct pack_header {
    char magic[8];
    uint32_t version;
    uint32_t checksum; /* Adler-32 of the rest of the header, and of the rows */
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

#endif
