#include "cpu/headroom.h"

#include <sys/mman.h>

#include <exception>
#include <new>

#include "cpu/scratch.h"
#include "tensor/host_allocator.h"

namespace wherry::cpu {
namespace {

bool can_map(std::size_t bytes) {
  void* const start =
      mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) return false;
  munmap(start, bytes);
  return true;
}

[[gnu::constructor]] void prepare_loading_thread() { prepare_thread(); }

}  // namespace

void check_headroom(std::size_t bytes) {
  if (can_map(bytes)) return;
  detail::release_idle_host_memory();
  if (!can_map(bytes)) throw std::bad_alloc();
}

void prepare_thread() noexcept {
  [[maybe_unused]] const std::exception_ptr none = std::current_exception();
  try {
    const Scratch<std::byte> first(1);
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): asking has set it up.
  }
}

}  // namespace wherry::cpu
