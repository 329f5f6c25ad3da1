#include "tests/emulator/fake_library.h"

#include <dlfcn.h>

#include <bit>
#include <cmath>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>

#include "tests/emulator/machine.h"
#include "tests/emulator/symbols.h"
#include "wherry/half.h"

namespace wherry::emulator {

int current_capability() { return machine().devices[current_device()].capability; }

bool is_device_memory(const void* address, int64_t bytes) {
  const std::scoped_lock guard(machine().lock);
  return bytes == 0 || place_of(address, bytes).device == current_device();
}

bool queue_work(const char* name, cudaStream_t handle, std::function<void()> work) {
  return cudaSuccess == runtime_call([&] {
           Stream* const stream = find_current_stream(handle);
           if (stream == nullptr) return cudaErrorInvalidResourceHandle;
           ++machine().counts[name];
           return enqueue(*stream, std::move(work));
         });
}

bool queue_meeting(cudaStream_t handle, std::function<void()> arrives,
                   std::function<bool()> can_leave, std::function<void()> leaves) {
  return cudaSuccess == runtime_call([&] {
           Stream* const stream = find_current_stream(handle);
           if (stream == nullptr) return cudaErrorInvalidResourceHandle;
           if (const cudaError_t error = forbid_if_captured(*stream, "a meeting")) return error;
           enqueue(*stream, std::move(arrives));
           enqueue_when(*stream, std::move(can_leave), std::move(leaves));
           return cudaSuccess;
         });
}

void count_call(const char* name) {
  const std::scoped_lock guard(machine().lock);
  ++machine().counts[name];
}

void fail_work(const std::string& reason) {
  abandon_work(cudaErrorLaunchFailure, "%s", reason.c_str());
}

void explain(const char* format, ...) {
  char reason[512];
  va_list values;
  va_start(values, format);
  std::vsnprintf(reason, sizeof reason, format, values);
  va_end(values);
  std::fprintf(stderr, "emulator: %s\n", reason);
}

int64_t size_of(cudaDataType type) {
  if (type == CUDA_R_16F || type == CUDA_R_16BF) return 2;
  return type == CUDA_R_32F ? 4 : type == CUDA_R_64F ? 8 : 0;
}

double load(cudaDataType type, const void* elements, int64_t index) {
  if (type == CUDA_R_32F) return static_cast<const float*>(elements)[index];
  if (type == CUDA_R_64F) return static_cast<const double*>(elements)[index];
  if (type == CUDA_R_16F) return static_cast<float>(static_cast<const Float16*>(elements)[index]);
  return static_cast<float>(static_cast<const BFloat16*>(elements)[index]);
}

void store(cudaDataType type, void* elements, int64_t index, double value) {
  const auto narrow = static_cast<float>(value);
  if (type == CUDA_R_32F) static_cast<float*>(elements)[index] = narrow;
  if (type == CUDA_R_64F) static_cast<double*>(elements)[index] = value;
  if (type == CUDA_R_16F) static_cast<Float16*>(elements)[index] = Float16(narrow);
  if (type == CUDA_R_16BF) static_cast<BFloat16*>(elements)[index] = BFloat16(narrow);
}

double to_tf32(double value) {
  if (!std::isfinite(value)) return value;
  const auto bits = std::bit_cast<std::uint32_t>(static_cast<float>(value));
  return std::bit_cast<float>((bits + 0x1000U) & ~0x1FFFU);
}

}  // namespace wherry::emulator

// The linker sends the back end's calls of dlopen and dlsym here, so it never meets a real library.
extern "C" {
// NOLINTBEGIN(readability-identifier-naming)

void* __real_dlopen(const char* path, int flags);
void* __real_dlsym(void* library, const char* name);

void* __wrap_dlopen(const char* path, int flags) {
  const std::string_view whole = path != nullptr ? path : "";
  const std::string_view file = whole.substr(whole.rfind('/') + 1);
  if (!file.starts_with("libcu") && !file.starts_with("libnv") && !file.starts_with("libnccl")) {
    return __real_dlopen(path, flags);
  }
  const char* const missing = std::getenv("WHERRY_EMULATOR_MISSING");
  const std::string name = ',' + std::string(file.substr(0, file.find('.'))) + ',';
  if (missing != nullptr && (',' + std::string(missing) + ',').find(name) != std::string::npos) {
    return __real_dlopen(("/nonexistent/" + std::string(file)).c_str(), flags);
  }
  return __real_dlopen(nullptr, RTLD_NOW);
}

void* __wrap_dlsym(void* library, const char* name) {
  const std::string_view text = name;
  // LAPACK has a cungqr_.
  const bool is_fake = (text.starts_with("cu") && !text.ends_with('_')) || text.starts_with("nccl");
  if (!is_fake) return __real_dlsym(library, name);
  const auto found = wherry::emulator::symbols_beginning(name);
  return !found.empty() && found[0].name == name ? found[0].address : nullptr;
}

// NOLINTEND(readability-identifier-naming)
}
