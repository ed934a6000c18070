/* Stands in for HIP: it writes each code object that it is given to standard output. */
#include <elf.h>
#include <stdio.h>

int hipModuleLoadData(void **module, const Elf64_Ehdr *image)
{
    (void)module;
    fwrite(image, image->e_shoff + (size_t)image->e_shnum * image->e_shentsize, 1, stdout);
    return 0;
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
