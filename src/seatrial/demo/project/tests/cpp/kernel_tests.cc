// Runs the one test that its argument names.
#include <cmath>
#include <cstdio>
#include <cstring>
#include <initializer_list>

#include "kernels.h"

namespace {

bool expect(std::initializer_list<float> wanted, const float* got) {
  for (float value : wanted) {
    if (!(std::fabs(*got - value) < 1e-4f)) {
      std::printf("expected %g, got %g\n", value, *got);
      return false;
    }
    ++got;
  }
  return true;
}

bool gemm_identity() {
  float a[] = {1, 2, 3, 4}, identity[] = {1, 0, 0, 1}, c[4];
  gemm(2, 2, 2, a, identity, c);
  return expect({1, 2, 3, 4}, c);
}

bool gemm_rectangular() {
  float a[] = {1, 2}, b[] = {1, 2, 3, 4, 5, 6}, c[3];
  gemm(1, 3, 2, a, b, c);
  return expect({9, 12, 15}, c);
}

bool relu_gradient() {
  float values[] = {-1, 2}, grads[] = {5, 7};
  relu(2, values);
  relu_backward(2, values, grads);
  return expect({0, 2}, values) && expect({0, 7}, grads);
}

bool softmax_of_equal_logits(float logit) {
  float logits[] = {logit, logit}, grads[2];
  int label = 0;
  float loss = softmax_loss(1, 2, logits, &label, grads);
  return expect({std::log(2.0f)}, &loss) && expect({-0.5f, 0.5f}, grads);
}

}  // namespace

int main(int argc, char** argv) {
  auto named = [&](const char* name) { return argc == 2 && std::strcmp(argv[1], name) == 0; };
  if (named("gemm.identity")) return !gemm_identity();
  if (named("gemm.rectangular")) return !gemm_rectangular();
  if (named("relu.gradient")) return !relu_gradient();
  if (named("softmax.uniform")) return !softmax_of_equal_logits(0);
  if (named("softmax.large_logits")) return !softmax_of_equal_logits(1000);
  std::puts("no such test");
  return 2;
}
