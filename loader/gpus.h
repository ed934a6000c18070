/* The GPUs that a cut file's bundles are made for, each with the packs that matter to it. */
#ifndef PACKS_GPUS_H
#define PACKS_GPUS_H

#include "hip.h"
#include "stub.h"

struct gpu {
    char target[128];  /* gfx90a, or gfx90a:sramecc+:xnack- */
    char product[64];  /* empty unless HIP was asked */
    pack_set usable;   /* the runtime would accept their code */
    pack_set best;     /* those of them that are worth unpacking */
    pack_set override; /* they would serve under HSA_OVERRIDE_GFX_VERSION */
    struct stub_near near;
};

struct gpus {
    pack_set wanted; /* to be unpacked as they are */
    bool guessed;    /* any GPU may turn up, so all are listed */
    size_t count;
    struct gpu list[];
};

/* The GPUs that may turn up, found without starting HIP. NULL if there is no memory. Free it. */
struct gpus *gpus_expected(const struct stub *stub);

/* HIP's devices, in its order. This starts HIP. NULL if it has none. Free it. */
struct gpus *gpus_of_runtime(const struct stub *stub, const struct hip *hip);

/* A GPU by the name that HIP gives it. */
struct gpu gpu_named(const struct stub *stub, const char *target);

#endif
