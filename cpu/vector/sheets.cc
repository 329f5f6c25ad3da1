#include "cpu/vector/sheets.h"

#include "cpu/matrix.h"
#include "cpu/pool.h"
#include "cpu/vector/copy.h"
#include "cpu/vector/squares.h"

namespace wherry::cpu::WHERRY_TARGET {
namespace {

/// Transposes at most one square of vectors.
template <class W, class V = Vector<W>>
WHERRY_INLINE void copy_square(W* to, int64_t to_stride, const W* from, int64_t from_stride,
                               int64_t rows, int64_t columns) {
  V square[V::kLanes];
#pragma GCC unroll 16
  for (int64_t i = 0; i < V::kLanes; ++i) {
    square[i] = i < rows ? V::load(from + i * from_stride, columns) : V(0);
  }
  WHERRY_TARGET::transpose(square);
#pragma GCC unroll 16
  for (int64_t i = 0; i < V::kLanes; ++i) {
    if (i < columns) square[i].store(to + i * to_stride, rows);
  }
}

/// Meanwhile it fetches as many elements from `upcoming` into the cache, unless that is null.
template <class W>
[[gnu::noinline]] void transpose(W* to, int64_t to_stride, const W* from, int64_t from_stride,
                                 int64_t rows, int64_t columns, const W* upcoming = nullptr) {
  constexpr int64_t kPerLine = 64 / sizeof(W);
  constexpr int64_t kLanes = Vector<W>::kLanes;
  // A corner is slow, so the last squares overlap those before.
  const int64_t last_row = std::max<int64_t>(rows - kLanes, 0);
  const int64_t last_column = std::max<int64_t>(columns - kLanes, 0);
  for (int64_t next_row = 0; next_row < rows; next_row += kLanes) {
    for (int64_t next_column = 0; next_column < columns; next_column += kLanes) {
      const int64_t row = std::min(next_row, last_row);
      const int64_t column = std::min(next_column, last_column);
      W* const target = to + column * to_stride + row;
      const W* const source = from + row * from_stride + column;
      if (row + kLanes <= rows && column + kLanes <= columns) {
        if (kLanes > 1 && upcoming != nullptr) {
          for (int64_t i = 0; i < kLanes * kLanes; i += kPerLine)
            __builtin_prefetch(upcoming + i, 0, 2);
          upcoming += kLanes * kLanes;
        }
        copy_square(target, to_stride, source, from_stride, kLanes, kLanes);
      } else {
        copy_square(target, to_stride, source, from_stride, std::min(kLanes, rows - row),
                    std::min(kLanes, columns - column));
      }
    }
  }
}

/// The dtype in which a sheet holds the elements of `image`.
template <class W>
WherryDtype held_dtype(Operand image) {
  if (is_floating(image.dtype())) return kDtypeOf<W>;
  return sizeof(W) == 4 ? kWherryInt32 : kWherryInt64;
}

bool is_planar(Operand image) { return image.size(4) == 1; }

/// A bundle from a position onwards. Its rows are channels in a planar image, and else positions.
Plane plane_of(Operand image, const Bundle& bundle, int64_t position) {
  const int64_t positions = image.size(1) * image.size(2) * image.size(3);
  const int64_t offset = is_planar(image) ? bundle.channels.first * positions + position
                                          : (bundle.outer * positions + position) * image.size(4) +
                                                bundle.channels.first;
  return dense_plane(image.data() + offset * size_of(image.dtype()), image.dtype(),
                     is_planar(image) ? positions : image.size(4));
}

/// The next bundle of a planar image, if there is one and a band holds whole planes. Those are too
/// short for the processor's own prefetching, and fetching ahead makes pooling up to twice as fast.
template <class W>
const W* upcoming(Operand image, const Bundle& bundle, Run band) {
  const Run& channels = bundle.channels;
  if (band.count < image.size(1) || channels.end() + channels.count > image.size(0)) return nullptr;
  return image.data<W>() + channels.end() * image.size(1) * image.size(2) * image.size(3);
}

}  // namespace

template <class W>
Sheet<W>::Sheet(Operand image, const Bundle& bundle, Run band)
    : image_(image),
      bundle_(bundle),
      band_(band),
      slice_(image.size(2) * image.size(3)),
      is_in_place_(bundle.is_in_place && image.dtype() == kDtypeOf<W>),
      copy_(is_in_place_ ? 0 : band.count * slice_ * bundle.width),
      data_(is_in_place_ ? reinterpret_cast<W*>(plane_of(image, bundle, band.first * slice_).data)
                         : copy_.data()) {}

template <class W>
void Sheet<W>::clear() const {
  std::memset(data(), 0, band_.count * slice_ * bundle_.width * sizeof(W));
}

template <class W>
void Sheet<W>::read() const {
  const int64_t count = band_.count * slice_;
  const int64_t channels = bundle_.channels.count;
  const WherryDtype dtype = held_dtype<W>(image_);
  const Plane from = plane_of(image_, bundle_, band_.first * slice_);
  if (count == 0 || is_in_place_) return;
  if (channels < bundle_.width) clear();
  if (!is_planar(image_)) {
    return copy_tile(dense_plane(data(), dtype, bundle_.width), from, count, channels);
  }
  if (from.dtype == dtype) {
    const auto* const first = reinterpret_cast<const W*>(from.data);
    return transpose(data(), bundle_.width, first, from.row_stride, channels, count,
                     upcoming<W>(image_, bundle_, band_));
  }
  const Scratch<W> converted(channels * count);
  copy_tile(dense_plane(converted.data(), dtype, count), from, channels, count);
  transpose(data(), bundle_.width, converted.data(), count, channels, count);
}

template <class W>
void Sheet<W>::write(Run part) const {
  if (is_in_place_) return;
  const int64_t count = part.count * slice_;
  const int64_t channels = bundle_.channels.count;
  const WherryDtype dtype = held_dtype<W>(image_);
  const Plane to = plane_of(image_, bundle_, part.first * slice_);
  W* const from = data() + (part.first - band_.first) * slice_ * bundle_.width;
  if (!is_planar(image_)) {
    return copy_tile(to, dense_plane(from, dtype, bundle_.width), count, channels);
  }
  if (to.dtype == dtype) {
    auto* const first = reinterpret_cast<W*>(to.data);
    return transpose(first, to.row_stride, from, bundle_.width, count, channels,
                     upcoming<W>(image_, bundle_, part));
  }
  const Scratch<W> transposed(channels * count);
  transpose(transposed.data(), count, from, bundle_.width, count, channels);
  copy_tile(to, dense_plane(transposed.data(), dtype, count), channels, count);
}

template class Sheet<float>;
template class Sheet<double>;

void for_each_band(Operand result, Operand source, Writing writing, int64_t least_band,
                   absl::FunctionRef<void(const Bundle&, Run)> visit) {
  constexpr int64_t kSheetElements = 1 << 15;
  constexpr int64_t kGrain = 1 << 13;
  constexpr int64_t kLeastElements = 1 << 11;
  constexpr int64_t kWidest = 64;
  const int64_t lanes =
      result.dtype() == kWherryFloat64 ? Vector<double>::kLanes : Vector<float>::kLanes;
  const int64_t channels = result.size(is_planar(result) ? 0 : 4);
  const int64_t outers = is_planar(result) ? 1 : result.size(0);
  const int64_t positions = std::max(result.count(), source.count()) / (outers * channels);
  const bool is_in_place = writing == Writing::kSets && !is_planar(result) && channels >= lanes &&
                           size_of(result.dtype()) >= 4;
  // Planes go a vector at a time, unless they are too small to repay the setting up.
  const int64_t wanted = is_planar(result) ? divide_up(kLeastElements, positions) : kWidest;
  const int64_t width =
      is_in_place ? channels : round_up(std::min({wanted, channels, kWidest}), lanes);
  const int64_t bundles = divide_up(channels, width);

  const int64_t length = result.size(1);
  const int64_t slice = divide_up(positions * width, length);
  const int64_t bands = divide_up(length, std::max(divide_up(kSheetElements, slice), least_band));
  const int64_t band = divide_up(length, bands);

  // The bundles of a band are neighbours in an interleaved image, and its bands in a planar one.
  const int64_t inner = is_planar(result) ? 1 : bundles;
  parallel_for(
      outers * bundles * bands, divide_up(kGrain, band * slice), [&](int64_t begin, int64_t end) {
        for (int64_t at = begin; at < end; ++at) {
          const int64_t first = at / inner % bands * band;
          const int64_t outer = at / inner / bands;
          const int64_t channel = (is_planar(result) ? outer : at % inner) * width;
          if (first >= length) continue;
          visit({outer, {channel, std::min(width, channels - channel)}, width, is_in_place},
                {first, std::min(band, length - first)});
        }
      });
}

}  // namespace wherry::cpu::WHERRY_TARGET
