#include "wherry/parallel.h"

#include <algorithm>

#include "cpu/pool.h"

namespace wherry {

void parallel_for(std::int64_t begin, std::int64_t end, std::int64_t grain_size,
                  const std::function<void(std::int64_t, std::int64_t)>& body) {
  if (begin >= end) return;
  cpu::parallel_for(
      end - begin, std::max<std::int64_t>(grain_size, 1),
      [&](std::int64_t first, std::int64_t last) { body(begin + first, begin + last); });
}

}  // namespace wherry
