#include "cpu/targets.h"

#include <algorithm>
#include <cstdlib>
#include <stdexcept>
#include <string>

#include "cpu/kernel.h"
#include "wherry/backend/table.h"

#ifdef __x86_64__
#include <cpuid.h>
#include <sys/syscall.h>
#include <unistd.h>
#endif

// The linker defines these at the ends of the section that WHERRY_REGISTER_KERNELS fills.
extern const wherry::cpu::KernelTable* const kTablesBegin[] asm("__start_wherry_kernels");
extern const wherry::cpu::KernelTable* const kTablesEnd[] asm("__stop_wherry_kernels");

namespace wherry::cpu {
namespace {

#ifdef __x86_64__
// From Linux's asm/prctl.h, which lacks them before 5.16.
constexpr int kGetSupportedState = 0x1021;
constexpr int kRequestState = 0x1023;
constexpr int kTileState = 18;

bool has_amx() {
  std::uint64_t states = 0;
  return __builtin_cpu_supports("amx-bf16") &&
         syscall(SYS_arch_prctl, kGetSupportedState, &states) == 0 &&
         (states >> kTileState & 1) != 0;
}
#endif

void remove_namesakes(std::vector<WherryNamedKernel>& kernels, const KernelTable& table) {
  for (const WherryNamedKernel& entry : table.kernels) {
    const std::string_view name = entry.name;
    std::erase_if(kernels, [name](const WherryNamedKernel& other) { return other.name == name; });
  }
}

std::vector<WherryNamedKernel> kernels_of(std::string_view target) {
  std::vector<WherryNamedKernel> kernels;
  const bool is_extension = target == "avx512_bf16" || target == "amx";
  if (is_extension) kernels = kernels_of("avx512");
  for (const KernelTable* table : std::span(&kTablesBegin[0], &kTablesEnd[0])) {
    const bool is_shared = !is_extension && table->target == WHERRY_CPU_EVERY_TARGET;
    if (table->target != target && !is_shared) continue;
    if (is_extension) remove_namesakes(kernels, *table);
    kernels.insert(kernels.end(), table->kernels.begin(), table->kernels.end());
  }
  return kernels;
}

struct Choice {
  std::string_view target;
  std::string refusal;  ///< Why WHERRY_CPU_TARGET cannot be honoured. Empty if it can.
};

Choice choose() {
  const std::vector<std::string_view> targets = available_targets();
  const char* const wanted = std::getenv("WHERRY_CPU_TARGET");
  if (wanted == nullptr || *wanted == '\0') return {targets.front(), ""};
  const auto found = std::find(targets.begin(), targets.end(), wanted);
  if (found != targets.end()) return {*found, ""};

  std::string refusal = "WHERRY_CPU_TARGET is '" + std::string(wanted).substr(0, 64) +
                        "', but this processor runs only";
  for (const std::string_view target : targets) {
    refusal.append(target == targets.front() ? " " : ", ").append(target);
  }
  return {targets.back(), refusal};
}

const Choice& choice() {
  static const auto* const instance = new Choice(choose());
  return *instance;
}

void refuse(Call /*call*/) { current_target(); }

/// The CPU goes by the name of its target. Those names are literals, so they end in a zero.
WherryStatus device_name(std::int32_t /*device*/, const char** name) {
  *name = choice().target.data();
  return kWherryOk;
}

// Nothing can catch an exception at load, so a refusal waits for the first launch.
[[gnu::constructor]] void register_backend() {
  std::vector<WherryNamedKernel> kernels = kernels_of(choice().target);
  if (!choice().refusal.empty()) {
    for (WherryNamedKernel& entry : kernels) entry.kernel = kernel<refuse>;
  }
  const WherryBackend backend = {.version = kWherryBackendVersion,
                                 .size = sizeof(WherryBackend),
                                 .device_count = 1,
                                 .device_type = "cpu",
                                 .kernels = kernels.data(),
                                 .kernel_count = static_cast<std::int32_t>(kernels.size()),
                                 .controls = {.device_name = device_name}};
  wherry_register_backend(&backend);
}

}  // namespace

std::vector<std::string_view> available_targets() {
  std::vector<std::string_view> targets;
#if defined(__x86_64__)
  __builtin_cpu_init();
  unsigned features[4] = {};
  __get_cpuid(1, &features[0], &features[1], &features[2], &features[3]);
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
      __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2") &&
      (features[2] & bit_F16C) != 0) {
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
        __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512cd")) {
      targets.emplace_back("avx512");
      // On AMD's processors vdpbf16ps is twice as fast as float32, but on Intel's half as fast.
      if (__builtin_cpu_supports("avx512bf16")) {
        targets.emplace(__builtin_cpu_is("amd") ? targets.begin() : targets.end(), "avx512_bf16");
        if (has_amx()) targets.emplace(targets.begin(), "amx");
      }
    }
    targets.emplace_back("avx2");
  }
#elif defined(__aarch64__)
  targets.emplace_back("neon");
#endif
  targets.emplace_back("portable");
  // A build for a sanitizer leaves some out.
  std::erase_if(targets, [](std::string_view target) {
    return std::none_of(&kTablesBegin[0], &kTablesEnd[0],
                        [&](const KernelTable* table) { return table->target == target; });
  });
  return targets;
}

std::string_view current_target() {
  if (!choice().refusal.empty()) throw std::runtime_error(choice().refusal);
  return choice().target;
}

#ifdef __x86_64__
bool acquire_amx() {
  static const bool is_granted = syscall(SYS_arch_prctl, kRequestState, kTileState) == 0;
  return is_granted;
}
#endif

WherryKernel find_kernel(std::string_view name, std::string_view target) {
  for (const WherryNamedKernel& entry : kernels_of(target)) {
    if (entry.name == name) return entry.kernel;
  }
  return nullptr;
}

}  // namespace wherry::cpu
