/* Usage: opener FLAGS FILE [FLAGS FILE]...
 *
 * Opens each file with dlopen, in a thread whose stack is as small as a stack can be.
 */
#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>

static void *open_file(void *arguments)
{
    char **words = arguments;
    return dlopen(words[1], atoi(words[0]));
}

int main(int argc, char **argv)
{
    pthread_attr_t small;
    pthread_t thread;
    void *library;

    pthread_attr_init(&small);
    if (pthread_attr_setstacksize(&small, PTHREAD_STACK_MIN))
        return 2;
    for (int n = 1; n + 1 < argc; n += 2)
        if (pthread_create(&thread, &small, open_file, argv + n) ||
            pthread_join(thread, &library) || !library)
            return 1;
    return 0;
}
