// Sums, products and extremes: the loops that reduce the rows or columns of a plane, pairwise.
#include <cmath>
#include <optional>
#include <tuple>

#include "cpu/matrix.h"
#include "cpu/pool.h"
#include "cpu/reduction_passes.h"
#include "cpu/scratch.h"
#include "cpu/vector/copy.h"
#include "cpu/vector/vector.h"
#include "formulas/selection.h"

namespace wherry::cpu::WHERRY_TARGET {
namespace {

/// An operation combines the terms of its elements, which are mostly the elements themselves.
struct OfElements {
  WHERRY_FORMULA auto term(auto x) { return x; }
};

struct Sum : OfElements {
  template <class T>
  static constexpr T kIdentity = 0;
  WHERRY_FORMULA auto combine(auto a, auto b) { return a + b; }
  WHERRY_FORMULA auto across_lanes(auto x) { return x.sum_of_lanes(); }
};

struct SumOfSquares : Sum {
  WHERRY_FORMULA auto term(auto x) { return x * x; }
};

struct SumOfNumbers : Sum {
  WHERRY_FORMULA auto term(auto x) { return where(math::is_number(x), x, 0); }
};

struct Product : OfElements {
  template <class T>
  static constexpr T kIdentity = 1;
  WHERRY_FORMULA auto combine(auto a, auto b) { return a * b; }
  template <class T>
  WHERRY_FORMULA T across_lanes(Vector<T> x) {
    T lanes[Vector<T>::kLanes];
    x.store(lanes);
    Vector<T> product = 1;
    for (const T lane : lanes) product *= lane;
    return product.first_lane();
  }
};

template <bool Largest>
struct Extreme : OfElements {
  template <class T, class Limits = std::numeric_limits<T>>
  static constexpr T kIdentity = Limits::has_infinity ? (Largest ? -1 : 1) * Limits::infinity()
                                 : Largest            ? Limits::min()
                                                      : Limits::max();
  WHERRY_FORMULA auto combine(auto a, auto b) {
    // On x86 `min` and `max` give their second operand when either is NaN.
    if constexpr (HWY_ARCH_X86 && HWY_TARGET != HWY_SCALAR) {
      return where(math::is_number(a), Largest ? max(a, b) : min(a, b), a);
    }
    return Largest ? formulas::Maximum::forward(a, b) : formulas::Minimum::forward(a, b);
  }
  template <class T>
  WHERRY_FORMULA T across_lanes(Vector<T> x) {
    if constexpr (sizeof(T) == 1) {  // Highway has no such reduction of bytes.
      T lanes[Vector<T>::kLanes];
      x.store(lanes);
      T best = kIdentity<T>;
      for (const T lane : lanes) best = Largest ? std::max(best, lane) : std::min(best, lane);
      return best;
    } else {
      if (math::isnan(x).any()) return std::numeric_limits<T>::quiet_NaN();
      return Largest ? x.max_of_lanes() : x.min_of_lanes();
    }
  }
};

using reduction::kMaxWidth;
using reduction::kTaskSize;
using reduction::Reducer;

/// How many values an accumulator takes in turn before pairwise combination takes over.
constexpr int64_t kChain = 16;

/// The plane from `row` and `column` on.
Plane corner(Plane plane, int64_t row, int64_t column) {
  plane.data = plane.row(row) + column * plane.column_stride * size_of(plane.dtype);
  return plane;
}

/// The sum of adjacent bools or narrow integers, in lanes no wider than a block of them needs.
int64_t sum_of_narrow(const std::byte* data, WherryDtype dtype, int64_t count) {
  return switch_integral(dtype, [&]<class T>() {
    constexpr int64_t kBlock = 128;  // The compiler vectorises only a loop of known length.
    constexpr bool kIsBool = std::is_same_v<T, bool>;
    using Partial = std::conditional_t<
        kIsBool, std::uint8_t,
        std::conditional_t<sizeof(T) == 1, std::int16_t,
                           std::conditional_t<sizeof(T) == 2, std::int32_t, int64_t>>>;
    const auto* const x =
        reinterpret_cast<const std::conditional_t<kIsBool, std::uint8_t, T>*>(data);
    const auto term = [x](int64_t i) -> Partial { return kIsBool ? x[i] != 0 : x[i]; };
    int64_t total = 0;
    int64_t done = 0;
    for (; done + kBlock <= count; done += kBlock) {
      Partial partial = 0;
#pragma GCC unroll 4
      for (int64_t i = 0; i < kBlock; ++i) partial += term(done + i);
      total += partial;
    }
    for (; done < count; ++done) total += term(done);
    return total;
  });
}

/// The loops of one operation, accumulating in T.
template <class Op, class T>
struct Loops {
  using V = Vector<T>;
  static constexpr int64_t kLanes = V::kLanes;
  static constexpr T kIdentity = Op::template kIdentity<T>;
  static constexpr int kTotals = 8;
  static constexpr int64_t kLeaf = kTotals * kChain * kLanes;
  static constexpr int64_t kBundle = 32;

