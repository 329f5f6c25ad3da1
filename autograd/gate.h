// The first gate: every public op passes through here.
//
// A public op is a plain function whose first statement is WHERRY_OP. That registers it under a
// stable name, lets errors name it, and shows the outermost call to the profiler and the thread's
// interceptor. Registered ops can be called with boxed values, as Python and programs do.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "tensor/profiling.h"
#include "tensor/thread_state.h"
#include "wherry/index.h"
#include "wherry/tensor.h"

/// Opens the public op `function`, and lists all its parameters in order.
#define WHERRY_OP(function, ...) WHERRY_NAMED_OP(#function, function, __VA_ARGS__)

/// The same under another name. Each further overload has one such as "add.alpha".
#define WHERRY_NAMED_OP(name, function, ...)                                                       \
  const ::wherry::detail::OpGate op_gate(name);                                                    \
  if (op_gate.is_intercepted())                                                                    \
  return ::wherry::detail::Registered<name,                                                        \
                                      decltype(::wherry::detail::overload_for(__VA_ARGS__))::pick( \
                                          function)>::intercept(__VA_ARGS__)

namespace wherry::detail {

struct BoxedComplex {
  double real;
  double imag;
};

/// An argument or the result of a public op. Anything absent is `monostate`.
using Value =
    std::variant<std::monostate, Tensor, bool, std::int64_t, double, Shape, Dtype, Device,
                 std::string, std::vector<Tensor>, ValuesAndIndices, Generator, TensorOptions,
                 std::vector<Index>, MemoryFormat, std::vector<double>, BoxedComplex>;

/// The type of a parameter, optional or not, or of a result.
enum class Kind : std::uint8_t {
  kTensor,
  kOperand,
  kScalar,
  kBool,
  kInteger,
  kReal,
  kShape,
  kDtype,
  kDevice,
  kString,
  kTensors,
  kGenerator,
  kOptions,
  kIndices,
  kMemoryFormat,
  kReals,
  kValuesAndIndices,
};

struct Op {
  std::string_view name;
  std::span<const Kind> parameters;
  Kind result;
  Value (*run)(const Op& self, std::span<const Value> arguments);

  /// Takes one value of the right kind for each parameter.
  Value call(std::span<const Value> arguments) const { return run(*this, arguments); }
};

/// Throws if there is no such op.
const Op& find_op(std::string_view name);
std::vector<const Op*> all_ops();
/// Makes `find_op` give a custom op, in place of any earlier one of its name. It must live on.
void install_op(const Op& op);

/// Stands in for this thread's outermost public calls while it lives. The newest one is asked, and
/// hands the call on with `proceed`. Nothing else that it calls is intercepted again.
class Interceptor {
 public:
  Interceptor() : before_(std::exchange(thread_state.interceptor, this)) {}
  Interceptor(const Interceptor&) = delete;
  Interceptor& operator=(const Interceptor&) = delete;
  virtual ~Interceptor();

  virtual Value intercept(const Op& op, std::span<const Value> arguments) = 0;

 protected:
  /// Gives the call to the next older interceptor, or else runs it.
  Value proceed(const Op& op, std::span<const Value> arguments);

 private:
  Interceptor* before_;
};

/// Names the thread's work in errors and on the tape, unless an outer gate already does.
class OpGate {
 public:
  explicit OpGate(const char* name) : is_outermost_(thread_state.op == nullptr) {
    if (is_outermost_) thread_state.op = name;
  }
  OpGate(const OpGate&) = delete;
  OpGate& operator=(const OpGate&) = delete;
  ~OpGate() {
    if (is_outermost_) thread_state.op = nullptr;
  }

  bool is_outermost() const { return is_outermost_; }
  bool is_intercepted() const {
    return is_outermost_ && (thread_state.interceptor != nullptr || is_profiling());
  }

 private:
  bool is_outermost_;
};

/// The gate of work that is not a public op, such as an optimizer's step. A profile shows it as
/// one, but no interceptor sees it.
class OpScope {
 public:
  explicit OpScope(const char* name) : gate_(name) {
    if (is_profiling() && gate_.is_outermost()) [[unlikely]]
      open_span(name);
  }
  OpScope(const OpScope&) = delete;
  OpScope& operator=(const OpScope&) = delete;
  ~OpScope() {
    if (span_ != 0) [[unlikely]]
      close_span();
  }

 private:
  void open_span(const char* name);
  void close_span() const noexcept;

