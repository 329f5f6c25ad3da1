// The tensor.
#pragma once

#include <cstdint>
#include <functional>
#include <iosfwd>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "wherry/device.h"
#include "wherry/dtype.h"
#include "wherry/elementwise_list.h"
#include "wherry/errors.h"
#include "wherry/generator.h"
#include "wherry/hook_handle.h"
#include "wherry/scalar.h"
#include "wherry/shape.h"
#include "wherry/tensor_impl.h"

namespace wherry {

class Index;
class Operand;
template <class T, int Rank>
class TensorAccessor;
struct ValuesAndIndices;

/// An order of the dimensions in memory. The two channels-last formats put dimension 1 innermost,
/// in tensors of rank 4 and 5. `kPreserve` is the order of the tensor that is being copied.
enum class MemoryFormat : std::uint8_t { kContiguous, kPreserve, kChannelsLast, kChannelsLast3d };

/// How to make a tensor, as in `zeros({2, 3}, {.dtype = kFloat64, .requires_grad = true})`.
struct TensorOptions {
  std::optional<Dtype> dtype = {};
  std::optional<Device> device = {};
  bool requires_grad = false;
  /// Whether to take page-locked host memory, which a GPU can copy while the host goes on.
  bool pin_memory = false;
  MemoryFormat memory_format = MemoryFormat::kPreserve;
};

/// A handle to a strided array and its place on the tape. Copies of the handle share both, and
/// `const` applies to the handle alone. An undefined tensor stands for an absent argument.
///
/// Each op method is the function of the same name, with this tensor as the first argument, and is
/// documented there. A name that ends in `_` writes in place.
class Tensor {
 public:
  Tensor() = default;
  Tensor(const Tensor&) = default;
  Tensor(Tensor&&) noexcept = default;
  ~Tensor() = default;

  /// Assigning to a variable points it at another tensor.
  Tensor& operator=(const Tensor&) & = default;
  Tensor& operator=(Tensor&&) & noexcept = default;
  /// `x[0] = y` would only rebind a temporary. Write `x[0].copy_(y)`, or use `index_put_`.
  Tensor& operator=(const Tensor&) && = delete;

  /// Whether the handle points to a tensor at all.
  bool defined() const { return static_cast<bool>(impl_); }
  /// Whether both handles point to one tensor.
  bool is_same(const Tensor& other) const { return impl_ == other.impl_; }

  // Properties.
  /// The size of each dimension.
  const Shape& shape() const { return impl().layout.shape; }
  const Shape& sizes() const { return shape(); }
  /// The step from one element to the next along each dimension, in elements.
  const Shape& strides() const { return impl().layout.strides; }
  /// Those of one dimension, which counts from the end when negative.
  std::int64_t size(std::int64_t dim) const;
  std::int64_t stride(std::int64_t dim) const;
  /// Where the first element lies in the storage, in elements.
  std::int64_t storage_offset() const { return impl().layout.offset; }
  /// The count of dimensions.
  std::int64_t dim() const { return shape().size(); }
  /// The count of elements.
  std::int64_t numel() const { return impl().numel; }
  /// The type of the elements, and where they live.
  Dtype dtype() const { return impl().dtype; }
  Dtype scalar_type() const { return dtype(); }
  Device device() const { return impl().device; }
  bool is_cpu() const { return device().is_cpu(); }
  bool is_cuda() const { return device().is_cuda(); }
  /// The dtype and the device.
  TensorOptions options() const { return {.dtype = dtype(), .device = device()}; }
  /// The bytes in one element.
  int element_size() const { return wherry::element_size(dtype()); }
  /// The category of the dtype. A complex one does not count as floating.
  bool is_floating_point() const { return wherry::is_floating_point(dtype()); }
  bool is_complex() const { return wherry::is_complex(dtype()); }
  /// Whether the elements lie without gaps in row-major order, or in that of `memory_format`.
  bool is_contiguous() const { return impl().is_contiguous; }
  bool is_contiguous(MemoryFormat memory_format) const;
  /// Whether the elements are in page-locked host memory.
  bool is_pinned() const;

