// The primitives of losses over classes, in the notation of primitives.h. A device that lacks one
// gets a composite.
#pragma once

#include "tensor/primitive.h"

namespace wherry::primitives {

/// float32 or float64 log-probabilities [batch, classes, ...], dense targets [batch, ...],
/// dense weights? [classes] of the same dtype; ignored target -> dense losses and shares
/// [batch, ...]. A share is the weight of the target's class, or else 1. Both are 0 where the
/// target is ignored.
inline const Primitive kLikelihoodLoss("likelihood_loss");

/// dense float64 scores [rows, classes], dense lists of the same shape -> dense float64 sums [rows]
/// and their slopes [rows, classes]. A list holds classes, which the op has checked, up to its
/// first negative entry. A sum is that of `max(0, 1 + wrong - right)` over all pairs of a class
/// that is not listed and an entry of the list.
inline const Primitive kSumOfHinges("sum_of_hinges");

}  // namespace wherry::primitives
