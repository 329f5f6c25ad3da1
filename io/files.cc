#include "wherry/files.h"

#include "autograd/gate.h"
#include "io/file.h"
#include "io/files.h"
#include "io/pytorch_archive.h"
#include "io/shards.h"
#include "tensor/check.h"

namespace wherry {
namespace detail {
namespace {

/// Enough of a file's start to tell its format.
constexpr std::int64_t kTellingBytes = 512;

Tree load_safetensors(InputFile& file, const std::string& path, const Place& place, bool maps) {
  const auto read = [&](auto buffer) { return file.read(buffer); };
  return load_tree({file.size(), read, maps ? file.map() : nullptr}, path, place);
}

}  // namespace

void save_contents(const Contents& contents, const std::string& path) {
  OutputFile file(path);
  const Rewrite rewrite = [&](auto offset, auto bytes) { file.rewrite(offset, bytes); };
  write_safetensors(
      contents, [&](auto bytes) { file.write(bytes); }, file.can_rewrite() ? rewrite : nullptr);
  file.commit();
}

Tree load_tree(const Source& source, const std::string& name, const Place& place) {
  return naming_file(name, [&] { return rebuild_tree(read_safetensors(source), place); });
}

Tree load_tree(const std::string& path, const Place& place, std::optional<bool> maps) {
  const std::string file_path = find_index(path).value_or(path);
  InputFile file(file_path);
  const std::string start = file.peek(kTellingBytes);
  // The name settles only which error a file of no known format gets.
  const bool is_json = starts_index(start) || file_path.ends_with(".json");
  if (starts_safetensors(start) || !(is_json || starts_zip(start))) {
    return load_safetensors(file, file_path, place, maps.value_or(false));
  }
  const LoadShard load_shard = [&](const std::string& shard_path) {
    InputFile shard(shard_path);
    return load_safetensors(shard, shard_path, place, maps.value_or(true));
  };
  return naming_file(file_path, [&] {
    const std::shared_ptr<char> mapped = file.map();
    const std::string_view bytes(mapped.get(), file.size());
    return starts_zip(start) ? read_pytorch_archive(ZipArchive(bytes), place)
                             : join_shards(bytes, file_path, load_shard);
  });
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