  // Reading elements.
  /// The only element.
  Scalar item() const;
  template <class T>
  T item() const {
    return item().to<T>();
  }
  /// All the elements in row-major order, converted to T.
  template <class T>
  std::vector<T> to_vector() const {
    const Tensor dense = detach().to(kCPU).to(detail::dtype_of<T>()).contiguous();
    return std::vector<T>(dense.data_ptr<T>(), dense.data_ptr<T>() + numel());
  }
  /// The address of the first element of a CPU tensor. Autograd cannot see writes through it.
  void* data_ptr() const;
  template <class T>
  T* data_ptr() const {
    return static_cast<T*>(typed_data(detail::dtype_of<std::remove_const_t<T>>()));
  }
  /// The elements of a CPU tensor of any strides, as in `a[i][j]`. It needs wherry/accessor.h.
  template <class T, int Rank>
  TensorAccessor<T, Rank> accessor() const {
    return TensorAccessor<T, Rank>(*this);
  }

  // Autograd.
  /// Whether ops on this tensor are recorded on the tape.
  bool requires_grad() const { return current().requires_grad; }
  Tensor requires_grad_(bool requires_grad = true) const;
  /// Whether no recorded op made this tensor.
  bool is_leaf() const { return !current().edge.node; }
  /// Undefined until a backward pass reaches this tensor.
  Tensor grad() const;
  void set_grad(const Tensor& grad) const;
  /// Makes a tensor that is not a leaf keep its gradient too.
  void retain_grad() const;
  bool retains_grad() const;
  /// Calls `hook` on each gradient of this tensor. A defined result takes the gradient's place.
  HookHandle register_hook(std::function<Tensor(const Tensor&)> hook) const;
  /// Calls `hook` on this leaf each time that its `grad()` has been updated.
  HookHandle register_post_accumulate_grad_hook(std::function<void(const Tensor&)> hook) const;
  /// Adds this tensor's gradient to the `grad()` of the leaves that it came from. The arguments are
  /// those of `autograd::BackwardOptions`.
  void backward(const Tensor& gradient = {}, std::optional<bool> retain_graph = {},
                bool create_graph = false) const;
  /// The same elements, off the tape. Autograd still notices writes through it.
  Tensor detach() const;
  Tensor detach_() const;
  /// As `detach`, but autograd does not notice writes through it.
  Tensor data() const;
  /// Makes every handle to this tensor see the elements of `source`, whatever their shape or dtype.
  void set_data(const Tensor& source) const;

  // Copies and conversions.
  Tensor clone() const;
  Tensor clone(MemoryFormat memory_format) const;
  Tensor contiguous() const;
  Tensor contiguous(MemoryFormat memory_format) const;
  Tensor to(Dtype dtype) const;
  Tensor to(Device device) const;
  Tensor to(Device device, bool non_blocking) const;
  Tensor to(MemoryFormat memory_format) const;
  Tensor pin_memory() const;
  Tensor copy_(const Tensor& source) const;
  Tensor copy_(const Tensor& source, bool non_blocking) const;
  Tensor fill_(const Operand& value) const;
  Tensor zero_() const;

  // Elementwise.
#define WHERRY_DETAIL_DECLARE(name, Formula) \
  Tensor name() const;                       \
  Tensor name##_() const;
  WHERRY_DETAIL_UNARY_OPS(WHERRY_DETAIL_DECLARE)
#undef WHERRY_DETAIL_DECLARE
#define WHERRY_DETAIL_DECLARE(name, Formula) \
  Tensor name(const Operand& other) const;   \
  Tensor name##_(const Operand& other) const;
  WHERRY_DETAIL_BINARY_OPS(WHERRY_DETAIL_DECLARE)
  WHERRY_DETAIL_DECLARE(clamp_max, ClampMax)
  WHERRY_DETAIL_DECLARE(clamp_min, ClampMin)
  WHERRY_DETAIL_DECLARE(pow, Pow)
#undef WHERRY_DETAIL_DECLARE
  Tensor add(const Operand& other, Scalar alpha) const;
  Tensor add_(const Operand& other, Scalar alpha) const;
  Tensor sub(const Operand& other, Scalar alpha) const;
  Tensor sub_(const Operand& other, Scalar alpha) const;
  Tensor clamp(const Operand& min, const Operand& max) const;
  Tensor clamp_(const Operand& min, const Operand& max) const;
  Tensor lerp(const Tensor& end, const Operand& weight) const;
  Tensor lerp_(const Tensor& end, const Operand& weight) const;
  Tensor masked_fill(const Tensor& mask, const Operand& value) const;
  Tensor masked_fill_(const Tensor& mask, const Operand& value) const;

