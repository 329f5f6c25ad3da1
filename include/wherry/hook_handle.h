// What registering a hook returns.
#pragma once

#include <functional>
#include <utility>

namespace wherry {

/// Removes a hook on request. Dropping the handle leaves the hook in place.
class HookHandle {
 public:
  HookHandle() = default;
  explicit HookHandle(std::function<void()> remover) : remover_(std::move(remover)) {}

  /// Safe to call twice, or after the hook's owner has gone.
  void remove() {
    if (remover_) std::exchange(remover_, nullptr)();
  }

 private:
  std::function<void()> remover_;
};

}  // namespace wherry
