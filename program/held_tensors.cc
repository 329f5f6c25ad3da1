#include "program/held_tensors.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "program/facts.h"
#include "tensor/allocation.h"
#include "tensor/check.h"

namespace wherry::detail::program {
namespace {

/// Bytes from `begin` up to `end`. Only on the host can two buffers be compared.
struct Range {
  std::pair<DeviceType, int> device;
  std::uintptr_t buffer;
  std::uintptr_t begin;
  std::uintptr_t end;
  ValueId value;

  auto order() const { return std::tie(device, buffer, begin, value); }
};

bool addresses_storage(const Graph& graph) {
  bool found = false;
  for_each_node(graph.body, [&](const Node& node) { found |= sees_storage(node); });
  return found;
}

Range range_of(const Graph& graph, ValueId value, bool is_whole_storage) {
  const TensorImpl& tensor = graph.values[value].tensor.impl();
  const auto buffer = reinterpret_cast<std::uintptr_t>(tensor.storage->buffer());
  const std::uintptr_t base = tensor.device.is_cpu() ? buffer : 0;
  const int64_t width = element_size(tensor.dtype);
  const int64_t first = is_whole_storage ? 0 : tensor.layout.offset;
  const int64_t count = is_whole_storage ? tensor.storage->bytes() / width : extent(tensor.layout);
  return {{tensor.device.type(), tensor.device.index()},
          buffer - base,
          base + first * width,
          base + (first + count) * width,
          value};
}

/// Each group is sorted by where its ranges begin.
std::vector<std::vector<Range>> overlapping_ranges(const Graph& graph) {
  const bool is_whole_storage = addresses_storage(graph);
  std::vector<Range> ranges;
  std::vector<std::vector<Range>> groups;
  for (ValueId value = 0; value < std::ssize(graph.values); ++value) {
    if (!graph.values[value].tensor.defined()) continue;
    const Range range = range_of(graph, value, is_whole_storage);
    (range.begin == range.end ? groups.emplace_back() : ranges).push_back(range);
  }
  std::sort(ranges.begin(), ranges.end(),
            [](const Range& a, const Range& b) { return a.order() < b.order(); });
  Range reach = {};
  for (const Range& range : ranges) {
    if (range.device != reach.device || range.buffer != reach.buffer || range.begin >= reach.end) {
      groups.emplace_back();
      reach = range;
    }
    reach.end = std::max(reach.end, range.end);
    groups.back().push_back(range);
  }
  return groups;
}

/// For overlapping ranges of one dtype, in order.
Stretch stretch_over(const Graph& graph, const std::vector<Range>& ranges) {
  const Tensor& first = graph.values[ranges.front().value].tensor;
  const int64_t width = first.element_size();
  const auto offset_of = [&](std::uintptr_t byte) {
    return static_cast<int64_t>(byte - ranges.front().begin) / width;
  };
  int64_t length = 0;
  for (const Range& range : ranges) length = std::max(length, offset_of(range.end));

  Stretch stretch;
  Shape shape = length;
  for (const Range& range : ranges) {
    const Tensor& tensor = graph.values[range.value].tensor;
    if (tensor.is_contiguous() && tensor.numel() == length) shape = tensor.shape();
    const int64_t offset = length == 0 ? 0 : offset_of(range_of(graph, range.value, false).begin);
    stretch.members.push_back({range.value, {tensor.shape(), tensor.strides(), offset}});
  }
  Layout layout = contiguous_layout(shape);
  layout.offset = first.storage_offset() - stretch.members.front().layout.offset;
  stretch.elements = alias(first, layout);
  return stretch;
}

ValueId first_value(const Stretch& stretch) { return stretch.members.front().value; }

}  // namespace

std::vector<std::vector<ValueId>> overlapping_groups(const Graph& graph) {
  std::vector<std::vector<ValueId>> groups;
  for (const std::vector<Range>& ranges : overlapping_ranges(graph)) {
    std::vector<ValueId>& group = groups.emplace_back();
    for (const Range& range : ranges) group.push_back(range.value);
  }
  return groups;
}

std::vector<Stretch> stretches_of(const Graph& graph) {
  const Facts facts(graph);
  std::vector<Stretch> stretches;
  for (const std::vector<Range>& group : overlapping_ranges(graph)) {
    // Two arrays of complex numbers may lie half an element apart.
    std::map<std::pair<Dtype, std::uintptr_t>, std::vector<Range>> by_dtype;
    for (const Range& range : group) {
      const Dtype dtype = graph.values[range.value].tensor.dtype();
      by_dtype[{dtype, range.begin % element_size(dtype)}].push_back(range);
    }
    check<NotImplementedError>(by_dtype.size() == 1 || !facts.may_change(group.front().value),
                               "the program writes '", graph.values[group.front().value].name,
                               "', whose memory it also holds in another dtype");
    for (const auto& [dtype, ranges] : by_dtype) stretches.push_back(stretch_over(graph, ranges));
  }
  // Addresses differ from run to run, and a file should not.
  std::sort(stretches.begin(), stretches.end(),
            [](const Stretch& a, const Stretch& b) { return first_value(a) < first_value(b); });
  return stretches;
}

void copy_held_tensors(Graph& graph) {
  for (const Stretch& stretch : stretches_of(graph)) {
    const Tensor copy = stretch.elements.clone();
    for (const auto& [value, layout] : stretch.members) {
      graph.values[value].tensor = alias(copy, layout);
    }
  }
}

}  // namespace wherry::detail::program
