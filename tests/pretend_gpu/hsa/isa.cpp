#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "common.h"

// build.py writes the rows from archmap.yaml.
static const Processor PROCESSORS[] = {
#include "processors.inc"
};

static std::string feature_text(const std::string &name, Feature setting)
{
    if (setting == Feature::ANY)
        return "";
    return ":" + name + (setting == Feature::ON ? "+" : "-");
}

std::string Isa::target_id() const
{
    if (!processor)
        return "unknown";
    return processor->name + feature_text("sramecc", sramecc) + feature_text("xnack", xnack);
}

std::vector<std::string> split(const std::string &text, char separator)
{
    std::vector<std::string> parts;
    for (size_t start = 0; start < text.size(); start += parts.back().size() + 1)
        parts.push_back(text.substr(start, text.find(separator, start) - start));
    return parts;
}

[[noreturn]] static void no_such_gpu(const std::string &target_id)
{
    fprintf(stderr, "pretend GPUs: there is no \"%s\"\n", target_id.c_str());
    _exit(99);
}

static const Processor *processor_named(const std::string &name)
{
    for (const Processor &processor : PROCESSORS)
        if (name == processor.name)
            return &processor;
    return nullptr;
}

// A GPU never says "any", so a feature that is left open gets its usual setting.
static Isa parse_gpu(const std::string &target_id)
{
    std::vector<std::string> parts = split(target_id, ':');
    if (parts.empty() || parts[0].find("generic") != std::string::npos)
        no_such_gpu(target_id);

    Isa isa;
    isa.processor = processor_named(parts[0]);
    if (!isa.processor)
        no_such_gpu(target_id);
    if (isa.processor->has_sramecc)
        isa.sramecc = parts[0] == "gfx906" ? Feature::OFF : Feature::ON;
    if (isa.processor->has_xnack)
        isa.xnack = Feature::OFF;

    for (size_t i = 1; i < parts.size(); i++) {
        const std::string &part = parts[i];
        if (isa.processor->has_sramecc && (part == "sramecc+" || part == "sramecc-"))
            isa.sramecc = part.back() == '+' ? Feature::ON : Feature::OFF;
        else if (isa.processor->has_xnack && (part == "xnack+" || part == "xnack-"))
            isa.xnack = part.back() == '+' ? Feature::ON : Feature::OFF;
        else
            no_such_gpu(target_id);
    }
    return isa;
}

// After trixie, a variable for one node wins over that for all.
static const char *override_for(int node)
{
    const std::string name = "HSA_OVERRIDE_GFX_VERSION";
    const char *own = getenv((name + "_" + std::to_string(node)).c_str());
    return own && !on_trixie ? own : getenv(name.c_str());
}

std::optional<Isa> isa_of_gpu(const std::string &target_id, int node)
{
    Isa real = parse_gpu(target_id);
    const char *version = override_for(node);
    if (!version)
        return real;
    unsigned major, minor, stepping;
    char more;
    if (sscanf(version, "%u.%u.%u%c", &major, &minor, &stepping, &more) != 3)
        return std::nullopt;

    // The GPU claims another processor, and keeps its own features where that has them.
    char name[40];
    snprintf(name, sizeof name, "gfx%u%x%x", major, minor, stepping);
    Isa claimed = {processor_named(name)};
    if (!claimed.processor)
        return claimed;
    if (claimed.processor->has_sramecc)
        claimed.sramecc = real.sramecc == Feature::ON ? Feature::ON : Feature::OFF;
    if (claimed.processor->has_xnack)
        claimed.xnack = real.xnack == Feature::ON ? Feature::ON : Feature::OFF;
    return claimed;
}

// Version 3 has one bit for each feature, and so no "any".
static Feature version_3_feature(bool on, bool supported)
{
    if (on)
        return Feature::ON;
    return supported ? Feature::OFF : Feature::ANY;
}

Isa isa_of_code(unsigned flags, unsigned code_object_version)
{
    Isa isa;
    for (const Processor &processor : PROCESSORS)
        if (processor.mach == (flags & 0xff))
            isa.processor = &processor;
    if (!isa.processor)
        return isa;

    if (code_object_version == 3) {
        isa.xnack = version_3_feature(flags & 0x100, isa.processor->has_xnack);
        isa.sramecc = version_3_feature(flags & 0x200, isa.processor->has_sramecc);
    } else {
        const Feature by_bits[] = {Feature::ANY, Feature::ANY, Feature::OFF, Feature::ON};
        isa.xnack = by_bits[(flags >> 8) & 3];
        isa.sramecc = by_bits[(flags >> 10) & 3];
    }
    return isa;
}

static bool is_one_of(const std::string &name, const std::string &stem, const char *steppings)
{
    return name.substr(0, name.size() - 1) == stem && strchr(steppings, name.back());
}

// Debian patches ROCr to load the code of a near ISA. After trixie, HIP never offers it any.
static bool is_near(const std::string &code, const std::string &gpu)
{
    return (is_one_of(code, "gfx90", "029c") && is_one_of(gpu, "gfx90", "0269c")) ||
           (code == "gfx1010" && is_one_of(gpu, "gfx101", "0123")) ||
           (is_one_of(code, "gfx103", "0123456") && is_one_of(gpu, "gfx103", "0123456"));
}

bool rocr_accepts(const Isa &code, const Isa &gpu)
{
    if (code.sramecc != Feature::ANY && code.sramecc != gpu.sramecc)
        return false;
    if (code.xnack != Feature::ANY && code.xnack != gpu.xnack)
        return false;
    if (code.processor == gpu.processor || is_near(code.processor->name, gpu.processor->name))
        return true;
    return !on_trixie && !strcmp(code.processor->name, gpu.processor->generic);
}
