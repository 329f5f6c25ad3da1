// Recurrent layers and their cells. Each is named and initialised as in Python.
//
//   nn::LSTM lstm(128, 256, {.num_layers = 2, .batch_first = true});
//   const auto [output, state] = lstm(input);
//   const Tensor more = lstm(next_input, state).output;
//
// An input is [time, batch, input_size], or [time, input_size] for one sequence, or packed. A state
// is [layers * directions, batch, features], with no batch if the input has none. One that is left
// out starts at zero. Hooks see the input and the output alone, or their packed data.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "wherry/nn/layer.h"
#include "wherry/packed_sequences.h"

namespace wherry::nn {

/// The options of `RNN`, `LSTM` and `GRU`.
struct RecurrentOptions {
  std::int64_t num_layers = 1;
  /// For an RNN alone: "tanh", which is the default, or "relu".
  std::optional<std::string> nonlinearity = {};
  bool bias = true;
  /// Padded inputs and outputs are [batch, time, features]. The state stays as it is.
  bool batch_first = false;
  /// The probability of dropout on the output of each layer but the last.
  double dropout = 0;
  bool bidirectional = false;
  /// For an LSTM alone: unless it is 0, the size to which the hidden state is projected.
  std::int64_t proj_size = 0;
  std::optional<Device> device = {};
  std::optional<Dtype> dtype = {};
};

/// What an LSTM carries from step to step. Undefined tensors stand for zeros.
struct LSTMState {
  Tensor hidden;
  Tensor cell;
};

/// The last layer's output at each step, and the state of every layer after the last step.
template <class Sequence, class State>
struct RecurrentResult {
  Sequence output;
  State state;
};

/// Holds the weights of a recurrent layer whose `mode` is "RNN_TANH", "RNN_RELU", "LSTM" or "GRU".
class RNNBase : public Layer {
 public:
  RNNBase(std::string mode, std::int64_t input_size, std::int64_t hidden_size,
          const RecurrentOptions& options = {});
  /// Draws the parameters again, uniformly within `1 / sqrt(hidden_size)`.
  void reset_parameters() const;
  /// The weights of each layer and direction.
  std::vector<std::vector<Tensor>> all_weights() const;

 protected:
  /// Runs the layer between its hooks. The input is padded if it has no batch sizes.
  RecurrentResult<PackedSequence, LSTMState> run(const PackedSequence& input,
                                                 const LSTMState& state);

 private:
  std::string mode_;
  std::int64_t hidden_size_;
  RecurrentOptions options_;
  std::vector<std::vector<const Tensor*>> weights_;
};

/// `h = tanh(weight_ih @ x + bias_ih + weight_hh @ h + bias_hh)`, or the same with `relu`.
struct RNN : RNNBase {
  RNN(std::int64_t input_size, std::int64_t hidden_size, const RecurrentOptions& options = {});
  RecurrentResult<Tensor, Tensor> operator()(const Tensor& input, const Tensor& state = {});
  RecurrentResult<PackedSequence, Tensor> operator()(const PackedSequence& input,
                                                     const Tensor& state = {});
};

/// Long short-term memory. The weights' rows are the input, forget, cell and output gates.
struct LSTM : RNNBase {
  LSTM(std::int64_t input_size, std::int64_t hidden_size, const RecurrentOptions& options = {});
  RecurrentResult<Tensor, LSTMState> operator()(const Tensor& input, const LSTMState& state = {});
  RecurrentResult<PackedSequence, LSTMState> operator()(const PackedSequence& input,
                                                        const LSTMState& state = {});
};

/// Gated recurrent units. The weights' rows are the reset, update and new gates.
struct GRU : RNNBase {
  GRU(std::int64_t input_size, std::int64_t hidden_size, const RecurrentOptions& options = {});
  RecurrentResult<Tensor, Tensor> operator()(const Tensor& input, const Tensor& state = {});
  RecurrentResult<PackedSequence, Tensor> operator()(const PackedSequence& input,
                                                     const Tensor& state = {});
};

/// The options of `RNNCell`, `LSTMCell` and `GRUCell`.
struct RecurrentCellOptions {
  bool bias = true;
  /// For an RNNCell alone: "tanh", which is the default, or "relu".
  std::optional<std::string> nonlinearity = {};
  std::optional<Device> device = {};
  std::optional<Dtype> dtype = {};
};

/// Holds the weights of one step of such a layer. A cell takes [batch, input_size] or [input_size],
/// and gives the next state.
class RNNCellBase : public Layer {
 public:
  RNNCellBase(std::string mode, std::int64_t input_size, std::int64_t hidden_size,
              const RecurrentCellOptions& options = {});
  /// Draws the parameters again, uniformly within `1 / sqrt(hidden_size)`.
  void reset_parameters() const;

  Tensor& weight_ih;
  Tensor& weight_hh;
  Tensor& bias_ih;  ///< Both are undefined if there are none.
  Tensor& bias_hh;

 protected:
  LSTMState run(const Tensor& input, const LSTMState& state);

 private:
  std::string mode_;
};

/// One step of `RNN`.
struct RNNCell : RNNCellBase {
  RNNCell(std::int64_t input_size, std::int64_t hidden_size,
          const RecurrentCellOptions& options = {});
  Tensor operator()(const Tensor& input, const Tensor& state = {});
};

/// One step of `LSTM`.
struct LSTMCell : RNNCellBase {
  LSTMCell(std::int64_t input_size, std::int64_t hidden_size,
           const RecurrentCellOptions& options = {});
  LSTMState operator()(const Tensor& input, const LSTMState& state = {});
};

/// One step of `GRU`.
struct GRUCell : RNNCellBase {
  GRUCell(std::int64_t input_size, std::int64_t hidden_size,
          const RecurrentCellOptions& options = {});
  Tensor operator()(const Tensor& input, const Tensor& state = {});
};

}  // namespace wherry::nn

namespace wherry::detail {

/// What each parameter of the recurrent layers and cells of both languages starts from.
void reset_recurrent(const Tensor& parameter, std::int64_t hidden_size);

}  // namespace wherry::detail
