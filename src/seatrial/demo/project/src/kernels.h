// All matrices are dense, row-major and of float.
#pragma once

extern "C" {

// c (m x n) = a (m x k) * b (k x n)
void gemm(int m, int n, int k, const float* a, const float* b, float* c);

void transpose(int rows, int columns, const float* in, float* out);
void add_bias(int rows, int columns, const float* bias, float* values);
void sum_rows(int rows, int columns, const float* values, float* sums);

void relu(int size, float* values);
void relu_backward(int size, const float* outputs, float* grads);

// Returns the mean cross-entropy, and writes its gradient with respect to the logits.
float softmax_loss(int rows, int classes, const float* logits, const int* labels, float* grads);

// values -= rate * grads
void descend(int size, float rate, const float* grads, float* values);
}
