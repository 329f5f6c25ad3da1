#include "program/replay.h"

#include <algorithm>

#include "autograd/node.h"
#include "ops/op.h"
#include "ops/random_stream.h"
#include "tensor/complex_parts.h"
#include "tensor/device_memory.h"
#include "tensor/devices.h"

namespace wherry::detail::program {
namespace {

constexpr int64_t kMaxDraws = 1024;
/// That of a fresh tensor, so that kernels treat a gradient as they do in eager mode.
constexpr int64_t kAlignment = 256;

class StreamTable final : public DeferredStreams {
 public:
  StreamTable(const Tensor& table, std::vector<Generator>& generators)
      : table_(table), generators_(generators) {}

  Tensor stream_for(const Generator& generator) override {
    const int64_t row = std::ssize(generators_);
    check(row < kMaxDraws, "a graph holds at most ", kMaxDraws, " random ops");
    generators_.push_back(generator);
    return alias(table_, Layout{{2}, {1}, 2 * row});
  }

 private:
  const Tensor& table_;
  std::vector<Generator>& generators_;
};

/// Takes the gradients away until the end of the scope.
class GradientsAside {
 public:
  explicit GradientsAside(std::span<const Tensor> leaves) {
    for (const Tensor& leaf : leaves) kept_.emplace_back(leaf, leaf.grad());
    for (const auto& [leaf, grad] : kept_) leaf.set_grad({});
  }
  GradientsAside(const GradientsAside&) = delete;
  GradientsAside& operator=(const GradientsAside&) = delete;
  ~GradientsAside() {
    for (const auto& [leaf, grad] : kept_) Accumulator::of(leaf.impl()).set_grad(grad);
  }

