#include "near.h"

#include "missing.h"

#include <stdio.h>
#include <string.h>

static struct module *near_module_at(const void *caller)
{
    struct module *module = module_at(caller);
    return module && module->stub->flags & STUB_NEAR_GPUS ? module : NULL;
}

void near_rename(const void *caller, char *target, size_t size)
{
    const struct module *module = near_module_at(caller);

    if (!module)
        return;
    struct gpu gpu = gpu_named(module->stub, target);
    if (!gpu.near.packs)
        return;
    uint32_t pack = (uint32_t)__builtin_ctzll(gpu.near.packs);
    const char *neighbour = stub_text(module->stub, stub_pack(module->stub, pack)->target);
    snprintf(target, size, "%.*s%s", (int)strcspn(neighbour, ":"), neighbour,
             strchrnul(gpu.target, ':'));
}

uint8_t near_machine(const void *caller, uint8_t machine)
{
    struct module *module = near_module_at(caller);
    const struct gpus *devices = module ? module_devices(module) : NULL;
    int device = devices ? device_of(module->hip, NULL) : -1;

    if (device < 0 || (size_t)device >= devices->count)
        return 0;
    struct stub_near near = devices->list[device].near;
    return near.packs && near.their_machine == machine ? (uint8_t)near.own_machine : 0;
}
