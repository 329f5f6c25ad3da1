// Gradients, and the modes that govern them.
#pragma once

#include <optional>
#include <vector>

#include "wherry/tensor.h"

namespace wherry {

/// Whether this thread records ops on the tape.
bool is_grad_enabled();
void set_grad_enabled(bool enabled);

/// Turns recording on or off until the end of the scope.
class AutoGradMode {
 public:
  explicit AutoGradMode(bool enabled) : before_(is_grad_enabled()) { set_grad_enabled(enabled); }
  AutoGradMode(const AutoGradMode&) = delete;
  AutoGradMode& operator=(const AutoGradMode&) = delete;
  ~AutoGradMode() { set_grad_enabled(before_); }

 private:
  bool before_;
};

/// Turns recording off until the end of the scope.
struct NoGradGuard : AutoGradMode {
  NoGradGuard() : AutoGradMode(false) {}
};

namespace autograd {

/// The options of `backward`.
struct BackwardOptions {
  /// The gradient of each output. One may be left out for an output of a single element.
  std::vector<Tensor> grad_tensors = {};
  /// Keeps the saved values for another pass. It follows `create_graph` unless it is set.
  std::optional<bool> retain_graph = {};
  /// Records the pass itself, so that its results can be differentiated.
  bool create_graph = false;
  /// The tensors whose `grad()` is updated. None means every leaf.
  std::vector<Tensor> inputs = {};
};

/// Adds the gradient of `tensors` to the `grad()` of the leaves that they came from.
void backward(const std::vector<Tensor>& tensors, const BackwardOptions& options = {});

/// The options of `grad`. The first three are as in `BackwardOptions`.
struct GradOptions {
  std::vector<Tensor> grad_outputs = {};
  std::optional<bool> retain_graph = {};
  bool create_graph = false;
  /// An input that the outputs do not depend on gets an undefined gradient, and not an error.
  bool allow_unused = false;
};

/// Returns the gradient of `outputs` with respect to each input, and leaves `grad()` alone.
std::vector<Tensor> grad(const std::vector<Tensor>& outputs, const std::vector<Tensor>& inputs,
                         const GradOptions& options = {});

/// In anomaly mode a derivative that gives NaN throws, naming its forward op. It is slow.
bool is_anomaly_enabled();
void set_anomaly_enabled(bool enabled);

}  // namespace autograd
}  // namespace wherry
