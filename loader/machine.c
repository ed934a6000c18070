#include "machine.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The tests that need no chroot build the loader with another root. */
#ifndef PACKS_ROOT
#define PACKS_ROOT ""
#endif

#define OVERRIDE "HSA_OVERRIDE_GFX_VERSION"
#define LONGEST_PROPERTIES (4096 + 2) /* sysfs gives a page, and the names wanted come early */

bool machine_has(const struct machine *machine, uint32_t version)
{
    for (unsigned n = 0; n < machine->count; n++)
        if (machine->versions[n] == version)
            return true;
    return false;
}

static void add(struct machine *machine, uint32_t version)
{
    if (machine_has(machine, version))
        return;
    if (machine->count == MOST_KINDS)
        machine->known = false;
    else
        machine->versions[machine->count++] = version;
}

/* Not strtoul(): the loader must also run with a C library older than the one it was built with. */
static uint32_t read_number(const char **text)
{
    uint32_t number = 0;

    for (; **text >= '0' && **text <= '9'; ++*text)
        number = number * 10 + (uint32_t)(**text - '0');
    return number;
}

/* `key` is a newline, a name and a space. */
static uint32_t property(const char *text, const char *key)
{
    const char *line = strstr(text, key);

    if (!line)
        return 0;
    line += strlen(key);
    return read_number(&line);
}

/* `text` has room for LONGEST_PROPERTIES. */
static void read_node(struct machine *machine, int nodes, const char *name, char *text)
{
    char path[300];
    ssize_t length = -1;

    snprintf(path, sizeof path, "%s/properties", name);
    int file = openat(nodes, path, O_RDONLY | O_CLOEXEC);
    if (file >= 0)
        length = read(file, text + 1, LONGEST_PROPERTIES - 2);
    /* A container or a scheduler denies this GPU to the process, and ROCr skips it too. */
    if (length < 0 && errno != EPERM)
        machine->known = false;
    if (file >= 0)
        close(file);
    if (length < 0)
        return;

    text[0] = '\n';
    text[length + 1] = '\0';
    if (!property(text, "\nsimd_count "))
        return;
    uint32_t version = property(text, "\ngfx_target_version ");
    if (version)
        add(machine, version);
    else
        machine->known = false; /* Linux before 5.15 does not say. */
}

static void add_overrides(struct machine *machine)
{
    for (char **variable = environ; variable && *variable; variable++) {
        if (strncmp(*variable, OVERRIDE, strlen(OVERRIDE)) != 0)
            continue;
        const char *value = strchr(*variable, '=');
        uint32_t version = 0, parts = 0;
        for (; value && parts < 3 && *value == (parts ? '.' : '='); parts++) {
            value += 1 + strspn(value + 1, " \t");
            version = version * 100 + read_number(&value);
        }
        if (parts == 3)
            add(machine, version);
    }
}

static bool exists(const char *path)
{
    return access(path, F_OK) == 0;
}

struct machine machine_read(void)
{
    /* WSL reaches its GPUs through /dev/dxg, and shows none of them in sysfs. */
    struct machine machine = {.known = !exists(PACKS_ROOT "/dev/dxg")};

    DIR *nodes = opendir(PACKS_ROOT "/sys/class/kfd/kfd/topology/nodes");
    if (!nodes) {
        /* No driver means no GPU, but only if sysfs is there to tell. */
        if (errno != ENOENT || !exists(PACKS_ROOT "/sys/bus") || exists(PACKS_ROOT "/dev/kfd"))
            machine.known = false;
        return machine;
    }
    char *text = malloc(LONGEST_PROPERTIES); /* A thread's stack may be as small as 16 KiB. */
    if (!text)
        machine.known = false;
    for (const struct dirent *node = readdir(nodes); node && text; node = readdir(nodes))
        if (node->d_name[0] != '.')
            read_node(&machine, dirfd(nodes), node->d_name, text);
    free(text);
    closedir(nodes);

    if (machine.count)
        add_overrides(&machine);
    return machine;
}
