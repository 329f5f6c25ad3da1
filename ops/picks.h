// Reading and writing the elements that index tensors pick. Each is the other's derivative, and
// every indexing op is one of the two.
#pragma once

#include <vector>

#include "ops/op.h"

namespace wherry::detail {

/// Which elements of a tensor are meant, and how they are arranged.
struct Picks {
  enum class Form : std::uint8_t {
    /// As in `gather`: one index of the tensor's rank gives each element's position along `dim`.
    kElements,
    /// Indices of one shape give positions along `dim` and the dimensions after it, one each. That
    /// shape takes the place of those dimensions.
    kSlices,
    /// The same, where a negative position counts from the end.
    kSlicesFromEitherEnd,
  };

  Form form;
  int64_t dim;
  std::vector<Tensor> indices;  ///< Of dtype int64.
};

/// Indexing ops take a tensor with no dimensions as one of shape [1].
Tensor with_a_dim(const Tensor& tensor);

/// Throws unless `source`, which is to be written into `input`, has its dtype.
void check_same_dtype(const Tensor& input, const Tensor& source);

/// An int32 or int64 `index` as int64. Throws for any other dtype.
Tensor positions_of(const Tensor& index);

/// The picked elements of `source`, as a new tensor.
Tensor read_picks(const Tensor& source, const Picks& picks);

/// Overwrites the picked elements of `destination` with `values`, or adds to them, in row-major
/// order. The values have its dtype and broadcast to what is picked.
void write_picks(const Tensor& destination, const Picks& picks, const Tensor& values,
                 bool accumulate);

/// Adds `grad` to the picked elements of an input's gradient, at the cost of those alone.
void give_at(Backward& pass, int input, const Picks& picks, const Tensor& grad);

/// The row-major positions of the true elements of a bool tensor.
Tensor true_positions(const Tensor& mask);

/// Turns row-major positions in `shape` into one index for each dimension.
std::vector<Tensor> unraveled(Tensor positions, const Shape& shape);

}  // namespace wherry::detail
