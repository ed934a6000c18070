// Stands in for rocBLAS and hipBLASLt: it finds and opens files with the calls that they use.
#include <cstdio>
#include <cstring>
#include <fstream>
#include <glob.h>
#include <iostream>
#include <string>
#include <unistd.h>

extern "C" int hipModuleLoad(void **module, const char *path);

static int show(std::streambuf *contents, bool is_open)
{
    if (is_open)
        std::cout << contents << std::flush;
    return is_open ? 0 : 1;
}

// Writes the file's contents to standard output. 1 means that it was not found.
extern "C" int read_file(const char *how, const char *path)
{
    if (!strcmp(how, "access"))
        return access(path, R_OK) == 0 ? 0 : 1;
    if (!strcmp(how, "glob")) {
        glob_t found{};
        return glob(path, GLOB_NOSORT, nullptr, &found) == 0 ? 0 : 1;
    }
    if (!strcmp(how, "module")) {
        void *module;
        return hipModuleLoad(&module, path) == 0 ? 0 : 1;
    }
    if (!strcmp(how, "filebuf")) {
        std::filebuf buffer;
        return show(&buffer, buffer.open(path, std::ios::in | std::ios::binary));
    }
#ifdef OPENS_ANOTHER_WAY
    if (!strcmp(how, "fopen"))
        return fopen(path, "r") ? 0 : 1;
#endif
    std::ifstream stream(std::string(path), std::ios::binary);
    return show(stream.rdbuf(), stream.is_open());
}
