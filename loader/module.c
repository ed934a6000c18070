#include "module.h"

#include "say.h"

#include <stdlib.h>
#include <string.h>

_Atomic(const struct hip *) only_runtime;
_Atomic(const void *) ready[READY_COUNT];

/* It is never held during a call into HIP or the dynamic linker, which have locks of their own. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct module *modules; /* the newest first */

static void lock_list(void)
{
    pthread_mutex_lock(&lock);
}

static void unlock_list(void)
{
    pthread_mutex_unlock(&lock);
}

/* The threads that held these locks are not in the child. */
static void unlock_in_child(void)
{
    for (struct module *module = modules; module; module = module->next)
        module->joining = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    unlock_list();
}

__attribute__((constructor)) static void prepare_for_forks(void)
{
    pthread_atfork(lock_list, unlock_list, unlock_in_child);
}

struct module *module_at(const void *address)
{
    lock_list();
    struct module *module = modules;
    while (module &&
           ((uintptr_t)address < module->loaded.start || (uintptr_t)address >= module->loaded.end))
        module = module->next;
    unlock_list();
    return module;
}

const struct hip *runtime_at(const void *address)
{
    const struct module *module = module_at(address);
    if (module)
        return module->hip;
    struct loaded_file file = file_at(address);
    return file.name ? hip_of(&file) : NULL;
}

const struct gpus *module_devices(struct module *module)
{
    struct gpus *known = atomic_load(&module->devices);

    if (known)
        return known;
    struct gpus *found = gpus_of_runtime(module->stub, module->hip);
    if (atomic_compare_exchange_strong(&module->devices, &known, found))
        return found;
    free(found);
    return known;
}

/* Call with the lock held. Addresses may mean something else now. */
static void list_has_changed(void)
{
    const struct hip *only = modules ? modules->hip : NULL;

    for (const struct module *module = modules; module; module = module->next)
        if (module->hip != only)
            only = NULL;
    atomic_store(&only_runtime, only);
    for (size_t n = 0; n < READY_COUNT; n++)
        if (atomic_load_explicit(&ready[n], memory_order_relaxed))
            atomic_store(&ready[n], NULL);
}

/* HIP's constructors cannot fail, and going on would lose the kernels without a word. */
static _Noreturn void cannot_load(const char *file, const char *fault)
{
    say("%s: %s", file, fault);
    give_up();
}

void module_has_no_memory(const char *file)
{
    cannot_load(file, "there is not enough memory for its GPU code");
}

/* With this setting, a user asks HIP to load all code at the start. */
static bool loading_is_deferred(void)
{
    const char *value = getenv("HIP_ENABLE_DEFERRED_LOADING");
    return !value || strcmp(value, "0") != 0;
}

static struct module *new_module(const char *record)
{
    struct loaded_file loaded = file_at(record);
    const char *fault;

    if (!loaded.name)
        cannot_load("a cut file", "the table of its GPU code is damaged");
    char *file = file_resolved(&loaded);
    if (!file)
        module_has_no_memory(file_as_named(&loaded));
    const struct stub *stub = stub_find(record, loaded.segment_start, loaded.segment_end, &fault);
    if (!stub)
        cannot_load(file, fault);
    const struct hip *hip = hip_of(&loaded);
    if (!hip)
        cannot_load(file, "no HIP runtime is loaded");
    bind_to_this_loader(&loaded);

    struct module *module =
        calloc(1, sizeof *module + stub->bundles.count * sizeof *module->bundles);
    if (!module)
        module_has_no_memory(file);
    module->loaded = loaded;
    module->file = file;
    module->hip = hip;
    module->stub = stub;
    module->on_demand = stub->flags & STUB_ON_DEMAND && loading_is_deferred();
    module->joining = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    module->frames = calloc(stub_frame_count(stub), sizeof *module->frames);
    if (!module->frames || !store_open(&module->store, stub, file, file_as_named(&loaded)))
        module_has_no_memory(file);
    return module;
}

