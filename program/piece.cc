#include "program/piece.h"

#include <algorithm>

#include "autograd/node.h"
#include "profiler/kernels.h"
#include "tensor/allocation.h"
#include "tensor/devices.h"
#include "tensor/watcher.h"
#include "wherry/autograd.h"

namespace wherry::detail::program {
namespace {

/// Each holds the memory of a whole run. None is dropped for a newer one, since sizes that took
/// turns would then be recorded over and over.
constexpr std::size_t kMaxGraphs = 8;
constexpr std::size_t kMaxSeenOnce = 64;

/// Whether backward does nothing with the tensor's gradient but add it to `.grad`.
bool is_plain_leaf(const Tensor& tensor) {
  Accumulator* const accumulator = Accumulator::find(tensor.impl());
  return tensor.is_leaf() &&
         (accumulator == nullptr || !accumulator->has_hooks() || accumulator->hooks().empty());
}

/// A graph copies the gaps in an input too, since the order of a sum may follow from the strides.
bool is_mostly_gaps(const Tensor& input) {
  constexpr int64_t kFewElements = 1 << 16;
  return extent(input.impl().layout) > std::max(4 * input.numel(), kFewElements);
}

/// A graph needs as much memory again as running the nodes has just taken, and that must stay there
/// for other layouts. Both fit if at most half is taken.
bool has_room_for_graph(Device device) {
  const std::map<std::string, int64_t> memory = backend_report(device, "memory");
  return memory.at("free") >= memory.at("total") / 2;
}

bool lies_as(const Tensor& tensor, const Tensor& known) {
  const TensorImpl& now = tensor.impl();
  const TensorImpl& then = known.impl();
  return now.storage == then.storage && now.dtype == then.dtype &&
         now.layout.offset == then.layout.offset && now.layout.shape == then.layout.shape &&
         now.layout.strides == then.layout.strides;
}

}  // namespace

Piece::Piece(Graph graph, Device device, bool differentiates)
    : interpreter_(std::move(graph)), device_(device), differentiates_(differentiates) {
  for (const ValueInfo& value : interpreter_.graph().values) {
    if (!value.tensor.defined() || value.device != device) continue;
    const auto is_it = [&](const Tensor& each) { return each.is_same(value.tensor); };
    if (std::none_of(state_.begin(), state_.end(), is_it)) state_.push_back(value.tensor);
  }
  for (const Node& node : interpreter_.graph().body.nodes) {
    follows_grad_mode_ |= node.kind == NodeKind::kOp && !node.no_grad;
  }
}

std::vector<Tensor> Piece::run(std::span<const Value> arguments) const {
  std::vector<Tensor> inputs;
  for (const Value& argument : arguments) inputs.push_back(std::get<Tensor>(argument));
  if (may_replay(inputs)) {
    // Waiting could deadlock with an interpreter's lock, and the nodes give the same results.
    const std::unique_lock lock(mutex_, std::try_to_lock);
    if (const Replay* const replay = lock ? replay_for(inputs) : nullptr)
      return replay->run(inputs);
  }
  return interpreter_.run(inputs);
}

bool Piece::may_replay(std::span<const Tensor> inputs) const {
  if (watcher != nullptr || is_profiling() || autograd::is_anomaly_enabled()) return false;
  const bool is_taped = follows_grad_mode_ && (differentiates_ || is_grad_enabled());
  for (const Tensor& input : inputs) {
    if (input.device() != device_ || is_mostly_gaps(input)) return false;
    if (is_taped && input.requires_grad()) return false;
  }
  return std::all_of(state_.begin(), state_.end(), [&](const Tensor& tensor) {
    const auto overlaps = [&](const Tensor& input) { return may_overlap(input, tensor); };
    if (tensor.device() != device_ || std::any_of(inputs.begin(), inputs.end(), overlaps)) {
      return false;
    }
    return !is_taped || !tensor.requires_grad() || (differentiates_ && is_plain_leaf(tensor));
  });
}

Piece::Key Piece::key_for(std::span<const Tensor> inputs) const {
  const WherryBackend& backend = backend_of(device_);
  WherryStream stream = nullptr;
  check_status(backend, backend.streams.current_stream(device_.index(), &stream));
  Key key = {reinterpret_cast<std::intptr_t>(stream), static_cast<int>(get_default_dtype())};
  for (const char* const name : {"matmul_allows_tf32", "cudnn_allows_tf32", "cudnn_enabled"}) {
    key.push_back(backend_setting(device_.type(), name).value_or(-1));
  }
  for (const Tensor& input : inputs) {
    key.insert(key.end(), {static_cast<int>(input.dtype()), input.dim()});
    key.insert(key.end(), input.shape().begin(), input.shape().end());
    key.insert(key.end(), input.strides().begin(), input.strides().end());
  }
  if (differentiates_) {
    for (const Tensor& tensor : state_) key.push_back(tensor.requires_grad() ? 1 : 0);
  }
  return key;
}

void Piece::forget_if_state_moved() const {
  if (std::equal(state_.begin(), state_.end(), known_state_.begin(), known_state_.end(), lies_as)) {
    return;
  }
  replays_.clear();
  seen_once_.clear();
  known_state_.clear();
  for (const Tensor& tensor : state_) known_state_.push_back(alias(tensor));
}

const Replay* Piece::replay_for(std::span<const Tensor> inputs) const {
  forget_if_state_moved();
  Key key = key_for(inputs);
  if (const auto found = replays_.find(key); found != replays_.end()) return found->second.get();
  if (replays_.size() == kMaxGraphs) return nullptr;
  // A first run also makes the libraries' handles and plans, which a recording may not.
  if (std::find(seen_once_.begin(), seen_once_.end(), key) == seen_once_.end()) {
    if (seen_once_.size() == kMaxSeenOnce) seen_once_.pop_front();
    seen_once_.push_back(std::move(key));
    return nullptr;
  }
  return replays_.emplace(std::move(key), record(inputs)).first->second.get();
}

std::unique_ptr<const Replay> Piece::record(std::span<const Tensor> inputs) const {
  std::vector<Tensor> leaves;
  if (differentiates_) {
    std::ranges::copy_if(state_, std::back_inserter(leaves), &Tensor::requires_grad);
  }
  try {
    if (!has_room_for_graph(device_)) return nullptr;
    const profiler::Untimed untimed;  // Another thread may start a profile meanwhile.
    const auto run_nodes = [&](std::span<const Tensor> own) { return interpreter_.run(own); };
    return std::make_unique<Replay>(device_, run_nodes, inputs, state_, leaves);
  } catch (const std::exception&) {
    // If the fault is the program's and not the graph's, running the nodes raises it again.
    return nullptr;
  }
}

}  // namespace wherry::detail::program
