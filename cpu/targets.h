// The instruction sets that kernels are compiled for, and the choice among them.
#pragma once

#include <string_view>
#include <vector>

#include "wherry/backend/kernel.h"

namespace wherry::cpu {

/// Those of "amx", "avx512_bf16", "avx512", "avx2", "neon" and "portable" that this processor runs,
/// best first. The first two have their own `matmul`, and take their other kernels from "avx512".
std::vector<std::string_view> available_targets();

/// The target whose kernels were registered at load: WHERRY_CPU_TARGET, else the best. If that
/// variable names no available target, this throws std::runtime_error and every kernel fails alike.
std::string_view current_target();

#ifdef __x86_64__
/// Whether Linux lets this process use AMX. It is first asked when a kernel needs to, because from
/// then on it refuses small signal stacks. If a thread has one already, the answer is no.
bool acquire_amx();
#endif

/// The kernel as compiled for an available target, or null if there is none of that name.
WherryKernel find_kernel(std::string_view name, std::string_view target);

}  // namespace wherry::cpu
