// Loops of your own on the threads that Wherry's kernels use.
#pragma once

#include <cstdint>
#include <functional>

#include "wherry/threads.h"

namespace wherry {

/// Calls `body(first, last)` on disjoint ranges that cover [begin, end), and waits for them all.
///
/// A range has at least `grain_size` items, unless it is the only one. The cuts depend on the
/// number of threads and on timing, so for the same bits every time no result may depend on them.
/// The body should work on plain memory, since other threads lack the caller's modes. An exception
/// ends the loop and is thrown again in the caller.
void parallel_for(std::int64_t begin, std::int64_t end, std::int64_t grain_size,
                  const std::function<void(std::int64_t, std::int64_t)>& body);

}  // namespace wherry
