// Ops of your own, which Python, the profiler, autocast and programs treat as they do Wherry's.
#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "wherry/function.h"
#include "wherry/release.h"

namespace wherry {

/// What autocast does to the floating tensors among a custom op's arguments. It spares float64.
enum class AutocastRule : std::uint8_t {
  kNone,
  kHalf,  ///< They are converted to autocast's dtype.
  kFloat32,
};

/// What a custom op has besides its signature and its code.
struct CustomOpOptions {
  /// Python's docstring.
  std::string_view doc = {};
  AutocastRule autocast = AutocastRule::kNone;
};

namespace detail {

/// How a library says which release it was compiled against. `load_library` looks for it.
#define WHERRY_DETAIL_STAMP_START "wherry-custom-ops/release="

/// An argument or a result. Those that can be results come first, up to Scalar.
using CustomValue =
    std::variant<std::monostate, Tensor, std::vector<Tensor>, bool, std::int64_t, double, Scalar,
                 Shape, Dtype, Device, std::string, std::vector<double>>;

template <class T>
constexpr bool kIsOptional = false;
template <class T>
constexpr bool kIsOptional<std::optional<T>> = true;

/// The alternative of CustomValue that carries a T.
template <class T>
struct Carrier : std::type_identity<T> {};
// clang-format off
template <std::integral T> struct Carrier<T> : std::type_identity<std::int64_t> {};
template <std::floating_point T> struct Carrier<T> : std::type_identity<double> {};
template <class T> struct Carrier<std::optional<T>> : Carrier<T> {};
template <std::same_as<Tensor>... T> struct Carrier<std::tuple<T...>> : Carrier<std::vector<Tensor>> {};
template <> struct Carrier<void> : std::type_identity<std::monostate> {};
template <> struct Carrier<bool> : std::type_identity<bool> {};
template <> struct Carrier<std::string_view> : std::type_identity<std::string> {};
template <> struct Carrier<std::vector<std::int64_t>> : std::type_identity<Shape> {};
// clang-format on

template <class T, class... Alternatives>
constexpr std::size_t index_among(const std::variant<Alternatives...>* /*none*/) {
  std::size_t index = 0;
  (void)((!std::is_same_v<T, Alternatives> && ++index) && ...);
  return index;
}

template <class T>
constexpr std::size_t kCarrierIndex =
    index_among<typename Carrier<T>::type>(static_cast<const CustomValue*>(nullptr));

template <class T>
concept TensorTuple = requires {
  std::tuple_size<T>::value;
};

struct CustomType {
  std::size_t carrier;
  bool is_optional;
  /// How many tensors a tuple has. Otherwise 0.
  std::size_t count;

  bool operator==(const CustomType&) const = default;
};

template <class T>
constexpr CustomType custom_type() {
  static_assert(kCarrierIndex<T> < std::variant_size_v<CustomValue>,
                "a custom op cannot take or give this type. See docs/extending.md");
  if constexpr (TensorTuple<T>) {
    return {kCarrierIndex<T>, false, std::tuple_size_v<T>};
  } else {
    return {kCarrierIndex<T>, kIsOptional<T>, 0};
  }
}

[[noreturn]] void fail_narrowing(std::int64_t value);

template <class T>
CustomValue carry(const T& value) {
  if constexpr (kIsOptional<T>) {
    return value ? carry(*value) : CustomValue();
  } else if constexpr (TensorTuple<T>) {
    return std::apply([](const auto&... each) { return std::vector<Tensor>{each...}; }, value);
  } else {
    return CustomValue(std::in_place_index<kCarrierIndex<T>>, value);
  }
}

template <class T>
T uncarry(const CustomValue& value) {
  if constexpr (kIsOptional<T>) {
    return value.index() == 0 ? T() : T(uncarry<typename T::value_type>(value));
  } else if constexpr (!std::is_void_v<T>) {
    const auto& carried = std::get<kCarrierIndex<T>>(value);
    if constexpr (TensorTuple<T>) {
      T tensors;
      std::size_t at = 0;
      std::apply([&](auto&... each) { ((each = carried[at++]), ...); }, tensors);
      return tensors;
    } else if constexpr (std::is_same_v<T, std::vector<std::int64_t>>) {
      return T(carried.begin(), carried.end());
    } else if constexpr (std::is_integral_v<T> && !std::is_same_v<T, bool>) {
      if (!std::in_range<T>(carried)) fail_narrowing(carried);
      return static_cast<T>(carried);
    } else {
      return static_cast<T>(carried);
    }
  }
}

/// Who wrote an op's code, which says what can be expected of it.
enum class CustomOrigin : std::uint8_t { kFunction, kWithDerivative, kPyTorch };

struct CustomCode {
  CustomOrigin origin;
  /// The result's, and then each parameter's.
  std::span<const CustomType> types;
  std::function<CustomValue(const CustomValue* arguments)> run;
};

struct CustomOpRecord;

/// Never throws for a fault in the definition, since it runs while a library loads. The stamp lies
/// in the library that defines the op.
const CustomOpRecord& define_custom_op(const char* stamp, std::string_view signature,
                                       const CustomOpOptions& options, CustomCode code);
const CustomOpRecord& find_custom_op(std::string_view name, std::span<const CustomType> types);
CustomValue call_custom_op(const CustomOpRecord& op, std::span<const CustomValue> arguments);

}  // namespace detail

template <class Signature>
class CustomOp;

/// A custom op, as C++ calls it. `custom_op` makes one.
template <class Result, class... Parameters>
class CustomOp<Result(Parameters...)> {
 public:
  /// The op named as in "my_ops::snake", from a library that is loaded. Its types are checked.
  static CustomOp find(std::string_view name) {
    return CustomOp(detail::find_custom_op(name, kTypes));
  }

