// Random tensors. Each op takes one step of its generator, or of the default one, unless it is
// refused. The values depend on the generator's state, the dtype and the row-major position alone.
#pragma once

#include <cstdint>
#include <optional>

#include "wherry/tensor.h"

namespace wherry {

/// Uniform in [0, 1).
Tensor rand(const Shape& size, const std::optional<Generator>& generator,
            TensorOptions options = {});
inline Tensor rand(const Shape& size, TensorOptions options = {}) {
  return rand(size, std::nullopt, options);
}
/// Normal, with mean 0 and deviation 1.
Tensor randn(const Shape& size, const std::optional<Generator>& generator,
             TensorOptions options = {});
inline Tensor randn(const Shape& size, TensorOptions options = {}) {
  return randn(size, std::nullopt, options);
}
/// Uniform among the integers in [low, high). The dtype is int64 unless another is given.
Tensor randint(std::int64_t low, std::int64_t high, const Shape& size,
               const std::optional<Generator>& generator, TensorOptions options = {});
inline Tensor randint(std::int64_t low, std::int64_t high, const Shape& size,
                      TensorOptions options = {}) {
  return randint(low, high, size, std::nullopt, options);
}
Tensor randint(std::int64_t high, const Shape& size, const std::optional<Generator>& generator,
               TensorOptions options = {});
inline Tensor randint(std::int64_t high, const Shape& size, TensorOptions options = {}) {
  return randint(high, size, std::nullopt, options);
}

/// These take the shape, the order of dimensions in memory, the dtype and the device of `input`.
Tensor rand_like(const Tensor& input, const std::optional<Generator>& generator = {},
                 TensorOptions options = {});
Tensor randn_like(const Tensor& input, const std::optional<Generator>& generator = {},
                  TensorOptions options = {});
Tensor randint_like(const Tensor& input, std::int64_t low, std::int64_t high,
                    const std::optional<Generator>& generator = {}, TensorOptions options = {});
Tensor randint_like(const Tensor& input, std::int64_t high,
                    const std::optional<Generator>& generator = {}, TensorOptions options = {});

/// One normal sample for each pair of mean and deviation, of which at least one is a tensor. As in
/// PyTorch, their gradients are zero.
Tensor normal(const Operand& mean, const Operand& std = 1.0,
              const std::optional<Generator>& generator = {});
Tensor normal(double mean, double std, const Shape& size,
              const std::optional<Generator>& generator = {}, TensorOptions options = {});

/// 1 with each probability of `input`, else 0.
Tensor bernoulli(const Tensor& input, const std::optional<Generator>& generator = {});
/// 1 with probability `p`, else 0, in the shape and dtype of `input`.
Tensor bernoulli(const Tensor& input, double p, const std::optional<Generator>& generator = {});

/// These overwrite `input` with samples.
Tensor uniform_(const Tensor& input, double from = 0, double to = 1,
                const std::optional<Generator>& generator = {});
Tensor normal_(const Tensor& input, double mean = 0, double std = 1,
               const std::optional<Generator>& generator = {});
Tensor exponential_(const Tensor& input, double lambd = 1,
                    const std::optional<Generator>& generator = {});
/// `p` is a number, or a tensor that broadcasts to `input`.
Tensor bernoulli_(const Tensor& input, const Operand& p = 0.5,
                  const std::optional<Generator>& generator = {});
/// Integers in [from, to). With no `to`, up to and with the largest that the dtype holds exactly.
Tensor random_(const Tensor& input, std::int64_t from, std::optional<std::int64_t> to,
               const std::optional<Generator>& generator = {});
Tensor random_(const Tensor& input, std::optional<std::int64_t> to = {},
               const std::optional<Generator>& generator = {});

/// Zeroes each element with probability `p` and divides the others by 1 - p. Unless `train` holds
/// and `p` is positive, it returns `input` itself. Backward draws the mask again, so none is kept.
Tensor dropout(const Tensor& input, double p = 0.5, bool train = true,
               const std::optional<Generator>& generator = {});
Tensor dropout_(const Tensor& input, double p = 0.5, bool train = true,
                const std::optional<Generator>& generator = {});

}  // namespace wherry
