// The kernels that the plug-in gives Wherry.
#pragma once

#include <wherry/backend/kernel.h>

#include <string>
#include <vector>

namespace opencl {

const std::vector<WherryNamedKernel>& kernels();

/// The text of kernels.cl, which the build puts in.
const char* kernel_source();
/// The same with its elementwise formulas, ready to compile.
std::string program_source();

}  // namespace opencl
