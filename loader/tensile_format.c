#include "tensile_format.h"

#include <stdint.h>
#include <string.h>
#include <zstd.h>
#include <zstd_errors.h>

#define HEADER_MARK "\x5a\x2a\x4d\x18"
#define HEADER_MAGIC "AMDGPUTF"
enum { VERSION = 1, LEFT_OUT = 1 };
#define MOST_PLAIN_BYTES (2ull << 30)

struct header {
    char mark[4];
    uint32_t size; /* of all that follows it in the header */
    char magic[8];
    uint32_t version, flags;
    /* The file's name and the remedy follow, each ended by a zero byte. */
};

static bool starts_with(const unsigned char *bytes, size_t size, const char *start)
{
    return size >= strlen(start) && memcmp(bytes, start, strlen(start)) == 0;
}

static bool looks_plain(const unsigned char *bytes, size_t size)
{
    if (starts_with(bytes, size, "\177ELF") || starts_with(bytes, size, "CCOB") ||
        starts_with(bytes, size, "__CLANG_OFFLOAD_BUNDLE__"))
        return true;
    /* An index is a map in MessagePack: a short one, or one with a length of 16 or 32 bits. */
    return size > 0 && ((bytes[0] & 0xf0) == 0x80 || bytes[0] == 0xde || bytes[0] == 0xdf);
}

struct tensile_file tensile_read(const unsigned char *bytes, size_t size)
{
    struct tensile_file file = {.form = TENSILE_DAMAGED};
    struct header header;

    if (size < sizeof header || !starts_with(bytes, size, HEADER_MARK)) {
        /* Damage to the first byte alone must not make a compressed file pass for an index. */
        bool has_magic = size >= sizeof header &&
                         starts_with(bytes + offsetof(struct header, magic), 8, HEADER_MAGIC);
        return (struct tensile_file){
            .form = looks_plain(bytes, size) && !has_magic ? TENSILE_PLAIN : TENSILE_DAMAGED};
    }
    memcpy(&header, bytes, sizeof header);
    if (memcmp(header.magic, HEADER_MAGIC, sizeof header.magic) != 0)
        return file;
    if (header.version != VERSION)
        return (struct tensile_file){.form = TENSILE_TOO_NEW};

    uint64_t end = (uint64_t)offsetof(struct header, magic) + header.size;
    if (end <= sizeof header || end > size || bytes[end - 1] != '\0')
        return file;
    const char *name = (const char *)bytes + sizeof header;
    const char *remedy = name + strlen(name) + 1;
    if (remedy >= (const char *)bytes + end)
        return file;
    file.remedy = remedy;
    if (header.flags == LEFT_OUT) {
        file.form = TENSILE_LEFT_OUT;
        return file;
    }

    file.frame = bytes + end;
    file.frame_size = size - (size_t)end;
    /* zstd's values for "unknown" and "error" lie above the limit too. */
    unsigned long long plain_size = ZSTD_getFrameContentSize(file.frame, file.frame_size);
    if (header.flags == 0 && plain_size > 0 && plain_size <= MOST_PLAIN_BYTES) {
        file.form = TENSILE_COMPRESSED;
        file.plain_size = (size_t)plain_size;
    }
    return file;
}

/* In one call zstd needs no window of its own, and it checks the frame's checksum. */
enum tensile_unpacking tensile_unpack(const struct tensile_file *file, void *plain)
{
    size_t result = ZSTD_decompress(plain, file->plain_size, file->frame, file->frame_size);

    if (result == file->plain_size)
        return TENSILE_UNPACKED;
    bool no_memory = ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation;
    return no_memory ? TENSILE_NO_MEMORY : TENSILE_BAD_FRAME;
}
