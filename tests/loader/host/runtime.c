/* Stands in for libamdhip64 where a test needs only to see what the loader hands over.
 * For each bundle it prints one line of TARGET=SUM, where SUM is that of the code's bytes. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifndef HIP
#define HIP 6
#endif

enum { E_FLAGS = 48, GFX700 = 0x22 };

struct wrapper {
    uint32_t magic, version;
    const unsigned char *bundle;
};

/* Where the mapping that holds this address ends, or 0 if /proc does not tell. */
static uintptr_t end_of_mapping(const void *address)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    uintptr_t start, end, found = 0;

    while (maps && fscanf(maps, "%lx-%lx%*[^\n]", &start, &end) == 2)
        if (start <= (uintptr_t)address && (uintptr_t)address < end)
            found = end;
    if (maps)
        fclose(maps);
    return found;
}

/* $DEVICE is the one GPU that it has. */
int hipGetDeviceCount(int *count)
{
    *count = getenv("DEVICE") != NULL;
    return 0;
}

int hipGetDeviceProperties(char *properties, int device)
{
    enum { GCN_ARCH_NAME = 396 };
    snprintf(properties + GCN_ARCH_NAME, 256, "%s", getenv("DEVICE"));
    return device;
}

const char *hipGetErrorName(int error)
{
    return error ? "some error" : "hipSuccess";
}

void *__hipRegisterFatBinary(const struct wrapper *wrapper)
{
    const unsigned char *row = wrapper->bundle + 32;
    uint64_t count, fields[3];
    uintptr_t end = end_of_mapping(wrapper->bundle);

    if (getenv("SAY_WHICH"))
        printf("hip=%d ", HIP);
    memcpy(&count, row - sizeof count, sizeof count);
    for (; count--; row += sizeof fields + fields[2]) {
        memcpy(fields, row, sizeof fields);
        const unsigned char *code = wrapper->bundle + fields[0];
        /* As some versions of HIP do, it refuses code that is not in its header's mapping. */
        if (end && (uintptr_t)code + fields[1] > end)
            abort();
        unsigned long sum = 0;
        for (uint64_t n = 0; n < fields[1]; n++)
            sum = sum * 31 + code[n];
        if (!fields[1])
            continue;
        size_t prefix = strlen("hipv4-amdgcn-amd-amdhsa--");
        printf("%.*s=", (int)(fields[2] - prefix), (const char *)row + sizeof fields + prefix);
        if (code[E_FLAGS] == GFX700)
            printf("filler ");
        else
            printf("%lx ", sum);
    }
    printf("\n");
    return (void *)wrapper;
}

void __hipUnregisterFatBinary(void *handle)
{
    (void)handle;
}
