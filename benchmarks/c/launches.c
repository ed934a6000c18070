/* Usage: launches ROUNDS THREADS LIBRARY LIBRARY
 *
 * Each library is a rocSPARSE. They take turns in one process, so that both meet the same runtime
 * in the same state. Each line has their CPU nanoseconds for one call that launches one kernel.
 * All threads do so at once, each on a stream of its own.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { BATCH = 200, MOST_THREADS = 64 };

static void *libraries[2];
static int rounds;
static pthread_barrier_t together;

struct rocsparse {
    void *handle, *buffer;
    int (*saxpyi)(void *, int, const float *, void *, void *, void *, int);
};

static void *find(void *library, const char *name)
{
    void *function = library ? dlsym(library, name) : NULL;
    if (!function) {
        fprintf(stderr, "launches: %s\n", dlerror());
        exit(2);
    }
    return function;
}

static struct rocsparse start(void *library)
{
    struct rocsparse sparse = {.saxpyi = find(library, "rocsparse_saxpyi")};
    void *stream;
    ((int (*)(void **))find(library, "hipStreamCreate"))(&stream);
    ((int (*)(void **))find(library, "rocsparse_create_handle"))(&sparse.handle);
    ((int (*)(void *, void *))find(library, "rocsparse_set_stream"))(sparse.handle, stream);
    ((int (*)(void **, size_t))find(library, "hipMalloc"))(&sparse.buffer, 4096);
    return sparse;
}

static double nanoseconds(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * 1e9 + time.tv_nsec;
}

static double time_a_call(const struct rocsparse *sparse)
{
    const float one = 1;
    void *buffer = sparse->buffer;

    pthread_barrier_wait(&together);
    double before = nanoseconds();
    for (int n = 0; n < BATCH; n++)
        if (sparse->saxpyi(sparse->handle, 64, &one, buffer, buffer, buffer, 0))
            exit(1);
    return (nanoseconds() - before) / BATCH;
}

static void *take_turns(void *unused)
{
    struct rocsparse sparse[] = {start(libraries[0]), start(libraries[1])};

    for (int round = 0; round < rounds; round++) {
        double times[2];
        /* Neither always goes first. */
        times[round % 2] = time_a_call(&sparse[round % 2]);
        times[1 - round % 2] = time_a_call(&sparse[1 - round % 2]);
        printf("%f %f\n", times[0], times[1]);
    }
    return unused;
}

int main(int argc, char **argv)
{
    pthread_t threads[MOST_THREADS];
    int count = argc == 5 ? atoi(argv[2]) : 0;

    if (count < 1 || count > MOST_THREADS)
        return 2;
    rounds = atoi(argv[1]);
    libraries[0] = dlopen(argv[3], RTLD_NOW);
    libraries[1] = dlopen(argv[4], RTLD_NOW);
    pthread_barrier_init(&together, NULL, count);
    for (int n = 0; n < count; n++)
        if (pthread_create(&threads[n], NULL, take_turns, NULL))
            return 2;
    for (int n = 0; n < count; n++)
        pthread_join(threads[n], NULL);
    return 0;
}
