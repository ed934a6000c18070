/* Opening one of Tensile's files for rocBLAS or hipBLASLt. Tensile takes any failure for an absent
 * file, and may go on without its kernels. So these functions stop the process instead, and say
 * what to install. Paths that are not of Tensile's files are passed over. */
#ifndef PACKS_TENSILE_FILE_H
#define PACKS_TENSILE_FILE_H

/* A descriptor of a file in memory, with the contents that the library at `caller` must get.
 * -1 means that the library can open the path itself. */
int tensile_open(const char *path, const void *caller);

/* Stop if the path is a link into a group package that is not installed. */
void tensile_stop_if_not_installed(const char *path);

/* Stop if this absent file is the index of a GPU whose other files are there. */
void tensile_stop_if_index_is_lost(const char *path);

/* Stop, since the file at `path` cannot be used. `fault` is a clause such as "it is damaged". */
_Noreturn void tensile_stop(const char *path, const char *fault);

/* cppcheck understands only this spelling of _Noreturn. */
__attribute__((noreturn)) void tensile_stop_for_want_of_memory(const char *path);

#endif
