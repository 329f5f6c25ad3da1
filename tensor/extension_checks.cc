// The errors of the inline code that users' kernels are written with.
#include "tensor/check.h"
#include "wherry/extension.h"

namespace wherry::detail {

void fail_in_op(const std::string& cause) { fail(cause); }

void fail_dispatch(Dtype dtype, std::initializer_list<Dtype> known) {
  std::string names;
  for (const Dtype each : known) names += join({names.empty() ? "" : ", ", each});
  fail<NotImplementedError>("it has no kernel for ", dtype, ", only for ", names);
}

void fail_narrowing(std::int64_t value) {
  fail<ValueError>("the integer ", value, " does not fit the C++ type of its parameter");
}

void check_accessible(const Tensor& tensor, int rank) {
  check(tensor.is_cpu(), "accessor: the tensor is on ", tensor.device(), ", not the CPU");
  check(tensor.dim() == rank, "accessor: it takes ", rank, " dimensions, but the shape is ",
        tensor.shape());
}

}  // namespace wherry::detail
