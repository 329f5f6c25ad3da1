#include "io/shards.h"

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <map>
#include <vector>

#include "absl/strings/str_join.h"
#include "io/json.h"

namespace wherry::detail {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kIndexSuffix = ".safetensors.index.json";
constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
constexpr int kMaxIndexDepth = 64;

/// An index may come from anywhere, so it can name only files in or below its own folder.
fs::path shard_path(const std::string& index_path, const std::string& name) {
  const fs::path relative(name);
  check(!name.empty() && relative.is_relative() &&
            std::find(relative.begin(), relative.end(), "..") == relative.end(),
        "it names the shard '", name, "', which is not in its folder");
  return fs::path(index_path).parent_path() / relative.lexically_normal();
}

using Entries = std::map<std::string, Tree>;

Entries entries_of(const Tree& shard) {
  Entries entries;
  if (shard.kind() != Tree::Kind::kDict) return entries;
  for (const auto& [key, value] : shard.to_dict()) {
    if (key.kind() == Tree::Kind::kString) entries.emplace(key.to_string(), value);
  }
  return entries;
}

}  // namespace

std::optional<std::string> find_index(const std::string& path) {
  std::error_code error;
  if (path.find('\0') != std::string::npos || !fs::is_directory(path, error)) return std::nullopt;
  std::vector<std::string> names;
  for (fs::directory_iterator at(path, error), end; at != end; at.increment(error)) {
    std::string name = at->path().filename();
    // macOS leaves a hidden twin of each file in archives and on foreign disks.
    if (name.ends_with(kIndexSuffix) && !name.starts_with('.')) names.push_back(std::move(name));
  }
  if (error) throw FileError(join({"cannot read '", path, "': ", error.message()}), error.value());
  if (names.size() == 1) return fs::path(path) / names[0];
  std::sort(names.begin(), names.end());
  const std::string found =
      names.empty() ? join({"no *", kIndexSuffix}) : "the indexes " + absl::StrJoin(names, " and ");
  throw FileError(join({"cannot read '", path, "': it is a folder with ", found, ". Name a file."}),
                  EISDIR);
}

bool starts_index(std::string_view start) {
  if (start.starts_with(kByteOrderMark)) start.remove_prefix(kByteOrderMark.size());
  const std::size_t first = start.find_first_not_of(" \t\r\n");
  return first != std::string_view::npos && start[first] == '{' &&
         start.find('\0') == std::string_view::npos;
}

Tree join_shards(std::string_view index, const std::string& index_path, const LoadShard& load) {
  const Json json = parse_json(index, kMaxIndexDepth, "text");
  const Json& homes = member(json, "weight_map");
  check(homes.is_object(), "it is JSON, but has no weight_map, as an index of shards has");
  std::map<fs::path, Entries> shards;
  Tree::Dict entries;
  for (const auto& [key, home] : homes.items()) {
    check(home.is_string(), "it names no shard for the tensor '", key, "'");
    const auto& name = home.get_ref<const std::string&>();
    const auto [shard, is_new] = shards.try_emplace(shard_path(index_path, name));
    if (is_new) shard->second = entries_of(load(shard->first));
    const auto tensor = shard->second.find(key);
    check(tensor != shard->second.end(), "it puts the tensor '", key, "' in '", name,
          "', which lacks it");
    entries.emplace_back(key, tensor->second);
  }
  return entries;
}

}  // namespace wherry::detail
