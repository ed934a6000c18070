#include "hip.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

/* Never freed, so that a launch can use one without a lock. A process seldom has two. */
struct known_runtime {
    struct hip hip;
    const struct known_runtime *next;
};

static _Atomic(const struct known_runtime *) known;

static const struct hip *remember(const struct hip *hip)
{
    const struct known_runtime *first = atomic_load(&known);

    for (const struct known_runtime *runtime = first; runtime; runtime = runtime->next)
        if (memcmp(&runtime->hip, hip, sizeof *hip) == 0)
            return &runtime->hip;

    struct known_runtime *runtime = malloc(sizeof *runtime);
    if (!runtime)
        return NULL;
    runtime->hip = *hip;
    do
        runtime->next = first;
    while (!atomic_compare_exchange_weak(&known, &first, runtime));
    return &runtime->hip;
}

const struct hip *hip_of(const struct loaded_file *file)
{
    struct scope scope = scope_open(file);
    struct hip hip;

#define FIND(function, ...) hip.function = (__typeof__(hip.function))scope_find(scope, #function);
    WATCHED_FUNCTIONS(FIND)
    OTHER_FUNCTIONS(FIND)
#undef FIND

    scope_close(scope);
    return hip.__hipRegisterFatBinary && hip.__hipUnregisterFatBinary ? remember(&hip) : NULL;
}