static void free_module(struct module *module)
{
    for (uint32_t n = 0; n < stub_frame_count(module->stub); n++)
        join_release(&module->frames[n]);
    store_close(&module->store);
    symbols_free(&module->symbols);
    free(module->frames);
    free(module->expected);
    free(module->devices);
    free(module->file);
    free(module);
}

/* The constructors of one file run in one thread, so two threads never add the same module. */
struct bundle *module_register(const struct hip_wrapper *wrapper, struct module **result)
{
    struct module *known = module_at(wrapper->bundle);
    struct module *module = known ? known : new_module(wrapper->bundle);
    uint32_t number;

    if (!stub_bundle_number(module->stub, wrapper->bundle, &number))
        cannot_load(module->file, "the table of its GPU code is damaged; reinstall it");
    struct bundle *bundle = &module->bundles[number];

    lock_list();
    if (!known) {
        module->next = modules;
        modules = module;
        list_has_changed();
    }
    if (!bundle->count++)
        bundle->wrapper = *wrapper;
    module->registered++;
    module->latest = bundle;
    unlock_list();
    *result = module;
    return bundle;
}

/* A file of format 1 hands its handles straight to HIP, so they must be the runtime's own. */
void *module_handle(const struct module *module, struct bundle *bundle)
{
    return module->on_demand ? bundle : bundle->handle;
}

static struct bundle *bundle_in(struct module *module, const void *handle)
{
    struct bundle *first = module->bundles, *end = first + module->stub->bundles.count;

    if (module->on_demand)
        return (uintptr_t)first <= (uintptr_t)handle && (uintptr_t)handle < (uintptr_t)end
                   ? (struct bundle *)handle
                   : NULL;
    /* A constructor registers its kernels right after its bundle. */
    if (module->latest->count && module->latest->handle == handle)
        return module->latest;
    for (struct bundle *bundle = first; bundle < end; bundle++)
        if (bundle->count && bundle->handle == handle)
            return bundle;
    return NULL;
}

struct bundle *module_bundle(const void *handle, struct module **result)
{
    struct bundle *bundle = NULL;

    lock_list();
    for (struct module *module = modules; module && !bundle; module = module->next) {
        bundle = bundle_in(module, handle);
        *result = module;
    }
    unlock_list();
    return bundle;
}

bool module_unregister(struct module *module, struct bundle *bundle)
{
    lock_list();
    module->holders++;
    bool is_last = !--bundle->count && !module->permanent;
    if (!--module->registered && !module->permanent) {
        struct module **link = &modules;
        while (*link != module)
            link = &(*link)->next;
        *link = module->next;
        list_has_changed();
    }
    unlock_list();
    return is_last;
}

void module_add_symbol(struct module *module, struct symbol symbol)
{
    _Atomic(const void *) *slot = ready_slot(symbol.address);

    lock_list();
    bool added = symbols_add(&module->symbols, symbol);
    unlock_list();
    if (!added)
        module_has_no_memory(module->file);
    if (atomic_load_explicit(slot, memory_order_relaxed) == symbol.address)
        atomic_store(slot, NULL);
}

/* Where several files have a template's kernel, they may all register it under one address. */
struct module *module_hold(const void *address, struct symbol *result)
{
    struct module *oldest = NULL;

    lock_list();
    for (struct module *module = modules; module; module = module->next) {
        const struct symbol *symbol = symbols_find(&module->symbols, address);
        if (symbol) {
            oldest = module;
            *result = *symbol;
        }
    }
    if (oldest)
        oldest->holders++;
    unlock_list();
    return oldest;
}

void module_let_go(struct module *module)
{
    lock_list();
    bool finished = !--module->holders && !module->registered && !module->permanent;
    unlock_list();
    if (finished)
        free_module(module);
}

bool module_release_symbol(struct module *module, const void *address)
{
    lock_list();
    struct symbol *symbol = symbols_find(&module->symbols, address);
    bool was_held_back = symbol && symbol->held_back && module->bundles[symbol->bundle].count;
    if (was_held_back)
        symbol->held_back = false;
    unlock_list();
    return was_held_back;
}
