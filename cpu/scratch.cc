#include "cpu/scratch.h"

#include <new>

#include "tensor/host_allocator.h"

namespace wherry::cpu {
namespace {

/// Larger blocks go back to the system, so that one huge op does not hold memory for ever.
constexpr std::size_t kLargestKept = std::size_t{16} << 20;

/// Precedes the memory that is handed out.
struct alignas(64) Block {
  Block* next;
  std::size_t capacity;
};

void free_block(Block* block) { ::operator delete (block, std::align_val_t{alignof(Block)}); }

/// A stack, so that a kernel's first, second and third requests meet the same blocks each time.
struct Spares {
  Block* top = nullptr;

  Block* pop() {
    Block* const block = top;
    if (block != nullptr) top = block->next;
    return block;
  }

  ~Spares() {
    while (Block* const block = pop()) free_block(block);
    // Kernels may still run in later destructors, so the compiler must not drop this store.
    *static_cast<Block* volatile*>(&top) = nullptr;
  }
};

thread_local Spares spares;

}  // namespace

void* acquire_scratch(std::int64_t count, std::size_t element_size) {
  std::ptrdiff_t bytes = 0;
  if (count < 0 || __builtin_mul_overflow(count, element_size, &bytes)) throw std::bad_alloc();
  const auto capacity = static_cast<std::size_t>(bytes);
  if (capacity <= kLargestKept) {
    Block* const spare = spares.pop();
    if (spare != nullptr && spare->capacity >= capacity) return spare + 1;
    free_block(spare);
  }
  constexpr std::align_val_t kAlignment{alignof(Block)};
  void* memory = ::operator new(sizeof(Block) + capacity, kAlignment, std::nothrow);
  if (memory == nullptr) {
    detail::release_idle_host_memory();
    memory = ::operator new(sizeof(Block) + capacity, kAlignment, std::nothrow);
  }
  if (memory == nullptr) throw std::bad_alloc();  // A sanitizer's throwing `new` would abort.
  return new (memory) Block{nullptr, capacity} + 1;
}

void release_scratch(void* memory) noexcept {
  Block* const block = static_cast<Block*>(memory) - 1;
  if (block->capacity > kLargestKept) return free_block(block);
  block->next = spares.top;
  spares.top = block;
}

}  // namespace wherry::cpu
