/* Prints the PCI address of each device that the HIP runtime in argv[1] shows, in its order. */
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    void *hip = argc == 2 ? dlopen(argv[1], RTLD_NOW) : NULL;
    if (!hip)
        return 1;
    int (*get_count)(int *) = dlsym(hip, "hipGetDeviceCount");
    int (*get_address)(char *, int, int) = dlsym(hip, "hipDeviceGetPCIBusId");
    int count = 0;
    get_count(&count);
    for (int device = 0; device < count; device++) {
        char address[256];
        if (get_address(address, sizeof address, device))
            return 1;
        printf("%s ", address);
    }
    puts("");
    return 0;
}
