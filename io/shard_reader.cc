#include "wherry/shard_reader.h"

#include <absl/container/flat_hash_set.h>
#include <absl/strings/ascii.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <condition_variable>
#include <exception>
#include <iterator>
#include <mutex>
#include <system_error>
#include <thread>
#include <tuple>
#include <utility>

#include "io/inflating_stream.h"
#include "io/tar_parser.h"
#include "tensor/check.h"

namespace wherry::shards {
namespace {

using namespace detail;

constexpr std::int64_t kMembersInSampleLimit = 4;
/// Charged for each field beyond its bytes, so that empty ones fill a limit too.
constexpr std::int64_t kFieldOverhead = 128;
/// Samples change threads in lots of this size, since a wake-up costs more than a small sample.
constexpr std::int64_t kLotBytes = 128 << 10;

/// A sample, or the fault that takes its place.
struct Outcome {
  Sample sample;
  std::exception_ptr fault;
};

/// The dot between the key and the field, or npos for a member that belongs to no sample.
std::size_t dot_in(std::string_view name) {
  const std::string_view first = name.substr(0, name.find('/'));
  if (first.size() >= 4 && first.starts_with("__") && first.ends_with("__")) return name.npos;
  const std::size_t last = name.rfind('/') + 1;
  const std::size_t dot = name.find('.', last);
  // Hidden files have no key. macOS adds one, `._NAME`, before each of the others.
  return dot == last ? name.npos : dot;
}

/// Gathers the members of one sample.
class Draft {
 public:
  Draft(const std::string& shard, std::int64_t member_limit)
      : shard_(shard), member_limit_(member_limit) {}

  bool is_begun() const { return weight_ > 0; }
  const std::string& key() const { return outcome_.sample.key; }
  std::int64_t weight() const { return weight_; }

  void add(std::string_view key, std::string field, const TarMember& member, TarParser& parser) {
    if (!is_begun()) outcome_.sample.key = key;
    if (outcome_.fault) return;
    weight_ += std::min(member.size, member_limit_) + std::ssize(member.name) + kFieldOverhead;
    if (const std::string problem = objection_to(field, member); !problem.empty()) {
      const ShardError error(shard_, member.offset, join({member.name, problem}));
      outcome_.fault = std::make_exception_ptr(error);
    } else {
      outcome_.sample.fields.push_back({std::move(field), parser.contents()});
    }
  }

  Outcome finish() {
    weight_ = 0;
    names_.clear();
    return std::exchange(outcome_, {});
  }

 private:
  std::string objection_to(const std::string& field, const TarMember& member) {
    if (member.is_sparse) return " is stored as a sparse file, which cannot be read";
    if (member.size > member_limit_) {
      return join({" has ", member.size, " bytes, and max_member_bytes is ", member_limit_});
    }
    if (weight_ / kMembersInSampleLimit > std::max(member_limit_, kLotBytes)) {
      return " makes its sample larger than four times max_member_bytes";
    }
    if (field == "__key__" || field == "__url__" || !names_.insert(field).second) {
      return " is a duplicate: its sample has that field already";
    }
    return {};
  }

  const std::string& shard_;
  std::int64_t member_limit_;
  Outcome outcome_;
  absl::flat_hash_set<std::string> names_;
  std::int64_t weight_ = 0;
};

int opened(int descriptor, const std::string& name) {
  if (descriptor >= 0) return descriptor;
  const int code = errno;
  throw FileError(join({"cannot read '", name, "': ", std::generic_category().message(code)}),
                  code);
}

/// Without O_NONBLOCK, opening a named pipe would wait for a writer.
int open_path(const std::string& path) {
  check<ValueError>(path.find('\0') == std::string::npos, "the path has a null byte");
  return opened(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK), path);
}

}  // namespace

ShardError::ShardError(const std::string& shard, std::int64_t offset, std::string_view problem)
    : Error(join({shard, ", at offset ", offset, ": ", problem})), offset_(offset) {}

const std::string& Sample::at(std::string_view name) const {
  const auto found = std::ranges::find(fields, name, &Field::name);
  check<IndexError>(found != fields.end(), "the sample ", key, " has no field ", name);
  return found->bytes;
}

class Reader::Prefetcher {
 public:
  Prefetcher(int descriptor, std::string name, ReaderOptions options)
      : name_(std::move(name)), options_(options), stream_(descriptor, [this] { hand_over(); }) {
    check<ValueError>(options.max_member_bytes > 0 && options.prefetch_bytes > 0,
                      "max_member_bytes and prefetch_bytes must be positive");
    thread_ = std::thread([this] { run(); });
  }
  Prefetcher(const Prefetcher&) = delete;
  Prefetcher& operator=(const Prefetcher&) = delete;

