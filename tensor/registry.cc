#include "tensor/registry.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstring>
#include <map>
#include <mutex>
#include <span>

#include "tensor/check.h"
#include "tensor/devices.h"
#include "tensor/primitive.h"

namespace wherry::detail {
namespace {

constexpr std::string_view kBuiltInTypes[kFirstPluginType] = {"cpu", "cuda"};
constexpr std::size_t kLongestTypeName = 32;

struct Registry {
  std::mutex mutex;
  std::map<std::string, Primitive::Entry, std::less<>> entries;
  WherryBackend backends[kMaxDeviceTypes] = {};
  std::string names[kMaxDeviceTypes];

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

/// Each is set once, when its table and kernels are in place, so readers need no lock.
std::atomic<const WherryBackend*> registered[kMaxDeviceTypes];

/// A refusal is about the back end, not about the op that happened to name its device.
void require(bool condition, const auto&... pieces) {
  if (!condition) throw Error(join({pieces...}));
}

/// For a struct of nothing but functions.
template <class Functions>
bool is_whole_or_empty(const Functions& functions) {
  const auto all = std::bit_cast<std::array<void*, sizeof(Functions) / sizeof(void*)>>(functions);
  const auto absent = std::ranges::count(all, nullptr);
  return absent == 0 || absent == std::ssize(all);
}

std::span<const WherryNamedKernel> kernels_of(const WherryBackend& backend) {
  return {backend.kernels, static_cast<std::size_t>(backend.kernel_count)};
}

void check_functions(const WherryBackend& backend) {
  const WherryMemory& memory = backend.memory;
  require(backend.device_type == name_of(DeviceType::kCpu) ||
              (memory.allocate != nullptr && memory.release != nullptr &&
               memory.upload != nullptr && memory.download != nullptr),
          "its table lacks one of allocate, release, upload and download");
  WherryStreams queues = backend.streams;
  if (queues.new_stream == nullptr) queues.synchronize_device = nullptr;
  require(is_whole_or_empty(queues), "its table has only some of the functions for streams");
  require(is_whole_or_empty(backend.graphs), "its table has only some of the functions for graphs");
  require(backend.graphs.begin == nullptr || queues.new_stream != nullptr,
          "its table has graphs but no streams");
  const auto is_named = [](const WherryNamedKernel& each) { return each.name != nullptr; };
  require(backend.kernel_count == 0 || (backend.kernel_count > 0 && backend.kernels != nullptr &&
                                        std::ranges::all_of(kernels_of(backend), is_named)),
          "its table does not list ", backend.kernel_count, " named kernels");
}

}  // namespace

Primitive::Primitive(std::string_view name) {
  const std::scoped_lock lock(registry().mutex);
  entry_ = &registry().entry(name);
}

const WherryBackend* registered_backend(DeviceType type) {
  return registered[static_cast<int>(type)].load(std::memory_order_acquire);
}

bool is_type_name(std::string_view name) {
  return !name.empty() && name.size() <= kLongestTypeName && name[0] >= 'a' &&
         name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") == std::string_view::npos;
}

std::optional<DeviceType> find_device_type(std::string_view name) {
  for (int at = 0; at < kMaxDeviceTypes && !name.empty(); ++at) {
    if (const auto type = static_cast<DeviceType>(at); name_of(type) == name) return type;
  }
  return std::nullopt;
}

std::string_view name_of(DeviceType type) {
  const int at = static_cast<int>(type);
  if (at < kFirstPluginType) return kBuiltInTypes[at];
  const WherryBackend* const backend = registered_backend(type);
  return backend != nullptr ? backend->device_type : "";
}

std::vector<DeviceType> plugin_types() {
  std::vector<DeviceType> types;
  for (int at = kFirstPluginType; at < kMaxDeviceTypes && registered[at] != nullptr; ++at) {
    types.push_back(static_cast<DeviceType>(at));
  }
  return types;
}

WherryBackend checked_table(const WherryBackend* given) {
  require(given->version == kWherryBackendVersion, "it was built for version ", given->version,
          " of the back-end interface, and this Wherry has version ", int{kWherryBackendVersion},
          ". Build it again against this Wherry.");
  require(given->size >= static_cast<int>(offsetof(WherryBackend, streams)),
          "its table gives its size as ", given->size, ". Set that to sizeof(WherryBackend).");
  WherryBackend backend = {};
  std::memcpy(&backend, given, std::min<std::size_t>(given->size, sizeof(backend)));

  const std::string_view name = backend.device_type != nullptr ? backend.device_type : "";
  require(is_type_name(name), "'", name, "' cannot name a device. Use up to ", kLongestTypeName,
          " lower-case letters, digits and underscores, the first a letter.");
  require(backend.device_count > 0 && backend.device_count <= INT16_MAX, "it has ",
          backend.device_count, " devices");
  check_functions(backend);
  return backend;
}

DeviceType register_backend(const WherryBackend& backend) {
  const std::string_view name = backend.device_type;
  const std::scoped_lock lock(registry().mutex);
  const std::optional<DeviceType> known = find_device_type(name);
  const int at =
      known ? static_cast<int>(*known) : kFirstPluginType + static_cast<int>(plugin_types().size());
  require(at < kMaxDeviceTypes, "no more than ", kMaxDeviceTypes - kFirstPluginType,
          " plug-ins can be loaded");
  require(registered[at] == nullptr && std::ranges::count(kAbsentDeviceTypes, name) == 0,
          "the name '", name, "' is taken by another device");

  for (const auto& [kernel_name, kernel] : kernels_of(backend)) {
    registry().entry(kernel_name).kernels[at] = kernel;
  }
  WherryBackend& kept = registry().backends[at] = backend;
  kept.device_type = registry().names[at].assign(name).c_str();
  registered[at] = &kept;
  return static_cast<DeviceType>(at);
}

std::vector<std::string> kernel_names(DeviceType type) {
  const std::scoped_lock lock(registry().mutex);
  std::vector<std::string> names;
  for (const auto& [name, entry] : registry().entries) {
    if (entry.kernels[static_cast<int>(type)] != nullptr) names.push_back(name);
  }
  return names;
}

}  // namespace wherry::detail

WherryStatus wherry_register_backend(const WherryBackend* backend) {
  try {
    wherry::detail::register_backend(wherry::detail::checked_table(backend));
    return kWherryOk;
  } catch (const std::exception&) {
    return kWherryFailed;
  }
}
