#include "register.h"

#include "missing.h"
#include "watch.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>

/* Call with module->joining held, as for the next function. */
static void join_frame(struct module *module, uint32_t number, const struct gpus *gpus)
{
    struct joined *frame = &module->frames[number];

    if (!gpus || !join(frame, &module->store, number, gpus))
        module_has_no_memory(module->file);
    /* A GPU that is left with no entry would take the others down, so it is worth starting HIP
     * early to learn which there really are. */
    if (frame->is_crowded && gpus->guessed && (gpus = module_devices(module))) {
        join_release(frame);
        if (!join(frame, &module->store, number, gpus))
            module_has_no_memory(module->file);
    }
}

/* Without `devices`, HIP may not have started, and must not be asked. */
static void pass_on_bundle(struct module *module, struct bundle *bundle, const struct gpus *devices)
{
    uint32_t number = (uint32_t)(bundle - module->bundles);
    uint32_t frame = stub_bundle(module->stub, number)->frame;

    if (bundle->handle)
        return;
    if (!module->frames[frame].headers) {
        if (!devices && !module->expected)
            module->expected = gpus_expected(module->stub);
        join_frame(module, frame, devices ? devices : module->expected);
    }
    bundle->wrapper.bundle = joined_bundle(&module->frames[frame], number);
    bundle->handle = module->hip->__hipRegisterFatBinary(&bundle->wrapper);
}

