// The common part of PyTorch's extension API, so that simple extensions compile unchanged.
// docs/extending.md lists it, and says how to port the rest.
#pragma once

#include <cmath>
#include <cstdint>
#include <iostream>
#include <optional>
#include <sstream>
#include <string>
#include <vector>

#ifdef __CUDACC__
#pragma nv_diag_suppress 997  // A loss's `forward` hides the layer's, and is meant to.
#include "wherry/pytorch/ATen/cuda/CUDAContext.h"
#endif

#include "wherry/extension.h"
#include "wherry/wherry.h"

// NOLINTBEGIN(readability-identifier-naming, google-build-namespaces)

namespace c10 {
using namespace ::wherry;
using std::nullopt;
using std::optional;
using IntArrayRef = Shape;
using ScalarType = Dtype;

inline constexpr Dtype kByte = kUInt8;
inline constexpr Dtype kChar = kInt8;
inline constexpr Dtype kShort = kInt16;
inline constexpr Dtype kInt = kInt32;
inline constexpr Dtype kLong = kInt64;
inline constexpr Dtype kHalf = kFloat16;
inline constexpr Dtype kFloat = kFloat32;
inline constexpr Dtype kDouble = kFloat64;
}  // namespace c10

namespace at {
using namespace c10;
}

namespace torch {
using namespace at;
}

#define TORCH_CHECK WHERRY_CHECK
#define TORCH_INTERNAL_ASSERT WHERRY_CHECK
#define AT_ASSERTM WHERRY_CHECK

// The op's name is in the error already.
#define WHERRY_DETAIL_DISPATCH(types, dtype, ...) \
  ::wherry::dispatch<types>(dtype, [&]<class scalar_t>() { return (__VA_ARGS__)(); })
#define WHERRY_DETAIL_FLOATING float, double
#define WHERRY_DETAIL_INTEGRAL std::uint8_t, std::int8_t, std::int16_t, std::int32_t, std::int64_t
#define WHERRY_DETAIL_ALL WHERRY_DETAIL_INTEGRAL, WHERRY_DETAIL_FLOATING
#define AT_DISPATCH_FLOATING_TYPES(dtype, name, ...) \
  WHERRY_DETAIL_DISPATCH(WHERRY_DETAIL_FLOATING, dtype, __VA_ARGS__)
#define AT_DISPATCH_INTEGRAL_TYPES(dtype, name, ...) \
  WHERRY_DETAIL_DISPATCH(WHERRY_DETAIL_INTEGRAL, dtype, __VA_ARGS__)
#define AT_DISPATCH_ALL_TYPES(dtype, name, ...) \
  WHERRY_DETAIL_DISPATCH(WHERRY_DETAIL_ALL, dtype, __VA_ARGS__)

namespace wherry::detail {

/// `py::arg("name") = value`, as the text of a parameter.
struct PybindArgument {
  explicit PybindArgument(const char* name) : text(name) {}

  template <class T>
  PybindArgument& operator=(const T& value) {
    std::ostringstream stream;
    stream.precision(17);
    if constexpr (std::is_same_v<T, std::nullopt_t>) {
      stream << "None";
    } else if constexpr (std::is_same_v<T, bool>) {
      stream << (value ? "True" : "False");
    } else if constexpr (std::is_convertible_v<T, std::string_view>) {
      stream << '\'' << value << '\'';
    } else {
      stream << +value;
    }
    text += "=" + stream.str();
    return *this;
  }

  std::string text;
};

/// The `m` of PYBIND11_MODULE. Each function becomes a custom op in the module's namespace.
class PybindModule {
 public:
  PybindModule(const char* name, void (*define)(PybindModule&)) : name_(name) { define(*this); }

  template <class Callable, class... Extras>
  PybindModule& def(const char* name, Callable callable, const Extras&... extras) {
    std::string parameters;
    CustomOpOptions options;
    [[maybe_unused]] const auto take = [&]<class T>(const T& extra) {
      if constexpr (std::is_same_v<T, PybindArgument>) {
        parameters += (parameters.empty() ? "(" : ", ") + extra.text;
      } else {
        static_assert(std::is_convertible_v<T, std::string_view>,
                      "Wherry's m.def takes a docstring and py::arg. See its docs/extending.md");
        options.doc = extra;
      }
    };
    (take(extras), ...);
    if (!parameters.empty()) parameters += ")";
    CustomOpOf<Callable>(name_ + "::" + name + parameters, options, CustomOrigin::kPyTorch,
                         callable);
    return *this;
  }

  std::string& doc() { return doc_; }

 private:
  std::string name_;
  std::string doc_;
};

}  // namespace wherry::detail

namespace pybind11 {
using arg = ::wherry::detail::PybindArgument;
using module = ::wherry::detail::PybindModule;
using module_ = module;
inline std::nullopt_t none() { return std::nullopt; }
}  // namespace pybind11
namespace py = pybind11;

#define WHERRY_DETAIL_QUOTE(name) #name
#define PYBIND11_MODULE(name, variable)                                                   \
  static void wherry_define_module(py::module&);                                          \
  static const py::module wherry_module(WHERRY_DETAIL_QUOTE(name), wherry_define_module); \
  void wherry_define_module(py::module& variable)

#define WHERRY_DETAIL_PORT(macro, variable)                                                   \
  static_assert(false, "Wherry has no " macro                                                 \
                       ". Define each op with wherry::custom_op: see its docs/extending.md"); \
  template <class Library>                                                                    \
  void wherry_unported(Library& variable)
#define TORCH_LIBRARY(name, variable) WHERRY_DETAIL_PORT("TORCH_LIBRARY", variable)
#define TORCH_LIBRARY_FRAGMENT(name, variable) WHERRY_DETAIL_PORT("TORCH_LIBRARY", variable)
#define TORCH_LIBRARY_IMPL(name, key, variable) WHERRY_DETAIL_PORT("TORCH_LIBRARY_IMPL", variable)

// NOLINTEND(readability-identifier-naming, google-build-namespaces)
