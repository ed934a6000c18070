/* Stands in for HIP: it writes each code object that it is given to standard output. */
#define _GNU_SOURCE
#include <elf.h>
#include <stdio.h>
#include <string.h>

static size_t size_of(const Elf64_Ehdr *image)
{
    return image->e_shoff + (size_t)image->e_shnum * image->e_shentsize;
}

static int mentions(const Elf64_Ehdr *image, const char *text)
{
    return memmem(image, size_of(image), text, strlen(text)) != NULL;
}

int hipModuleLoadData(const void **module, const Elf64_Ehdr *image)
{
    if (mentions(image, "other_xnack"))
        return 209;
    *module = image;
    fwrite(image, size_of(image), 1, stdout);
    return 0;
}

int hipModuleGetFunction(void **function, const void *module, const char *name)
{
    (void)function;
    return mentions(module, name) ? 0 : 500;
}

int hipModuleLoad(void **module, const char *path)
{
    FILE *file = fopen(path, "rb");

    (void)module;
    for (int byte; file && (byte = getc(file)) != EOF;)
        putchar(byte);
    return file ? 0 : 301;
}

void __hipRegisterFatBinary(void) {}

void __hipUnregisterFatBinary(void) {}

void hipGetErrorName(void) {}
