#include "kernels.h"

void gemm(int m, int n, int k, const float* a, const float* b, float* c) {
  for (int i = 0; i < m * n; ++i) c[i] = 0;
  for (int i = 0; i < m; ++i)
    for (int p = 0; p < k; ++p)
      for (int j = 0; j < n; ++j)
        c[i * n + j] += a[i * k + p] * b[p * n + j];
}

void transpose(int rows, int columns, const float* in, float* out) {
  for (int i = 0; i < rows; ++i)
    for (int j = 0; j < columns; ++j) out[j * rows + i] = in[i * columns + j];
}