  // Views and shapes.
  Tensor view(const Shape& shape) const;
  Tensor reshape(const Shape& shape) const;
  Tensor flatten(std::int64_t start_dim = 0, std::int64_t end_dim = -1) const;
  Tensor unflatten(std::int64_t dim, const Shape& sizes) const;
  Tensor squeeze() const;
  Tensor squeeze(const Dims& dim) const;
  Tensor unsqueeze(std::int64_t dim) const;
  Tensor permute(const Dims& dims) const;
  Tensor transpose(std::int64_t dim0, std::int64_t dim1) const;
  Tensor movedim(const Dims& source, const Dims& destination) const;
  Tensor t() const;
  Tensor expand(const Shape& shape) const;
  Tensor select(std::int64_t dim, std::int64_t index) const;
  Tensor narrow(std::int64_t dim, std::int64_t start, std::int64_t length) const;
  Tensor slice(std::int64_t dim, std::optional<std::int64_t> start, std::optional<std::int64_t> end,
               std::int64_t step = 1) const;
  Tensor diagonal(std::int64_t offset = 0, std::int64_t dim1 = 0, std::int64_t dim2 = 1) const;
  std::vector<Tensor> split(std::int64_t split_size, std::int64_t dim = 0) const;
  std::vector<Tensor> split_with_sizes(const Shape& split_sizes, std::int64_t dim = 0) const;
  std::vector<Tensor> chunk(std::int64_t chunks, std::int64_t dim = 0) const;
  std::vector<Tensor> unbind(std::int64_t dim = 0) const;
  Tensor flip(const Dims& dims) const;
  Tensor repeat(const Shape& repeats) const;
  Tensor tril(std::int64_t diagonal = 0) const;
  Tensor triu(std::int64_t diagonal = 0) const;

  // Indexing.
  Tensor operator[](std::int64_t index) const { return select(0, index); }
  Tensor index(const std::vector<Index>& indices) const;
  Tensor index_put_(const std::vector<Index>& indices, const Operand& values,
                    bool accumulate = false) const;
  Tensor index_select(std::int64_t dim, const Tensor& index) const;
  Tensor gather(std::int64_t dim, const Tensor& index) const;
  Tensor scatter(std::int64_t dim, const Tensor& index, const Operand& src) const;
  Tensor scatter_(std::int64_t dim, const Tensor& index, const Operand& src) const;
  Tensor scatter_add(std::int64_t dim, const Tensor& index, const Tensor& src) const;
  Tensor scatter_add_(std::int64_t dim, const Tensor& index, const Tensor& src) const;

