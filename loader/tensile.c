/* The calls with which rocBLAS and hipBLASLt look for Tensile's files and open them. The cutter
 * sends them here in those two libraries alone: see debgen/formats/tensilereader.py. */
#include "missing.h"
#include "say.h"
#include "tensile_file.h"
#include "tensile_search.h"

#include <errno.h>
#include <fnmatch.h>
#include <glob.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#define IFSTREAM_FROM_TEXT _ZNSt14basic_ifstreamIcSt11char_traitsIcEEC1EPKcSt13_Ios_Openmode
#define FILEBUF_OPEN _ZNSt13basic_filebufIcSt11char_traitsIcEE4openEPKcSt13_Ios_Openmode

/* What a C++ stream opens in place of one of Tensile's files. */
struct stand_in {
    const char *path;
    int file; /* -1 if the path is the library's own */
    char buffer[40];
};

static void open_stand_in(struct stand_in *stand_in, const char *path, const void *caller)
{
    stand_in->path = path;
    stand_in->file = tensile_open(path, caller);
    if (stand_in->file < 0)
        return;
    /* A stream takes only a name. /proc/self would fail once the main thread has ended. */
    snprintf(stand_in->buffer, sizeof stand_in->buffer, "/proc/thread-self/fd/%d", stand_in->file);
    stand_in->path = stand_in->buffer;
    if (access(stand_in->path, R_OK) != 0) {
        say("cannot use %s: a compressed file is handed over through /proc; mount /proc", path);
        give_up();
    }
}

/* The stream has a descriptor of its own by now. */
static void close_stand_in(const struct stand_in *stand_in)
{
    if (stand_in->file >= 0)
        close(stand_in->file);
}

/* Those that the library's own imports lead to, in HIP and in libstdc++. */
static const struct hip *functions_of(const void *caller)
{
    const struct hip *hip = runtime_at(caller);

    if (!hip)
        hip = atomic_load(&only_runtime);
    if (!hip) {
        say("cannot open Tensile's files: no HIP runtime is loaded");
        give_up();
    }
    return hip;
}

/* std::ifstream(const std::string &, openmode). A string starts with the address of its text. */
EXPORTED void amdgpu_packs_ifstream(void *stream, const char *const *path, int mode);
void amdgpu_packs_ifstream(void *stream, const char *const *path, int mode)
{
    struct stand_in stand_in;

    open_stand_in(&stand_in, *path, CALLER);
    functions_of(CALLER)->IFSTREAM_FROM_TEXT(stream, stand_in.path, mode);
    close_stand_in(&stand_in);
}

/* std::filebuf::open(const char *, openmode), which an inlined stream calls, to write too. */
EXPORTED void *amdgpu_packs_filebuf_open(void *buffer, const char *path, int mode);
void *amdgpu_packs_filebuf_open(void *buffer, const char *path, int mode)
{
    enum { APPEND = 1, OUT = 16 }; /* as in std::ios_base */
    struct stand_in stand_in = {.path = path, .file = -1};

    if (!(mode & (APPEND | OUT)))
        open_stand_in(&stand_in, path, CALLER);
    void *result = functions_of(CALLER)->FILEBUF_OPEN(buffer, stand_in.path, mode);
    close_stand_in(&stand_in);
    return result;
}

/* rocBLAS 6 and later abort if they cannot see the GPU's index, and never try to open it. */
EXPORTED int amdgpu_packs_access(const char *path, int mode);
int amdgpu_packs_access(const char *path, int mode)
{
    int status = access(path, mode), saved_errno = errno;

    if (status != 0)
        tensile_stop_if_not_installed(path);
    if (status != 0 && saved_errno == ENOENT)
        tensile_stop_if_index_is_lost(path);
    errno = saved_errno;
    return status;
}

/* trixie's rocBLAS looks for a GPU's kernels with a pattern such as "*gfx1100*co". If there are
 * none, it launches nothing and returns success. No call of HIP fails, so this is the only sign. */
EXPORTED int amdgpu_packs_glob(const char *pattern, int flags, int (*on_error)(const char *, int),
                               glob_t *found);
int amdgpu_packs_glob(const char *pattern, int flags, int (*on_error)(const char *, int),
                      glob_t *found)
{
    int status = glob(pattern, flags, on_error, found), saved_errno = errno;

    if (fnmatch("*/\\*gfx*\\*co", pattern, 0) != 0)
        return status;
    if (status != 0) {
        stop_if_a_pack_is_missing(module_at(CALLER));
        tensile_stop(pattern, "there are no such kernel files for this GPU");
    }
    for (size_t n = 0; n < found->gl_pathc; n++)
        tensile_stop_if_not_installed(found->gl_pathv[found->gl_offs + n]);
    search_begin(pattern, found);
    errno = saved_errno;
    return status;
}

/* rocBLAS's way to load kernels, once it has read their file. */
EXPORTED int amdgpu_packs_hipModuleLoadData(void **result, const void *image);
int amdgpu_packs_hipModuleLoadData(void **result, const void *image)
{
    int status = functions_of(CALLER)->hipModuleLoadData(result, image);

    search_note_load(status == HIP_SUCCESS ? *result : NULL);
    return status;
}

EXPORTED int amdgpu_packs_hipModuleGetFunction(void *result, void *module, const char *name);
int amdgpu_packs_hipModuleGetFunction(void *result, void *module, const char *name)
{
    int status = functions_of(CALLER)->hipModuleGetFunction(result, module, name);

    if (status != HIP_SUCCESS)
        search_stop_if_last(module);
    return status;
}

/* Not by the name of the file in memory: HIP remembers files by name, and those names recur. */
static int load_from_memory(const struct hip *hip, void *result, const char *path, int file)
{
    size_t size = (size_t)lseek(file, 0, SEEK_END);
    void *image = mmap(NULL, size, PROT_READ, MAP_SHARED, file, 0);

    close(file);
    if (image == MAP_FAILED) {
        say("cannot use %s: there is not enough memory to unpack it; free some", path);
        give_up();
    }
    int status = hip->hipModuleLoadData(result, image);
    /* HIP may read a module's image for as long as the module lives. */
    if (status != HIP_SUCCESS)
        munmap(image, size);
    return status;
}

/* hipBLASLt's way to load kernels. Every file of format 1 imports it too. */
EXPORTED int amdgpu_packs_hipModuleLoad(void *result, const char *path);
int amdgpu_packs_hipModuleLoad(void *result, const char *path)
{
    const struct hip *hip = functions_of(CALLER);
    int file = path ? tensile_open(path, CALLER) : -1;

    if (file >= 0)
        return load_from_memory(hip, result, path, file);
    int status = hip->hipModuleLoad(result, path);
    struct module *module = module_at(CALLER);
    if (status == HIP_SUCCESS || !module)
        return status;
    /* Libraries try several names, so a failure is no news while the packs are all there. */
    stop_if_a_pack_is_missing(module);
    return hip->hipModuleLoad(result, path); /* once more, for hipGetLastError() */
}
