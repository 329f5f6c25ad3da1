#include "cpu/vector/elementwise.h"

#include "cpu/iterator.h"
#include "cpu/pool.h"
#include "cpu/scratch.h"
#include "cpu/vector/copy.h"
#include "cpu/vector/vector.h"

namespace wherry::cpu::WHERRY_TARGET {
namespace {

constexpr int kMaxInputs = Iterator::kMaxOperands - 1;

/// Rows at least this long are worked where they lie. Shorter ones are gathered into one long row.
template <class T>
constexpr int64_t kLongRow = std::max<int64_t>(2 * Vector<T>::kLanes, 8);

/// The elements in a tile that needs no buffers, and so need not fit in the first-level cache.
constexpr int64_t kUnbufferedTile = 4 * Iterator::kTileSize;

/// The dtype that a loop over T reads and writes.
template <class T>
constexpr WherryDtype kLoopDtype = std::is_same_v<T, int8_t> ? kWherryBool : kDtypeOf<T>;

template <class T>
WHERRY_INLINE T scalar_at(const void* data, WherryDtype dtype) {
  if (dtype == kLoopDtype<T>) return *static_cast<const T*>(data);
  if (std::is_floating_point_v<T> && dtype == kWherryFloat64) {  // A Python number.
    return static_cast<T>(*static_cast<const double*>(data));
  }
  T value;
  convert(&value, kLoopDtype<T>, data, dtype, 1);
  return value;
}

/// The inputs of a loop, which it applies to one row of any number of elements.
template <class T>
class Inputs {
 public:
  explicit Inputs(int count) : count_(count) {}

  void set_run(int input, const void* data) {
    streams_[input] = {static_cast<const T*>(data), kLanes};
  }

  WHERRY_INLINE void set_scalar(int input, const void* data, WherryDtype dtype) {
    hold(input, scalar_at<T>(data, dtype));
  }

  /// The tail goes through the same loop as a padded vector. This spends the inputs.
  WHERRY_INLINE void apply(Loop<T> loop, T* output, int64_t count) {
    const int64_t tail = count & (kLanes - 1);
    const int64_t whole = count - tail;
    if (whole > 0) loop(streams_, output, whole / kLanes, 1, 0);
    if (tail == 0) return;
    for (int i = 0; i < count_; ++i) {
      if (streams_[i].step != 0) hold(i, Vector<T>::load(streams_[i].data + whole, tail));
    }
    alignas(64) T result[kLanes];
    loop(streams_, result, 1, 1, 0);
    Vector<T>::load(result).store(output + whole, tail);
  }

  /// These inputs from element `offset` on. They share the scalars.
  void set_from(const Inputs& other, int64_t offset) {
    for (int i = 0; i < count_; ++i) {
      streams_[i] = other.streams_[i];
      if (streams_[i].step != 0) streams_[i].data += offset;
    }
  }

 private:
  static constexpr int64_t kLanes = Vector<T>::kLanes;

  WHERRY_INLINE void hold(int input, Vector<T> value) {
    value.store(held_[input]);
    streams_[input] = {held_[input], 0};
  }

