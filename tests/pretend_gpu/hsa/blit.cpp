// HIP does hipMemset and some hipMemcpy with kernels of its own. The linear ones take effect here,
// so that a program can read back what it wrote. Their arguments differ between HIP 5 and 6.
#include "common.h"

static const char PREFIX[] = "__amd_rocclr_";

struct Hip5Copy {
    const char *from;
    char *to;
    uint64_t from_offset, to_offset, count;
    uint32_t unit; // in copyBuffer: the bytes in the last word, or 8 if `count` is in bytes
};

struct Hip5Fill {
    char *to[4]; // only one is set: that for units of 1, 2, 4 or 8 bytes
    const char *pattern;
    uint32_t pattern_units;
    uint64_t offset, repeats;
};

struct Hip6Copy {
    const char *from;
    char *to;
    uint64_t size;
};

struct Hip6Fill {
    char *to;
    const char *pattern;
    uint32_t pattern_units, unit;
    char *end;
};

bool is_blit_kernel(const std::string &name)
{
    return name.compare(0, strlen(PREFIX), PREFIX) == 0;
}

static void fill(char *to, const char *end, const char *pattern, size_t size)
{
    for (; to < end; to += size)
        memcpy(to, pattern, size);
}

static void run_for_hip5(const std::string &name, const void *arguments)
{
    if (name == "copyBuffer") {
        auto copy = static_cast<const Hip5Copy *>(arguments);
        size_t size = copy->unit == 8 ? copy->count : (copy->count - 1) * 4 + copy->unit;
        memmove(copy->to + copy->to_offset, copy->from + copy->from_offset, size);
    } else if (name == "copyBufferAligned") {
        auto copy = static_cast<const Hip5Copy *>(arguments);
        size_t unit = copy->unit;
        memmove(copy->to + copy->to_offset * unit, copy->from + copy->from_offset * unit,
                copy->count * unit);
    } else if (name == "fillBufferAligned") {
        auto job = static_cast<const Hip5Fill *>(arguments);
        int width = 3;
        while (width > 0 && !job->to[width])
            width--;
        char *to = job->to[width] + (job->offset << width);
        size_t size = size_t(job->pattern_units) << width;
        fill(to, to + job->repeats * size, job->pattern, size);
    }
}

static void run_for_hip6(const std::string &name, const void *arguments)
{
    if (name == "copyBuffer") {
        auto copy = static_cast<const Hip6Copy *>(arguments);
        memmove(copy->to, copy->from, copy->size);
    } else if (name == "fillBufferAligned") {
        auto job = static_cast<const Hip6Fill *>(arguments);
        fill(job->to, job->end, job->pattern, job->pattern_units * job->unit);
    }
}

void run_blit_kernel(const std::string &name, const void *arguments)
{
    if (has_hip5)
        run_for_hip5(name.substr(strlen(PREFIX)), arguments);
    else
        run_for_hip6(name.substr(strlen(PREFIX)), arguments);
}
