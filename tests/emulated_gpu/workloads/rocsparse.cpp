// rocSPARSE, on matrices in its compressed sparse row (CSR) form.
#include <algorithm>

#include "workload.h"

struct Matrix {
    int size;
    std::vector<int> starts = {0}; // where each row starts in `columns`
    std::vector<int> columns = {};

    int entries() const
    {
        return columns.size();
    }
};

// A square matrix with 1 to 16 entries in each row, in the order of their columns.
static Matrix random_matrix(int size)
{
    Matrix matrix = {size};
    for (int row = 0; row < size; row++) {
        int count = 1 + rand() % 16, span = size / count;
        for (int n = 0; n < count; n++)
            matrix.columns.push_back(n * span + rand() % span);
        matrix.starts.push_back(matrix.entries());
    }
    return matrix;
}

// A matrix times a vector.
extern "C" void check_rocsparse(void *handle)
{
    Library library(handle);
    Matrix matrix = random_matrix(500);
    std::vector<float> values = digits(matrix.entries()), x = digits(matrix.size), y(matrix.size);
    void *gpu_y = library.to_gpu(y);
    float one = 1;
    library.call("rocsparse_scsrmv", library.create("rocsparse_create_handle"), NO_TRANSPOSE,
                 matrix.size, matrix.size, matrix.entries(), &one,
                 library.create("rocsparse_create_mat_descr"), library.to_gpu(values),
                 library.to_gpu(matrix.starts), library.to_gpu(matrix.columns), nullptr,
                 library.to_gpu(x), &one, gpu_y);

    for (int row = 0; row < matrix.size; row++)
        for (int n = matrix.starts[row]; n < matrix.starts[row + 1]; n++)
            y[row] += values[n] * x[matrix.columns[n]];
    library.check("scsrmv", gpu_y, y);
}

// Sorts each row, with rocPRIM's segmented radix sort.
static void check_sort(const Library &library, void *context)
{
    Matrix matrix = random_matrix(300);
    std::vector<int> unsorted = matrix.columns;
    for (int row = 0; row < matrix.size; row++)
        std::reverse(unsorted.begin() + matrix.starts[row],
                     unsorted.begin() + matrix.starts[row + 1]);

    void *starts = library.to_gpu(matrix.starts), *columns = library.to_gpu(unsorted);
    size_t bytes = 0;
    library.call("rocsparse_csrsort_buffer_size", context, matrix.size, matrix.size,
                 matrix.entries(), starts, columns, &bytes);
    library.call("rocsparse_csrsort", context, matrix.size, matrix.size, matrix.entries(),
                 library.create("rocsparse_create_mat_descr"), starts, columns, nullptr,
                 library.create("hipMalloc", bytes));
    library.check("csrsort", columns, matrix.columns);
}

// Finds where each row of a tall dense matrix starts, with rocPRIM's scan over several blocks.
static void check_scan(const Library &library, void *context)
{
    constexpr int ROWS = 9000, COLUMNS = 2;
    std::vector<float> dense(ROWS * COLUMNS); // column after column
    std::vector<int> counts(ROWS), starts = {0};
    for (int row = 0; row < ROWS; row++) {
        counts[row] = rand() % (COLUMNS + 1);
        for (int column = 0; column < counts[row]; column++)
            dense[column * ROWS + row] = 1;
        starts.push_back(starts.back() + counts[row]);
    }

    void *gpu_starts = library.to_gpu(std::vector<int>(ROWS + 1, -1));
    size_t bytes = sizeof(float) * dense.size();
    library.call("rocsparse_sdense2csr", context, ROWS, COLUMNS,
                 library.create("rocsparse_create_mat_descr"), library.to_gpu(dense), ROWS,
                 library.to_gpu(counts), library.create("hipMalloc", bytes), gpu_starts,
                 library.create("hipMalloc", bytes));
    library.check("dense2csr", gpu_starts, starts);
}

// rocPRIM is tuned for each ISA twice: its host code picks block sizes by the GPU's name, and its
// kernels have theirs compiled in. So these go wrong if the two disagree.
extern "C" void check_rocprim(void *handle)
{
    Library library(handle);
    void *context = library.create("rocsparse_create_handle");
    check_sort(library, context);
    check_scan(library, context);
}
