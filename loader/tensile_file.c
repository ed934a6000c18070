#include "tensile_file.h"

#include "near.h"
#include "say.h"
#include "tensile_format.h"

#include <dirent.h>
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

/* The same names as in debgen/formats/tensilereader.py. */
#define TENSILE_NAMES "@(TensileLibrary|Kernels.so-|extop_gfx)*.@(co|hsaco|dat)"
#define LAZY_INDEX "TensileLibrary_lazy_"
/* In a split, a file is a link to ../amdgpu-packs/GROUP-PACKAGE/HASH.zst. */
#define STORE "amdgpu-packs/"
enum { LINK_SIZE = 512, MACHINE_OFFSET = offsetof(Elf64_Ehdr, e_flags) };

struct mapping {
    const unsigned char *bytes;
    size_t size;
};

static const char *name_of(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static bool is_tensiles(const char *name)
{
    return fnmatch(TENSILE_NAMES, name, FNM_EXTMATCH) == 0;
}

/* False, with errno set, if the file cannot be read. An empty file maps to nothing. */
static bool map_file(int directory, const char *path, struct mapping *mapping)
{
    int file = openat(directory, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0)
        return false;
    off_t size = lseek(file, 0, SEEK_END);
    void *bytes = size > 0 ? mmap(NULL, (size_t)size, PROT_READ, MAP_PRIVATE, file, 0) : NULL;
    int error = errno;

    close(file);
    errno = error;
    *mapping = (struct mapping){bytes, (size_t)size};
    return size >= 0 && bytes != MAP_FAILED;
}

static DIR *open_directory_of(const char *path)
{
    char *directory = strndup(path, (size_t)(name_of(path) - path));
    DIR *listing = directory ? opendir(*directory ? directory : ".") : NULL;

    free(directory);
    return listing;
}

/* The group package that the link at `path` leads into, or NULL. */
static const char *package_behind(const char *path, char text[LINK_SIZE])
{
    ssize_t length = readlink(path, text, LINK_SIZE - 1);

    text[length < 0 ? 0 : length] = '\0';
    char *store = strstr(text, STORE);
    char *end = store ? strchr(store + strlen(STORE), '/') : NULL;
    if (!end)
        return NULL;
    *end = '\0';
    return store + strlen(STORE);
}

/* Each compressed file says how to get it back. That of a lost one stands in its neighbours too.
 * The process is about to end, so nothing is released. */
static const char *remedy_for(const char *path)
{
    DIR *listing = open_directory_of(path);
    struct mapping mapping;

    for (struct dirent *entry; listing && (entry = readdir(listing));) {
        if (!is_tensiles(entry->d_name) || strcmp(entry->d_name, name_of(path)) == 0 ||
            !map_file(dirfd(listing), entry->d_name, &mapping))
            continue;
        struct tensile_file neighbour = tensile_read(mapping.bytes, mapping.size);
        if (neighbour.form == TENSILE_COMPRESSED)
            return neighbour.remedy;
    }
    return "reinstall the library that it belongs to";
}

static _Noreturn void stop(const char *path, const char *fault, const char *remedy)
{
    say("cannot use %s: %s; %s", path, fault, remedy);
    give_up();
}

void tensile_stop(const char *path, const char *fault)
{
    char text[LINK_SIZE];
    const char *package = package_behind(path, text);

    if (!package)
        stop(path, fault, remedy_for(path));
    say("cannot use %s: %s; reinstall %s", path, fault, package);
    give_up();
}

void tensile_stop_if_not_installed(const char *path)
{
    char text[LINK_SIZE];
    const char *package = package_behind(path, text);

    if (package && access(path, F_OK) != 0 && errno == ENOENT) {
        say("cannot use %s: it is not installed; install %s", path, package);
        give_up();
    }
}

/* Whether two names are the same but for "-xnack+" or "-xnack-". */
static bool differ_only_in_xnack(const char *one, const char *other)
{
    const char *xnack = strstr(one, "-xnack"), *suffix = strrchr(one, '.');
    size_t stem = (size_t)((xnack ? xnack : suffix) - one);

    if (strncmp(one, other, stem) != 0)
        return false;
    const char *rest = other + stem;
    if (fnmatch("-xnack[-+]*", rest, 0) == 0)
        rest += strlen("-xnack+");
    return strcmp(rest, suffix) == 0;
}

static bool are_for_one_isa(const char *one, const char *other)
{
    const char *isa = strstr(one, "gfx"), *other_isa = strstr(other, "gfx");
    if (!isa || !other_isa)
        return false;
    size_t length = strcspn(isa, "-_.");
    return strcspn(other_isa, "-_.") == length && strncmp(isa, other_isa, length) == 0;
}

/* A build without lazy loading has TensileLibrary_ISA.dat or TensileLibrary.dat as its index. */
static bool is_other_index(const char *name, const char *other)
{
    if (fnmatch(LAZY_INDEX "*", name, 0) != 0)
        return false;
    if (strcmp(other, "TensileLibrary.dat") == 0)
        return true;
    return fnmatch("TensileLibrary_gfx*.dat", other, 0) == 0 && are_for_one_isa(name, other);
}

/* Not every absent file is lost. Tensile tries a name with each xnack setting, and hipBLASLt
 * returns an error on a GPU that it has no files for, so that a program can fall back. */
static bool is_lost(const char *path)
{
    const char *name = name_of(path);
    DIR *listing = open_directory_of(path);
    bool is_shared = !strstr(name, "gfx"), has_neighbour = false, has_alternative = false;

    if (!listing)
        return false;
    for (struct dirent *entry; (entry = readdir(listing));) {
        if (!is_tensiles(entry->d_name))
            continue;
        has_neighbour |= is_shared || are_for_one_isa(name, entry->d_name);
        has_alternative |=
            strcmp(name, entry->d_name) != 0 && differ_only_in_xnack(name, entry->d_name);
        has_alternative |= is_other_index(name, entry->d_name);
    }
    closedir(listing);
    return has_neighbour && !has_alternative;
}

void tensile_stop_if_index_is_lost(const char *path)
{
    if (fnmatch(LAZY_INDEX "gfx*.dat", name_of(path), 0) == 0 && is_lost(path))
        tensile_stop(path, "it is missing");
}

void tensile_stop_for_want_of_memory(const char *path)
{
    stop(path, "there is not enough memory to unpack it", "free some");
}

/* An empty file of this size that lives in memory, and its mapping. */
static int new_memory_file(const char *path, size_t size, unsigned char **bytes)
{
    struct rlimit limit;

    /* The limit holds for such a file too, and the kernel enforces it with a signal. */
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < size)
        stop(path, "it unpacks to more than the limit on file sizes", "raise `ulimit -f`");
    int file = memfd_create("amdgpu-packs", MFD_CLOEXEC);
    if (file < 0)
        stop(path, strerror(errno), "it needs memfd_create and one free file descriptor");
    if (ftruncate(file, (off_t)size) != 0)
        tensile_stop_for_want_of_memory(path);
    *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, file, 0);
    if (*bytes == MAP_FAILED)
        tensile_stop_for_want_of_memory(path);
    return file;
}

