/* fuzz FILE ROUNDS SEED: damage a compressed Tensile file, and read it as the loader does.
 * Prints how often it unpacked and how often it was refused. Whatever unpacks must be unchanged. */
#include "tensile_format.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST = 1 << 20, HEADER = 96 };

static unsigned char original[MOST], expected[MOST];

static size_t below(size_t limit)
{
    return (size_t)rand() % limit;
}

/* 1 if it unpacks to the expected bytes, 0 if it is refused, and -1 if it gives others. */
static int try_reading(const unsigned char *bytes, size_t size, size_t expected_size)
{
    struct tensile_file file = tensile_read(bytes, size);

    if (file.remedy && strlen(file.remedy) >= size)
        return -1;
    if (file.form != TENSILE_COMPRESSED || file.plain_size > MOST)
        return 0;
    unsigned char *plain = malloc(file.plain_size);
    int result = 0;
    if (tensile_unpack(&file, plain) == TENSILE_UNPACKED)
        result =
            file.plain_size == expected_size && !memcmp(plain, expected, expected_size) ? 1 : -1;
    free(plain);
    return result;
}

int main(int count, char **arguments)
{
    FILE *input = count == 4 ? fopen(arguments[1], "rb") : NULL;
    if (!input)
        return 2;
    size_t size = fread(original, 1, MOST, input);
    struct tensile_file sound = tensile_read(original, size);
    if (sound.form != TENSILE_COMPRESSED || tensile_unpack(&sound, expected) != TENSILE_UNPACKED)
        return 2;

    long outcomes[2] = {0, 0};
    srand((unsigned)strtol(arguments[3], NULL, 10));
    for (long round = strtol(arguments[2], NULL, 10); round > 0; round--) {
        size_t length = 1 + (below(4) ? size - 1 : below(below(2) ? HEADER : size));
        /* Its own allocation, so that ASan sees any read past the end. */
        unsigned char *copy = memcpy(malloc(length), original, length);
        for (size_t changes = below(4); changes > 0; changes--)
            copy[below(below(2) && length > HEADER ? HEADER : length)] = (unsigned char)rand();
        int result = try_reading(copy, length, sound.plain_size);
        free(copy);
        if (result < 0)
            return 1;
        outcomes[result]++;
    }
    printf("%ld %ld\n", outcomes[1], outcomes[0]);
    return fclose(input);
}
