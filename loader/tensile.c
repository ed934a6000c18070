/* The signs that a library lacks the files which it takes most of its kernels from. Those are in
 * the same package as the GPU's pack. */
#include "missing.h"

#include <errno.h>
#include <fnmatch.h>
#include <glob.h>

EXPORTED int amdgpu_packs_hipModuleLoad(void *result, const char *path);
int amdgpu_packs_hipModuleLoad(void *result, const char *path)
{
    const struct hip *hip = runtime_at(CALLER);

    if (!hip)
        hip = atomic_load(&only_runtime);
    if (!hip || !hip->hipModuleLoad)
        return HIP_NOT_SUPPORTED;
    if (hip->hipModuleLoad(result, path) == HIP_SUCCESS)
        return HIP_SUCCESS;
    /* Libraries try several names, so a failure is no news while the GPU has its pack. */
    stop_if_a_pack_is_missing(module_at(CALLER));
    return hip->hipModuleLoad(result, path); /* once more, for hipGetLastError() */
}

/* trixie's rocBLAS looks for those files with a pattern such as "*gfx1100*co". If there are none,
 * it launches nothing and returns success. No call of HIP fails, so this is the only sign. */
EXPORTED int amdgpu_packs_glob(const char *pattern, int flags, int (*on_error)(const char *, int),
                               glob_t *found);
int amdgpu_packs_glob(const char *pattern, int flags, int (*on_error)(const char *, int),
                      glob_t *found)
{
    int status = glob(pattern, flags, on_error, found), saved_errno = errno;

    if (status == GLOB_NOMATCH && fnmatch("*gfx*co", pattern, 0) == 0)
        stop_if_a_pack_is_missing(module_at(CALLER));
    errno = saved_errno;
    return status;
}
