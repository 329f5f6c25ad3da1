// How kernels report a position that lies outside its table.
#pragma once

#include <cinttypes>

#include "cpu/kernel.h"

namespace wherry::cpu {

[[noreturn]] inline void fail_index(WherryStatus status, int64_t index, int64_t size) {
  fail(status, "index %" PRId64 " is out of range for a dimension of size %" PRId64, index, size);
}

[[noreturn]] inline void fail_target(int64_t target, int64_t classes) {
  fail(kWherryBadIndex, "target %" PRId64 " is out of bounds for %" PRId64 " classes", target,
       classes);
}

}  // namespace wherry::cpu
