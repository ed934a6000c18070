#include "missing.h"

#include "say.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int device_of(const struct hip *hip, void *stream)
{
    int number;

    /* The lowest values name the current device's default streams. */
    if ((uintptr_t)stream > 2 && hip->hipGetStreamDeviceId)
        return hip->hipGetStreamDeviceId(stream);
    return hip->hipGetDevice && hip->hipGetDevice(&number) == HIP_SUCCESS ? number : -1;
}

static const struct joined *frame_of(const struct module *module, uint32_t bundle)
{
    return &module->frames[stub_bundle(module->stub, bundle)->frame];
}

/* The packs that would give the GPU its code for this bundle. */
static pack_set packs_needed(const struct module *module, uint32_t bundle, const struct gpu *gpu)
{
    return stub_packs_of(module->stub, bundle) & (gpu->best | gpu->near.packs);
}

static bool bundle_lacks_code(const struct module *module, uint32_t bundle, const struct gpu *gpu)
{
    pack_set packs = stub_packs_of(module->stub, bundle);

    if (frame_of(module, bundle)->headers)
        return !(packs & joined_for(frame_of(module, bundle), gpu));
    /* It is still held back, so go by what it would get. */
    for (uint32_t n = 0; n < module->stub->packs.count; n++)
        if (packs_needed(module, bundle, gpu) & pack_bit(n) && store_find(&module->store, n))
            return false;
    return true;
}

/* This bundle, or the first, that the GPU has no code in. ANY_BUNDLE if there is none. */
static uint32_t first_without_code(const struct module *module, uint32_t bundle,
                                   const struct gpu *gpu)
{
    if (bundle != ANY_BUNDLE)
        return bundle_lacks_code(module, bundle, gpu) ? bundle : ANY_BUNDLE;
    for (uint32_t n = 0; n < module->stub->bundles.count; n++)
        if (stub_packs_of(module->stub, n) && bundle_lacks_code(module, n, gpu))
            return n;
    return ANY_BUNDLE;
}

bool lacks_code(const struct module *module, uint32_t bundle, const struct gpu *gpu)
{
    return first_without_code(module, bundle, gpu) != ANY_BUNDLE;
}

bool lacks_a_pack(const struct module *module, uint32_t bundle)
{
    for (size_t n = 0; module->expected && n < module->expected->count; n++) {
        const struct gpu *gpu = &module->expected->list[n];
        if (packs_needed(module, bundle, gpu) && bundle_lacks_code(module, bundle, gpu))
            return true;
    }
    return false;
}

/* Why a pack was not used, and what to do. The remedy may end in the package's name. */
struct explanation {
    const char *cause, *remedy, *package;
};

static struct explanation with_remedy(const struct stub *stub, uint32_t pack, const char *cause,
                                      bool damaged)
{
    const char *own = stub_remedy(stub, damaged);

    if (own)
        return (struct explanation){cause, own, ""};
    return (struct explanation){cause, damaged ? "reinstall " : "install ",
                                stub_text(stub, stub_pack(stub, pack)->package)};
}

static struct explanation explain(const struct module *module, uint32_t bundle, uint32_t pack)
{
    const struct stub *stub = module->stub;
    const struct stored_pack *stored = &module->store.packs[pack];
    const struct copy *last = stored->count ? &stored->copies[stored->count - 1] : NULL;

    if (stub_place(stub, pack).place == PLACE_DROPPED)
        return with_remedy(stub, pack, "it was left out to save space;", !stub_remedy(stub, false));
    if (!last && !store_is_in_place(&module->store))
        return with_remedy(stub, pack,
                           "the file was moved or linked away from its packs; use it where it "
                           "belongs, or else",
                           false);
    if (!last)
        return with_remedy(stub, pack, "it is not installed;", false);
    if (frame_of(module, bundle)->no_memory & pack_bit(pack) || last->fault == NO_MEMORY)
        return (struct explanation){"there was not enough memory;", "free some", ""};
    if (store_find(&module->store, pack))
        return (struct explanation){"that GPU was not there when the file was loaded;",
                                    "load the driver and set any HSA_OVERRIDE_GFX_VERSION before "
                                    "starting the program",
                                    ""};
    if (!last->pack.bytes)
        return with_remedy(stub, pack, "its pack cannot be read; mend that, or else", true);
    return with_remedy(stub, pack, "its pack is not usable;", true);
}

