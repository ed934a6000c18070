#include "use.h"

#include "missing.h"
#include "register.h"

#include <errno.h>

static bool loses_work(struct use use)
{
    return use.purpose == TO_RUN || use.purpose == TO_COPY;
}

/* Code written with <<<>>> learns of a failure from hipGetLastError(). A launch of no kernel sets
 * that to the error that a fat file with no such code gives. */
static int fail(const struct hip *hip)
{
    if (hip->hipLaunchKernel)
        hip->hipLaunchKernel(NULL, (dim3){1, 1, 1}, (dim3){1, 1, 1}, NULL, 0, NULL);
    return HIP_INVALID_DEVICE_FUNCTION;
}

/* Ask HIP, in a way that it survives. */
static bool hip_has_code(const struct hip *hip, struct use use, int device)
{
    int current = device_of(hip, NULL), status;
    uint64_t answer[32];

    if (current != device)
        hip->hipSetDevice(device);
    if (use.purpose == TO_ASK || use.purpose == TO_RUN)
        status = hip->hipFuncGetAttributes(answer, use.address);
    else
        status = hip->hipGetSymbolAddress((void **)answer, use.address);
    if (current != device)
        hip->hipSetDevice(current);
    return status == HIP_SUCCESS;
}

enum verdict { FINE_EVERYWHERE, FINE_HERE, NO_CODE, NO_DEVICE };

/* Without `symbol`, which format 1 does not tell, the code may be in any bundle. */
static enum verdict judge(struct module *module, const struct symbol *symbol, struct use use)
{
    const struct gpus *devices = module_devices(module);
    uint32_t bundle = symbol ? symbol->bundle : ANY_BUNDLE;
    enum verdict verdict = FINE_EVERYWHERE;

    /* This also makes a new thread known to HIP, which crashes if a stranger waits for its locks.
     */
    int device = devices ? device_of(module->hip, use.stream) : -1;
    if (device < 0 || (size_t)device >= devices->count)
        return NO_DEVICE; /* The call will fail for its own reason. */
    /* A template's kernel that two files export has one address, and may have either's code. */
    bool is_certain = symbol && module_at(use.address) == module;

    pthread_mutex_lock(&module->joining);
    if (symbol)
        register_on_demand(module, symbol, devices);
    for (size_t n = 0; n < devices->count && verdict == FINE_EVERYWHERE; n++)
        if (lacks_code(module, bundle, &devices->list[n]))
            verdict = FINE_HERE;
    if (verdict == FINE_HERE && lacks_code(module, bundle, &devices->list[device]) &&
        (is_certain || !hip_has_code(module->hip, use, device))) {
        report_missing_code(module, bundle, device, loses_work(use));
        verdict = NO_CODE;
    }
    pthread_mutex_unlock(&module->joining);
    if (verdict == NO_CODE)
        fail(module->hip);
    return verdict;
}

static struct module *of_format_1(struct module *module)
{
    return module && module->stub->version == 1 ? module : NULL;
}

static enum verdict judge_use(struct use use)
{
    struct symbol symbol;
    struct module *module = module_hold(use.address, &symbol);
    enum verdict verdict = FINE_EVERYWHERE;

    if (module) {
        verdict = judge(module, &symbol, use);
        module_let_go(module);
        return verdict;
    }
    struct module *owner = of_format_1(module_at(use.address));
    struct module *user = of_format_1(module_at(use.caller));
    if (owner)
        verdict = judge(owner, NULL, use);
    if (user && user != owner && verdict == FINE_EVERYWHERE)
        verdict = judge(user, NULL, use);
    return verdict;
}

/* What stands in the table of ready symbols for one that is ready on this device, but not on all.
 * An integrated GPU often has no code, and launches beside it should take no lock either. No
 * address has these high bits, and the low ones give each device another slot. */
static const void *key_on_device(const void *address, int device)
{
    uintptr_t number = (uintptr_t)device + 1;

    if (device < 0 || number > UINT8_MAX)
        return NULL;
    return (const void *)((uintptr_t)address ^ number << 56 ^ number << 7);
}

int use_check(struct use use)
{
    if (!use.address)
        return HIP_SUCCESS;
    int saved_errno = errno;
    const struct hip *hip = atomic_load(&only_runtime);
    const void *here = hip ? key_on_device(use.address, device_of(hip, use.stream)) : NULL;
    enum verdict verdict = FINE_HERE;

    if (!here || !is_ready(here)) {
        verdict = judge_use(use);
        const void *key = verdict == FINE_EVERYWHERE ? use.address : here;
        if (key && (verdict == FINE_EVERYWHERE || verdict == FINE_HERE))
            atomic_store_explicit(ready_slot(key), key, memory_order_release);
    }
    errno = saved_errno;
    return verdict == NO_CODE ? HIP_INVALID_DEVICE_FUNCTION : HIP_SUCCESS;
}

static bool is_about_code(int status)
{
    return status == HIP_INVALID_DEVICE_FUNCTION || status == HIP_INVALID_IMAGE ||
           status == HIP_NO_BINARY_FOR_GPU || status == HIP_INVALID_KERNEL_FILE ||
           status == HIP_SHARED_OBJECT_INIT_FAILED;
}

int use_failed(struct use use, int status)
{
    struct symbol symbol;

    if (!is_about_code(status))
        return status;
    struct module *held = module_hold(use.address, &symbol);
    struct module *module = held ? held : of_format_1(module_at(use.address));
    if (!module)
        return status;
    const struct gpus *devices = module_devices(module);
    int device = devices ? device_of(module->hip, use.stream) : -1;
    if (device >= 0 && (size_t)device < devices->count)
        report_refused_code(module, device, status, loses_work(use));
    status = fail(module->hip);
    if (held)
        module_let_go(held);
    return status;
}
