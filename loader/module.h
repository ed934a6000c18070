/* The cut files that are loaded. Each is added when its first bundle is registered, and released
 * when its last one is unregistered. */
#ifndef PACKS_MODULE_H
#define PACKS_MODULE_H

#include "join.h"
#include "symbols.h"

#include <pthread.h>
#include <stdatomic.h>

#define EXPORTED __attribute__((visibility("default")))
#define CALLER __builtin_return_address(0)

struct bundle {
    struct hip_wrapper wrapper;
    void *handle;   /* the runtime's; NULL while the bundle is held back */
    unsigned count; /* of the file's registrations: with -fgpu-rdc several lead to one bundle */
};

struct module {
    /* These are fixed. */
    struct loaded_file loaded;
    char *file; /* its resolved path */
    const struct hip *hip;
    const struct stub *stub;
    bool on_demand;

    /* The list's lock guards these, and each bundle's count. */
    struct module *next;
    struct symbols symbols;
    struct bundle *latest;
    unsigned registered, holders;
    bool permanent; /* it is never unregistered, nor unloaded */

    /* This lock guards the store, the frames and the bundles' handles. It is held during calls
     * into HIP, so a thread may take the list's lock while it has this one, but not the reverse. */
    pthread_mutex_t joining;
    struct store store;
    struct gpus *expected;
    struct joined *frames;
    bool watches_dependants;

    _Atomic(struct gpus *) devices;
    _Atomic uint64_t told; /* the devices, as bits, that the user has had a line about */
    struct bundle bundles[];
};

/* The runtime of all modules. NULL if there is no module, or more than one runtime. */
extern _Atomic(const struct hip *) only_runtime;

/* The module that holds this address, or NULL. It stays valid while the file is loaded. */
struct module *module_at(const void *address);

/* The runtime of the loaded file, cut or not, that holds this address, or NULL. */
const struct hip *runtime_at(const void *address);

/* HIP's devices, or NULL if it has none. This starts HIP. */
const struct gpus *module_devices(struct module *module);

/* Count one registration of the bundle that this wrapper leads to. Its module is added if new. */
struct bundle *module_register(const struct hip_wrapper *wrapper, struct module **module);

/* What the file gets for a bundle, and passes back with each of its kernels. */
void *module_handle(const struct module *module, struct bundle *bundle);

/* The bundle that has such a handle, or NULL. */
struct bundle *module_bundle(const void *handle, struct module **module);

/* Undo module_register(). Gives whether to tell HIP. Call module_let_go() afterwards. */
bool module_unregister(struct module *module, struct bundle *bundle);

void module_add_symbol(struct module *module, struct symbol symbol);

/* The module that registered this address first, and a copy of its record; or NULL. The module
 * stays valid until module_let_go(), even if another thread unloads the file. */
struct module *module_hold(const void *address, struct symbol *symbol);
void module_let_go(struct module *module);

/* Whether this symbol of the module was held back. It is not from now on. */
bool module_release_symbol(struct module *module, const void *address);

/* End the process, for going on would lose the kernels without a word. */
_Noreturn void module_has_no_memory(const char *file);

/* Kernels and variables that HIP knows and that every device has code for. A call that names one
 * takes no lock. One that has lost its place to another is just checked again. */
#define READY_COUNT 4096
extern _Atomic(const void *) ready[READY_COUNT];

static inline _Atomic(const void *) *ready_slot(const void *address)
{
    return &ready[(uintptr_t)address / sizeof(void *) % READY_COUNT];
}

#endif
