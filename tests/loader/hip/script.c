/* Usage: script STEP...
 *
 *   open=FILE     dlopen it, locally         call=FUNCTION  call into the file opened last
 *   close         dlclose that file          run=COMMAND    run a shell command
 *   set=NAME=VAL  set a variable             mapped         print how much is mapped, in KiB
 *   lazy=FILE     open it with lazy binding  global=FILE    open it globally, and go on without it
 *   fork          go on in a child           launch=KERNEL  launch that file's kernel from here
 *   together=FUNCTION  call it from eight threads at once
 *   threads=FILE  open, launch and close it again and again, in a thread; all are joined at the end
 */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { ROUNDS = 10, TOGETHER = 8 };

static void *open_library(const char *file, int flags)
{
    void *library = dlopen(file, flags);
    if (!library) {
        fprintf(stderr, "%s\n", dlerror());
        exit(2);
    }
    return library;
}

static void call(void *library, const char *name)
{
    printf("%s %d\n", name, ((int (*)(void))dlsym(library, name))());
}

struct thread {
    pthread_t id;
    const char *file;
    int (*synchronize)(void);
};

static void *repeat(void *argument)
{
    const struct thread *thread = argument;

    /* HIP learns of a thread at its first call, but not when it registers a file. A thread that it
     * does not know crashes if it must wait for one of HIP's locks, with fat files too. */
    thread->synchronize();
    for (int round = 0; round < ROUNDS; round++) {
        void *library = open_library(thread->file, RTLD_NOW);
        call(library, "launch");
        thread->synchronize();
        dlclose(library);
    }
    return NULL;
}

static void start(struct thread *thread, const char *file, void *library_with_hip)
{
    thread->file = file;
    thread->synchronize = (int (*)(void))dlsym(library_with_hip, "hipDeviceSynchronize");
    if (pthread_create(&thread->id, NULL, repeat, thread))
        exit(2);
}

static pthread_barrier_t barrier;

static void *call_at_once(void *function)
{
    pthread_barrier_wait(&barrier);
    return (void *)(long)((int (*)(void))function)();
}

static void call_together(void *library, const char *name)
{
    pthread_t threads[TOGETHER];
    void *status;

    pthread_barrier_init(&barrier, NULL, TOGETHER);
    for (int n = 0; n < TOGETHER; n++)
        if (pthread_create(&threads[n], NULL, call_at_once, dlsym(library, name)))
            exit(2);
    for (int n = 0; n < TOGETHER; n++)
        if (pthread_join(threads[n], &status) || status)
            exit(1);
}

static void launch_from_here(void *library, const char *kernel)
{
    struct dim3 {
        unsigned x, y, z;
    } one = {1, 1, 1};
    int (*launch)(void *, struct dim3, struct dim3, void **, size_t, void *) =
        dlsym(library, "hipLaunchKernel");
    void *nothing = NULL, *arguments[] = {&nothing};

    printf("%s %d\n", kernel, launch(dlsym(library, kernel), one, one, arguments, 0, NULL));
}

static void go_on_in_a_child(void)
{
    int status;

    if (fork() != 0)
        exit(wait(&status) < 0 || status != 0);
}

static void print_mapped(void)
{
    char line[256];
    FILE *status = fopen("/proc/self/status", "r");
    if (!status)
        exit(2);
    while (fgets(line, sizeof line, status))
        if (!strncmp(line, "VmSize:", 7))
            printf("mapped %ld\n", atol(line + 7));
    fclose(status);
}

int main(int argc, char **argv)
{
    struct thread threads[16];
    int thread_count = 0;
    void *library = NULL;

    alarm(120); /* A deadlock must fail the test. */
    for (int n = 1; n < argc; n++) {
        char *value = argv[n];
        const char *step = strsep(&value, "=");
        if (!strcmp(step, "open"))
            library = open_library(value, RTLD_NOW);
        else if (!strcmp(step, "lazy"))
            library = open_library(value, RTLD_LAZY);
        else if (!strcmp(step, "global"))
            open_library(value, RTLD_NOW | RTLD_GLOBAL);
        else if (!strcmp(step, "fork"))
            go_on_in_a_child();
        else if (!strcmp(step, "launch"))
            launch_from_here(library, value);
        else if (!strcmp(step, "together"))
            call_together(library, value);
        else if (!strcmp(step, "call"))
            call(library, value);
        else if (!strcmp(step, "close"))
            dlclose(library);
        else if (!strcmp(step, "set"))
            putenv(value);
        else if (!strcmp(step, "mapped"))
            print_mapped();
        else if (!strcmp(step, "threads"))
            start(&threads[thread_count++], value, library);
        else if (strcmp(step, "run") || system(value))
            return 2;
    }
    while (thread_count)
        pthread_join(threads[--thread_count].id, NULL);
    return 0;
}
