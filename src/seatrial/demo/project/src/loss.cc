#include <algorithm>
#include <cmath>

#include "kernels.h"

float softmax_loss(int rows, int classes, const float* logits, const int* labels, float* grads) {
  float total = 0;
  for (int i = 0; i < rows; ++i) {
    const float* row = logits + i * classes;
    const float shift = *std::max_element(row, row + classes);
    float sum = 0;
    for (int j = 0; j < classes; ++j) sum += std::exp(row[j] - shift);
    for (int j = 0; j < classes; ++j)
      grads[i * classes + j] = (std::exp(row[j] - shift) / sum - (j == labels[i])) / rows;
    total += std::log(sum) + (shift - row[labels[i]]);
  }
  return total / rows;
}
