// Opening the shared library of a back end, whether CUDA's or a plug-in's.
#pragma once

#include <string>

#include "wherry/backend/table.h"

namespace wherry::detail {

/// The folder of libwherry.so.
std::string own_folder();

/// The folders that hold installed packages, with colons between them. It may take an interpreter's
/// lock, so call it before taking any other.
std::string search_path();

using EntryPoint = decltype(&wherry_open_backend);

/// Loads the library for good: tensors may outlive any moment at which it could be closed. Throws
/// if it cannot be loaded, or is no back end.
EntryPoint entry_point_of(const std::string& path);

/// The back end's checked table. Throws if it refuses, or is refused.
WherryBackend open_backend(EntryPoint entry, const std::string& packages);

}  // namespace wherry::detail
