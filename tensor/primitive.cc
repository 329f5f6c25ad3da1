#include "tensor/primitive.h"

#include <atomic>
#include <map>
#include <mutex>
#include <string>

#include "tensor/devices.h"

namespace wherry::detail {
namespace {

struct Registry {
  std::mutex mutex;
  std::map<std::string, Primitive::Entry, std::less<>> entries;
  WherryBackend backends[kMaxDeviceTypes] = {};

  Primitive::Entry& entry(std::string_view name) {
    auto& [key, found] = *entries.try_emplace(std::string(name)).first;
    found.name = key;
    return found;
  }
};

// Back ends register from static initialisers, and tensors die in static destructors.
Registry& registry() {
  static auto* const instance = new Registry;
  return *instance;
}

std::atomic<const WherryBackend*> registered[kMaxDeviceTypes];

}  // namespace

Primitive::Primitive(std::string_view name) {
  const std::scoped_lock lock(registry().mutex);
  entry_ = &registry().entry(name);
}

const WherryBackend* registered_backend(DeviceType type) {
  return registered[static_cast<int>(type)].load(std::memory_order_acquire);
}

}  // namespace wherry::detail

WherryStatus wherry_register_backend(const WherryBackend* backend) {
  using wherry::detail::registry;
  if (backend->version != kWherryBackendVersion) return kWherryFailed;
  const std::scoped_lock lock(registry().mutex);
  for (int type = 0; type <= static_cast<int>(wherry::DeviceType::kCuda); ++type) {
    if (to_string(wherry::Device(static_cast<wherry::DeviceType>(type))) != backend->device_type)
      continue;
    for (int i = 0; i < backend->kernel_count; ++i) {
      registry().entry(backend->kernels[i].name).kernels[type] = backend->kernels[i].kernel;
    }
    registry().backends[type] = *backend;
    wherry::detail::registered[type] = &registry().backends[type];
    return kWherryOk;
  }
  return kWherryFailed;
}