  // Reductions, scans and order.
  Tensor sum(const Dims& dim = {}, bool keepdim = false, std::optional<Dtype> dtype = {}) const;
  Tensor mean(const Dims& dim = {}, bool keepdim = false, std::optional<Dtype> dtype = {}) const;
  Tensor prod(const Dims& dim = {}, bool keepdim = false, std::optional<Dtype> dtype = {}) const;
  Tensor amax(const Dims& dim = {}, bool keepdim = false) const;
  Tensor amin(const Dims& dim = {}, bool keepdim = false) const;
  Tensor all(const Dims& dim = {}, bool keepdim = false) const;
  Tensor any(const Dims& dim = {}, bool keepdim = false) const;
  Tensor var(const Dims& dim = {}, double correction = 1, bool keepdim = false) const;
  Tensor std(const Dims& dim = {}, double correction = 1, bool keepdim = false) const;
  Tensor norm(double p = 2, const Dims& dim = {}, bool keepdim = false) const;
  Tensor logsumexp(const Dims& dim, bool keepdim = false) const;
  Tensor max() const;
  Tensor min() const;
  ValuesAndIndices max(std::int64_t dim, bool keepdim = false) const;
  ValuesAndIndices min(std::int64_t dim, bool keepdim = false) const;
  Tensor argmax(std::optional<std::int64_t> dim = {}, bool keepdim = false) const;
  Tensor argmin(std::optional<std::int64_t> dim = {}, bool keepdim = false) const;
  Tensor cumsum(std::int64_t dim, std::optional<Dtype> dtype = {}) const;
  Tensor cumprod(std::int64_t dim, std::optional<Dtype> dtype = {}) const;
  Tensor softmax(std::int64_t dim, std::optional<Dtype> dtype = {}) const;
  Tensor log_softmax(std::int64_t dim, std::optional<Dtype> dtype = {}) const;
  ValuesAndIndices sort(std::int64_t dim = -1, bool descending = false) const;
  Tensor argsort(std::int64_t dim = -1, bool descending = false) const;
  ValuesAndIndices topk(std::int64_t k, std::int64_t dim = -1, bool largest = true) const;

  // Products.
  Tensor matmul(const Tensor& other) const;
  Tensor mm(const Tensor& other) const;
  Tensor bmm(const Tensor& other) const;

  // Random numbers.
  Tensor uniform_(double from = 0, double to = 1,
                  const std::optional<Generator>& generator = {}) const;
  Tensor normal_(double mean = 0, double std = 1,
                 const std::optional<Generator>& generator = {}) const;
  Tensor bernoulli_(const Operand& p, const std::optional<Generator>& generator = {}) const;

  // Not part of the API: these speak in types from `detail`.
  explicit Tensor(detail::Ref<detail::TensorImpl> impl) : impl_(std::move(impl)) {}
  detail::TensorImpl& impl() const {
    if (!impl_) [[unlikely]] {
      detail::fail_undefined();
    }
    return *impl_;
  }
  friend detail::Ref<detail::TensorImpl>& ref_of(Tensor& tensor) { return tensor.impl_; }

 private:
  const detail::TensorImpl& current() const {
    if (impl().is_stale()) [[unlikely]] {
      detail::refresh_view(*impl_);
    }
    return *impl_;
  }
  void* typed_data(Dtype expected) const;

  detail::Ref<detail::TensorImpl> impl_;
};

/// A tensor or a number, as an argument that may be either. `{}` is an absent one.
class Operand {
 public:
  Operand() = default;
  Operand(Tensor tensor) : tensor_(std::move(tensor)) {}
  Operand(Scalar scalar) : scalar_(scalar) {}
  template <class T>
  requires std::is_arithmetic_v<T> || detail::ComplexNumber<T> Operand(T value) : scalar_(value) {}

  /// Whether it is present at all, and whether it is a tensor.
  bool defined() const { return is_tensor() || scalar_.has_value(); }
  bool is_tensor() const { return tensor_.defined(); }
  /// Undefined unless this is a tensor.
  const Tensor& tensor() const { return tensor_; }
  /// Throws unless this is a number.
  const Scalar& scalar() const {
    if (!scalar_) detail::fail_undefined();
    return *scalar_;
  }

 private:
  Tensor tensor_;
  std::optional<Scalar> scalar_;
};

/// Chosen elements, and their int64 positions along a dimension.
struct ValuesAndIndices {
  Tensor values;
  Tensor indices;
};

/// The tensor as Python prints it.
std::string to_string(const Tensor& tensor);
std::ostream& operator<<(std::ostream& stream, const Tensor& tensor);
std::ostream& operator<<(std::ostream& stream, const Shape& shape);
std::ostream& operator<<(std::ostream& stream, Dtype dtype);
std::ostream& operator<<(std::ostream& stream, Device device);
std::ostream& operator<<(std::ostream& stream, Scalar scalar);

}  // namespace wherry
