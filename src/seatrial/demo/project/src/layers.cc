#include "kernels.h"

void add_bias(int rows, int columns, const float* bias, float* values) {
  for (int i = 0; i < rows; ++i)
    for (int j = 0; j < columns; ++j) values[i * columns + j] += bias[j];
}

void sum_rows(int rows, int columns, const float* values, float* sums) {
  for (int j = 0; j < columns; ++j) sums[j] = 0;
  for (int i = 0; i < rows; ++i)
    for (int j = 0; j < columns; ++j) sums[j] += values[i * columns + j];
}

void relu(int size, float* values) {
  for (int i = 0; i < size; ++i) values[i] = values[i] > 0 ? values[i] : 0;
}

void relu_backward(int size, const float* outputs, float* grads) {
  for (int i = 0; i < size; ++i) grads[i] = outputs[i] > 0 ? grads[i] : 0;
}

void descend(int size, float rate, const float* grads, float* values) {
  for (int i = 0; i < size; ++i) values[i] -= rate * grads[i];
}
