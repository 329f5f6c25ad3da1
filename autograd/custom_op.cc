#include "autograd/custom_op.h"

#include <algorithm>
#include <mutex>

#include "absl/container/inlined_vector.h"
#include "autograd/views.h"
#include "tensor/check.h"
#include "tensor/device_addresses.h"
#include "tensor/storage.h"
#include "tensor/watcher.h"

namespace wherry::detail {
namespace {

using Tensors = std::vector<Tensor>;

/// By the alternatives of CustomValue. An op that gives nothing gives an undefined tensor.
constexpr Kind kKinds[] = {Kind::kTensor,  Kind::kTensor, Kind::kTensors, Kind::kBool,
                           Kind::kInteger, Kind::kReal,   Kind::kScalar,  Kind::kShape,
                           Kind::kDtype,   Kind::kDevice, Kind::kString,  Kind::kReals};
static_assert(std::size(kKinds) == std::variant_size_v<CustomValue>);

Value box(const CustomValue& value) {
  const auto box_one = []<class T>(const T& held) -> Value {
    if constexpr (std::is_same_v<T, Tensor> || std::is_same_v<T, Scalar>) {
      return Boxing<T>::box(held);
    } else {
      return Value(std::in_place_type<T>, held);
    }
  };
  return std::visit(box_one, value);
}

/// Throws `bad_variant_access` for a value of another type, as the boxed form of any op does.
template <std::size_t Index = 0>
CustomValue unbox(const Value& value, CustomType type) {
  if constexpr (Index + 1 < std::variant_size_v<CustomValue>) {
    if (type.carrier != Index) return unbox<Index + 1>(value, type);
  }
  using T = std::variant_alternative_t<Index, CustomValue>;
  if (Index == 0 || (type.is_optional && value.index() == 0)) return {};
  if constexpr (std::is_same_v<T, Tensor> || std::is_same_v<T, Scalar>) {
    return CustomValue(std::in_place_index<Index>, Boxing<T>::unbox(value));
  } else {
    return CustomValue(std::in_place_index<Index>, std::get<T>(value));
  }
}

/// Calls `visit` on each defined tensor.
void for_each_tensor(std::span<CustomValue> values, const auto& visit) {
  for (CustomValue& value : values) {
    std::span<Tensor> tensors;
    if (auto* const tensor = std::get_if<Tensor>(&value)) tensors = {tensor, 1};
    if (auto* const list = std::get_if<Tensors>(&value)) tensors = *list;
    for (Tensor& tensor : tensors) {
      if (tensor.defined()) visit(tensor);
    }
  }
}

/// A recording cannot see into a kernel, so it is told the worst that this one may do.
void warn_watcher(const CustomOpRecord& op, std::span<CustomValue> arguments) {
  check(&find_op(op.name) == &op, "a newer op has taken its name, so it cannot be captured");
  const bool may_write = op.code.origin == CustomOrigin::kPyTorch || op.code.types[0].carrier == 0;
  for_each_tensor(arguments, [&](const Tensor& tensor) {
    watcher->host_reads(tensor);
    if (may_write) watcher->overwrites(tensor);
  });
}

/// Puts `outputs` on the tape with a derivative that throws, so that no gradient is lost in
/// silence.
void record_refusal(const CustomOpRecord& op, std::span<const TensorRef> outputs,
                    std::span<const TensorRef> inputs) {
  const auto refuse = [name = op.name](Backward& /*pass*/) {
    throw NotImplementedError(
        join({"backward: ", name, " has no derivative. Define it with an autograd::Function, or ",
              "detach its arguments."}));
  };
  attach(make_node(refuse), outputs, inputs, {});
}

std::vector<TensorRef> tensors_among(std::span<CustomValue> values) {
  std::vector<TensorRef> tensors;
  for_each_tensor(values, [&](const Tensor& tensor) { tensors.emplace_back(tensor); });
  return tensors;
}

/// Runs an op that writes its first argument, and tells autograd if the op's own code has not.
CustomValue run_in_place(const CustomOpRecord& op, std::span<CustomValue> arguments) {
  const std::vector<TensorRef> inputs = tensors_among(arguments);
  const bool recording = records(inputs);
  const Tensor& target = std::get<Tensor>(arguments[0]);
  check_writable(target, recording);
  const std::uint32_t version = target.impl().storage->version();
  CustomValue result = op.code.run(arguments.data());
  const bool is_marked = target.impl().storage->version() != version;
  if (!is_marked) mark_written(target);
  if (!recording) return result;

  // A recorded Function gives back the very tensor that it was given only if it marked it dirty.
  const bool has_derivative = op.code.origin == CustomOrigin::kWithDerivative;
  bool is_recorded = is_marked && !has_derivative;
  if (has_derivative) {
    for_each_tensor({&result, 1}, [&](const Tensor& each) { is_recorded |= each.is_same(target); });
  }
  if (is_recorded) return result;
  const Tensor written = alias(target);
  const TensorRef outputs[] = {written};
  record_refusal(op, outputs, inputs);
  adopt_history(target, written);
  check(!has_derivative,
        "its name ends in _, so its forward must call mark_dirty on the first argument and "
        "return it");
  return result;
}

/// Runs a function that may call ops, or may work on memory where autograd cannot see it.
CustomValue run_function(const CustomOpRecord& op, std::span<CustomValue> arguments) {
  const std::vector<TensorRef> inputs = tensors_among(arguments);
  const bool recording = records(inputs);
  CustomValue result = op.code.run(arguments.data());
  bool is_cut = recording;
  for_each_tensor({&result, 1}, [&](const Tensor& tensor) { is_cut &= !tensor.requires_grad(); });
  if (!is_cut) return result;
  // The tape gets new handles, since the function may return an argument or keep what it returns.
  std::vector<TensorRef> outputs;
  for_each_tensor({&result, 1}, [&](Tensor& tensor) {
    if (is_differentiable(tensor.dtype())) outputs.emplace_back(tensor = alias(tensor));
  });
  if (!outputs.empty()) record_refusal(op, outputs, inputs);
  return result;
}

CustomValue run_code(const CustomOpRecord& op, std::span<CustomValue> arguments) {
  if (op.code.origin == CustomOrigin::kPyTorch) return op.code.run(arguments.data());
  if (op.name.ends_with('_')) return run_in_place(op, arguments);
  if (op.code.origin == CustomOrigin::kFunction) return run_function(op, arguments);
  return op.code.run(arguments.data());
}

Value run(const Op& self, std::span<const Value> boxed) {
  const auto& op = static_cast<const CustomOpRecord&>(self);
  absl::InlinedVector<CustomValue, 6> arguments;
  for (const Value& value : boxed) {
    arguments.push_back(unbox(value, op.code.types[arguments.size() + 1]));
  }
  const OpGate gate(op.signature.name.c_str());
  if (gate.is_intercepted()) return call_intercepted(op, boxed);
  if (watcher != nullptr) warn_watcher(op, arguments);

  std::optional<DeviceAddresses> addresses;
  if (op.code.origin == CustomOrigin::kPyTorch) addresses.emplace();
  const CustomValue result = run_code(op, arguments);
  // A recording counts on one result, though it be undefined.
  Value value = box(result);
  return value.index() == 0 ? Value(Tensor()) : std::move(value);
}

void fill(CustomOpRecord& op, std::string_view signature, const CustomOpOptions& options,
          CustomCode code) {
  const std::span<const CustomType> types = code.types.subspan(1);
  for (const CustomType type : types) op.kinds.push_back(kKinds[type.carrier]);
  op.signature = parse_signature(signature, types, op.kinds);
  const bool starts_with_tensor = !types.empty() && types[0] == custom_type<Tensor>();
  if (op.signature.name.ends_with('_') && !starts_with_tensor) {
    throw ValueError("its name ends in _, so its first parameter must be the tensor it writes");
  }
  op.name = op.signature.name;
  op.parameters = op.kinds;
  op.result = kKinds[code.types[0].carrier];
  op.run = run;
  op.doc = options.doc;
  op.autocast = options.autocast;
  op.code = std::move(code);
}

struct Records {
  std::mutex mutex;
  std::vector<const CustomOpRecord*> all;
};

Records& all_records() {
  static auto* const records = new Records;
  return *records;
}

}  // namespace

void check_stamp(std::string_view stamp, std::string_view culprit) {
  stamp.remove_prefix(std::string_view(WHERRY_DETAIL_STAMP_START).size());
  if (stamp == WHERRY_DETAIL_RELEASE) return;
  throw Error(join({culprit, " was built against Wherry ", stamp.substr(0, 64), ", but this is ",
                    WHERRY_DETAIL_RELEASE, ". Build it again."}));
}

const CustomOpRecord& define_custom_op(const char* stamp, std::string_view signature,
                                       const CustomOpOptions& options, CustomCode code) {
  auto* const op = new CustomOpRecord{{}, stamp};
  try {
    check_stamp(stamp, "it");
    fill(*op, signature, options, std::move(code));
    install_op(*op);
  } catch (const Error& error) {
    op->fault = join({"the custom op \"", signature, "\" cannot be used: ", error.what()});
  }
  const std::scoped_lock lock(all_records().mutex);
  return *all_records().all.emplace_back(op);
}

std::vector<const CustomOpRecord*> custom_ops() {
  const std::scoped_lock lock(all_records().mutex);
  return all_records().all;
}

const CustomOpRecord* as_custom(const Op& op) {
  return op.run == run ? static_cast<const CustomOpRecord*>(&op) : nullptr;
}

const CustomOpRecord& find_custom_op(std::string_view name, std::span<const CustomType> types) {
  const CustomOpRecord* const op = as_custom(find_op(name));
  check<ValueError>(op != nullptr, name, " is not a custom op");
  check<TypeError>(std::ranges::equal(types, op->code.types), "the custom op ", name,
                   " has other parameters or another result than it was asked for with");
  return *op;
}

CustomValue call_custom_op(const CustomOpRecord& op, std::span<const CustomValue> arguments) {
  if (!op.fault.empty()) throw Error(op.fault);
  absl::InlinedVector<Value, 6> boxed;
  for (const CustomValue& argument : arguments) boxed.push_back(box(argument));
  return unbox(op.call(boxed), op.code.types[0]);
}

}  // namespace wherry::detail
