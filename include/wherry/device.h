// Where a tensor lives.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace wherry {

/// Each plug-in takes the next value as it is loaded, so store a device by its name.
enum class DeviceType : std::uint8_t { kCpu, kCuda };

namespace detail {
constexpr int kMaxDeviceTypes = 8;
}

/// A kind of device, and perhaps which one of that kind.
class Device {
 public:
  constexpr Device(DeviceType type = DeviceType::kCpu, std::int16_t index = -1)
      : type_(type), index_(index) {}
  /// Parses "cpu", "cuda", "cuda:1", or the like with the name of a plug-in's device.
  Device(const char* name) : Device(std::string_view(name)) {}
  Device(const std::string& name) : Device(std::string_view(name)) {}
  explicit Device(std::string_view name);

  /// The kind of device.
  constexpr DeviceType type() const { return type_; }
  /// Negative when none was given.
  constexpr int index() const { return index_; }
  /// Whether the memory is the host's.
  constexpr bool is_cpu() const { return type_ == DeviceType::kCpu; }
  constexpr bool is_cuda() const { return type_ == DeviceType::kCuda; }

  constexpr bool operator==(const Device&) const = default;

 private:
  DeviceType type_;
  std::int16_t index_;
};

/// The host, and the current GPU.
inline constexpr Device kCPU{DeviceType::kCpu};
inline constexpr Device kCUDA{DeviceType::kCuda};

/// Such as "cuda:1".
std::string to_string(Device device);

}  // namespace wherry
