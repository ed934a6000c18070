/* What happens around a watched call: its code is unpacked, or its lack is found out in time.
 * HIP 7 crashes where it is asked to launch a kernel that has no code. */
#ifndef PACKS_USE_H
#define PACKS_USE_H

#include "module.h"

/* A program may ask or locate in order to find out which GPUs it can use, and gets an error. If it
 * runs or copies, work would be lost. */
enum purpose {
    TO_ASK,    /* about a kernel */
    TO_RUN,    /* a kernel */
    TO_LOCATE, /* a variable */
    TO_COPY,   /* to or from a variable */
};

struct use {
    const void *address; /* of the kernel or variable */
    const void *caller;
    void *stream;
    enum purpose purpose;
};

/* HIP_SUCCESS if the call can go ahead, and otherwise what it is to return. */
int use_check(struct use use);

/* The status that the caller gets for a call that HIP failed. */
int use_failed(struct use use, int status);

static inline bool is_ready(const void *address)
{
    return atomic_load_explicit(ready_slot(address), memory_order_acquire) == address;
}

#endif
