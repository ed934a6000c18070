// CDNA's matrix instructions for floats: D = A * B + C, with each matrix spread over the 64 lanes.
#include <cmath>

#include "table.h"

// The instruction makes `blocks` square results of this size, from factors with this depth.
static void define_product(const std::string &names, int size, int depth, int blocks)
{
    define(names, [=](Wave &wave, const Instruction &in) {
        int registers = blocks * size * size / MAX_LANES;
        std::vector<f32> results;
        for (int n = 0; n < registers; n++) {
            Operand term = in[3];
            term.index += n;
            for (int lane = 0; lane < MAX_LANES; lane++) {
                // A lane holds one column. Its rows come in runs of four, which are dealt out to
                // the lanes of that column in turn, block after block.
                int run = n / 4 * (MAX_LANES / size) + lane / size;
                int block = 4 * run / size, row = 4 * run % size + n % 4, column = lane % size;
                f32 sum = wave.read<f32>(term, lane);
                for (int step = 0; step < depth; step++) {
                    int first_lane = size * (block * depth + step);
                    f32 a = wave.read<f32>(in[1], first_lane + row);
                    f32 b = wave.read<f32>(in[2], first_lane + column);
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
    define_product("v_mfma_f32_16x16x4f32 v_mfma_f32_16x16x4_f32", 16, 4, 1);
    define_product("v_mfma_f32_32x32x2f32 v_mfma_f32_32x32x2_f32", 32, 2, 1);
    define_product("v_mfma_f32_16x16x1f32 v_mfma_f32_16x16x1_4b_f32", 16, 1, 4);
    define_product("v_mfma_f32_32x32x1f32 v_mfma_f32_32x32x1_2b_f32", 32, 1, 2);
}
