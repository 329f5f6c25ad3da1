// Shares the elements of many tensors among the threads.
#pragma once

#include <algorithm>
#include <cstdint>

#include "cpu/pool.h"
#include "cpu/scratch.h"

namespace wherry::cpu {

/// A run of elements of one tensor. Its index counts through the chunks of all the tensors.
struct Chunk {
  int tensor;
  std::int64_t index;
  std::int64_t offset;
  std::int64_t count;
};

/// Cuts tensors into chunks by their sizes alone, so that a sum over chunks has the same bits on
/// any threads.
class Chunks {
 public:
  template <class CountOf>
  Chunks(int tensors, const CountOf& count_of) : tensors_(tensors), table_(tensors + 1) {
    table_[0].first_chunk = 0;
    for (int tensor = 0; tensor < tensors; ++tensor) {
      const std::int64_t count = table_[tensor].elements = count_of(tensor);
      table_[tensor + 1].first_chunk = first(tensor) + (count + kSize - 1) / kSize;
      elements_ += count;
    }
  }

  std::int64_t count() const { return first(tensors_); }

  /// Calls `body(chunk)` for every chunk, on any threads.
  template <class Body>
  void run(const Body& body) const {
    const std::int64_t grain = elements_ < kWorthSharing ? count() + 1 : 1;
    parallel_for(count(), grain, [&](std::int64_t begin, std::int64_t end) {
      int tensor = tensor_of(begin);
      for (std::int64_t index = begin; index < end; ++index) {
        while (first(tensor + 1) <= index) ++tensor;
        const std::int64_t offset = (index - first(tensor)) * kSize;
        body(Chunk{tensor, index, offset, std::min(kSize, table_[tensor].elements - offset)});
      }
    });
  }

  /// Adds up the entries, one for each chunk, that belong to the tensors from `begin` up to `end`.
  double sum(const double* entries, int begin, int end) const {
    double total = 0;
    for (std::int64_t index = first(begin); index < first(end); ++index) total += entries[index];
    return total;
  }

 private:
  static constexpr std::int64_t kSize = 8192;
  /// Fewer elements are done sooner than they could move to another core's cache.
  static constexpr std::int64_t kWorthSharing = 1 << 16;

  struct Entry {
    std::int64_t first_chunk;
    std::int64_t elements;
  };

  std::int64_t first(int tensor) const { return table_[tensor].first_chunk; }

  int tensor_of(std::int64_t index) const {
    const auto has_begun = [index](const Entry& entry) { return entry.first_chunk <= index; };
    const Entry* const table = table_.data();
    return static_cast<int>(std::partition_point(table, table + tensors_, has_begun) - table) - 1;
  }

  int tensors_;
  std::int64_t elements_ = 0;
  Scratch<Entry> table_;
};

}  // namespace wherry::cpu
