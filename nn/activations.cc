#include "wherry/nn/activations.h"

#include "wherry/activations.h"
#include "wherry/elementwise.h"
#include "wherry/softmax.h"

namespace wherry::nn {

Tensor Hardsigmoid::forward(const Tensor& input) { return hardsigmoid(input); }
Tensor Hardswish::forward(const Tensor& input) { return hardswish(input); }
Tensor LogSigmoid::forward(const Tensor& input) { return logsigmoid(input); }
Tensor Mish::forward(const Tensor& input) { return mish(input); }
Tensor ReLU::forward(const Tensor& input) { return relu(input); }
Tensor ReLU6::forward(const Tensor& input) { return relu6(input); }
Tensor SELU::forward(const Tensor& input) { return selu(input); }
Tensor SiLU::forward(const Tensor& input) { return silu(input); }
Tensor Sigmoid::forward(const Tensor& input) { return sigmoid(input); }
Tensor Tanh::forward(const Tensor& input) { return tanh(input); }
Tensor ELU::forward(const Tensor& input) { return elu(input, alpha); }
Tensor GELU::forward(const Tensor& input) { return gelu(input, approximate); }
Tensor GLU::forward(const Tensor& input) { return glu(input, dim); }
Tensor Hardtanh::forward(const Tensor& input) { return hardtanh(input, min_val, max_val); }
Tensor LeakyReLU::forward(const Tensor& input) { return leaky_relu(input, negative_slope); }
Tensor LogSoftmax::forward(const Tensor& input) { return log_softmax(input, dim); }
Tensor Softmax::forward(const Tensor& input) { return softmax(input, dim); }
Tensor Softplus::forward(const Tensor& input) { return softplus(input, beta, threshold); }

}  // namespace wherry::nn
