// What an allocator counts, under the names of PyTorch's `memory_stats`.
#pragma once

#include <algorithm>
#include <cstdint>

#include "wherry/backend/table.h"

namespace wherry::cuda::runtime {

struct Counter {
  int64_t current = 0, peak = 0, allocated = 0, freed = 0;

  void add(int64_t amount) {
    current += amount;
    peak = std::max(peak, current);
    (amount > 0 ? allocated : freed) += amount > 0 ? amount : -amount;
  }
};

/// A quantity in all, and in the pools of small and of large blocks.
struct Quantity {
  Counter all, small, large;

  void add(bool is_small, int64_t amount) {
    all.add(amount);
    (is_small ? small : large).add(amount);
  }
};

/// A number of things, and their bytes.
struct Tally {
  Quantity count, bytes;

  /// Negative bytes take one away.
  void add(bool is_small, int64_t change) {
    count.add(is_small, change > 0 ? 1 : -1);
    bytes.add(is_small, change);
  }
};

struct Statistics {
  Tally allocated;  ///< Blocks that tensors hold.
  Tally active;     ///< Those, and blocks that wait for another stream.
  Tally reserved;   ///< Segments from cudaMalloc.
  Tally split;      ///< Free blocks that share a segment, and so cannot be given back.
  Quantity requested_bytes;
  int64_t retries = 0, failures = 0, device_allocations = 0, device_frees = 0;

  void reset_peaks();
  void reset_totals();
  void report(WherryVisitor visit, void* context) const;
};

}  // namespace wherry::cuda::runtime
