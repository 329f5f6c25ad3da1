// Kernels that read or write elements at positions that other tensors hold.
//
// They all do the same walk: each element of a plain operand is paired with the element of a table
// that lies as many steps further on as its position says.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <functional>
#include <tuple>

#include "cpu/bad_indices.h"
#include "cpu/iterator.h"
#include "cpu/pool.h"
#include "cpu/scratch.h"

namespace wherry::cpu {
namespace {

constexpr int64_t kGrain = 1 << 14;
/// A grain that keeps a walk on one thread. Its count of elements would not, since the iterator
/// counts a ragged tile as a whole one.
constexpr int64_t kAlone = INT64_MAX / 2;

/// An operand with a shape and strides of its own.
class View {
 public:
  View(void* data, WherryDtype dtype) : data_(static_cast<std::byte*>(data)), dtype_(dtype) {}
  explicit View(Operand operand) : View(operand.data(), operand.dtype()) {
    for (int axis = 0; axis < operand.rank(); ++axis) add(operand.size(axis), operand.stride(axis));
  }

  void add(int64_t size, int64_t stride) {
    shape_[rank_] = size;
    strides_[rank_++] = stride;
  }

  /// Keeps the positions from `begin` up to `end` along an axis, unless it is broadcast.
  void narrow(int axis, int64_t begin, int64_t end) {
    if (shape_[axis] == 1) return;
    data_ += begin * strides_[axis] * size_of(dtype_);
    shape_[axis] = end - begin;
  }

  /// Valid while this view is.
  Operand operand() {
    tensor_ = {.buffer = data_,
               .shape = shape_,
               .strides = strides_,
               .rank = rank_,
               .dtype = static_cast<std::int16_t>(dtype_)};
    return Operand(tensor_);
  }

 private:
  std::byte* data_;
  WherryDtype dtype_;
  int rank_ = 0;
  int64_t shape_[kWherryMaxRank];
  int64_t strides_[kWherryMaxRank];
  WherryTensor tensor_;
};

/// How far a step goes, and how many there are.
struct Steps {
  int64_t stride;
  std::uint64_t count;
  int64_t wrap = 0;  ///< What is added to a negative position.
  /// As in PyTorch, a bad index of `gather` or `scatter` is a plain failure.
  WherryStatus refusal = kWherryFailed;
};

using TileMover = void (*)(const Iterator::Tile&, Steps);

/// The operands of the walk, all of one rank. The table has size 1 along `axis`.
struct Pairing {
  View plain;
  View table;
  View positions;
  int axis;
  Steps steps;

  void walk(int64_t grain, TileMover move) {
    const Operand operands[] = {plain.operand(), table.operand(), positions.operand()};
    Iterator(operands).for_each_tile(grain, [&](const Iterator::Tile& tile) {
      constexpr int64_t kFewColumns = 4;
      if (tile.columns > kFewColumns || tile.rows <= tile.columns) return move(tile, steps);
      const Plane* const planes = tile.planes;
      move({tile.columns,
            tile.rows,
            {planes[0].transposed(), planes[1].transposed(), planes[2].transposed()}},
           steps);
    });
  }
};

/// How far a position lies from the first.
int64_t checked(int64_t position, Steps steps) {
  const int64_t forwards = position + (position >> 63 & steps.wrap);
  if (static_cast<std::uint64_t>(forwards) >= steps.count) {
    fail_index(steps.refusal, position, static_cast<int64_t>(steps.count));
  }
  return forwards * steps.stride;
}

/// Pairs for `take` and `put`, which move whole slices of the table. One index is used as it is,
/// and several become checked offsets.
class SlicePairs {
 public:
  SlicePairs(Call call, Operand plain, Operand table)
      : offsets_(call.input_count() > 2 ? plain.size(0) : 0),
        pairing_{View(plain),
                 {table.data(), table.dtype()},
                 {call.input(1).data(), kWherryInt64},
                 0,
                 steps_along(call, table, 0)} {
    const int indexed = call.input_count() - 1;
    if (indexed > 1) use_offsets(call, table);
    pairing_.table.add(1, 0);
    pairing_.positions.add(plain.size(0), 1);
    for (int axis = indexed; axis < table.rank(); ++axis) {
      pairing_.table.add(table.size(axis), table.stride(axis));
      pairing_.positions.add(1, 0);
    }
  }

  Pairing& pairing() { return pairing_; }

 private:
  static Steps steps_along(Call call, Operand table, int axis) {
    const int64_t size = table.size(axis);
    return {table.stride(axis), static_cast<std::uint64_t>(size), call.integer(0) != 0 ? size : 0,
            kWherryBadIndex};
  }

  void use_offsets(Call call, Operand table) {
    int64_t* const offsets = offsets_.data();
    for (int axis = 0; axis + 1 < call.input_count(); ++axis) {
      const int64_t* const indices = call.input(1 + axis).data<int64_t>();
      const Steps steps = steps_along(call, table, axis);
      parallel_for(call.input(1).size(0), 2 * kGrain, [=](int64_t begin, int64_t end) {
        for (int64_t i = begin; i < end; ++i) {
          offsets[i] = (axis > 0 ? offsets[i] : 0) + checked(indices[i], steps);
        }
      });
    }
    pairing_.positions = {offsets, kWherryInt64};
    pairing_.steps = {1, UINT64_MAX};
  }

