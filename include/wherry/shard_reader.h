// Reading samples from WebDataset shards, which are tar files: see docs/shards.md.
#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "wherry/errors.h"

namespace wherry::shards {

/// A shard is cut or damaged, or one of its samples cannot be read.
class ShardError : public Error {
 public:
  ShardError(const std::string& shard, std::int64_t offset, std::string_view problem);

  /// Where in the tar stream the fault was found, counted after inflating.
  std::int64_t offset() const { return offset_; }

 private:
  std::int64_t offset_;
};

/// The member `d/a.seg.PNG` is the field `seg.png` of the sample `d/a`.
struct Field {
  std::string name;
  std::string bytes;
};

/// Adjacent members with one key.
struct Sample {
  std::string key;
  std::vector<Field> fields;

  /// The bytes of a field. Throws IndexError if there is none of that name.
  const std::string& at(std::string_view name) const;
};

/// How a shard is read.
struct ReaderOptions {
  /// A larger member is refused, and so is a sample of four times as much.
  std::int64_t max_member_bytes = std::int64_t{1} << 30;
  /// Reading pauses while this much is waiting to be taken.
  std::int64_t prefetch_bytes = std::int64_t{4} << 20;
  /// If false, every regular member comes alone: its whole name is the key of one nameless field.
  bool group = true;
};

/// The samples of a plain, gzip, bzip2 or xz shard, which a thread of its own reads ahead.
/// One thread at a time may use it, and a forked child may only destroy it.
class Reader {
 public:
  explicit Reader(const std::string& path, ReaderOptions options = {});
  /// Reads a copy of a descriptor, such as a pipe's, from where it stands. Errors show `name`.
  Reader(int descriptor, const std::string& name, ReaderOptions options = {});
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;
  ~Reader();

  /// The next sample, or nothing at the end. A fault is thrown in the place of the sample that it
  /// touches. The call after that goes on behind a refused sample, or finds a damaged shard ended.
  std::optional<Sample> next();

  /// Waits at most this long, and says whether `next` will return without waiting.
  bool wait_for(std::chrono::milliseconds timeout);

 private:
  class Prefetcher;
  std::unique_ptr<Prefetcher> prefetcher_;
};

}  // namespace wherry::shards
