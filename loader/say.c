#include "say.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sysexits.h>
#include <unistd.h>

void say(const char *format, ...)
{
    /* The stack may be too small for it, and the heap may be full. */
    static char line[2 * PATH_MAX + 1024];
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    va_list arguments;

    pthread_mutex_lock(&lock);
    size_t length = strlen(strcpy(line, "amdgpu-packs: "));
    va_start(arguments, format);
    vsnprintf(line + length, sizeof line - length - 1, format, arguments);
    va_end(arguments);
    length = strlen(line);
    line[length++] = '\n';
    /* One write, so that the lines of threads and processes do not mix. */
    while (write(STDERR_FILENO, line, length) < 0 && errno == EINTR)
        continue;
    pthread_mutex_unlock(&lock);
}

_Noreturn void give_up(void)
{
    /* Keep what the program has printed so far, unless that means waiting for another thread. */
    if (ftrylockfile(stdout) == 0)
        fflush(stdout);
    _exit(EX_UNAVAILABLE);
}
