#include "autograd/fallback.h"

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <set>
#include <tuple>

#include "tensor/allocation.h"
#include "tensor/check.h"
#include "tensor/complex_parts.h"
#include "tensor/devices.h"
#include "tensor/watcher.h"
#include "wherry/plugins.h"

namespace wherry {
namespace detail {
namespace {

using plugins::Fallback;

/// Empty until it is set or first needed.
std::atomic<std::optional<Fallback>> chosen_mode;

Fallback mode_from_environment() {
  const char* const setting = std::getenv("WHERRY_FALLBACK");
  const std::string_view name = setting != nullptr ? setting : "";
  if (name.empty() || name == "warn") return Fallback::kWarn;
  if (name == "allow") return Fallback::kAllow;
  if (name == "error") return Fallback::kError;
  throw ValueError(join({"WHERRY_FALLBACK is '", name, "', not warn, allow or error"}));
}

struct Ledger {
  using Key = std::pair<DeviceType, std::string_view>;

  std::mutex mutex;
  std::map<Key, int64_t> counts;
  std::set<Key> warned_of;
};

Ledger& ledger() {
  static auto* const instance = new Ledger;
  return *instance;
}

void warn(const std::string& text) {
  if (device_hooks().warn != nullptr) return device_hooks().warn(text);
  std::fprintf(stderr, "wherry: warning: %s\n", text.c_str());
}

std::string what_is_lacking(const Primitive& primitive, Device device, const char* refusal) {
  return message({device, " has no kernel for ", primitive.name(),
                  refusal != nullptr ? " on these operands" : "",
                  refusal != nullptr && *refusal != '\0' ? join({" (", refusal, ")"}) : ""});
}

/// Refuses the fallback, or counts it and perhaps warns.
void admit(const Primitive& primitive, Device device, const char* refusal) {
  if (device.is_cpu() || !has_kernel(primitive, kCPU)) {
    throw NotImplementedError(what_is_lacking(primitive, device, refusal));
  }
  const Fallback mode = plugins::get_fallback();
  if (mode == Fallback::kError) {
    throw NotImplementedError(what_is_lacking(primitive, device, refusal) +
                              ", and falling back to the CPU is off. To allow it, see "
                              "plugins.set_fallback or WHERRY_FALLBACK.");
  }
  const Ledger::Key key = {device.type(), primitive.name()};
  std::unique_lock lock(ledger().mutex);
  ++ledger().counts[key];
  if (mode == Fallback::kAllow || !ledger().warned_of.insert(key).second) return;
  lock.unlock();
  warn(what_is_lacking(primitive, device, refusal) + ", so it runs on the CPU, which is slow");
}

/// The bytes of a device's buffer that an operand spans.
struct Span {
  Tensor* operand;
  bool is_output;
  void* buffer;
  int64_t begin;
  int64_t end;
};

Span span_of(Tensor& operand, bool is_output, bool has_imaginary_parts) {
  const TensorImpl& impl = operand.impl();
  const int64_t width = operand.element_size();
  int64_t first = impl.layout.offset;
  int64_t last = first + (has_imaginary_parts ? 1 : 0);
  for (int64_t dim = 0; dim < operand.dim(); ++dim) {
    const int64_t reach = (impl.layout.shape[dim] - 1) * impl.layout.strides[dim];
    (reach < 0 ? first : last) += reach;
  }
  return {&operand, is_output, impl.storage->buffer(), first * width,
          std::min((last + 1) * width, impl.storage->bytes())};
}

/// Copies on the host of a launch's operands, with the same strides. Those that overlap on the
/// device share one copy, so a kernel that works in place or interleaves its outputs still does.
class Mirror {
 public:
  Mirror(Device device, std::span<const Argument> inputs, std::span<const Argument> outputs,
         bool has_imaginary_parts)
      : backend_(backend_of(device)), device_(device), input_count_(inputs.size()) {
    arguments_.insert(arguments_.end(), inputs.begin(), inputs.end());
    arguments_.insert(arguments_.end(), outputs.begin(), outputs.end());
    // Other threads run during a wait, and may swap a tensor's contents.
    operands_.reserve(arguments_.size());
    for (std::size_t at = 0; at < arguments_.size(); ++at) {
      if (arguments_[at].tensor == nullptr) continue;
      Tensor& operand = operands_.emplace_back(alias(*arguments_[at].tensor));
      arguments_[at].tensor = &operand;
      if (operand.device().is_cpu()) continue;
      if (operand.numel() == 0) {
        operand = allocate(operand.shape(), operand.dtype(), kCPU);
      } else {
        storages_.push_back(operand.impl().storage);
        spans_.push_back(span_of(operand, at >= input_count_, has_imaginary_parts));
      }
    }
  }