  OpGate gate_;
  std::uint64_t span_ = 0;
};

// The rest is what WHERRY_OP expands to.

/// How each C++ type that an op may take or return is boxed.
template <class T>
struct Boxing;

template <class T, Kind TheKind>
struct BoxedAsItself {
  static constexpr Kind kKind = TheKind;
  static Value box(T value) { return Value(std::in_place_type<T>, std::move(value)); }
  static const T& unbox(const Value& value) { return std::get<T>(value); }
};

// clang-format off
template <> struct Boxing<bool> : BoxedAsItself<bool, Kind::kBool> {};
template <> struct Boxing<std::int64_t> : BoxedAsItself<std::int64_t, Kind::kInteger> {};
template <> struct Boxing<double> : BoxedAsItself<double, Kind::kReal> {};
template <> struct Boxing<Dtype> : BoxedAsItself<Dtype, Kind::kDtype> {};
template <> struct Boxing<Device> : BoxedAsItself<Device, Kind::kDevice> {};
template <> struct Boxing<Generator> : BoxedAsItself<Generator, Kind::kGenerator> {};
template <> struct Boxing<TensorOptions> : BoxedAsItself<TensorOptions, Kind::kOptions> {};
template <> struct Boxing<std::vector<Tensor>> : BoxedAsItself<std::vector<Tensor>, Kind::kTensors> {};
template <> struct Boxing<std::vector<Index>> : BoxedAsItself<std::vector<Index>, Kind::kIndices> {};
template <> struct Boxing<ValuesAndIndices> : BoxedAsItself<ValuesAndIndices, Kind::kValuesAndIndices> {};
template <> struct Boxing<MemoryFormat> : BoxedAsItself<MemoryFormat, Kind::kMemoryFormat> {};
template <> struct Boxing<std::vector<double>> : BoxedAsItself<std::vector<double>, Kind::kReals> {};
// clang-format on

template <>
struct Boxing<Tensor> {
  static constexpr Kind kKind = Kind::kTensor;
  static Value box(Tensor tensor);
  static const Tensor& unbox(const Value& value);
};

template <>
struct Boxing<Shape> : BoxedAsItself<Shape, Kind::kShape> {
  static const Shape& unbox(const Value& value);
};

template <>
struct Boxing<Scalar> {
  static constexpr Kind kKind = Kind::kScalar;
  static Value box(Scalar scalar);
  static Scalar unbox(const Value& value);
};

template <>
struct Boxing<Operand> {
  static constexpr Kind kKind = Kind::kOperand;
  static Value box(const Operand& operand);
  static Operand unbox(const Value& value);
};

template <>
struct Boxing<std::string_view> : BoxedAsItself<std::string, Kind::kString> {
  static Value box(std::string_view text) { return std::string(text); }
};

template <class T>
struct Boxing<std::optional<T>> {
  static constexpr Kind kKind = Boxing<T>::kKind;
  static Value box(const std::optional<T>& value) {
    return value ? Boxing<T>::box(*value) : Value();
  }
  static std::optional<T> unbox(const Value& value) {
    if (value.index() == 0) return std::nullopt;
    return Boxing<T>::unbox(value);
  }
};

/// A result such as the factors of a matrix: a plain struct of two to four tensors.
template <class T>
concept TensorStruct = std::is_aggregate_v<T> && sizeof(T) <= 4 * sizeof(Tensor) && requires {
  T{Tensor(), Tensor()};
};

template <TensorStruct T>
struct Boxing<T> {
  static constexpr Kind kKind = Kind::kTensors;
  static constexpr std::size_t kCount = sizeof(T) / sizeof(Tensor);

  static Value box(const T& value) {
    if constexpr (kCount == 2) {
      const auto& [a, b] = value;
      return std::vector{a, b};
    } else if constexpr (kCount == 3) {
      const auto& [a, b, c] = value;
      return std::vector{a, b, c};
    } else {
      const auto& [a, b, c, d] = value;
      return std::vector{a, b, c, d};
    }
  }

  static T unbox(const Value& value) {
    return [&]<std::size_t... kAt>(std::index_sequence<kAt...>) {
      return T{std::get<std::vector<Tensor>>(value)[kAt]...};
    }
    (std::make_index_sequence<kCount>());
  }
};

/// Ops take trivially copyable types by value, and all others by const reference.
template <class T>
using Passed = std::conditional_t<std::is_trivially_copyable_v<T>, T, const T&>;

template <class... Parameters>
struct Overload {
  template <class Result>
  static constexpr auto pick(Result (*function)(Passed<Parameters>...)) {
    return function;
  }
};

template <class... Parameters>
Overload<Parameters...> overload_for(const Parameters&...);

template <std::size_t Size>
struct OpName {
  constexpr OpName(const char (&name)[Size]) { std::copy_n(name, Size, text); }
  char text[Size] = {};
};

const Op* register_op(const Op& op);
/// Makes a call that `OpGate` found to be intercepted.
Value call_intercepted(const Op& op, std::span<const Value> arguments);

/// The boxing of one signature, shared by all the ops that have it.
template <class Function>
struct Signature;

template <class Result, class... Parameters>
struct Signature<Result (*)(Parameters...)> {
  template <class T>
  using BoxingOf = Boxing<std::remove_cvref_t<T>>;

  static constexpr Kind kKinds[] = {BoxingOf<Parameters>::kKind...};
  static constexpr Kind kResult = Boxing<Result>::kKind;

  [[gnu::noinline]] static Value call(Result (*function)(Parameters...),
                                      std::span<const Value> arguments) {
    return [&]<std::size_t... kAt>(std::index_sequence<kAt...>) {
      return Boxing<Result>::box(function(BoxingOf<Parameters>::unbox(arguments[kAt])...));
    }
    (std::index_sequence_for<Parameters...>());
  }

  [[gnu::cold, gnu::noinline]] static Result intercept(const Op& op, Parameters... parameters) {
    const Value arguments[] = {BoxingOf<Parameters>::box(parameters)...};
    return Boxing<Result>::unbox(call_intercepted(op, arguments));
  }
};

template <OpName Name, auto Function>
struct Registered {
  using Boxed = Signature<decltype(Function)>;

  static Value run(const Op& /*self*/, std::span<const Value> arguments) {
    return Boxed::call(Function, arguments);
  }
  static auto intercept(const auto&... parameters) { return Boxed::intercept(*op, parameters...); }

  static inline const Op* const op = register_op({Name.text, Boxed::kKinds, Boxed::kResult, run});
};

}  // namespace wherry::detail
