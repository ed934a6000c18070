/* The calls that glibc 2.17 does not have, for the portable build. Those that nothing uses are left
 * out by the linker. Their headers are not included, as they would rename some of them. */
#include <stdarg.h>
#include <sys/syscall.h>

enum { AT_FDCWD = -100 };

long syscall(long number, ...);
long strtol(const char *text, char **end, int base);
unsigned long strtoul(const char *text, char **end, int base);
int __isoc99_vsscanf(const char *text, const char *format, va_list arguments);

/* On amd64, arm64 and ppc64el, the kernel's struct stat is the C library's. */
int fstat(int descriptor, void *status)
{
    return (int)syscall(SYS_fstat, descriptor, status);
}

int stat(const char *path, void *status)
{
    return (int)syscall(SYS_newfstatat, AT_FDCWD, path, status, 0);
}

int memfd_create(const char *name, unsigned flags)
{
    return (int)syscall(SYS_memfd_create, name, flags);
}

/* Since glibc 2.38, the headers turn strtol and others into these, which also read binary numbers.
 */
long __isoc23_strtol(const char *text, char **end, int base)
{
    return strtol(text, end, base);
}

unsigned long __isoc23_strtoul(const char *text, char **end, int base)
{
    return strtoul(text, end, base);
}

int __isoc23_sscanf(const char *text, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    int count = __isoc99_vsscanf(text, format, arguments);
    va_end(arguments);
    return count;
}
