// Sequences of different lengths, in the forms that recurrent layers take.
//
// A padded batch is [time, batch, ...], or with `batch_first` [batch, time, ...]. Lengths are an
// integer vector on the CPU.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "wherry/tensor.h"

namespace wherry {

/// Sequences with no padding. They are ordered from the longest to the shortest.
struct PackedSequence {
  /// The first element of each sequence, then the second of each that has one, and so on.
  Tensor data;
  /// How many sequences reach each time step. It is int64 and stays on the CPU.
  Tensor batch_sizes;
  /// Where each sequence was in the batch, and the inverse. Undefined if they came in order.
  Tensor sorted_indices = {};
  Tensor unsorted_indices = {};
};

/// Sequences padded to one length, and the length that each had.
struct PaddedSequences {
  Tensor data;
  Tensor lengths;
};

/// With `enforce_sorted` the lengths must not rise. None may be 0.
PackedSequence pack_padded_sequence(const Tensor& input, const Tensor& lengths,
                                    bool batch_first = false, bool enforce_sorted = true);
/// Pads to `total_length`, by default the longest. The sequences return to their first order.
PaddedSequences pad_packed_sequence(const PackedSequence& sequence, bool batch_first = false,
                                    double padding_value = 0,
                                    std::optional<std::int64_t> total_length = {});

/// Pads tensors of shape [length, ...] to the longest, on the "right" or the "left".
Tensor pad_sequence(const std::vector<Tensor>& sequences, bool batch_first = false,
                    double padding_value = 0, std::string_view padding_side = "right");
/// A copy of each sequence, without the padding on its right.
std::vector<Tensor> unpad_sequence(const Tensor& padded_sequences, const Tensor& lengths,
                                   bool batch_first = false);

/// The same between a list of sequences and their packed form.
PackedSequence pack_sequence(const std::vector<Tensor>& sequences, bool enforce_sorted = true);
std::vector<Tensor> unpack_sequence(const PackedSequence& packed_sequences);

}  // namespace wherry
