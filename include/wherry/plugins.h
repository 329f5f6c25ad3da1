// Devices that separately built libraries bring, and what happens when a device lacks a kernel.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "wherry/device.h"

namespace wherry::plugins {

/// Loads a plug-in for good, and returns its kind of device. Loading it again changes nothing.
Device load(const std::string& path);

/// Loads the plug-ins that WHERRY_PLUGINS lists and, in Python, those of installed packages.
/// Returns why each that failed did so. Naming a device that is not known yet does this too.
std::vector<std::string> discover();

/// Every device of the plug-ins that are loaded, in the order of loading.
std::vector<Device> devices();

/// What the device's maker calls it, or else its kind.
std::string device_name(Device device);

/// The names of the kernels that the device has, sorted.
std::vector<std::string> kernels(Device device);

/// Waits until the device has done all its work.
void synchronize(Device device);

/// What a launch does if its device lacks the kernel, and the op has no composite.
enum class Fallback : std::uint8_t {
  kWarn,   ///< Runs it on the CPU, and warns the first time for each kernel and kind of device.
  kAllow,  ///< Runs it on the CPU in silence.
  kError,  ///< Throws NotImplementedError.
};

/// For all threads. It starts as WHERRY_FALLBACK says ("warn", "allow" or "error"), or as kWarn.
void set_fallback(Fallback mode);
Fallback get_fallback();

/// How many times each kernel has run on the CPU in place of that kind of device.
std::map<std::string, std::int64_t> fallback_counts(Device device_type);
/// Forgets the counts of all devices, and which warnings were given.
void reset_fallback_counts();

}  // namespace wherry::plugins