 private:
  std::vector<std::pair<Tensor, Tensor>> kept_;
};

const Storage& storage_of(const Tensor& tensor) { return *tensor.impl().storage; }

bool lies_in_any(const Tensor& tensor, std::span<const Tensor> others) {
  return std::any_of(others.begin(), others.end(), [&](const Tensor& other) {
    return &original_of(storage_of(other)) == &original_of(storage_of(tensor));
  });
}

/// The bytes from the tensor's first element to its last.
Tensor span_of(const Tensor& tensor) {
  const int64_t size = tensor.element_size();
  const Layout& layout = tensor.impl().layout;
  return alias_as(tensor, {{extent(layout) * size}, {1}, layout.offset * size}, kUInt8);
}

Tensor allocate_with_strides_of(const Tensor& tensor) {
  const Tensor memory = allocate(span_of(tensor).shape(), kUInt8, tensor.device());
  return alias_as(memory, {tensor.shape(), tensor.impl().layout.strides}, tensor.dtype());
}

/// A copy of the tensor's whole storage, as bytes.
Tensor copy_of_storage(const Tensor& tensor) {
  const Shape bytes = {storage_of(tensor).bytes()};
  Tensor copy = allocate(bytes, kUInt8, tensor.device());
  launch(primitives::kCopy, {alias_as(tensor, contiguous_layout(bytes), kUInt8)}, {copy});
  return copy;
}

}  // namespace

void Replay::Destroy::operator()(WherryGraph graph) const {
  backend_of(device).graphs.destroy(device.index(), graph);
}

Replay::Replay(Device device, Function function, std::span<const Tensor> inputs,
               std::span<const Tensor> state, std::span<const Tensor> leaves)
    : device_(device),
      graph_(nullptr, {device}),
      streams_(allocate(Shape{kMaxDraws, 2}, kInt64, device)) {
  for (const Tensor& input : inputs) inputs_.push_back(allocate_with_strides_of(input));
  std::vector<std::uint32_t> versions;
  for (const Tensor& tensor : state) versions.push_back(storage_of(tensor).version());

  const WherryBackend& backend = backend_of(device);
  WherryGraph graph = nullptr;
  wait_on(backend, [&] { return backend.graphs.begin(device.index(), &graph); });
  graph_.reset(graph);
  const StreamTable table(streams_, generators_);
  const GradientsAside aside(leaves);
  results_ = function(inputs_);

  for (Tensor& result : results_) {
    check(result.device() == device && !lies_in_any(result, inputs_),
          "a result is not the graph's own");
    is_state_.push_back(lies_in_any(result, state));
    if (!is_state_.back()) result = alias(result);
  }
  for (const Tensor& input : inputs_)
    check(storage_of(input).version() == 0, "an input is written");
  for (std::size_t i = 0; i < state.size(); ++i) {
    if (storage_of(state[i]).version() != versions[i]) written_.push_back(state[i]);
  }
  gather_gradients(leaves);
  check_status(backend, backend.graphs.finish(device.index(), graph));
}

/// Copies them into one buffer, so that a run can hand them all out with one further copy.
void Replay::gather_gradients(std::span<const Tensor> leaves) {
  int64_t bytes = 0;
  for (const Tensor& leaf : leaves) {
    if (!leaf.grad().defined()) continue;
    Layout layout = layout_like(leaf.grad());
    layout.offset = bytes / leaf.element_size();
    gradients_.push_back({leaf, std::move(layout)});
    bytes += (leaf.numel() * leaf.element_size() + kAlignment - 1) / kAlignment * kAlignment;
  }
  gradient_bytes_ = allocate(Shape{bytes}, kUInt8, device_);
  for (const auto& [leaf, layout] : gradients_) {
    launch(primitives::kCopy, {leaf.grad()}, {alias_as(gradient_bytes_, layout, leaf.dtype())});
  }
}

std::vector<Tensor> Replay::run(std::span<const Tensor> inputs) const {
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    launch(primitives::kCopy, {span_of(inputs[i])}, {span_of(inputs_[i])});
  }
  if (!generators_.empty()) upload_streams();
  const WherryBackend& backend = backend_of(device_);
  check_status(backend, backend.graphs.launch(device_.index(), graph_.get()));
  for (const Tensor& tensor : written_) tensor.impl().storage->mark_written("a program");
  if (!gradients_.empty()) give_gradients();
  return copy_results();
}

void Replay::upload_streams() const {
  std::vector<Generator::State> states;
  states.reserve(generators_.size());
  for (const Generator& generator : generators_) states.push_back(generator.advance());
  const WherryBackend& backend = backend_of(device_);
  const int64_t bytes = std::ssize(states) * int64_t{sizeof(Generator::State)};
  wait_on(backend, [&] {
    return backend.memory.upload(place_of(streams_), states.data(), bytes, /*non_blocking=*/1);
  });
}

void Replay::give_gradients() const {
  const NoGradGuard no_grad;
  const Tensor copy = copy_of_storage(gradient_bytes_);
  for (const auto& [leaf, layout] : gradients_) {
    Tensor grad = alias_as(copy, layout, leaf.dtype());
    grad.impl().storage = Storage::alias(grad.impl().storage);
    Accumulator& accumulator = Accumulator::of(leaf.impl());
    if (accumulator.grad().defined()) {
      accumulator.accumulate(std::move(grad));
    } else {
      accumulator.set_grad(std::move(grad));
    }
  }
}

/// Whole storages are copied, so results keep their strides and share what they shared.
std::vector<Tensor> Replay::copy_results() const {
  std::vector<Tensor> copies;
  for (const Tensor& result : results_) {
    if (is_state_[copies.size()]) {
      copies.push_back(result);
      continue;
    }
    std::size_t first = 0;
    while (!lies_in_any(result, {&results_[first], 1})) ++first;
    const Tensor memory = first < copies.size() ? copies[first] : copy_of_storage(result);
    copies.push_back(alias_as(memory, result.impl().layout, result.dtype()));
  }
  return copies;
}

}  // namespace wherry::detail::program
