// One of NCCL's communicators, from the sharing of its id to its end.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "distributed/job.h"
#include "wherry/backend/collectives.h"
#include "wherry/cuda.h"

namespace wherry::detail {

/// Why NCCL cannot be used and what to do, or else nothing. Asking starts CUDA.
std::string nccl_loading_failure();

/// Once it is made, only the thread of nccl_queue.h calls it. Nothing here waits for another rank.
class Team {
 public:
  /// Of these members of a channel, in this order. The first sends the others the id, by `tag`.
  Team(std::shared_ptr<Channel> channel, const std::vector<int>& members, Tag tag, Device device);

  /// The stream on which its moves run.
  const cuda::Stream& stream() const { return stream_; }

  /// Takes the next step in connecting, and says whether all that was asked for is on the stream.
  /// Throws if anything has failed.
  bool is_ready();
  void start(std::span<const WherryMove> moves);

  /// Takes the next step towards an orderly end, and says whether that has come.
  bool close() noexcept;
  /// Stops its moves. From now on `is_ready` throws `cause`.
  void abort(const std::string& cause) noexcept;

 private:
  class Introduction;

  int device() const { return stream_.device().index(); }
  bool is_busy() const;

  const cuda::Stream stream_;
  const int rank_;
  const int size_;
  std::shared_ptr<Introduction> introduction_;
  WherryTeam handle_ = nullptr;
  bool is_connected_ = false;
  bool is_leaving_ = false;
  std::string failure_;
};

}  // namespace wherry::detail