/* If this is a neighbour's code object, the machine that its header must name instead. Else 0. */
static unsigned char machine_to_name(const unsigned char *bytes, size_t size, const void *caller)
{
    if (size < sizeof(Elf64_Ehdr) || memcmp(bytes, ELFMAG, SELFMAG) != 0)
        return 0;
    return near_machine(caller, bytes[MACHINE_OFFSET]);
}

static int unpacked(const char *path, const struct tensile_file *packed, const void *caller)
{
    unsigned char *bytes;
    int file = new_memory_file(path, packed->plain_size, &bytes);
    enum tensile_unpacking result = tensile_unpack(packed, bytes);

    if (result == TENSILE_NO_MEMORY)
        tensile_stop_for_want_of_memory(path);
    if (result == TENSILE_BAD_FRAME)
        tensile_stop(path, "it is damaged");
    unsigned char machine = machine_to_name(bytes, packed->plain_size, caller);
    if (machine)
        bytes[MACHINE_OFFSET] = machine;
    munmap(bytes, packed->plain_size);
    return file;
}

/* A plain file needs a copy only for a near GPU. */
static int copied_if_near(const char *path, struct mapping plain, const void *caller)
{
    unsigned char machine = machine_to_name(plain.bytes, plain.size, caller), *bytes;

    if (!machine)
        return -1;
    int file = new_memory_file(path, plain.size, &bytes);
    memcpy(bytes, plain.bytes, plain.size);
    bytes[MACHINE_OFFSET] = machine;
    munmap(bytes, plain.size);
    return file;
}

int tensile_open(const char *path, const void *caller)
{
    struct mapping mapping;
    int file = -1;

    if (!is_tensiles(name_of(path)))
        return -1;
    if (!map_file(AT_FDCWD, path, &mapping)) {
        if (errno == ENOMEM)
            tensile_stop_for_want_of_memory(path);
        if (errno != ENOENT)
            stop(path, strerror(errno), "check it, and the directories above it");
        tensile_stop_if_not_installed(path);
        if (is_lost(path))
            tensile_stop(path, "it is missing");
        return -1;
    }

    struct tensile_file found = tensile_read(mapping.bytes, mapping.size);
    switch (found.form) {
    case TENSILE_PLAIN:
        file = copied_if_near(path, mapping, caller);
        break;
    case TENSILE_COMPRESSED:
        file = unpacked(path, &found, caller);
        break;
    case TENSILE_LEFT_OUT:
        stop(path, "the files for this GPU were left out", found.remedy);
    case TENSILE_TOO_NEW:
        tensile_stop(path, "it is damaged, or too new for this loader");
    case TENSILE_DAMAGED:
        tensile_stop(path, "it is damaged");
    }
    munmap((void *)mapping.bytes, mapping.size);
    return file;
}