  Scratch<int64_t> offsets_;
  Pairing pairing_;
};

/// Pairs for `gather` and `scatter`, whose indices the walk checks as it goes.
Pairing pair_elements(Operand plain, Operand table, Operand index, int dim) {
  const Steps steps = {table.stride(dim), static_cast<std::uint64_t>(table.size(dim))};
  Pairing pairing = {View(plain), {table.data(), table.dtype()}, View(index), dim, steps};
  for (int axis = 0; axis < index.rank(); ++axis) {
    pairing.table.add(axis == dim ? 1 : index.size(axis), table.stride(axis));
  }
  return pairing;
}

void check_all(Operand index, Steps steps) {
  View distinct(index);
  for (int axis = 0; axis < index.rank(); ++axis) {
    if (index.stride(axis) == 0) distinct.narrow(axis, 0, 1);
  }
  const Operand operand = distinct.operand();
  Iterator({&operand, 1}).for_each_tile(2 * kGrain, [steps](const Iterator::Tile& tile) {
    const Plane plane = tile.planes[0];
    for (int64_t row = 0; row < tile.rows; ++row) {
      const auto* const positions = reinterpret_cast<const int64_t*>(plane.row(row));
#pragma GCC unroll 4
      for (int64_t i = 0; i < tile.columns; ++i) checked(positions[i * plane.column_stride], steps);
    }
  });
}

/// Given more than a piece, glibc uses `rep movsb`, which on Zen 3 is several times slower for
/// some distances between the two addresses.
void copy_in_pieces(void* to, const void* from, size_t bytes) {
  constexpr size_t kPiece = 2048;
  for (size_t done = 0; done < bytes; done += kPiece) {
    std::memmove(static_cast<std::byte*>(to) + done, static_cast<const std::byte*>(from) + done,
                 std::min(kPiece, bytes - done));
  }
}

// What is done with each pair of elements, and with `count` adjacent pairs.

template <class T>
struct Read {
  static void one(T& plain, const T& table) { plain = table; }
  static void run(T* plain, const T* table, int64_t count) {
    copy_in_pieces(plain, table, count * sizeof(T));
  }
};

template <class T>
struct Write {
  static void one(const T& plain, T& table) { table = plain; }
  static void run(const T* plain, T* table, int64_t count) {
    copy_in_pieces(table, plain, count * sizeof(T));
  }
};

enum class Fold : std::uint8_t { kSum, kProduct, kMax, kMin };

template <Fold How, class T>
struct Combine {
  static void one(const T& plain, T& table) {
    if constexpr (How == Fold::kSum || How == Fold::kProduct) {
      using Wrapping = std::conditional_t<kIsFloating<T>, Wide<T>, std::uint64_t>;
      using Operation = std::conditional_t<How == Fold::kSum, std::plus<>, std::multiplies<>>;
      table =
          static_cast<T>(Operation()(static_cast<Wrapping>(table), static_cast<Wrapping>(plain)));
    } else {
      using Compared = std::conditional_t<kIsHalf<T>, float, T>;
      const auto a = static_cast<Compared>(table);
      const auto b = static_cast<Compared>(plain);
      const Compared best = How == Fold::kMax ? (b > a ? b : a) : (b < a ? b : a);
      table = static_cast<T>(std::isnan(b) ? b : best);
    }
  }
  static void run(const T* __restrict plain, T* __restrict table, int64_t count) {
    constexpr int64_t kBlock = 16;  // The compiler vectorises only a loop of known length.
    int64_t done = 0;
    for (; done + kBlock <= count; done += kBlock) {
#pragma GCC unroll 4
      for (int64_t i = 0; i < kBlock; ++i) one(plain[done + i], table[done + i]);
    }
    for (; done < count; ++done) one(plain[done], table[done]);
  }
};

template <class Move, class T>
void move_tile(const Iterator::Tile& tile, Steps steps) {
  const int64_t columns = tile.columns;
  const int64_t plain_step = tile.planes[0].column_stride;
  const int64_t table_step = tile.planes[1].column_stride;
  const int64_t position_step = tile.planes[2].column_stride;
  const bool are_runs = plain_step == 1 && table_step == 1 && position_step == 0 && columns >= 8;
  const bool are_lookups = plain_step == 1 && table_step == 0 && position_step == 1;
  for (int64_t row = 0; row < tile.rows; ++row) {
    T* const plain = reinterpret_cast<T*>(tile.planes[0].data) + row * tile.planes[0].row_stride;
    T* const table = reinterpret_cast<T*>(tile.planes[1].data) + row * tile.planes[1].row_stride;
    const auto* const positions = reinterpret_cast<const int64_t*>(tile.planes[2].row(row));
    if (are_runs) {
      Move::run(plain, table + checked(*positions, steps), columns);
    } else if (position_step == 0) {
      T* const slice = table + checked(*positions, steps);
#pragma GCC unroll 4
      for (int64_t i = 0; i < columns; ++i) Move::one(plain[i * plain_step], slice[i * table_step]);
    } else if (are_lookups) {
#pragma GCC unroll 4
      for (int64_t i = 0; i < columns; ++i) {
        Move::one(plain[i], table[checked(positions[i], steps)]);
      }
    } else {
      for (int64_t i = 0; i < columns; ++i) {
        const int64_t offset = checked(positions[i * position_step], steps);
        Move::one(plain[i * plain_step], table[i * table_step + offset]);
      }
    }
  }
}

void read(Pairing& pairing, WherryDtype dtype) {
  pairing.walk(kGrain,
               switch_size(dtype, []<class T>() -> TileMover { return move_tile<Read<T>, T>; }));
}

template <Fold How>
TileMover combiner(WherryDtype dtype) {
  return switch_dtype(dtype, []<class T>() -> TileMover { return move_tile<Combine<How, T>, T>; });
}

TileMover writer(WherryDtype dtype, bool accumulates) {
  if (accumulates) return combiner<Fold::kSum>(dtype);
  return switch_size(dtype, []<class T>() -> TileMover { return move_tile<Write<T>, T>; });
}

/// Pairs that share an element of the table differ only along the indexed axis. So threads divide
/// another axis, and each walks its share alone, which the iterator does in rising order.
void write(Pairing& pairing, TileMover move) {
  const Operand table = pairing.table.operand();
  const int64_t count = pairing.plain.operand().count();
  int shared = pairing.axis;
  int64_t widest = 0;
  for (int axis = 0; axis < table.rank(); ++axis) {
    const int64_t span = (table.size(axis) - 1) * table.stride(axis);
    if (span > widest) std::tie(shared, widest) = std::pair(axis, span);
  }
  if (widest == 0 || count < 2 * kGrain) return pairing.walk(kAlone, move);

  constexpr int64_t kLeastSpan = 64;  // Threads whose shares are narrower fight over cache lines.
  const int64_t size = table.size(shared);
  const int64_t grain = std::max(kGrain / (count / size) + 1, kLeastSpan / table.stride(shared));
  parallel_for(size, grain, [&](int64_t begin, int64_t end) {
    Pairing share = pairing;
    for (View* const view : {&share.plain, &share.table, &share.positions}) {
      view->narrow(shared, begin, end);
    }
    share.walk(kAlone, move);
  });
}

void take(Call call) {
  read(SlicePairs(call, call.output(), call.input(0)).pairing(), call.output().dtype());
}

void put(Call call) {
  const Operand values = call.input(0);
  if (values.count() == 0) return;
  SlicePairs pairs(call, values, call.output());
  if (call.input_count() == 2) check_all(call.input(1), pairs.pairing().steps);
  write(pairs.pairing(), writer(values.dtype(), call.integer(1) != 0));
}

void gather(Call call) {
  const auto dim = static_cast<int>(call.integer(0));
  Pairing pairing = pair_elements(call.output(), call.input(0), call.input(1), dim);
  read(pairing, call.output().dtype());
}

void scatter_with(Call call, TileMover move) {
  const Operand index = call.input(0);
  if (index.count() == 0) return;
  const auto dim = static_cast<int>(call.integer(0));
  Pairing pairing = pair_elements(call.input(1), call.output(), index, dim);
  check_all(index, pairing.steps);
  write(pairing, move);
}

void scatter(Call call) { scatter_with(call, writer(call.output().dtype(), call.integer(1) != 0)); }

template <Fold How>
void scatter_folding(Call call) {
  scatter_with(call, combiner<How>(call.output().dtype()));
}

void nonzero(Call call) {
  const auto* const mask = call.input(0).data<std::uint8_t>();
  const int64_t size = call.input(0).size(0);
  int64_t* to = call.output().data<int64_t>();
  int64_t* const end = to + call.output().size(0);
  // Every position is written and only the true ones are kept, so there is no branch to mispredict.
  const auto visit = [&](int64_t position) {
    *to = position;
    to += mask[position] != 0;
  };
  constexpr int64_t kBlock = 8;
  int64_t done = 0;
  for (; done + kBlock <= size && end - to >= kBlock; done += kBlock) {
#pragma GCC unroll 8
    for (int64_t i = 0; i < kBlock; ++i) visit(done + i);
  }
  for (; done < size && to < end; ++done) visit(done);
}

constexpr WherryNamedKernel kKernels[] = {
    {"take", kernel<take>},
    {"put", kernel<put>},
    {"gather", kernel<gather>},
    {"scatter", kernel<scatter>},
    {"nonzero", kernel<nonzero>},
    {"scatter_product", kernel<scatter_folding<Fold::kProduct>>},
    {"scatter_max", kernel<scatter_folding<Fold::kMax>>},
    {"scatter_min", kernel<scatter_folding<Fold::kMin>>},
};
WHERRY_REGISTER_KERNELS(kKernels);

}  // namespace
}  // namespace wherry::cpu
