// For what ends the process when it finds no memory, in place of reporting that: OpenBLAS, and the
// C library as it sets up a thread's variables. They are called just after a check for room.
#pragma once

#include <cstddef>

namespace wherry::cpu {

/// Throws std::bad_alloc unless the process could map this much more.
void check_headroom(std::size_t bytes);

/// Sets up what this thread needs in order to throw and to keep scratch memory. Otherwise that
/// happens on first use, which may be just when memory has run out.
void prepare_thread() noexcept;

}  // namespace wherry::cpu
