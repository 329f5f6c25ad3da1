#include "program/rehearsal.h"

#include <utility>

#include "absl/container/flat_hash_map.h"
#include "program/undo_log.h"
#include "tensor/allocation.h"
#include "tensor/device_memory.h"
#include "tensor/watcher.h"

namespace wherry::detail::program {
namespace {

const Storage* memory_of(const Tensor& tensor) { return &original_of(*tensor.impl().storage); }

class Rehearsal final : public Watcher {
 public:
  explicit Rehearsal(const std::vector<Tensor>& tensors) {
    for (const Tensor& tensor : tensors) {
      const Tensor& place = places_.emplace_back(tensor, alias(tensor)).second;
      if (!may_overlap_itself(place.impl().layout)) unwritten_[memory_of(place)].push_back(place);
    }
    before_ = std::exchange(watcher, this);
  }

  void end() {
    watcher = before_;
    log_.undo();
    for (const auto& [tensor, place] : places_) {
      if (same_elements(tensor, place)) continue;
      tensor.set_data(place);
      tensor.impl().storage = place.impl().storage;
    }
  }

  void overwrites(const Tensor& tensor) override {
    const auto entry = unwritten_.extract(memory_of(tensor));
    if (entry.empty()) return;
    for (const Tensor& place : entry.mapped()) log_.keep(place);
  }
  void kernel_writes(const Tensor& tensor) override { overwrites(tensor); }
  void draws(const Generator& generator) override { log_.keep(generator); }

  void host_reads(const Tensor& /*tensor*/) override {}
  void runs_backward() override {}
  void brought_in(const Tensor& /*tensor*/) override {}
  void applied(std::string_view /*function*/, std::span<const Tensor> /*inputs*/,
               std::span<const Tensor> /*computed*/,
               std::span<const Tensor> /*returned*/) override {}
  void interceptors_changed() override {}

 private:
  /// Each tensor, and where its elements lay, since `set_data` may give it others.
  std::vector<std::pair<Tensor, Tensor>> places_;
  absl::flat_hash_map<const Storage*, std::vector<Tensor>> unwritten_;
  UndoLog log_;
  Watcher* before_ = nullptr;
};

}  // namespace

void rehearse(const std::vector<Tensor>& tensors, absl::FunctionRef<void()> run) {
  Rehearsal rehearsal(tensors);
  try {
    run();
  } catch (...) {
    rehearsal.end();
    throw;
  }
  rehearsal.end();
}

}  // namespace wherry::detail::program