  static bool is_plain(const Plane& x) {
    return (x.dtype == kDtypeOf<T> || (sizeof(T) == 1 && x.dtype == kWherryBool)) &&
           x.column_stride == 1;
  }

  WHERRY_INLINE static V terms(const T* x, int64_t lanes = kLanes) {
    return Op::term(V::load(x, lanes));
  }

  WHERRY_INLINE static V leaf(const T* x, int64_t count) {
    V total = kIdentity;
    if (constexpr int64_t kStep = kTotals * kLanes; count >= kStep) {
      V totals[kTotals];
#pragma GCC unroll 8
      for (int i = 0; i < kTotals; ++i) totals[i] = terms(x + i * kLanes);
      for (count -= kStep, x += kStep; count >= kStep; count -= kStep, x += kStep) {
#pragma GCC unroll 8
        for (int i = 0; i < kTotals; ++i) totals[i] = Op::combine(totals[i], terms(x + i * kLanes));
      }
#pragma GCC unroll 8
      for (int i = kTotals - 1; i > 0; --i) totals[i / 2] = Op::combine(totals[i / 2], totals[i]);
      total = Op::combine(total, totals[0]);
    }
    for_each_vector<T>(count, [&](int64_t i, int64_t lanes) {
      total = Op::combine(total, terms(x + i, lanes).padded(lanes, kIdentity));
    });
    return total;
  }

  [[gnu::noinline]] static V first_row(const Plane& x, int64_t columns) {
    if constexpr (std::is_same_v<Op, Sum> && std::is_same_v<T, int64_t>) {
      if (x.column_stride == 1 && x.dtype != kWherryInt64) {
        return V(sum_of_narrow(x.data, x.dtype, columns)).padded(1, 0);
      }
    }
    if (columns > kLeaf) {
      const int64_t half = (columns / kLeaf + 1) / 2 * kLeaf;
      return Op::combine(first_row(x, half), first_row(corner(x, 0, half), columns - half));
    }
    alignas(64) T buffer[kLeaf];
    if (!is_plain(x)) copy_tile(dense_plane(buffer, kDtypeOf<T>, columns), x, 1, columns);
    return leaf(is_plain(x) ? reinterpret_cast<const T*>(x.data) : buffer, columns);
  }

  /// One result for each row.
  [[gnu::noinline]] static void along_rows(const Plane& x, int64_t rows, int64_t columns,
                                           T* results) {
    if (columns < kLanes && rows >= kLanes) {  // Transposing costs less than folding lanes.
      for (int64_t row = 0; row < rows; row += kMaxWidth) {
        along_columns(corner(x, row, 0).transposed(), columns, std::min(kMaxWidth, rows - row),
                      results + row);
      }
      return;
    }
    const auto* const data = reinterpret_cast<const T*>(x.data);
    const bool is_leaf = is_plain(x) && columns <= kLeaf;
    for (int64_t row = 0; row < rows; ++row) {
      results[row] = Op::across_lanes(is_leaf ? leaf(data + row * x.row_stride, columns)
                                              : first_row(corner(x, row, 0), columns));
    }
  }

