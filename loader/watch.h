/* The HIP calls that a cut file makes through the loader. */
#ifndef PACKS_WATCH_H
#define PACKS_WATCH_H

/* The loader's function that stands for HIP's function of this name, or NULL. */
void *watcher_of(const char *name);

#endif
