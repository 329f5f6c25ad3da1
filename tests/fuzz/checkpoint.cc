// Safetensors, the structure in their metadata, and the index of shards. What loads must survive
// being saved and loaded again.
#include <algorithm>
#include <memory>

#include "io/files.h"
#include "io/shards.h"
#include "tests/fuzz/harness.h"
#include "tests/fuzz/headers.h"
#include "wherry/errors.h"

namespace wherry::fuzz {
namespace {

using namespace detail;

Tree loaded(std::string_view file, bool maps) {
  const std::shared_ptr<char> copy(new char[file.size()], std::default_delete<char[]>());
  std::ranges::copy(file, copy.get());
  const auto read = [&](std::span<char> buffer) {
    const std::size_t count = file.copy(buffer.data(), buffer.size());
    file.remove_prefix(count);
    return count;
  };
  return load_tree({std::ssize(file), read, maps ? copy : nullptr}, "input",
                   [](const Tensor& tensor, const std::string& /*device*/) { return tensor; });
}

std::string saved(const Tree& tree) {
  std::string file;
  write_safetensors(flatten_tree(tree),
                    [&](std::span<const char> bytes) { file.append(bytes.data(), bytes.size()); });
  return file;
}

/// It opens no file, whatever the index names.
Tree shard_at(const std::string& path) {
  expect(path.starts_with("folder/") && path.find("/../") == std::string::npos,
         "an index reached " + path);
  return {{"weight", 1}, {"bias", 2}};
}

}  // namespace

void try_input(std::string_view input) {
  const std::string file = file_of(input);
  Tree tree;
  try {
    tree = starts_index(file) ? join_shards(file, "folder/index.json", shard_at)
                              : loaded(file, /*maps=*/file.size() % 2 == 0);
  } catch (const OutOfMemoryError&) {
    throw;
  } catch (const Error&) {
    return;
  }
  const std::string first = saved(tree);
  expect(saved(loaded(first, /*maps=*/true)) == first, "a value changed in a file");
}

}  // namespace wherry::fuzz
