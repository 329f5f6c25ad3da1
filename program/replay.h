// One function of tensors, recorded as a device's graph for one layout of its inputs.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "wherry/backend/table.h"
#include "wherry/tensor.h"

namespace wherry::detail::program {

/// The graph has buffers of its own for the inputs and the results, and reads `state` where it
/// lies. Its random streams are in a table on the device. One thread at a time may use it, on the
/// stream that was current when it was made.
class Replay {
 public:
  using Function = absl::FunctionRef<std::vector<Tensor>(std::span<const Tensor>)>;

  /// Records `function`, which may write `state` and add to the gradients of the `leaves` in it.
  /// Nothing runs, so nothing has changed if this throws, as it does for work that a graph cannot
  /// hold.
  Replay(Device device, Function function, std::span<const Tensor> inputs,
         std::span<const Tensor> state, std::span<const Tensor> leaves);

  /// Does what the function would, except that the results are not on the tape.
  std::vector<Tensor> run(std::span<const Tensor> inputs) const;

 private:
  struct Destroy {
    Device device;
    void operator()(WherryGraph graph) const;
  };

  struct Gradient {
    Tensor leaf;
    Layout layout;  ///< In `gradient_bytes_`.
  };

  void gather_gradients(std::span<const Tensor> leaves);
  void upload_streams() const;
  void give_gradients() const;
  std::vector<Tensor> copy_results() const;

  Device device_;
  std::unique_ptr<void, Destroy> graph_;  ///< First, since it must outlive the tensors.
  std::vector<Tensor> inputs_;
  std::vector<Tensor> results_;
  std::vector<bool> is_state_;  ///< For each result.
  std::vector<Tensor> written_;
  Tensor streams_;
  std::vector<Generator> generators_;  ///< For each row of `streams_` that is in use.
  Tensor gradient_bytes_;
  std::vector<Gradient> gradients_;
};

}  // namespace wherry::detail::program
