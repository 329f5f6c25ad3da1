// The Python signatures of the ops that take or give positions.
#include "bindings/module.h"
#include "bindings/op_function.h"

namespace wherry::bindings {

// clang-format off
void bind_indexing_ops(PyObject* module) {
  bind_ops(module, {
      {kAll, "index_put(input, indices, values, accumulate=False)", "The input after `input[indices] = values`, or `+=` for each time that an element is picked."},
      {kBoth, "index_select(input, dim, index)", "The slices at these positions along a dimension."},
      {kAll, "index_add(input, dim, index, source, *, alpha=1)", "Adds slice i of the source to slice `index[i]`."},
      {kAll, "index_copy(input, dim, index, source)", "Overwrites slice `index[i]` with slice i of the source."},
      {kAll, "index_fill(input, dim, index, value)", "Fills the slices at these positions with one value."},
      {kBoth, "gather(input, dim, index)", "For `dim` 1, `result[i][j] = input[i][index[i][j]]`."},
      {kAll, "scatter(input, dim, index, src)", "For `dim` 1, `result[i][index[i][j]] = src[i][j]`."},
      {kAll, "scatter(input, dim, index, value)"},
      {kAll, "scatter_add(input, dim, index, src)", "For `dim` 1, `result[i][index[i][j]] += src[i][j]`."},
      {kBoth, "take_along_dim(input, indices, dim=None)", "`gather`, with the other dimensions broadcast."},
      {kBoth, "masked_select(input, mask)", "The elements where the mask holds, in one dimension."},
      {kPrivate, "nonzero(input)"},
      {kFunction, "where.positions(condition)"},
      {kPrivate, "one_hot(tensor, num_classes=-1)", "Adds a last dimension of zeros with a 1 at each class."},
      {kPrivate, "embedding(input, weight, padding_idx=None, max_norm=None, norm_type=2.0, scale_grad_by_freq=False)", "The row of the weight for each index."},
  });
}
// clang-format on

}  // namespace wherry::bindings