  std::span<const Argument> inputs() const { return std::span(arguments_).first(input_count_); }
  std::span<const Argument> outputs() const { return std::span(arguments_).subspan(input_count_); }

  /// Outputs are fetched too, since they may have gaps or be updated.
  void download() {
    std::ranges::sort(spans_, {}, [](const Span& span) {
      return std::pair(reinterpret_cast<std::uintptr_t>(span.buffer), span.begin);
    });
    for (auto first = spans_.begin(), next = first; first != spans_.end(); first = next) {
      int64_t end = first->end;
      for (; next != spans_.end() && next->buffer == first->buffer && next->begin < end; ++next) {
        end = std::max(end, next->end);
      }
      download_together({first, next}, end);
    }
  }

  void upload() const {
    for (const Span& span : spans_) {
      if (!span.is_output) continue;
      const WherryPlace to = {device_.index(), span.buffer, span.begin};
      const void* const from = span.operand->data_ptr();  // No output has a negative stride.
      wait_on(backend_, [&] { return backend_.memory.upload(to, from, span.end - span.begin, 0); });
    }
  }

 private:
  void download_together(std::span<const Span> spans, int64_t end) const {
    constexpr int64_t kWidestElement = 8;
    const int64_t begin = spans.front().begin / kWidestElement * kWidestElement;
    const Tensor bytes = allocate(Shape(end - begin), kUInt8, kCPU);
    const WherryPlace from = {device_.index(), spans.front().buffer, begin};
    void* const to = bytes.data_ptr();
    wait_on(backend_, [&] { return backend_.memory.download(to, from, end - begin, 0); });
    for (const Span& span : spans) {
      Layout layout = span.operand->impl().layout;
      layout.offset -= begin / span.operand->element_size();
      *span.operand = alias_as(bytes, layout, span.operand->dtype());
    }
  }

  const WherryBackend& backend_;
  Device device_;
  std::size_t input_count_;
  std::vector<Argument> arguments_;
  std::vector<Tensor> operands_;
  std::vector<Ref<Storage>> storages_;  ///< Keeps the device's buffers alive.
  std::vector<Span> spans_;
};

}  // namespace

void fall_back(const Primitive& primitive, Device device, std::span<const Argument> inputs,
               std::span<const Argument> outputs, std::span<const Attribute> attributes,
               const char* refusal) {
  // These kernels reach one element past each that they are given. See ops/complex_kernels.h.
  Mirror mirror(device, inputs, outputs, primitive.name().starts_with("complex_"));
  admit(primitive, device, refusal);
  const Unwatched unwatched;
  mirror.download();
  launch(primitive, mirror.inputs(), mirror.outputs(), attributes);
  mirror.upload();
}

}  // namespace detail

void plugins::set_fallback(Fallback mode) { detail::chosen_mode = mode; }

plugins::Fallback plugins::get_fallback() {
  const std::optional<Fallback> chosen = detail::chosen_mode;
  return chosen ? *chosen : detail::mode_from_environment();
}

std::map<std::string, std::int64_t> plugins::fallback_counts(Device device_type) {
  const std::scoped_lock lock(detail::ledger().mutex);
  std::map<std::string, std::int64_t> counts;
  for (const auto& [key, count] : detail::ledger().counts) {
    if (key.first == device_type.type()) counts.emplace(key.second, count);
  }
  return counts;
}

void plugins::reset_fallback_counts() {
  const std::scoped_lock lock(detail::ledger().mutex);
  detail::ledger().counts.clear();
  detail::ledger().warned_of.clear();
}

}  // namespace wherry
