#include "tensile_search.h"

#include "tensile_file.h"

#include <fnmatch.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

/* A build with lazy loading has files such as TensileLibrary_Type_SS_gfx1030.co. It may load more
 * at any time, and asks for each by name, so tensile_open() notices a lost one. */
#define LAZY_FILE "TensileLibrary_*_gfx*"

/* One GPU's code files. Never freed, so that a lookup needs no lock. */
struct search {
    _Atomic(const void *) last_module;
    pthread_t thread;  /* the one that loads them */
    size_t files_left; /* which only that thread uses */
    struct search *next;
    char pattern[];
};

static _Atomic(struct search *) searches; /* the newest first */

void search_begin(const char *pattern, const glob_t *found)
{
    for (size_t n = 0; n < found->gl_pathc; n++)
        if (fnmatch(LAZY_FILE, basename(found->gl_pathv[found->gl_offs + n]), 0) == 0)
            return;

    size_t size = strlen(pattern) + 1;
    struct search *loading = calloc(1, sizeof *loading + size);
    if (!loading)
        tensile_stop_for_want_of_memory(pattern);
    memcpy(loading->pattern, pattern, size);
    loading->thread = pthread_self();
    loading->files_left = found->gl_pathc;
    do
        loading->next = atomic_load(&searches);
    while (!atomic_compare_exchange_weak(&searches, &loading->next, loading));
}

/* The search whose files this thread is still loading, or NULL. */
static struct search *search_being_loaded(void)
{
    for (struct search *search = atomic_load(&searches); search; search = search->next)
        if (pthread_equal(search->thread, pthread_self()))
            return search->files_left > 0 ? search : NULL;
    return NULL;
}

static struct search *search_ending_in(const void *module)
{
    for (struct search *search = atomic_load(&searches); module && search; search = search->next)
        if (atomic_load(&search->last_module) == module)
            return search;
    return NULL;
}

void search_note_load(const void *module)
{
    /* HIP may give a new module the address of one that was unloaded. */
    struct search *unloaded = search_ending_in(module);
    if (unloaded)
        atomic_store(&unloaded->last_module, NULL);

    struct search *loading = search_being_loaded();
    if (!loading)
        return;
    loading->files_left--;
    /* One refusal is no news: the pattern also finds the file for the other xnack setting. */
    if (module)
        atomic_store(&loading->last_module, module);
    if (loading->files_left == 0 && !atomic_load(&loading->last_module))
        tensile_stop(loading->pattern, "HIP loaded none of these files");
}

void search_stop_if_last(const void *module)
{
    const struct search *search = search_ending_in(module);

    if (search)
        tensile_stop(search->pattern, "a kernel is in none of these files, so one may be missing");
}
