// Reading and writing the elements of a CPU tensor by their indices.
#pragma once

#include <cstdint>

#include "wherry/tensor.h"

namespace wherry {
namespace detail {
void check_accessible(const Tensor& tensor, int rank);
}

/// What `tensor.accessor<float, 2>()` gives. It borrows the tensor, and does not check indices.
template <class T, int Rank>
class TensorAccessor {
 public:
  explicit TensorAccessor(const Tensor& tensor)
      : sizes_(tensor.shape().data()), strides_(tensor.strides().data()) {
    detail::check_accessible(tensor, Rank);
    data_ = tensor.data_ptr<T>();
  }

  std::int64_t size(int dim) const { return sizes_[dim]; }
  std::int64_t stride(int dim) const { return strides_[dim]; }
  T* data() const { return data_; }

  /// An element, or an accessor of one dimension less.
  decltype(auto) operator[](std::int64_t index) const {
    T* const start = data_ + index * strides_[0];
    if constexpr (Rank == 1) {
      return *start;
    } else {
      return TensorAccessor<T, Rank - 1>(start, sizes_ + 1, strides_ + 1);
    }
  }

 private:
  friend class TensorAccessor<T, Rank + 1>;
  TensorAccessor(T* data, const std::int64_t* sizes, const std::int64_t* strides)
      : data_(data), sizes_(sizes), strides_(strides) {}

  T* data_ = nullptr;
  const std::int64_t* sizes_;
  const std::int64_t* strides_;
};

}  // namespace wherry
