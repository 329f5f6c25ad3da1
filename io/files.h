// The forms of `save` and `load` that Python and programs need beyond the public ones.
#pragma once

#include <optional>
#include <string>

#include "io/structure.h"
#include "tensor/check.h"

namespace wherry::detail {

/// Gives what `load` does, and puts the file's name before the cause of a failure.
template <class Load>
auto naming_file(const std::string& name, const Load& load) {
  const auto explained = [&](const Error& cause) {
    return join({"cannot load '", name, "': ", cause.what()});
  };
  try {
    return load();
  } catch (const FileError&) {
    throw;
  } catch (const OutOfMemoryError& cause) {
    throw OutOfMemoryError(explained(cause));
  } catch (const Error& cause) {
    throw Error(explained(cause));
  }
}

void save_contents(const Contents& contents, const std::string& path);

/// `name` stands for the source in errors.
Tree load_tree(const Source& source, const std::string& name, const Place& place);
/// With `maps`, safetensors data stay in the file until they are used. By default only shards do.
Tree load_tree(const std::string& path, const Place& place, std::optional<bool> maps = {});

}  // namespace wherry::detail