  static void combine_into(T* results, const T* others, int64_t count) {
    for_each_vector<T>(count, [&](int64_t i, int64_t lanes) {
      Op::combine(V::load(results + i, lanes), V::load(others + i, lanes))
          .store(results + i, lanes);
    });
  }

  /// Rows with no gaps between them, of which kBundle are taken as one so as to fill the vectors.
  static void along_narrow_columns(Plane x, int64_t rows, int64_t columns, T* results) {
    const int64_t bundles = rows / kBundle;
    along_columns(corner(x, bundles * kBundle, 0), rows % kBundle, columns, results);
    alignas(64) T partial[kMaxWidth];
    x.row_stride *= kBundle;
    along_columns(x, bundles, kBundle * columns, partial);
    for (int64_t half = kBundle / 2; half > 0; half /= 2) {
      combine_into(partial, partial + half * columns, half * columns);
    }
    combine_into(results, partial, columns);
  }

  /// One result for each column, of which there are at most kMaxWidth.
  [[gnu::noinline]] static void along_columns(const Plane& x, int64_t rows, int64_t columns,
                                              T* results) {
    if (x.column_stride == 1 && x.row_stride == columns && columns * kBundle <= kMaxWidth &&
        rows >= 2 * kBundle) {
      along_narrow_columns(x, rows, columns, results);
    } else if (rows > kChain) {
      const int64_t half = (rows / kChain + 1) / 2 * kChain;
      alignas(64) T others[kMaxWidth];
      along_columns(x, half, columns, results);
      along_columns(corner(x, half, 0), rows - half, columns, others);
      combine_into(results, others, columns);
    } else if (is_plain(x)) {
      for_each_vector<T>(columns, [&](int64_t i, int64_t lanes) {
        const T* element = reinterpret_cast<const T*>(x.data) + i;
        V even = kIdentity;
        V odd = kIdentity;
        for (int64_t row = 1; row < rows; row += 2, element += 2 * x.row_stride) {
          even = Op::combine(even, terms(element, lanes));
          odd = Op::combine(odd, terms(element + x.row_stride, lanes));
        }
        if (rows % 2 == 1) even = Op::combine(even, terms(element, lanes));
        Op::combine(even, odd).store(results + i, lanes);
      });
    } else {
      const Scratch<T> buffer(rows * columns);
      const Plane plain = dense_plane(buffer.data(), kDtypeOf<T>, columns);
      copy_tile(plain, x, rows, columns);
      along_columns(plain, rows, columns, results);
    }
  }
};

template <class T>
[[gnu::noinline]] void reduce_any_shape(Call call, Reducer<T> reducer, Reducer<T> of_partials,
                                        T identity) {
  const Operand x = call.input(0);
  const Operand result = call.output();
  std::optional<Scratch<T>> wide;
  if (result.dtype() != kDtypeOf<T>) wide.emplace(result.count());
  T* const to = wide ? wide->data() : result.data<T>();

  if (x.count() == 0) {
    std::fill_n(to, result.count(), identity);
  } else {
    reduction::run_passes(reducer, of_partials, x, result, to);
  }
  if (wide) convert(result.data(), result.dtype(), to, kDtypeOf<T>, result.count());
}

/// Planning passes costs more than a small reduction does. This takes a small dense x whose last
/// axes, or first axes, are the reduced ones, and returns false for any other.
template <class Own, class T>
bool reduce_directly(Operand x, Operand result) {
  const int64_t count = x.dense_count();
  if (count <= 0 || count > kTaskSize || result.dtype() != kDtypeOf<T>) return false;
  int64_t outer = 1;
  int64_t reduced = 1;
  int64_t inner = 1;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (x.size(axis) == result.size(axis)) {
      (reduced == 1 ? outer : inner) *= x.size(axis);
    } else {
      if (inner > 1) return false;
      reduced *= x.size(axis);
    }
  }
  if (inner == 1) {
    Own::along_rows(dense_plane(x.data(), x.dtype(), reduced), outer, reduced, result.data<T>());
  } else if (outer == 1 && inner <= kMaxWidth) {
    Own::along_columns(dense_plane(x.data(), x.dtype(), inner), reduced, inner, result.data<T>());
  } else {
    return false;
  }
  return true;
}

template <class Op, class T, class OfPartials = Op>
void reduce_as(Call call) {
  using Own = Loops<Op, T>;
  using Later = Loops<OfPartials, T>;
  if (reduce_directly<Own, T>(call.input(0), call.output())) return;
  reduce_any_shape<T>(call, {Own::along_rows, Own::along_columns},
                      {Later::along_rows, Later::along_columns}, Own::kIdentity);
}

template <class Op>
void reduce(Call call) {
  switch_dtype(call.input(0).dtype(), [&]<class Stored>() { reduce_as<Op, Wide<Stored>>(call); });
}

template <class Op>
void sum_terms(Call call) {
  switch_floating(call.input(0).dtype(),
                  [&]<class Stored>() { reduce_as<Op, Wide<Stored>, Sum>(call); });
}

/// No extreme outgrows a byte, so `all` and `any` need no wider lanes.
template <bool Largest>
void reduce_to_extreme(Call call) {
  const WherryDtype dtype = call.input(0).dtype();
  if (dtype != kWherryBool && dtype != kWherryUInt8) return reduce<Extreme<Largest>>(call);
  reduce_as<Extreme<Largest>, std::uint8_t>(call);
}

/// Both extremes of at least one element, in one pass.
template <class Stored, class T = Wide<Stored>, class V = Vector<T>>
[[gnu::noinline]] std::pair<T, T> both_extremes(const Stored* x, int64_t count) {
  const V first = static_cast<T>(x[0]);
  V least = first;
  V greatest = first;
  Mask<T> are_numbers = math::is_number(first);
  const auto meet = [&](V a, V b) __attribute__((always_inline)) {
    least = min(least, min(a, b));
    greatest = max(greatest, max(a, b));
    are_numbers = are_numbers & (math::is_number(a) & math::is_number(b));
  };
  for (; count >= 2 * V::kLanes; count -= 2 * V::kLanes, x += 2 * V::kLanes) {
    meet(V::load(x), V::load(x + V::kLanes));
  }
  for_each_vector<T>(count, [&](int64_t i, int64_t lanes) {
    meet(first, V::load(x + i, lanes).padded(lanes, first));
  });
  if (!are_numbers.all()) return {NAN, NAN};
  return {least.min_of_lanes(), greatest.max_of_lanes()};
}

void min_and_max(Call call) {
  const Operand x = call.input(0);
  const int64_t count = divide_up(x.size(0), kTaskSize);
  switch_floating(x.dtype(), [&]<class Stored>() {
    const Scratch<Wide<Stored>> ends(2 * count);
    parallel_for(count, 1, [&](int64_t begin, int64_t end) {
      for (int64_t at = begin; at < end; ++at) {
        std::tie(ends[2 * at], ends[2 * at + 1]) = both_extremes(
            x.data<Stored>() + at * kTaskSize, std::min(kTaskSize, x.size(0) - at * kTaskSize));
      }
    });
    const auto [least, greatest] = both_extremes(ends.data(), 2 * count);
    *call.output(0).data<Stored>() = static_cast<Stored>(least);
    *call.output(1).data<Stored>() = static_cast<Stored>(greatest);
  });
}

constexpr WherryNamedKernel kKernels[] = {{"sum", kernel<reduce<Sum>>},
                                          {"sum_of_squares", kernel<sum_terms<SumOfSquares>>},
                                          {"sum_of_numbers", kernel<sum_terms<SumOfNumbers>>},
                                          {"min_and_max", kernel<min_and_max>},
                                          {"product", kernel<reduce<Product>>},
                                          {"max", kernel<reduce_to_extreme<true>>},
                                          {"min", kernel<reduce_to_extreme<false>>}};
WHERRY_REGISTER_KERNELS(kKernels);

}  // namespace
}  // namespace wherry::cpu::WHERRY_TARGET
