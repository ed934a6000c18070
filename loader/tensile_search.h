/* trixie's rocBLAS loads whichever code files a pattern finds, and looks for each kernel in one
 * after the other. If none has it, a gemm launches nothing and returns success. The names do not
 * show that a file is lost, as some GPUs rightly have only one. So the loader remembers which
 * module was loaded last, and stops the process when a kernel is not in that one either. */
#ifndef PACKS_TENSILE_SEARCH_H
#define PACKS_TENSILE_SEARCH_H

#include <glob.h>

/* This thread is about to load the files that the pattern found. */
void search_begin(const char *pattern, const glob_t *found);

/* This thread tried to load a module. `module` is NULL if HIP refused it. */
void search_note_load(const void *module);

/* The module did not yield a kernel. Stop if the library has no other left to try. */
void search_stop_if_last(const void *module);

#endif
