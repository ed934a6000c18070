// rocRAND's Philox generator: its words bit for bit, and the normal numbers that it makes of them.
#include <array>
#include <cstdint>

#include "workload.h"

constexpr int PHILOX = 404;
constexpr size_t COUNT = 1000;
constexpr uint32_t SEED = 42;

// Philox4x32-10, from Salmon and others, "Parallel random numbers: as easy as 1, 2, 3".
static constexpr std::array<uint32_t, 4> philox(uint32_t counter, uint32_t seed)
{
    std::array<uint32_t, 4> words = {counter, 0, 0, 0};
    uint32_t key[2] = {seed, 0};
    for (int round = 0; round < 10; round++) {
        uint64_t first = uint64_t(0xd2511f53) * words[0], second = uint64_t(0xcd9e8d57) * words[2];
        words = {uint32_t(second >> 32) ^ words[1] ^ key[0], uint32_t(second),
                 uint32_t(first >> 32) ^ words[3] ^ key[1], uint32_t(first)};
        key[0] += 0x9e3779b9;
        key[1] += 0xbb67ae85;
    }
    return words;
}

// Its authors' known answer.
static_assert(philox(0, 0) ==
              std::array<uint32_t, 4>{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8});

// Box and Muller's method.
static std::vector<float> normal_numbers(const std::vector<uint32_t> &words)
{
    std::vector<float> numbers;
    for (size_t i = 0; i < words.size(); i += 2) {
        double radius = std::sqrt(-2 * std::log((words[i] + 1.0) / 0x1p32));
        double angle = 2 * M_PI * (words[i + 1] + 1.0) / 0x1p32;
        numbers.push_back(radius * std::sin(angle));
        numbers.push_back(radius * std::cos(angle));
    }
    return numbers;
}

static void *new_generator(const Library &library)
{
    void *generator = library.create("rocrand_create_generator", PHILOX);
    library.call("rocrand_set_seed", generator, uint64_t(SEED));
    return generator;
}

extern "C" void check_rocrand(void *handle)
{
    Library library(handle);
    std::vector<uint32_t> words;
    for (uint32_t counter = 0; counter < COUNT / 4; counter++)
        for (uint32_t word : philox(counter, SEED))
            words.push_back(word);

    void *buffer = library.to_gpu(std::vector<uint32_t>(COUNT));
    library.call("rocrand_generate", new_generator(library), buffer, COUNT);
    library.check("philox", buffer, words);

    library.call("rocrand_generate_normal", new_generator(library), buffer, COUNT, 0.0f, 1.0f);
    library.check("normal", buffer, normal_numbers(words), 1e-4);
}
