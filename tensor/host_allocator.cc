// Touching a fresh page costs more than most kernels spend on it, and malloc hands large blocks
// back to the system at once. So memory is mapped in segments and kept. Free blocks merge with
// their neighbours, which lets a training step's activations and gradients take turns in the same
// pages; a cache for each size would hold the sum of every size's peak.
#include "tensor/host_allocator.h"

#include <pthread.h>
#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <mutex>
#include <new>
#include <utility>

namespace wherry::detail {
namespace {

constexpr std::size_t kSegmentSize = std::size_t{128} << 20;
/// The most that is kept in segments with nothing in use.
constexpr std::size_t kIdleLimit = std::size_t{1} << 30;
constexpr std::size_t kHugePageSize = std::size_t{2} << 20;
/// A remainder smaller than this could serve no request, so it stays with its block.
constexpr std::size_t kSmallestBlock = 1024;

/// AddressSanitizer sees an overrun or a late use only in a block that it handed out itself.
#ifdef __SANITIZE_ADDRESS__
constexpr bool kBypassesArena = true;
#else
constexpr bool kBypassesArena = false;
#endif

/// Sits just before the memory that it describes.
struct alignas(kAlignment) Block {
  std::size_t size;  ///< With this header.
  bool is_free = false;
  Block* before = nullptr;  ///< The neighbours in the segment.
  Block* after = nullptr;
  Block* previous = nullptr;  ///< The neighbours in the bin, while free.
  Block* next = nullptr;

  bool is_whole_segment() const { return before == nullptr && after == nullptr; }
};

class Arena {
 public:
  Arena() {
    // A child must not inherit the lock from a thread that it lacks.
    pthread_atfork([] { get().mutex_.lock(); }, [] { get().mutex_.unlock(); },
                   [] { get().mutex_.unlock(); });
  }

  static Arena& get() {
    static auto* const arena = new Arena;  // Tensors may die in static destructors.
    return *arena;
  }

  Block* allocate(std::size_t size) {
    const std::scoped_lock lock(mutex_);
    Block* block = find(size);
    if (block != nullptr) {
      unlist(block);
    } else {
      unmap_idle();
      block = map(std::max(size, kSegmentSize));
      if (block == nullptr) block = map(size);
      if (block == nullptr) return nullptr;
    }
    // A larger segment is never split, or one small tensor could pin it.
    if (block->size <= kSegmentSize && block->size - size >= kSmallestBlock) split(block, size);
    return block;
  }

  void release(Block* block) {
    const std::scoped_lock lock(mutex_);
    if (block->after != nullptr && block->after->is_free) {
      unlist(block->after);
      absorb_next(block);
    }
    if (block->before != nullptr && block->before->is_free) {
      block = block->before;
      unlist(block);
      absorb_next(block);
    }
    if (block->is_whole_segment() && idle_bytes_ + block->size > kIdleLimit) {
      munmap(block, block->size);
    } else {
      list(block);
    }
  }

  void release_idle() {
    const std::scoped_lock lock(mutex_);
    unmap_idle();
  }

 private:
  static constexpr std::size_t kBinCount = 256;
  /// How many blocks of the request's own bin are tried before a larger bin's.
  static constexpr int kTries = 8;

  /// Four bins for each power of two.
  static std::size_t bin_of(std::size_t size) {
    const std::size_t power = std::bit_width(size) - 1;
    return 4 * power + ((size >> (power - 2)) & 3);
  }

  Block* find(std::size_t size) const {
    Block* block = bins_[bin_of(size)];
    for (int tries = kTries; block != nullptr && block->size < size; block = block->next) {
      if (--tries == 0) break;
    }
    if (block == nullptr || block->size < size) {
      std::size_t bin = bin_of(size) + 1;
      while (bin < kBinCount && bins_[bin] == nullptr) ++bin;
      block = bin < kBinCount ? bins_[bin] : nullptr;
    }
    const bool wastes = block != nullptr && block->size > std::max(kSegmentSize, size + size / 4);
    return wastes ? nullptr : block;
  }

  void list(Block* block) {
    Block*& first = bins_[bin_of(block->size)];
    block->is_free = true;
    block->previous = nullptr;
    block->next = std::exchange(first, block);
    if (block->next != nullptr) block->next->previous = block;
    if (block->is_whole_segment()) idle_bytes_ += block->size;
  }

  void unlist(Block* block) {
    block->is_free = false;
    (block->previous != nullptr ? block->previous->next : bins_[bin_of(block->size)]) = block->next;
    if (block->next != nullptr) block->next->previous = block->previous;
    if (block->is_whole_segment()) idle_bytes_ -= block->size;
  }

  void split(Block* block, std::size_t size) {
    auto* const rest = new (reinterpret_cast<char*>(block) + size)
        Block{.size = block->size - size, .before = block, .after = block->after};
    if (rest->after != nullptr) rest->after->before = rest;
    block->after = rest;
    block->size = size;
    list(rest);
  }

  static void absorb_next(Block* block) {
    block->size += block->after->size;
    block->after = block->after->after;
    if (block->after != nullptr) block->after->before = block;
  }

  static Block* map(std::size_t size) {
    void* const start =
        mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) return nullptr;
    // Huge pages spare the TLB. The first stretch goes without, so a small program stays small.
    if (size > 2 * kHugePageSize) {
      madvise(static_cast<char*>(start) + kHugePageSize, size - kHugePageSize, MADV_HUGEPAGE);
    }
    return new (start) Block{.size = size};
  }

  /// Idle segments that could not serve a request make way for one that can.
  void unmap_idle() {
    for (Block* block : bins_) {
      while (idle_bytes_ > 0 && block != nullptr) {
        Block* const next = block->next;
        if (block->is_whole_segment()) {
          unlist(block);
          munmap(block, block->size);
        }
        block = next;
      }
    }
  }

  std::mutex mutex_;
  Block* bins_[kBinCount] = {};
  std::size_t idle_bytes_ = 0;
};

}  // namespace

void* allocate_host(std::size_t bytes) {
  if (void* memory = nullptr; kBypassesArena) {
    return posix_memalign(&memory, kAlignment, bytes) == 0 ? memory : nullptr;
  }
  const std::size_t size = sizeof(Block) + (bytes + kAlignment - 1) / kAlignment * kAlignment;
  Block* const block = Arena::get().allocate(size);
  return block != nullptr ? block + 1 : nullptr;
}

void release_host(void* memory) noexcept {
  if (kBypassesArena) return std::free(memory);
  Arena::get().release(static_cast<Block*>(memory) - 1);
}

void release_idle_host_memory() { Arena::get().release_idle(); }

}  // namespace wherry::detail
