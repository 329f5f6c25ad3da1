#include "tensor/profiling.h"

#include "tensor/memory_use.h"

namespace wherry::detail {

constinit std::atomic<bool> profiling = false;
constinit std::atomic<MemoryObserver> memory_observer = nullptr;

}  // namespace wherry::detail
