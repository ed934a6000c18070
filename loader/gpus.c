#include "gpus.h"

#include "machine.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static pack_set all_packs(const struct stub *stub)
{
    return stub->packs.count == MOST_PACKS ? ~(pack_set)0 : pack_bit(stub->packs.count) - 1;
}

static bool near_gpus_are_off(void)
{
    const char *value = getenv("AMDGPU_PACKS_NEAR");
    return value && strcmp(value, "0") == 0;
}

static struct gpu gpu_of_row(const struct stub *stub, uint32_t number)
{
    const struct stub_gpu *row = stub_gpu(stub, number);
    struct gpu gpu = {
        .usable = row->usable & all_packs(stub),
        .best = row->unpack & row->usable & all_packs(stub),
        .override = row->unpack & ~row->usable & all_packs(stub),
        .near = stub_near(stub, number),
    };

    gpu.near.packs &= all_packs(stub);
    if (gpu.near.packs && near_gpus_are_off())
        gpu.near.packs = 0;
    snprintf(gpu.target, sizeof gpu.target, "%s", stub_text(stub, row->target));
    return gpu;
}

/* Whether a device such as gfx90a:sramecc+:xnack- is of a kind such as gfx90a:xnack-. */
static bool is_of_kind(const char *device, const char *kind)
{
    size_t length = strcspn(kind, ":");

    if (strcspn(device, ":") != length || strncmp(device, kind, length) != 0)
        return false;
    for (const char *feature = kind + length; *feature; feature += length) {
        length = 1 + strcspn(feature + 1, ":");
        if (!memmem(device, strlen(device), feature, length))
            return false;
    }
    return true;
}

struct gpu gpu_named(const struct stub *stub, const char *target)
{
    /* A GPU that the stub does not list can use generic code at most. */
    pack_set generic = stub_packs_for_other(stub, target);
    struct gpu gpu = {.usable = generic, .best = generic};

    for (uint32_t n = 0; n < stub->gpus.count; n++) {
        if (is_of_kind(target, stub_text(stub, stub_gpu(stub, n)->target))) {
            gpu = gpu_of_row(stub, n);
            break;
        }
    }
    snprintf(gpu.target, sizeof gpu.target, "%.127s", target);
    return gpu;
}

static bool stub_lists(const struct stub *stub, uint32_t version)
{
    for (uint32_t n = 0; n < stub->gpus.count; n++)
        if (stub_gpu(stub, n)->version == version)
            return true;
    return false;
}

struct gpus *gpus_expected(const struct stub *stub)
{
    struct machine machine = machine_read();
    struct gpus *gpus =
        calloc(1, sizeof *gpus + (stub->gpus.count + MOST_KINDS) * sizeof *gpus->list);

    if (!gpus)
        return NULL;
    gpus->guessed = !machine.known;
    gpus->wanted = machine.known ? 0 : all_packs(stub);
    for (uint32_t n = 0; n < stub->gpus.count; n++) {
        bool present = machine_has(&machine, stub_gpu(stub, n)->version);
        /* With no GPU so far, the driver may yet be loaded before HIP starts. */
        if (!present && machine.known && machine.count)
            continue;
        struct gpu gpu = gpu_of_row(stub, n);
        /* The usual override counts too, since a program can set it after the file is loaded. */
        if (present)
            gpus->wanted |= gpu.best | gpu.override;
        else
            gpu.near.packs = 0;
        gpus->list[gpus->count++] = gpu;
    }
    for (unsigned n = 0; n < machine.count; n++) {
        uint32_t version = machine.versions[n];
        char target[32];
        if (stub_lists(stub, version))
            continue;
        snprintf(target, sizeof target, "gfx%u%x%x", version / 10000, version / 100 % 100,
                 version % 100);
        gpus->list[gpus->count] = gpu_named(stub, target);
        gpus->wanted |= gpus->list[gpus->count++].best;
    }
    return gpus;
}

struct gpus *gpus_of_runtime(const struct stub *stub, const struct hip *hip)
{
    int count = 0;

    if (!hip->hipGetDeviceCount || !hip->hipGetDeviceProperties || hip->hipGetDeviceCount(&count) ||
        count <= 0)
        return NULL;
    struct gpus *gpus = calloc(1, sizeof *gpus + (size_t)count * sizeof *gpus->list);
    for (int n = 0; gpus && n < count; n++) {
        struct hip_properties device = {0};
        if (hip->hipGetDeviceProperties(&device, n)) {
            free(gpus);
            return NULL;
        }
        struct gpu *gpu = &gpus->list[gpus->count++];
        *gpu = gpu_named(stub, device.target);
        snprintf(gpu->product, sizeof gpu->product, "%.63s", device.name);
        gpus->wanted |= gpu->best;
    }
    return gpus;
}
