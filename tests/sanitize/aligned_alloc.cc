#include <malloc.h>

#include <cstdlib>

// Debian 12's pocketfft asks for sizes that are no multiple of the alignment. C17 and glibc allow
// that, but the sanitizers refuse. Only the library's own calls come here.
extern "C" void* aligned_alloc(std::size_t alignment, std::size_t size) noexcept {
  return memalign(alignment, size);
}
