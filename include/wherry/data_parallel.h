// Training one model on several ranks: see docs/data-parallel.md.
#pragma once

#include <concepts>
#include <memory>
#include <optional>
#include <utility>

#include "wherry/distributed.h"
#include "wherry/nn/channel_norms.h"
#include "wherry/nn/layer.h"

namespace wherry::distributed {

/// The options of `DistributedDataParallel`.
struct DataParallelOptions {
  /// Whether every rank takes rank 0's buffers before each forward pass of training.
  bool broadcast_buffers = true;
  /// Whether to compare the ranks' models at the start, and give all of them rank 0's values.
  bool init_sync = true;
  /// How many MiB of gradients travel together.
  double bucket_cap_mb = 25;
  /// Unused parameters are always allowed. With this their buckets do not wait for the end of
  /// backward, but no parameter may get its gradient from a nested pass alone.
  bool find_unused_parameters = false;
  /// Saves a copy of the gradients, by keeping them in the buckets, which every pass overwrites.
  bool gradient_as_bucket_view = false;
};

}  // namespace wherry::distributed

namespace wherry::detail {

class Reducer;

/// What keeps one rank's copy of a model equal to the others, for the wrappers of both languages.
class Replica {
 public:
  Replica(distributed::ProcessGroup group, const StateDict& parameters, const StateDict& buffers,
          const distributed::DataParallelOptions& options = {});

  /// Says whether `broadcast` is due for the buffers. If `syncs` and gradients are being recorded,
  /// it also calls `expect_backward`.
  bool begin_forward(bool syncs);
  /// Gives the tensors the values of one rank, unseen by autograd.
  void broadcast(const std::vector<Tensor>& tensors, int src = 0) const;

  /// The next backward pass that reaches a parameter ends with every gradient averaged. So do
  /// later ones through graphs that existed by then.
  void expect_backward() const;
  /// Averages them now if no such pass has come, so that a rank with no work can keep in step.
  void settle() const;

 private:
  distributed::ProcessGroup group_;
  std::shared_ptr<Reducer> reducer_;
  bool broadcasts_buffers_;
  bool has_trained_ = true;  ///< Whether the last forward pass may have changed the buffers.
};

/// `counted_batch_norm` in training, with the statistics of all the group's batches together.
Tensor sync_batch_norm(const Tensor& input, const Tensor& running_mean, const Tensor& running_var,
                       const Tensor& num_batches_tracked, const Tensor& weight, const Tensor& bias,
                       std::optional<double> momentum, double eps,
                       const distributed::ProcessGroup& group);

}  // namespace wherry::detail

namespace wherry::nn {

/// Calls `module`, and has backward average its gradients over the ranks:
///
///   nn::DistributedDataParallel model(Classifier(), distributed::init_process_group());
///
/// Every rank makes one, with the same model, and starts from rank 0's values.
template <std::derived_from<Layer> Model>
class DistributedDataParallel : public Layer {
 public:
  DistributedDataParallel(Model model, distributed::ProcessGroup group,
                          const distributed::DataParallelOptions& options = {})
      : module(add_layer("module", std::move(model))),
        replica_(std::move(group), module.named_parameters(), module.named_buffers(), options) {}

  Tensor forward(const Tensor& input) override {
    prepare();
    return static_cast<Layer&>(module)(input);
  }
  /// For a model whose `forward` takes other arguments.
  template <class... Arguments>
  requires(sizeof...(Arguments) != 1 || !(std::convertible_to<Arguments, Tensor> &&
                                          ...)) auto forward(Arguments&&... arguments) {
    prepare();
    return module.forward(std::forward<Arguments>(arguments)...);
  }

  /// Until the end of the scope, forward passes are ones whose gradients only add up on this rank.
  [[nodiscard]] auto no_sync() {
    const auto restore = [before = std::exchange(syncs_, false)](bool* syncs) { *syncs = before; };
    return std::unique_ptr<bool, decltype(restore)>(&syncs_, restore);
  }

  Model& module;

 private:
  void prepare() {
    if (replica_.begin_forward(syncs_)) replica_.broadcast(module.buffers());
  }

  detail::Replica replica_;
  bool syncs_ = true;
};

/// Batch norm for any number of dimensions, which trains on the batches of all the ranks together.
struct SyncBatchNorm : detail::TrackedNorm {
  SyncBatchNorm(std::int64_t num_features, distributed::ProcessGroup process_group,
                const BatchNormOptions& options = {})
      : TrackedNorm(num_features, options), process_group(std::move(process_group)) {}
  Tensor forward(const Tensor& input) override;

  distributed::ProcessGroup process_group;
};

}  // namespace wherry::nn
