// Collectives and transfers in NCCL's terms.
#pragma once

#include <vector>

#include "distributed/collective.h"
#include "wherry/backend/collectives.h"

namespace wherry::detail {

/// Whether NCCL has this reduction. It can move any dtype.
bool nccl_reduces(distributed::ReduceOp op, Dtype dtype);

/// What `rank` does for a collective on whose sizes all agree. What has no elements makes no move.
std::vector<WherryMove> moves_of(const Collective& collective, int rank);
/// `peer` is the other end's rank in the team.
std::vector<WherryMove> moves_of(const Passage& passage, int peer);

}  // namespace wherry::detail
