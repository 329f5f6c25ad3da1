#include "cpu/reduction_passes.h"

#include <algorithm>
#include <cstdlib>

#include "cpu/pool.h"
#include "cpu/scratch.h"

namespace wherry::cpu::reduction {
namespace {

struct Axis {
  int64_t size;
  int64_t from_stride;
  int64_t to_stride;  ///< 0 if the axis is reduced.
};

/// Axes, innermost first.
struct Axes {
  int rank = 0;
  Axis axes[kWherryMaxRank];

  /// Adds an outer axis, or merges it with the last.
  void push(Axis axis) {
    Axis& last = axes[std::max(rank - 1, 0)];
    if (rank > 0 && axis.from_stride == last.from_stride * last.size &&
        axis.to_stride == last.to_stride * last.size) {
      last.size *= axis.size;
    } else {
      axes[rank++] = axis;
    }
  }
};

/// Rounds up, and spares small reductions the division.
int64_t pieces(int64_t count, int64_t piece) {
  return count <= piece ? 1 : (count - 1) / piece + 1;
}

/// The reduction of one axis. A task takes `width` results along the innermost kept axis, and
/// `depth` steps of the reduced one. Where that is not all of it, each part has results of its own.
struct Pass {
  Axis reduced;
  Axes kept;
  bool along_rows;
  int64_t width;
  int64_t depth;
  int64_t parts;
  int64_t result_count = 1;

  void plan() {
    if (kept.rank == 0) kept.push({1, 0, 0});
    const Axis line = kept.axes[0];
    for (int i = 0; i < kept.rank; ++i) result_count *= kept.axes[i].size;
    along_rows =
        line.from_stride == 0 ||
        (reduced.from_stride != 0 && std::abs(reduced.from_stride) < std::abs(line.from_stride));
    width = std::min(line.size, kMaxWidth);
    depth = reduced.size;
    if (width * depth > kTaskSize) {
      if (along_rows) width = pieces(kTaskSize, depth);
      // With results enough to share out, parts would only add a pass.
      if (result_count < 64 * width) depth = std::min(depth, kTaskSize / width);
    }
    parts = pieces(reduced.size, depth);
  }

  template <class T>
  void run(Reducer<T> reducer, const std::byte* from, WherryDtype dtype, T* to) const {
    const Axis line = kept.axes[0];
    const int64_t blocks = pieces(line.size, width);
    const auto run_task = [&](int64_t block, int64_t part, int64_t outer) {
      int64_t from_offset = block * width * line.from_stride + part * depth * reduced.from_stride;
      T* target = to + block * width * line.to_stride + part * result_count;
      for (int i = 1; outer != 0; outer /= kept.axes[i++].size) {
        from_offset += outer % kept.axes[i].size * kept.axes[i].from_stride;
        target += outer % kept.axes[i].size * kept.axes[i].to_stride;
      }
      auto* const source = const_cast<std::byte*>(from) + from_offset * size_of(dtype);
      const int64_t count = std::min(width, line.size - block * width);
      const int64_t steps = std::min(depth, reduced.size - part * depth);
      alignas(64) T buffer[kMaxWidth];
      T* const results = line.to_stride == 1 ? target : buffer;
      if (along_rows) {
        const Plane x = {source, line.from_stride, reduced.from_stride, dtype};
        reducer.along_rows(x, count, steps, results);
      } else {
        const Plane x = {source, reduced.from_stride, line.from_stride, dtype};
        reducer.along_columns(x, steps, count, results);
      }
      if (results == target) return;
      for (int64_t i = 0; i < count; ++i) target[i * line.to_stride] = results[i];
    };
    if (result_count == width && parts == 1) return run_task(0, 0, 0);
    parallel_for(result_count / line.size * parts * blocks, pieces(kTaskSize, width * depth),
                 [&](int64_t begin, int64_t end) {
                   for (int64_t task = begin; task < end; ++task) {
                     run_task(task % blocks, task / blocks % parts, task / blocks / parts);
                   }
                 });
  }
};

/// Reduces the longest axis first, which leaves the least for later passes.
template <class T>
void reduce_axes(Reducer<T> reducer, Reducer<T> of_partials, const Axes& all, const std::byte* from,
                 WherryDtype dtype, T* to) {
  int longest = -1;
  int reduced_count = 0;
  for (int i = 0; i < all.rank; ++i) {
    if (all.axes[i].to_stride != 0) continue;
    if (reduced_count++ == 0 || all.axes[i].size > all.axes[longest].size) longest = i;
  }
  const Axis reduced = longest < 0 ? Axis{1, 0, 0} : all.axes[longest];

  if (reduced_count <= 1) {
    Pass last;
    last.reduced = reduced;
    for (int i = 0; i < all.rank; ++i) {
      if (i != longest) last.kept.push(all.axes[i]);
    }
    last.plan();
    if (last.parts == 1) return last.run(reducer, from, dtype, to);
  }

  // This pass writes dense partial results, which are the input of the next.
  Pass pass;
  pass.reduced = reduced;
  Axes remaining;
  int64_t stride = 1;
  for (int i = 0; i < all.rank; ++i) {
    if (i == longest) continue;
    pass.kept.push({all.axes[i].size, all.axes[i].from_stride, stride});
    remaining.push({all.axes[i].size, stride, all.axes[i].to_stride});
    stride *= all.axes[i].size;
  }
  pass.plan();
  if (pass.parts > 1) remaining.push({pass.parts, stride, 0});
  const Scratch<T> partial(stride * pass.parts);
  pass.run(reducer, from, dtype, partial.data());
  reduce_axes(of_partials, of_partials, remaining, reinterpret_cast<std::byte*>(partial.data()),
              kDtypeOf<T>, to);
}

}  // namespace

template <class T>
void run_passes(Reducer<T> reducer, Reducer<T> of_partials, Operand x, Operand result, T* to) {
  const Operand operands[] = {x, result};
  const Iterator iterator(operands);
  Axes all;
  for (const Iterator::Axis& axis : iterator.axes()) {
    all.axes[all.rank++] = {axis.size, axis.strides[0], axis.strides[1]};
  }
  reduce_axes(reducer, of_partials, all, x.data(), x.dtype(), to);
}

template void run_passes(Reducer<float>, Reducer<float>, Operand, Operand, float*);
template void run_passes(Reducer<double>, Reducer<double>, Operand, Operand, double*);
template void run_passes(Reducer<int64_t>, Reducer<int64_t>, Operand, Operand, int64_t*);
template void run_passes(Reducer<std::uint8_t>, Reducer<std::uint8_t>, Operand, Operand,
                         std::uint8_t*);

}  // namespace wherry::cpu::reduction