  /// Takes every argument: the defaults of the signature are Python's.
  Result operator()(const std::remove_cvref_t<Parameters>&... arguments) const {
    const detail::CustomValue carried[] = {detail::carry(arguments)..., {}};
    return detail::uncarry<Result>(
        detail::call_custom_op(*record_, {carried, sizeof...(Parameters)}));
  }

  // Not part of the API: it speaks in types from `detail`.
  template <class Callable>
  CustomOp(std::string_view signature, const CustomOpOptions& options, detail::CustomOrigin origin,
           Callable callable) {
    const auto run = [callable](const detail::CustomValue* carried) {
      return call_with(callable, carried, std::index_sequence_for<Parameters...>());
    };
    record_ = &detail::define_custom_op(WHERRY_DETAIL_STAMP_START WHERRY_DETAIL_RELEASE, signature,
                                        options, {origin, kTypes, run});
  }

 private:
  static_assert(detail::kCarrierIndex<Result> <= detail::kCarrierIndex<Scalar> &&
                    !detail::kIsOptional<Result>,
                "a custom op gives a tensor, a vector or a tuple of them, a number or nothing");
  static_assert((!detail::TensorTuple<std::remove_cvref_t<Parameters>> && ...),
                "a custom op takes several tensors as a vector, not as a tuple");
  static constexpr detail::CustomType kTypes[1 + sizeof...(Parameters)] = {
      detail::custom_type<Result>(), detail::custom_type<std::remove_cvref_t<Parameters>>()...};

  explicit CustomOp(const detail::CustomOpRecord& record) : record_(&record) {}

  template <std::size_t... kAt>
  static detail::CustomValue call_with(const auto& callable,
                                       [[maybe_unused]] const detail::CustomValue* carried,
                                       std::index_sequence<kAt...> /*places*/) {
    // Variables, for a function that takes references which are not const.
    std::tuple<std::remove_cvref_t<Parameters>...> arguments{
        detail::uncarry<std::remove_cvref_t<Parameters>>(carried[kAt])...};
    if constexpr (std::is_void_v<Result>) {
      std::apply(callable, arguments);
      return {};
    } else {
      return detail::carry<Result>(std::apply(callable, arguments));
    }
  }

  const detail::CustomOpRecord* record_;
};

namespace detail {

template <class Result, class... Parameters>
CustomOp<std::remove_cvref_t<Result>(std::remove_cvref_t<Parameters>...)> op_like(
    const std::function<Result(Parameters...)>& function);
template <class Result, class Owner, class... Parameters>
CustomOp<Result(std::remove_cvref_t<Parameters>...)> op_like(Result (Owner::*)(Parameters...));

template <class Callable>
using CustomOpOf = decltype(op_like(std::function(std::declval<Callable>())));

}  // namespace detail

/// Makes an op of a function or a lambda. The signature is written as in a Python `def`, with a
/// namespace of your own:
///
///   const auto blend = custom_op("my_ops::blend(a, b, *, weight=0.5)", blend_function);
///
/// The op has the derivative of the ops that the function calls. If it fills its results itself,
/// backward through it throws. An op whose name ends in `_` writes its first argument.
template <class Callable>
detail::CustomOpOf<Callable> custom_op(std::string_view signature, Callable callable,
                                       const CustomOpOptions& options = {}) {
  return {signature, options, detail::CustomOrigin::kFunction, std::move(callable)};
}

/// Makes an op of an `autograd::Function`, which brings its derivative:
///
///   const auto snake = custom_op<Snake>("my_ops::snake(input, alpha=1.0)");
template <std::derived_from<autograd::Function> F>
decltype(detail::op_like(&F::forward)) custom_op(std::string_view signature,
                                                 const CustomOpOptions& options = {}) {
  const auto apply = []<class... Arguments>(const Arguments&... arguments) {
    static_assert((!std::is_same_v<Arguments, std::optional<Tensor>> && ...),
                  "to a Function an absent tensor is an undefined Tensor, not an optional one");
    return autograd::apply<F>(arguments...);
  };
  return {signature, options, detail::CustomOrigin::kWithDerivative, apply};
}

/// Loads a library of custom ops for good, and gives their names. Each takes the place of any
/// earlier op of its name. A library that was built against another release is refused, before any
/// of its code runs.
std::vector<std::string> load_library(const std::string& path);

}  // namespace wherry
