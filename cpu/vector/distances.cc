// The distance from each point of one set to each of another. In `distances` the lanes are points
// of the second set, so they are full however few features there are. In `row_distances` they are
// features, and so are full however few points there are.
#include <algorithm>
#include <cmath>

#include "cpu/kernel.h"
#include "cpu/pool.h"
#include "cpu/scratch.h"
#include "cpu/vector/math.h"
#include "formulas/math.h"

namespace wherry::cpu::WHERRY_TARGET {
namespace {

constexpr int64_t kTermsPerGrain = 1 << 16;

/// So many totals at once hide the latency of an addition.
constexpr int kVectors = 4;
template <class T>
constexpr int64_t kLanes = kVectors* Vector<T>::kLanes;

enum class Norm : std::uint8_t { kCount, kSum, kEuclidean, kMax };

template <Norm Kind, class V>
WHERRY_INLINE V term_of(V difference) {
  if constexpr (Kind == Norm::kCount) return where(difference == 0, V(0), V(1));
  return Kind == Norm::kEuclidean ? difference * difference : difference.abs();
}

template <Norm Kind, class T>
WHERRY_INLINE Vector<T> joined(Vector<T> a, Vector<T> b) {
  if constexpr (Kind != Norm::kMax) return a + b;
  // With no sign, floats order as their bits do, and NaN comes last.
  using Bits = std::conditional_t<sizeof(T) == 4, std::int32_t, int64_t>;
  return max(a.template as<Bits>(), b.template as<Bits>()).template as<T>();
}

/// From a point whose features are `stride` apart to the first `count` of a tile [features, lanes].
template <Norm Kind, class T, class V = Vector<T>>
void measure_tile(const T* point, int64_t stride, const T* tile, int64_t features, T* to,
                  int64_t count) {
  V totals[kVectors] = {};
  for (int64_t feature = 0; feature < features; ++feature, tile += kLanes<T>) {
    const V own = point[feature * stride];
#pragma GCC unroll 4
    for (int i = 0; i < kVectors; ++i) {
      totals[i] = joined<Kind>(totals[i], term_of<Kind>(own - V::load(tile + i * V::kLanes)));
    }
  }
#pragma GCC unroll 4
  for (int i = 0; i < kVectors; ++i, to += V::kLanes, count -= V::kLanes) {
    if (count <= 0) break;
    (Kind == Norm::kEuclidean ? totals[i].sqrt() : totals[i]).store(to, std::min(count, V::kLanes));
  }
}

template <Norm Kind, class T, class V = Vector<T>>
T measure_pair(const T* a, const T* b, int64_t features) {
  const auto term = [&](int64_t at, int64_t lanes) __attribute__((always_inline)) {
    return term_of<Kind>(V::load(a + at, lanes) - V::load(b + at, lanes));
  };
  V totals[kVectors] = {};
  int64_t done = 0;
  for (; done + kLanes<T> <= features; done += kLanes<T>) {
#pragma GCC unroll 4
    for (int i = 0; i < kVectors; ++i) {
      totals[i] = joined<Kind>(totals[i], term(done + i * V::kLanes, V::kLanes));
    }
  }
  V total = joined<Kind>(joined<Kind>(totals[0], totals[1]), joined<Kind>(totals[2], totals[3]));
  for_each_vector<T>(features - done, [&](int64_t at, int64_t lanes) {
    total = joined<Kind>(total, term(done + at, lanes));
  });
  if constexpr (Kind == Norm::kMax) return math::isnan(total).any() ? NAN : total.max_of_lanes();
  return Kind == Norm::kEuclidean ? std::sqrt(total.sum_of_lanes()) : total.sum_of_lanes();
}

template <Norm Kind, class T>
void measure_rows(Call call) {
  const int64_t features = call.input(0).size(2);
  const int64_t rows = call.output().size(1);
  const int64_t columns = call.output().size(2);
  const bool is_upper = call.integer(1) != 0;
  const T* const a = call.input(0).data<T>();
  const T* const b = call.input(1).data<T>();
  T* const to = call.output().data<T>();
  const int64_t grain = kTermsPerGrain / (features + kLanes<T>)+1;
  parallel_for(call.output().count(), grain, [=](int64_t at, int64_t end) {
    for (int64_t point = at / columns; at < end; ++point) {
      const T* const others = b + point / rows * columns * features;
      const int64_t first = is_upper ? point % rows + 1 : 0;
      for (int64_t column = at - point * columns; column < columns && at < end; ++column, ++at) {
        to[at] = column < first ? 0
                                : measure_pair<Kind>(a + point * features,
                                                     others + column * features, features);
      }
    }
  });
}

template <Norm Kind, class T>
void measure_tiles(Call call) {
  const int64_t features = call.input(0).size(1);
  const int64_t rows = call.output().size(1);
  const int64_t columns = call.output().size(2);
  const int64_t tiles = (columns - 1) / kLanes<T> + 1;
  const int64_t grain = std::max<int64_t>(kTermsPerGrain / kLanes<T> / (features + 1), 16);
  parallel_for(call.output().size(0) * tiles * rows, grain, [&](int64_t at, int64_t end) {
    const Scratch<T> tile(features * kLanes<T>);
    while (at < end) {
      const int64_t batch = at / rows / tiles;
      const int64_t first = at / rows % tiles * kLanes<T>;
      const int64_t count = std::min(kLanes<T>, columns - first);
      const T* const others = call.input(1).data<T>() + batch * features * columns + first;
      for (int64_t feature = 0; feature < features; ++feature) {
        T* const lanes = tile.data() + feature * kLanes<T>;
        std::fill(std::copy_n(others + feature * columns, count, lanes), lanes + kLanes<T>, 0);
      }
      const T* const points = call.input(0).data<T>() + batch * features * rows;
      T* const to = call.output().data<T>() + batch * rows * columns + first;
      for (int64_t row = at % rows; row < rows && at < end; ++row, ++at) {
        measure_tile<Kind>(points + row, rows, tile.data(), features, to + row * columns, count);
      }
    }
  });
}

/// Calls `body`, a lambda `[&]<Norm Kind, class T>() {...}`, for the launch's p and dtype.
template <class Body>
void switch_norm(Call call, const Body& body) {
  const auto with = [&]<Norm Kind>() {
    if (call.output().dtype() == kWherryFloat32) return body.template operator()<Kind, float>();
    body.template operator()<Kind, double>();
  };
  const double p = call.real(0);
  if (p == 0) return with.template operator()<Norm::kCount>();
  if (p == 1) return with.template operator()<Norm::kSum>();
  if (p == 2) return with.template operator()<Norm::kEuclidean>();
  with.template operator()<Norm::kMax>();
}

void distances(Call call) {
  switch_norm(call, [&]<Norm Kind, class T>() {
    if constexpr (Kind != Norm::kCount) measure_tiles<Kind, T>(call);
  });
}

void row_distances(Call call) {
  switch_norm(call, [&]<Norm Kind, class T>() { measure_rows<Kind, T>(call); });
}

constexpr WherryNamedKernel kKernels[] = {{"distances", kernel<distances>},
                                          {"row_distances", kernel<row_distances>}};
WHERRY_REGISTER_KERNELS(kKernels);

}  // namespace
}  // namespace wherry::cpu::WHERRY_TARGET
