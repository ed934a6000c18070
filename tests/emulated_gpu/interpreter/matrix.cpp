// CDNA's matrix instructions for floats: D = A * B + C, with each matrix spread over the 64 lanes.
#include <cmath>

#include "table.h"

// The result is a square of this size. A and B each have one value in every lane.
static void define_product(const std::string &names, int size)
{
    define(names, [=](Wave &wave, const Instruction &in) {
        int depth = MAX_LANES / size, registers = size * size / MAX_LANES;
        std::vector<f32> results;
        for (int n = 0; n < registers; n++) {
            Operand term = in[3];
            term.index += n;
            for (int lane = 0; lane < MAX_LANES; lane++) {
                // A lane holds one column. Its rows come in runs of four, which are dealt out to
                // the lanes of that column in turn.
                int run = n / 4 * depth + lane / size;
                int row = 4 * run + n % 4, column = lane % size;
                f32 sum = wave.read<f32>(term, lane);
                for (int step = 0; step < depth; step++) {
                    f32 a = wave.read<f32>(in[1], size * step + row);
                    f32 b = wave.read<f32>(in[2], size * step + column);
                    sum = std::fma(a, b, sum);
                }
                results.push_back(sum);
            }
        }
        // The registers follow each other, and the sources may be among them.
        memcpy(wave.vectors[in[0].index], results.data(), results.size() * sizeof(f32));
    });
}

void define_matrix()
{
    define_product("v_mfma_f32_16x16x4f32 v_mfma_f32_16x16x4_f32", 16);
    define_product("v_mfma_f32_32x32x2f32 v_mfma_f32_32x32x2_f32", 32);
}
