#include "autograd/tape.h"

#include <atomic>

#include "autograd/packing.h"
#include "profiler/spans.h"
#include "tensor/allocation.h"
#include "wherry/autograd.h"

namespace wherry {
namespace {

std::atomic<std::uint64_t> recorded_count = 0;
std::atomic<bool> anomaly_enabled = false;
std::string (*describe_call_site)() = nullptr;

}  // namespace

bool is_grad_enabled() { return detail::thread_state.grad_enabled; }
void set_grad_enabled(bool enabled) { detail::thread_state.grad_enabled = enabled; }

bool autograd::is_anomaly_enabled() { return anomaly_enabled.load(std::memory_order_relaxed); }
void autograd::set_anomaly_enabled(bool enabled) { anomaly_enabled = enabled; }

namespace detail {

std::uint64_t tape_length() { return recorded_count; }

Edge edge_of(const Tensor& tensor) {
  if (!wants_grad(tensor)) return {};
  TensorImpl& impl = tensor.impl();
  return impl.edge.node ? impl.edge : Edge{Ref<Node>::share(&Accumulator::of(impl))};
}

void set_edge(TensorImpl& tensor, Edge edge) {
  tensor.requires_grad = static_cast<bool>(edge.node);
  tensor.edge = std::move(edge);
  Accumulator* const accumulator = Accumulator::find(tensor);
  if (accumulator != nullptr && accumulator->retains()) accumulator->retain_at(tensor.edge);
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): callers pass a temporary.
void attach(Ref<Node> node, std::span<const TensorRef> outputs, std::span<const TensorRef> inputs,
            std::span<const TensorRef> saved) {
  for (const Tensor& input : inputs) node->inputs.push_back(edge_of(input));
  // Only now, since asking a stale view for its edge records a node, which must come earlier.
  node->sequence = recorded_count.fetch_add(1, std::memory_order_relaxed) + 1;
  if (thread_state.op != nullptr) node->name = thread_state.op;
  if (is_profiling()) profiler::note_node(node->sequence);
  if (autograd::is_anomaly_enabled() && describe_call_site != nullptr) {
    node->call_site = std::make_unique<std::string>(describe_call_site());
  }

  for (const Tensor& output : outputs) {
    const auto index = static_cast<int>(node->outputs.size());
    if (!output.defined()) {
      node->outputs.emplace_back();
      continue;
    }
    node->outputs.push_back({output.shape(), output.dtype(), output.device()});
    if (is_differentiable(output.dtype())) set_edge(output.impl(), {node, index});
  }

  for (const Tensor& tensor : saved) {
    Saved& kept = node->saved.emplace_back();
    if (!tensor.defined()) continue;
    if (thread_state.packer != nullptr) kept.packed = thread_state.packer->pack(tensor);
    if (!kept.packed) kept.value = alias(tensor);
    kept.version = tensor.impl().storage->version();
    kept.edge = edge_of(tensor);
    kept.is_output = kept.edge.node == node;
    if (kept.is_output) kept.edge.node = {};
  }
}

void set_call_site_describer(std::string (*describe)()) { describe_call_site = describe; }

}  // namespace detail
}  // namespace wherry