static int hex_digit(char digit)
{
    return digit >= 'a' ? digit - 'a' + 10 : digit - '0';
}

/* As HSA_OVERRIDE_GFX_VERSION has it: 9.0.10 for gfx90a:xnack-. */
static void write_version(char *to, size_t size, const char *target)
{
    int length = (int)strcspn(target, ":");

    if (length < 6)
        snprintf(to, size, "%s", target);
    else
        snprintf(to, size, "%.*s.%d.%d", length - 5, target + 3, hex_digit(target[length - 2]),
                 hex_digit(target[length - 1]));
}

static void say_why(struct module *module, uint32_t bundle, int device, const struct gpu *gpu)
{
    pack_set needed = packs_needed(module, bundle, gpu);
    pack_set override = stub_packs_of(module->stub, bundle) & gpu->override;

    if (needed) {
        struct explanation why = explain(module, bundle, (uint32_t)__builtin_ctzll(needed));
        say("%s lacks its code for GPU %d (%s, %s): %s %s%s", module->file, device, gpu->product,
            gpu->target, why.cause, why.remedy, why.package);
    } else if (override) {
        const struct stub_pack *pack = stub_pack(module->stub, (uint32_t)__builtin_ctzll(override));
        const char *target = stub_text(module->stub, pack->target);
        char version[32];
        write_version(version, sizeof version, target);
        say("%s was built without code for GPU %d (%s, %s); to run its code for %s there, set "
            "HSA_OVERRIDE_GFX_VERSION=%s",
            module->file, device, gpu->product, gpu->target, target, version);
    } else {
        say("%s was built without code for GPU %d (%s, %s), so its kernels cannot run there",
            module->file, device, gpu->product, gpu->target);
    }
}

static bool must_stop(bool loses_work)
{
    const char *value = getenv("AMDGPU_PACKS_RETURN_ERRORS");
    return loses_work && !(value && strcmp(value, "1") == 0);
}

/* A program that goes on gets one line for each file and device. */
static bool is_first_time(struct module *module, int device)
{
    uint64_t bit = (uint64_t)1 << (device % 64);
    return !(atomic_fetch_or(&module->told, bit) & bit);
}

void report_missing_code(struct module *module, uint32_t bundle, int device, bool loses_work)
{
    const struct gpu *gpu = &module_devices(module)->list[device];
    bool stop = must_stop(loses_work);

    if (is_first_time(module, device) || stop)
        say_why(module, first_without_code(module, bundle, gpu), device, gpu);
    if (stop)
        give_up();
}

void report_refused_code(struct module *module, int device, int status, bool loses_work)
{
    const struct gpu *gpu = &module_devices(module)->list[device];
    bool stop = must_stop(loses_work);

    if (is_first_time(module, device) || stop)
        say("HIP did not load the code of %s for GPU %d (%s, %s), with error %d; "
            "`debgen doctor %s` may tell why",
            module->file, device, gpu->product, gpu->target, status, module->file);
    if (stop)
        give_up();
}

void stop_if_a_pack_is_missing(struct module *module)
{
    const struct gpus *devices = module ? module_devices(module) : NULL;
    int device = devices ? device_of(module->hip, NULL) : -1;

    if (device < 0 || (size_t)device >= devices->count)
        return;
    pthread_mutex_lock(&module->joining);
    if (lacks_code(module, ANY_BUNDLE, &devices->list[device]))
        report_missing_code(module, ANY_BUNDLE, device, true);
    pthread_mutex_unlock(&module->joining);
}