  ~Prefetcher() {
    stream_.cancel();
    publish([&] { is_abandoned_ = true; });
    thread_.join();
  }

  bool is_in_forked_child() const { return getpid() != process_; }

  bool wait_for(std::chrono::milliseconds timeout) {
    if (used_ < taken_.size()) return true;
    check(!is_in_forked_child(), name_, " was opened before a fork. Open it again in the child.");
    taken_.clear();
    used_ = 0;
    std::unique_lock lock(mutex_);
    if (!changed_.wait_for(lock, timeout, [&] { return !waiting_.empty() || has_ended_; })) {
      return false;
    }
    taken_.swap(waiting_);
    waiting_bytes_ = 0;
    lock.unlock();
    changed_.notify_all();
    return true;
  }

  std::optional<Sample> next() {
    while (!wait_for(std::chrono::hours(1))) continue;
    if (taken_.empty()) return {};
    Outcome& outcome = taken_[used_++];
    if (outcome.fault) std::rethrow_exception(outcome.fault);
    return std::move(outcome.sample);
  }

 private:
  template <class Change>
  void publish(Change change) {
    {
      const std::lock_guard lock(mutex_);
      change();
    }
    changed_.notify_all();
  }

  void move_lot() {
    std::ranges::move(lot_, std::back_inserter(waiting_));
    lot_.clear();
    waiting_bytes_ += std::exchange(lot_bytes_, 0);
  }

  void hand_over() {
    if (lot_.empty()) return;
    publish([&] { move_lot(); });
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return waiting_bytes_ < options_.prefetch_bytes || is_abandoned_; });
    if (is_abandoned_) throw InflatingStream::Cancelled();
  }

  void deliver(Draft& draft) {
    if (!draft.is_begun()) return;
    lot_bytes_ += draft.weight();
    lot_.push_back(draft.finish());
    if (lot_bytes_ >= kLotBytes) hand_over();
  }

  /// A sample is known to be whole only once another key, or a sound end, has followed it.
  void read_samples(TarParser& parser) {
    Draft draft(name_, options_.max_member_bytes);
    while (const std::optional<TarMember> member = parser.next()) {
      const std::string_view name = member->name;
      if (!options_.group) {
        draft.add(name, {}, *member, parser);
        deliver(draft);
      } else if (const std::size_t dot = dot_in(name); dot != name.npos) {
        if (name.substr(0, dot) != draft.key()) deliver(draft);
        std::string field(name.substr(dot + 1));
        absl::AsciiStrToLower(&field);
        draft.add(name.substr(0, dot), std::move(field), *member, parser);
      }
    }
    deliver(draft);
  }

  void run() {
    TarParser parser(stream_);
    std::exception_ptr fault;
    try {
      read_samples(parser);
    } catch (const InflatingStream::Cancelled&) {
      return;
    } catch (const FileError& error) {
      const ShardError placed(name_, stream_.offset(), error.what());
      fault = std::make_exception_ptr(FileError(placed.what(), error.code()));
    } catch (const Error& error) {
      const std::string problem =
          join({error.what(), stream_.is_compressed() ? " (the offset is after inflating)" : ""});
      fault = std::make_exception_ptr(ShardError(name_, parser.fault_offset(), problem));
    } catch (...) {
      fault = std::current_exception();
    }
    if (fault) lot_.push_back({.fault = std::move(fault)});
    publish([&] {
      move_lot();
      has_ended_ = true;
    });
  }

  const std::string name_;
  const ReaderOptions options_;
  const pid_t process_ = getpid();

  // The reading thread's.
  InflatingStream stream_;
  std::vector<Outcome> lot_;
  std::int64_t lot_bytes_ = 0;

  // Shared, under the mutex.
  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<Outcome> waiting_;
  std::int64_t waiting_bytes_ = 0;
  bool has_ended_ = false;
  bool is_abandoned_ = false;

  // The caller's.
  std::vector<Outcome> taken_;
  std::size_t used_ = 0;

  std::thread thread_;
};

Reader::Reader(const std::string& path, ReaderOptions options)
    : prefetcher_(std::make_unique<Prefetcher>(open_path(path), path, options)) {}

Reader::Reader(int descriptor, const std::string& name, ReaderOptions options)
    : prefetcher_(std::make_unique<Prefetcher>(opened(fcntl(descriptor, F_DUPFD_CLOEXEC, 0), name),
                                               name, options)) {}

Reader::~Reader() {
  // A child has no thread to join, and cancelling would reach the parent's.
  if (prefetcher_->is_in_forked_child()) std::ignore = prefetcher_.release();
}

std::optional<Sample> Reader::next() { return prefetcher_->next(); }

bool Reader::wait_for(std::chrono::milliseconds timeout) { return prefetcher_->wait_for(timeout); }

}  // namespace wherry::shards
