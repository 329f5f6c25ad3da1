#include "wherry/files.h"

#include "autograd/gate.h"
#include "io/file.h"
#include "io/files.h"
#include "tensor/check.h"

namespace wherry {
namespace detail {

void save_contents(const Contents& contents, const std::string& path) {
  OutputFile file(path);
  const Rewrite rewrite = [&](auto offset, auto bytes) { file.rewrite(offset, bytes); };
  write_safetensors(
      contents, [&](auto bytes) { file.write(bytes); }, file.can_rewrite() ? rewrite : nullptr);
  file.commit();
}

Tree load_tree(const Source& source, const std::string& name, const Place& place) {
  const auto explained = [&](const Error& cause) {
    return join({"cannot load '", name, "': ", cause.what()});
  };
  try {
    return rebuild_tree(read_safetensors(source), place);
  } catch (const FileError&) {
    throw;
  } catch (const OutOfMemoryError& cause) {
    throw OutOfMemoryError(explained(cause));
  } catch (const Error& cause) {
    throw Error(explained(cause));
  }
}

Tree load_tree(const std::string& path, const Place& place) {
  InputFile file(path);
  return load_tree({file.size(), [&](auto buffer) { return file.read(buffer); }}, path, place);
}

}  // namespace detail

void save(const Tree& tree, const std::string& path) {
  const detail::OpScope scope("save");
  detail::save_contents(detail::flatten_tree(tree), path);
}

Tree load(const std::string& path, std::optional<Device> map_location) {
  return detail::load_tree(path, [&](const Tensor& loaded, const std::string& /*device*/) {
    return map_location ? loaded.to(*map_location) : Tensor();
  });
}

}  // namespace wherry