/* Gives the runtime's handle. */
static void *pass_on_at_load(struct module *module, struct bundle *bundle)
{
    int saved_errno = errno;
    uint32_t number = (uint32_t)(bundle - module->bundles);

    pthread_mutex_lock(&module->joining);
    bool is_new = !bundle->handle;
    pass_on_bundle(module, bundle, NULL);
    bool has_filler = module->frames[stub_bundle(module->stub, number)->frame].has_filler;
    bool start_watching = is_new && !module->watches_dependants && lacks_a_pack(module, number);
    module->watches_dependants |= start_watching;
    pthread_mutex_unlock(&module->joining);

    /* A file that was not cut may launch these kernels by itself, and drop HIP's error. */
    if (start_watching)
        rebind_dependants(&module->loaded, watcher_of);

    /* To unregister a managed variable, HIP 5 loads its code on every GPU, and aborts if one has
     * none. A file that stays loaded need not be unregistered. */
    if (has_filler && module->stub->flags & STUB_HAS_MANAGED_VARIABLES && !module->permanent) {
        const char *name = module->loaded.name;
        module->permanent = !*name || dlopen(name, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
    }
    errno = saved_errno;
    return bundle->handle;
}

/* The compiler passes nothing else that HIP reads. */
static void pass_on_symbol(const struct hip *hip, void *handle, const struct symbol *symbol)
{
    if (symbol->is_variable)
        hip->__hipRegisterVar(handle, symbol->address, symbol->name, symbol->name,
                              symbol->is_external, symbol->size, symbol->is_constant, 0);
    else
        hip->__hipRegisterFunction(handle, symbol->address, symbol->name, symbol->name, -1U, NULL,
                                   NULL, NULL, NULL, NULL);
}

void register_on_demand(struct module *module, const struct symbol *symbol,
                        const struct gpus *devices)
{
    struct bundle *bundle = &module->bundles[symbol->bundle];

    if (!symbol->held_back || !module_release_symbol(module, symbol->address))
        return;
    pass_on_bundle(module, bundle, devices);
    pass_on_symbol(module->hip, bundle->handle, symbol);
}

/* Where a symbol's registration goes. `hip` is NULL if it is held back. */
struct recipient {
    const struct hip *hip;
    void *handle;
};

static bool is_exported(const struct module *module, const void *symbol)
{
    uintptr_t address = (uintptr_t)symbol;
    bool elsewhere = address < module->loaded.start || address >= module->loaded.end;

    return stub_exports(module->stub, address - module->loaded.base, elsewhere);
}

static struct recipient note(void *handle, struct symbol symbol, bool can_wait, const void *caller)
{
    struct module *module;
    struct bundle *bundle = module_bundle(handle, &module);

    if (!bundle)
        return (struct recipient){runtime_at(caller), handle};
    symbol.bundle = (uint32_t)(bundle - module->bundles);
    /* Another file would use an exported one without passing through here. */
    symbol.held_back = can_wait && module->on_demand && !is_exported(module, symbol.address);
    module_add_symbol(module, symbol);
    if (symbol.held_back)
        return (struct recipient){0};
    return (struct recipient){module->hip, pass_on_at_load(module, bundle)};
}

#define DEFINE(result, name, ...) \
    EXPORTED result amdgpu_packs_##name(__VA_ARGS__); \
    result amdgpu_packs_##name(__VA_ARGS__)

DEFINE(void *, hipRegisterFatBinary, const struct hip_wrapper *wrapper)
{
    int saved_errno = errno;
    struct module *module;
    struct bundle *bundle = module_register(wrapper, &module);

    errno = saved_errno;
    if (!module->on_demand)
        pass_on_at_load(module, bundle);
    return module_handle(module, bundle);
}

DEFINE(void, hipUnregisterFatBinary, void *handle)
{
    struct module *module;
    struct bundle *bundle = module_bundle(handle, &module);

    if (!bundle) {
        const struct hip *hip = runtime_at(CALLER);
        if (hip)
            hip->__hipUnregisterFatBinary(handle);
        return;
    }
    if (module_unregister(module, bundle) && bundle->handle) {
        module->hip->__hipUnregisterFatBinary(bundle->handle);
        bundle->handle = NULL;
    }
    module_let_go(module);
}

DEFINE(void, hipRegisterFunction, void *handle, const void *kernel, const char *function,
       const char *name, unsigned limit, void *thread, void *block, void *block_size,
       void *grid_size, void *warp_size)
{
    struct recipient to =
        note(handle, (struct symbol){.address = kernel, .name = name}, true, CALLER);

    if (to.hip)
        to.hip->__hipRegisterFunction(to.handle, kernel, function, name, limit, thread, block,
                                      block_size, grid_size, warp_size);
}

DEFINE(void, hipRegisterVar, void *handle, const void *variable, const char *host_name,
       const char *name, int external, size_t size, int constant, int global)
{
    struct symbol symbol = {
        .address = variable,
        .name = name,
        .size = size,
        .is_variable = true,
        .is_external = external,
        .is_constant = constant,
    };
    struct recipient to = note(handle, symbol, true, CALLER);

    if (to.hip)
        to.hip->__hipRegisterVar(to.handle, variable, host_name, name, external, size, constant,
                                 global);
}

/* Host code uses the next three kinds with no call that the loader would see. */
static struct recipient note_at_load(void *handle, const void *variable, const void *caller)
{
    return note(handle, (struct symbol){.address = variable, .is_variable = true}, false, caller);
}

DEFINE(void, hipRegisterManagedVar, void *handle, void *pointer, void *initial, const char *name,
       size_t size, unsigned alignment)
{
    struct recipient to = note_at_load(handle, pointer, CALLER);

    if (to.hip)
        to.hip->__hipRegisterManagedVar(to.handle, pointer, initial, name, size, alignment);
}

DEFINE(void, hipRegisterSurface, void *handle, void *surface, const char *host_name,
       const char *name, int type, int external)
{
    struct recipient to = note_at_load(handle, surface, CALLER);

    if (to.hip)
        to.hip->__hipRegisterSurface(to.handle, surface, host_name, name, type, external);
}

DEFINE(void, hipRegisterTexture, void *handle, void *texture, const char *host_name,
       const char *name, int type, int normalised, int external)
{
    struct recipient to = note_at_load(handle, texture, CALLER);

    if (to.hip)
        to.hip->__hipRegisterTexture(to.handle, texture, host_name, name, type, normalised,
                                     external);
}
