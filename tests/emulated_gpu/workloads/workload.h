// Workloads whose answers are known. Each calls a library on the current GPU, works the same thing
// out on the CPU, and prints "answer GPU NAME RIGHT TOTAL": how many of the values were right.
//
// `call -w` runs them. All is found with dlsym, so one build serves every suite.
#pragma once

#include <dlfcn.h>

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <vector>

// A library, and through it the HIP runtime.
class Library
{
  public:
    explicit Library(void *opened) : handle(opened) {}

    // The arguments must have the very types of the parameters. A failure does not end the
    // workload: its answer will tell what the caller was left with.
    template <class... Arguments> void call(const char *name, Arguments... arguments) const
    {
        auto function = reinterpret_cast<int (*)(Arguments...)>(dlsym(handle, name));
        if (!function) {
            fprintf(stderr, "%s\n", dlerror());
            exit(2);
        }
        if (int status = function(arguments...))
            fprintf(stderr, "%s failed with status %d\n", name, status);
    }

    // For a function that returns a handle or a buffer through its first argument.
    template <class... Arguments> void *create(const char *name, Arguments... arguments) const
    {
        void *created = nullptr;
        call(name, &created, arguments...);
        return created;
    }

    template <class Value> void *to_gpu(const std::vector<Value> &values) const
    {
        size_t size = values.size() * sizeof(Value);
        void *buffer = create("hipMalloc", size);
        call("hipMemcpy", buffer, values.data(), size, HOST_TO_DEVICE);
        return buffer;
    }

    // Compares the start of a buffer on the GPU with what it should hold, and prints the answer.
    template <class Value>
    void check(const char *name, void *buffer, const std::vector<Value> &expected,
               double tolerance = 0) const
    {
        std::vector<Value> found(expected.size());
        call("hipMemcpy", found.data(), buffer, found.size() * sizeof(Value), DEVICE_TO_HOST);
        size_t right = 0;
        for (size_t i = 0; i < found.size(); i++)
            right += std::abs(double(found[i]) - double(expected[i])) <= tolerance;
        int gpu = -1;
        call("hipGetDevice", &gpu);
        printf("answer %d %s %zu %zu\n", gpu, name, right, found.size());
    }

  private:
    static constexpr int HOST_TO_DEVICE = 1, DEVICE_TO_HOST = 2;
    void *handle;
};

// Whole numbers from 1 to 9. Floats hold their sums and products exactly, in any order.
inline std::vector<float> digits(size_t count)
{
    std::vector<float> values(count);
    for (float &value : values)
        value = 1 + rand() % 9;
    return values;
}

// rocSPARSE and rocBLAS share this.
constexpr int NO_TRANSPOSE = 111;
