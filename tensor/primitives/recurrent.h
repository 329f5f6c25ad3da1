// The primitives of recurrent layers, in the notation of primitives.h.
//
// They run one direction of one layer through all its time steps. Whatever can be batched over time
// is left to the caller. A cell of formulas/recurrent.h has g gates for each of h hidden units. Its
// output has p features, and p is h unless an LSTM has a projection.
//
// `steps` is a dense host int64 [count, 2] of formulas::RecurrentSteps, which share out the `rows`.
// The other operands are dense and not empty. They have one floating dtype, which only on CUDA is a
// half type, but the cell and its gradient have the wide one. The attribute is the CellKind.
#pragma once

#include "tensor/primitive.h"

namespace wherry::primitives {

/// steps, weight [g * h, p], bias? [g * h], projection? [p, h]; kind ->
///   updated gates [rows, g * h], from the input's products to the activations,
///   updated hidden [batch, p] and cell? [batch, h], from the first state to the last,
///   output [rows, p],
///   previous [rows, p], the hidden state from which each row started,
///   kept? [rows, h], and with a projection unprojected [rows, h].
inline const Primitive kRecurrence("recurrence");

/// steps, weight, projection?, gates, previous, kept?, the gradient of the output?; kind ->
///   the gradient of the input's products [rows, g * h],
///   updated gradients of hidden and cell?, from those of the last state to those of the first,
///   for a cell that `reads_hidden`, the gradient of the recurrent products [rows, g * h],
///   with a projection, the whole gradient of each row's output [rows, p].
inline const Primitive kRecurrenceBackward("recurrence_backward");

}  // namespace wherry::primitives
