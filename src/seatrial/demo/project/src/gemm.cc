#include "kernels.h"

// Not inlined, so that its machine code stays the same whatever becomes of its caller.
[[gnu::noinline]] static void row_of_product(int n, int k, const float* a, const float* b, float* c) {
  for (int j = 0; j < n; ++j) c[j] = 0;
  for (int p = 0; p < k; ++p)
    for (int j = 0; j < n; ++j) c[j] += a[p] * b[p * n + j];
}

void gemm(int m, int n, int k, const float* a, const float* b, float* c) {
  for (int i = 0; i < m; ++i) row_of_product(n, k, a + i * k, b, c + i * n);
}

void transpose(int rows, int columns, const float* in, float* out) {
  for (int i = 0; i < rows; ++i)
    for (int j = 0; j < columns; ++j) out[j * rows + i] = in[i * columns + j];
}
