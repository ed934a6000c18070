// Stands in for rocBLAS and hipBLASLt: it finds and opens files with the calls that they use.
#include <cstdio>
#include <cstring>
#include <fstream>
#include <glob.h>
#include <iostream>
#include <list>
#include <sstream>
#include <string>
#include <unistd.h>

extern "C" int hipModuleLoad(void **module, const char *path);
extern "C" int hipModuleLoadData(void **module, const void *image);
extern "C" int hipModuleGetFunction(void **function, void *module, const char *name);

// As in trixie's rocBLAS: load what the pattern finds, then ask each module for the kernel.
static int find_kernel(const char *pattern)
{
    glob_t found{};
    std::list<std::string> images;
    std::list<void *> modules;
    void *handle;

    glob(pattern, 0, nullptr, &found);
    for (size_t n = 0; n < found.gl_pathc; n++) {
        std::ifstream stream(std::string(found.gl_pathv[n]), std::ios::binary);
        std::ostringstream contents;
        contents << stream.rdbuf();
        images.push_back(contents.str());
        if (hipModuleLoadData(&handle, images.back().data()) == 0)
            modules.push_back(handle);
    }
    for (void *module : modules)
        if (hipModuleGetFunction(&handle, module, "the_kernel") == 0)
            return 0;
    return 1;
}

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
    if (!strcmp(how, "kernel"))
        return find_kernel(path);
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
