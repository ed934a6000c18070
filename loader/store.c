#include "store.h"

#include "say.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static bool means_absent(int error)
{
    return error == ENOENT || error == ENOTDIR;
}

static const char *map_file(int file, struct pack *pack)
{
    char first;

    /* This fails for a directory or a pipe, and on a disk that cannot be read. */
    if (pread(file, &first, 1, 0) < 0)
        return strerror(errno);
    off_t size = lseek(file, 0, SEEK_END);
    if (size <= 0)
        return "it is empty";
    const char *bytes = mmap(NULL, (size_t)size, PROT_READ, MAP_PRIVATE, file, 0);
    if (bytes == MAP_FAILED)
        return errno == ENOMEM ? NO_MEMORY : strerror(errno);
    *pack = (struct pack){bytes, (size_t)size};
    return NULL;
}

static bool add_file(struct stored_pack *stored, const char *directory, const char *name,
                     bool for_debugging)
{
    struct copy copy = {0};

    if (asprintf(&copy.path, "%s/%s", directory, name) < 0)
        return false;
    int file = open(copy.path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    /* A debug directory that cannot be searched may hold no pack at all. */
    if (file < 0 && (means_absent(errno) || for_debugging)) {
        free(copy.path);
        return true;
    }
    copy.fault = file < 0 ? strerror(errno) : map_file(file, &copy.pack);
    if (file >= 0)
        close(file);
    stored->copies[stored->count++] = copy;
    return true;
}

/* `directory`, as seen from the directory of `file`, with no links in it. NULL if it is not there.
 * If it cannot be reached, opening a pack in it will tell why. */
static char *find_directory(const char *file, const char *directory)
{
    const char *slash = strrchr(file, '/');
    char *path;

    if (asprintf(&path, "%.*s%s", slash ? (int)(slash + 1 - file) : 0, file, directory) < 0)
        return NULL;
    char *resolved = realpath(path, NULL);
    if (!resolved && !means_absent(errno))
        return path;
    free(path);
    return resolved;
}

static bool add_directory(struct store *store, const char *directory, bool for_debugging)
{
    for (uint32_t n = 0; n < store->stub->packs.count; n++) {
        const struct stub_pack *pack = stub_pack(store->stub, n);
        uint32_t place = stub_place(store->stub, n).place;
        if (place == PLACE_DROPPED || (place == PLACE_INSIDE && !for_debugging))
            continue;
        const char *name = stub_text(store->stub, for_debugging ? pack->debug_file : pack->file);
        if (!add_file(&store->packs[n], directory, name, for_debugging))
            return false;
    }
    return true;
}

/* Look from the file, so that a moved tree works; then from the link that it was loaded by; and
 * then where the packs are installed, so that a copied file works. */
static bool add_files(struct store *store, const char *alias, bool for_debugging)
{
    const struct stub *stub = store->stub;
    stub_string relative =
        for_debugging ? stub->relative_debug_directory : stub->relative_directory;
    stub_string absolute = for_debugging ? stub->debug_directory : stub->directory;
    char *directories[] = {
        find_directory(store->file, stub_text(stub, relative)),
        find_directory(alias, stub_text(stub, relative)),
        find_directory("/", stub_text(stub, absolute)),
    };
    enum { COUNT = sizeof directories / sizeof *directories };
    bool sound = true;

    for (int n = 0; n < COUNT && sound; n++) {
        bool is_new = directories[n] != NULL;
        for (int earlier = 0; earlier < n && is_new; earlier++)
            is_new = !directories[earlier] || strcmp(directories[earlier], directories[n]) != 0;
        if (is_new)
            sound = add_directory(store, directories[n], for_debugging);
    }
    for (int n = 0; n < COUNT; n++)
        free(directories[n]);
    return sound;
}

bool store_open(struct store *store, const struct stub *stub, const char *file, const char *alias)
{
    bool has_files = false;

    *store = (struct store){stub, file, calloc(stub->packs.count + 1, sizeof *store->packs)};
    if (!store->packs || !add_files(store, alias, true))
        return false;
    for (uint32_t n = 0; n < stub->packs.count; n++) {
        struct stub_place place = stub_place(stub, n);
        struct stored_pack *stored = &store->packs[n];
        if (place.place == PLACE_INSIDE)
            stored->copies[stored->count++].pack =
                (struct pack){(const char *)stub + place.offset, place.size};
        has_files |= place.place == PLACE_FILE;
    }
    return !has_files || add_files(store, alias, false);
}

void store_close(const struct store *store)
{
    for (uint32_t pack = 0; pack < store->stub->packs.count; pack++) {
        for (unsigned n = 0; n < store->packs[pack].count; n++) {
            const struct copy *copy = &store->packs[pack].copies[n];
            if (copy->path && copy->pack.bytes)
                munmap((void *)copy->pack.bytes, copy->pack.size);
            free(copy->path);
        }
    }
    free(store->packs);
}

void store_skip(const struct store *store, uint32_t pack, const struct copy *copy,
                const char *fault)
{
    if (copy->path)
        say("skipping %s: %s", copy->path, fault);
    else
        say("skipping the pack for %s in %s: %s",
            stub_text(store->stub, stub_pack(store->stub, pack)->target), store->file, fault);
}

struct copy *store_find(const struct store *store, uint32_t pack)
{
    for (unsigned n = 0; n < store->packs[pack].count; n++) {
        struct copy *copy = &store->packs[pack].copies[n];
        if (!copy->fault && !copy->checked)
            copy->fault = pack_check(copy->pack, store->stub, pack);
        copy->checked = true;
        if (!copy->fault)
            return copy;
        if (!copy->named)
            store_skip(store, pack, copy, copy->fault);
        copy->named = true;
    }
    return NULL;
}

bool store_is_in_place(const struct store *store)
{
    const char *way = stub_text(store->stub, store->stub->relative_directory);
    const char *directory = stub_text(store->stub, store->stub->directory);
    const char *end = strrchr(store->file, '/');

    /* The way goes up to an ancestor of the file, and then down. What it leaves out of the packs'
     * directory must be how that ancestor's path ends. */
    for (; end && strncmp(way, "../", 3) == 0; way += 3)
        end = memrchr(store->file, '/', (size_t)(end - store->file));
    if (!end || strlen(way) > strlen(directory))
        return false;
    size_t length = strlen(directory) - strlen(way);
    return length <= (size_t)(end + 1 - store->file) &&
           memcmp(end + 1 - length, directory, length) == 0;
}
