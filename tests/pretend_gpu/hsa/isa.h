// Target IDs, and the model of which code ROCr accepts for which GPU.
#pragma once

#include <optional>
#include <string>
#include <vector>

struct Processor {
    const char *name;
    unsigned mach; // e_flags & 0xff
    bool has_sramecc;
    bool has_xnack;
    const char *generic;
};

// ANY also stands for a feature that the processor lacks.
enum class Feature { ANY, OFF, ON };

struct Isa {
    const Processor *processor = nullptr;
    Feature sramecc = Feature::ANY;
    Feature xnack = Feature::ANY;

    std::string target_id() const;
};

std::vector<std::string> split(const std::string &text, char separator);

// The ISA that a GPU reports, given its entry in $PRETEND_GPUS. Exits if there is no such GPU.
// Under an override that names no processor, its processor is null, and ROCr leaves the GPU out.
// Under a malformed one there is no ISA, and ROCr does not start.
std::optional<Isa> isa_of_gpu(const std::string &target_id, int node);

// The ISA in the ELF header of a code object. Its processor is null if unknown.
Isa isa_of_code(unsigned flags, unsigned code_object_version);

bool rocr_accepts(const Isa &code, const Isa &gpu);
