#include "distributed/communicator.h"

#include <cstring>
#include <numeric>

#include "distributed/mpi_collective.h"
#include "distributed/mpi_transfer.h"
#include "distributed/nccl_moves.h"
#include "distributed/nccl_queue.h"
#include "distributed/reduction.h"
#include "tensor/check.h"
#include "tensor/thread_state.h"
#include "tensor/watcher.h"
#include "wherry/creation.h"

namespace wherry::detail {
namespace {

using distributed::Backend;
using distributed::ReduceOp;
using distributed::Transfer;
using distributed::Work;

/// What every transport of Open MPI's allows.
constexpr int kMaxUserTag = (1 << 19) - 1 - kFirstUserTag;

std::string running_name() {
  check(watcher == nullptr,
        "a captured program cannot talk to other ranks, and would leave this out. Call it outside "
        "the capture");
  return std::string(display_name(thread_state.op));
}

template <class Call>
Flight::Part part_of(const std::shared_ptr<Channel>& channel, Call& call, int rank) {
  return {start_on_mpi(channel, call), moves_of(call, rank), std::move(call.buffers)};
}

template <class Call>
std::vector<Flight::Part> only_part_of(const std::shared_ptr<Channel>& channel, Call& call,
                                       int rank) {
  std::vector<Flight::Part> parts;
  parts.push_back(part_of(channel, call, rank));
  return parts;
}

}  // namespace

Communicator::Communicator(std::shared_ptr<Channel> channel, Backend backend, Timeout timeout)
    : channel_(std::move(channel)), backend_(backend), timeout_(timeout) {}

void Communicator::check_rank(const char* role, int rank) const {
  check<ValueError>(rank >= 0 && rank < channel_->size(), role, " is ", rank,
                    ", but the group's ranks go from 0 to ", channel_->size() - 1);
}

Buffers Communicator::buffers_for(const Tensor& like, bool nccl_can) const {
  const bool is_on_gpu = like.device().type() == DeviceType::kCuda;
  return {like, /*on_host=*/backend_ != Backend::kNccl || !is_on_gpu || !nccl_can};
}

std::shared_ptr<Team> Communicator::team_of(Device device, const Passage* lone) {
  const std::scoped_lock lock(mutex_);
  check<ValueError>(device == gpu_.value_or(device), "the tensors are on ", device,
                    ", but a rank has one GPU in a group, and this one has used ",
                    gpu_.value_or(device));
  gpu_ = device;
  if (lone != nullptr) {
    std::vector<int> ends = {channel_->rank, lone->peer};
    if (!lone->is_send) std::swap(ends[0], ends[1]);
    std::shared_ptr<Team>& link = links_[ends];
    if (!link) link = std::make_shared<Team>(channel_, ends, kLinkIdTag, device);
    return link;
  }
  if (!team_) {
    std::vector<int> all(channel_->size());
    std::iota(all.begin(), all.end(), 0);
    team_ = std::make_shared<Team>(channel_, all, kGroupIdTag, device);
  }
  return team_;
}

Collective Communicator::describe(Pattern pattern, const Tensor& like, ReduceOp op) const {
  Collective collective = {
      .name = running_name(), .pattern = pattern, .timeout = timeout_, .op = op};
  collective.inputs.resize(channel_->size());
  collective.outputs.resize(channel_->size());
  if (!like.defined()) return collective;
  if (collective.reduces()) check_reduction(op, like.dtype());
  const bool nccl_can = !collective.reduces() || nccl_reduces(op, like.dtype());
  collective.buffers = buffers_for(like, nccl_can);
  return collective;
}

Passage Communicator::describe(const Transfer& transfer) const {
  const bool is_send = transfer.direction == Transfer::Direction::kSend;
  const bool takes_any = !is_send && transfer.peer == mpi::kAnySource && channel_->size() > 1;
  if (!takes_any) check_rank(is_send ? "dst" : "src", transfer.peer);
  check<ValueError>(transfer.peer != channel_->rank, "a rank cannot be its own peer");
  check<ValueError>(transfer.tag >= 0 && transfer.tag <= kMaxUserTag, "the tag is ", transfer.tag,
                    ", but tags go from 0 to ", kMaxUserTag);
  Passage passage = {.name = running_name(),
                     .is_send = is_send,
                     .timeout = timeout_,
                     .buffers = buffers_for(transfer.tensor, /*nccl_can=*/true),
                     .peer = transfer.peer,
                     .tag = kFirstUserTag + transfer.tag};
  Buffers& buffers = passage.buffers;
  check<ValueError>(!takes_any || buffers.is_on_host(), "NCCL must be told the src");
  passage.bytes = is_send ? buffers.read(transfer.tensor) : buffers.write(transfer.tensor);
  return passage;
}

Work Communicator::start(Collective& collective) {
  if (collective.buffers.is_on_host()) return Work(start_on_mpi(channel_, collective));
  Work work;
  wait_hooks().run_unlocked([&] {
    const std::shared_ptr<Team> team = team_of(collective.buffers.device());
    work = start_on_nccl(collective.name, timeout_, Service::kCollective, team,
                         only_part_of(channel_, collective, channel_->rank))[0];
  });
  return work;
}

Work Communicator::barrier(Timeout timeout) {
  Collective call = describe(Pattern::kExchange);
  call.timeout = timeout;
  Work work;
  wait_hooks().run_unlocked([&] {
    const std::scoped_lock lock(mutex_);
    work = team_ ? start_on_nccl(call.name, timeout_, Service::kBarrier, team_,
                                 only_part_of(channel_, call, channel_->rank))[0]
                 : Work(start_on_mpi(channel_, call));
  });
  return work;
}

std::vector<Work> Communicator::start(std::vector<Passage>& passages, bool is_batch) {
  std::vector<Work> works(passages.size());
  wait_hooks().run_unlocked([&] {
    // Whatever may be refused comes before anything is sent.
    std::shared_ptr<Team> team;
    for (const Passage& passage : passages) {
      if (passage.buffers.is_on_host()) continue;
      team = team_of(passage.buffers.device(), is_batch ? nullptr : &passage);
    }
    std::vector<Flight::Part> parts;
    std::vector<Work*> places;
    for (std::size_t at = 0; at < passages.size(); ++at) {
      Passage& passage = passages[at];
      if (passage.buffers.is_on_host()) {
        works[at] = Work(start_on_mpi(channel_, passage));
        continue;
      }
      passage.is_in_batch = is_batch;
      parts.push_back(part_of(channel_, passage, is_batch ? passage.peer : int{passage.is_send}));
      places.push_back(&works[at]);
    }
    if (!team) return;
    const Service service = is_batch ? Service::kCollective : Service::kLoneTransfer;
    const std::vector<Work> started =
        start_on_nccl(passages[0].name, timeout_, service, team, std::move(parts));
    for (std::size_t at = 0; at < places.size(); ++at) *places[at] = started[at];
  });
  return works;
}

std::vector<std::string> Communicator::exchange_bytes(const std::vector<std::string_view>& parts,
                                                      int root) {
  // The operation owns all its memory, since a wait may be given up.
  const std::size_t size = channel_->size();
  check<ValueError>(parts.size() == size, "there must be one part for each rank");
  const Tensor lengths = empty({2, channel_->size()}, {.dtype = kInt64, .device = kCPU});
  auto* const given = lengths.data_ptr<std::int64_t>();
  auto* const taken = given + size;
  Collective first = describe(Pattern::kExchange, lengths);
  first.root = root;
  first.buffers.write(lengths);
  for (std::size_t rank = 0; rank < size; ++rank) {
    given[rank] = std::ssize(parts[rank]);
    first.inputs[rank] = bytes_of(given[rank]);
    first.outputs[rank] = bytes_of(taken[rank]);
  }
  start(first).wait();

  Collective second = describe(Pattern::kExchange);
  std::vector<Tensor> arrivals;
  for (std::size_t rank = 0; rank < size; ++rank) {
    const std::string_view part = parts[rank];
    if (rank > 0 && part.data() == parts[rank - 1].data() && given[rank] == given[rank - 1]) {
      second.inputs[rank] = second.inputs[rank - 1];
    } else if (!part.empty()) {
      second.inputs[rank] = second.buffers.scratch(part.size());
      std::memcpy(second.inputs[rank].data(), part.data(), part.size());
    }
    arrivals.push_back(empty({taken[rank]}, {.dtype = kUInt8, .device = kCPU}));
    second.outputs[rank] = second.buffers.write(arrivals.back());
  }
  start(second).wait();

  std::vector<std::string> results;
  results.reserve(size);
  for (const Bytes bytes : second.outputs) {
    results.emplace_back(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  }
  return results;
}

}  // namespace wherry::detail
