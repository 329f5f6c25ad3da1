// Python functions that keep what the tape saves in another form.
#include <map>
#include <memory>

#include "autograd/packing.h"
#include "bindings/casters.h"
#include "bindings/inspection.h"
#include "bindings/interpreter.h"
#include "tensor/allocation.h"
#include "tensor/check.h"
#include "wherry/autograd.h"
#include "wherry/copying.h"

namespace wherry::bindings {
namespace {

using detail::check;
using detail::Ref;

/// With the lock held.
py::object call_hook(const SharedObject& hook, py::handle argument) {
  const NoGradGuard no_grad;
  PyObject* const result = call_or_sleep(PyObject_CallOneArg, hook.get(), argument.ptr());
  if (result == nullptr) throw py::error_already_set();
  return py::reinterpret_steal<py::object>(result);
}

class PackedByHook final : public detail::Packed {
 public:
  PackedByHook(const Tensor& value, py::handle packed, SharedObject unpack)
      : layout_{value.shape(), value.strides()},
        dtype_(value.dtype()),
        device_(value.device()),
        packed_(packed.ptr()),
        unpack_(std::move(unpack)),
        version_(packed_version()) {}

  Tensor unpack() override {
    Tensor value = call_unpack();
    check(value.shape() == layout_.shape && value.dtype() == dtype_ && value.device() == device_,
          "saved_tensors_hooks: a ", dtype_, " tensor ", layout_.shape, " on ", device_,
          " was packed, but a ", value.dtype(), " one ", value.shape(), " on ", value.device(),
          " was unpacked");
    // A derivative may give what it saved straight to a kernel that counts on its strides.
    const bool lies_as_before =
        detail::same_strides(value.shape(), value.strides(), layout_.strides);
    if (lies_as_before || detail::may_overlap_itself(layout_)) return value;
    return copy_(detail::allocate(layout_, dtype_, device_), value);
  }

 private:
  std::uint32_t packed_version() const {
    return is_tensor(packed_.get()) ? unwrap(packed_.get()).impl().storage->version() : 0;
  }

  Tensor call_unpack() const {
    const HoldGil gil;
    check(packed_version() == version_, "backward: a saved tensor ", layout_.shape,
          " was changed in place after it was packed. Clone the tensor first.");
    const py::object value = call_hook(unpack_, packed_.get());
    check<TypeError>(is_tensor(value.ptr()), "saved_tensors_hooks: the unpack hook returned a ",
                     Py_TYPE(value.ptr())->tp_name, ", not a tensor");
    return detail::alias(unwrap(value.ptr()));
  }

  detail::Layout layout_;
  Dtype dtype_;
  Device device_;
  SharedObject packed_;
  SharedObject unpack_;
  std::uint32_t version_;
};

class HookPacker final : public detail::Packer {
 public:
  HookPacker(py::handle pack, py::handle unpack) : pack_(pack.ptr()), unpack_(unpack.ptr()) {}

  Ref<detail::Packed> pack(const Tensor& value) override {
    const HoldGil gil;
    // The hook may end this packer's scope.
    const SharedObject pack = pack_;
    const SharedObject unpack = unpack_;
    // A hook that kept an output with its history would make the node own itself.
    const py::object shown = py::cast(value.is_leaf() ? value : detail::alias(value));
    return Ref<detail::Packed>::adopt(new PackedByHook(value, call_hook(pack, shown), unpack));
  }

 private:
  SharedObject pack_;
  SharedObject unpack_;
};

/// A packer must die on the thread that it serves, so Python holds only its key.
thread_local std::multimap<std::uintptr_t, HookPacker> packers;

}  // namespace

void bind_saved_tensor_hooks(PyObject* module) {
  py::module_ core = module_of(module);
  core.def("begin_packing", [](std::uintptr_t key, py::handle pack, py::handle unpack) {
    packers.emplace(std::piecewise_construct, std::tuple(key), std::tuple(pack, unpack));
  });
  core.def("end_packing", [](std::uintptr_t key) {
    const auto [first, end] = packers.equal_range(key);
    check(first != end, "saved_tensors_hooks: this thread has not entered the block");
    packers.extract(std::prev(end));
  });
}

}  // namespace wherry::bindings
