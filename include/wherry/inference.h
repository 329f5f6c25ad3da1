// Serving a captured program: optimising it, and keeping it in a file. See docs/deployment.md.
#pragma once

#include <optional>
#include <string>

#include "wherry/program.h"

namespace wherry {

/// A faster program with the same results to within rounding, for inference only. It has copies
/// of the weights as they are now, and records nothing for autograd. Throws if the program trains
/// or calls Python.
Program optimize_for_inference(const Program& program);

/// Writes the program and its weights as one file. Whatever happens meanwhile, the path holds
/// either its old contents or the whole new file. Throws if the program trains, calls Python or
/// has been optimised.
void save_inference_model(const std::string& path, const Program& program);

/// The options of `load_inference_model`.
struct InferenceOptions {
  /// Where all of the program goes. By default each part is on the device that it was saved from.
  std::optional<Device> map_location = {};
  /// Whether to apply `optimize_for_inference`.
  bool optimize = true;
};

/// Reads a file that `save_inference_model` wrote in either language. Throws before any op has run
/// if the file is damaged or its program is malformed.
Program load_inference_model(const std::string& path, const InferenceOptions& options = {});

}  // namespace wherry