  alignas(64) T held_[kMaxInputs][kLanes];
  Stream<T> streams_[kMaxInputs];
  int count_;
};

/// Whether a loop can use an operand's rows where they lie. The output is operand 0.
template <class T>
bool is_usable(int operand, WherryDtype dtype, int64_t column_stride) {
  return column_stride == 1 ? dtype == kLoopDtype<T> : column_stride == 0 && operand > 0;
}

/// Of usable planes that are each one row.
template <class T>
void run_as_one_row(Loop<T> loop, int input_count, const Iterator::Tile& tile) {
  Inputs<T> inputs(input_count);
  for (int i = 0; i < input_count; ++i) {
    const Plane& plane = tile.planes[i + 1];
    if (plane.column_stride == 0) {
      inputs.set_scalar(i, plane.data, plane.dtype);
    } else {
      inputs.set_run(i, plane.data);
    }
  }
  inputs.apply(loop, reinterpret_cast<T*>(tile.planes[0].data), tile.rows * tile.columns);
}

/// Of usable planes with long rows. The last vector of a row overlaps the one before it.
template <class T>
void run_rows(Loop<T> loop, int input_count, const Iterator::Tile& tile) {
  using V = Vector<T>;
  const int64_t rows = tile.rows;
  const Scratch<T> vectors((input_count + 1) * rows * V::kLanes);  // For each operand and row.
  Stream<T> streams[kMaxInputs];
  bool is_in_place = false;
  for (int i = 0; i < input_count; ++i) {
    const Plane& plane = tile.planes[i + 1];
    is_in_place |= plane.data == tile.planes[0].data;
    streams[i] = {reinterpret_cast<const T*>(plane.data), V::kLanes, plane.row_stride};
    if (plane.column_stride != 0) continue;
    T* const spread = &vectors[(i + 1) * rows * V::kLanes];
    const bool is_constant = plane.row_stride == 0;
    for (int64_t row = 0; row < (is_constant ? 1 : rows); ++row) {
      V(scalar_at<T>(plane.row(row), plane.dtype)).store(spread + row * V::kLanes);
    }
    streams[i] = {spread, 0, is_constant ? 0 : V::kLanes};
  }

  T* const output = reinterpret_cast<T*>(tile.planes[0].data);
  const int64_t row_step = tile.planes[0].row_stride;
  const auto run_whole = [&] { loop(streams, output, tile.columns / V::kLanes, rows, row_step); };
  if (tile.columns % V::kLanes == 0) return run_whole();

  const int64_t last = tile.columns - V::kLanes;
  Stream<T> ends[kMaxInputs];
  for (int i = 0; i < input_count; ++i) {
    ends[i] = streams[i];
    if (ends[i].step != 0) ends[i].data += last;
  }
  if (!is_in_place) {
    run_whole();
    return loop(ends, output + last, 1, rows, row_step);
  }
  // The overlap must be read before it is overwritten.
  loop(ends, vectors.data(), 1, rows, V::kLanes);
  run_whole();
  for (int64_t row = 0; row < rows; ++row) {
    V::load(&vectors[row * V::kLanes]).store(output + row * row_step + last);
  }
}

template <class T>
void run_tile(Loop<T> loop, int input_count, Iterator::Tile tile) {
  const Plane output = tile.planes[0];
  const Scratch<T> buffers(Iterator::kMaxOperands * Iterator::kTileSize);

  // Whatever the loop cannot use where it lies goes through a dense buffer.
  bool one_row = true;
  for (int i = 0; i <= input_count; ++i) {
    Plane& plane = tile.planes[i];
    if (!is_usable<T>(i, plane.dtype, plane.column_stride) ||
        (tile.columns < kLongRow<T> && !tile.is_one_row(plane))) {
      const Plane buffer =
          dense_plane(&buffers[i * Iterator::kTileSize], kLoopDtype<T>, tile.columns);
      if (i > 0) copy_tile(buffer, plane, tile.rows, tile.columns);
      plane = buffer;
    }
    one_row &= tile.is_one_row(plane);
  }
  one_row ? run_as_one_row(loop, input_count, tile) : run_rows(loop, input_count, tile);
  if (tile.planes[0].data != output.data) {
    copy_tile(output, tile.planes[0], tile.rows, tile.columns);
  }
}

template <class T>
[[gnu::noinline]] void run_in_parallel(Loop<T> loop, const Inputs<T>& inputs, int input_count,
                                       T* output, int64_t count, int64_t grain) {
  parallel_for(count, grain, [&](int64_t begin, int64_t end) {
    Inputs<T> part(input_count);
    part.set_from(inputs, begin);
    part.apply(loop, output + begin, end - begin);
  });
}

/// Takes the output as one run of `count` elements. `length_of(i)` is the same count for an input
/// that runs beside it, and 1 for a scalar. False, with nothing done, if any operand is otherwise.
template <class T, class Length>
WHERRY_INLINE bool run_flat(Call call, Loop<T> loop, int64_t grain, int64_t count,
                            Length length_of) {
  const Operand output = call.output();
  if (count < 0 || output.dtype() != kLoopDtype<T>) return false;
  Inputs<T> inputs(call.input_count());
  for (int i = 0; i < call.input_count(); ++i) {
    const Operand input = call.input(i);
    const int64_t length = length_of(i);
    if (length == 1) {
      inputs.set_scalar(i, input.data(), input.dtype());
    } else if (length == count && input.dtype() == kLoopDtype<T>) {
      inputs.set_run(i, input.data());
    } else {
      return false;
    }
  }
  if (count < 2 * grain) {
    inputs.apply(loop, output.data<T>(), count);
  } else {
    run_in_parallel(loop, inputs, call.input_count(), output.data<T>(), count, grain);
  }
  return true;
}

template <class T>
[[gnu::noinline]] void run_strided(Call call, Loop<T> loop, int64_t grain) {
  const int count = call.input_count();
  const auto input = [&](int i) { return call.input(std::min(i, count - 1)); };
  const Operand operands[Iterator::kMaxOperands] = {call.output(), input(0), input(1), input(2),
                                                    input(3)};
  Iterator iterator(std::span(operands, count + 1));
  // Operands that are all transposed alike, or all channels-last, need no tiles.
  if (iterator.axes().size() == 1 && iterator.axes()[0].strides[0] == 1) {
    const Iterator::Axis& axis = iterator.axes()[0];
    const auto length_of = [&](int i) -> int64_t {
      const int64_t stride = axis.strides[1 + i];
      return stride == 0 ? 1 : stride == 1 ? axis.size : -1;
    };
    if (run_flat(call, loop, grain, axis.size, length_of)) return;
  }
  bool needs_buffers = iterator.axes().empty() || iterator.axes()[0].size < kLongRow<T>;
  for (int i = 0; i <= count && !needs_buffers; ++i) {
    needs_buffers = !is_usable<T>(i, operands[i].dtype(), iterator.axes()[0].strides[i]);
  }
  iterator.for_each_tile(
      grain, [&](const Iterator::Tile& tile) { run_tile(loop, count, tile); },
      needs_buffers ? Iterator::kTileSize : kUnbufferedTile);
}

/// Builds no iterator if every operand is dense, of the compute dtype and whole, or is a scalar.
template <class T>
void run(Call call, Loop<T> loop, int64_t grain) {
  if (loop == nullptr) fail(kWherryFailed, "the formula is not defined for this compute dtype");
  const auto length_of = [call](int i) { return call.input(i).dense_count(); };
  if (!run_flat(call, loop, grain, call.output().dense_count(), length_of)) {
    run_strided(call, loop, grain);
  }
}

[[gnu::noinline]] void refuse_zeros(Operand divisors, int64_t grain) {
  Iterator({&divisors, 1}).for_each_tile(grain, [](const Iterator::Tile& tile) {
    bool nonzero[Iterator::kTileSize];
    copy_tile(dense_plane(nonzero, kWherryBool, tile.columns), tile.planes[0], tile.rows,
              tile.columns);
    if (std::memchr(nonzero, 0, tile.rows * tile.columns) != nullptr) {
      fail(kWherryFailed, "ZeroDivisionError: integer division by zero");
    }
  });
}

bool has_only_bools(Call call) {
  for (int i = 0; i < call.input_count(); ++i) {
    if (call.input(i).dtype() != kWherryBool) return false;
  }
  return call.output().dtype() == kWherryBool;
}

}  // namespace

WherryStatus run_elementwise(const WherryCall* call, const Elementwise& formula) noexcept try {
  const Call launch(*call);
  if (launch.integer(0) == kWherryFloat32) {
    run(launch, formula.on_floats, formula.grain);
  } else if (launch.integer(0) == kWherryFloat64) {
    run(launch, formula.on_doubles, formula.grain);
  } else if (formula.on_bools != nullptr && has_only_bools(launch)) {
    run(launch, formula.on_bools, formula.grain * int64_t{sizeof(float)});
  } else {
    if (formula.divides) refuse_zeros(launch.input(1), formula.grain);
    run(launch, formula.on_integers, formula.grain);
  }
  return kWherryOk;
} catch (...) {
  return report_exception(call->message);
}

}  // namespace wherry::cpu::WHERRY_TARGET
