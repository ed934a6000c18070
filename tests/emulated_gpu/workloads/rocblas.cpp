// rocBLAS's matrix product, whose kernels come from Tensile's files.
#include "workload.h"

extern "C" void check_rocblas(void *handle)
{
    // No size is a multiple of a tile's, so the kernels' edges count too.
    constexpr int ROWS = 70, COLUMNS = 50, DEPTH = 37;
    Library library(handle);
    std::vector<float> a = digits(ROWS * DEPTH), b = digits(DEPTH * COLUMNS);
    std::vector<float> c = digits(ROWS * COLUMNS);
    void *gpu_c = library.to_gpu(c);
    float alpha = 2, beta = 3;
    library.call("rocblas_sgemm", library.create("rocblas_create_handle"), NO_TRANSPOSE,
                 NO_TRANSPOSE, ROWS, COLUMNS, DEPTH, &alpha, library.to_gpu(a), ROWS,
                 library.to_gpu(b), DEPTH, &beta, gpu_c, ROWS);

    for (int column = 0; column < COLUMNS; column++) {
        for (int row = 0; row < ROWS; row++) {
            float sum = 0;
            for (int n = 0; n < DEPTH; n++)
                sum += a[n * ROWS + row] * b[column * DEPTH + n];
            c[column * ROWS + row] = alpha * sum + beta * c[column * ROWS + row];
        }
    }
    library.check("sgemm", gpu_c, c);
}
