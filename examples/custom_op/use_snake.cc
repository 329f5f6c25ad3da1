// Calls the op from C++, out of the library that Python loads: use_snake libsnake_ops.so
#include <wherry/creation.h>
#include <wherry/custom_op.h>

#include <iostream>

using namespace wherry;

int main(int count, char** arguments) try {
  load_library(count > 1 ? arguments[1] : "libsnake_ops.so");
  const auto snake = CustomOp<Tensor(Tensor, double)>::find("snake_ops::snake");

  const Tensor x = tensor({0.0, 0.5, 1.0}, {.requires_grad = true});
  const Tensor y = snake(x, 2.0);
  y.sum().backward();
  std::cout << y.detach() << '\n' << x.grad() << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
