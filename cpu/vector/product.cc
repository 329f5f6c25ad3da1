#include "cpu/vector/product.h"

#include "cpu/caches.h"
#include "cpu/scratch.h"
#include "cpu/vector/dots.h"
#include "cpu/vector/packing.h"
#include "cpu/vector/sweeps.h"
#include "cpu/vector/tiles.h"

namespace wherry::cpu::WHERRY_TARGET {
namespace {

/// A deeper block passes over the result less often, but is narrower and so rereads more of a.
constexpr int64_t kDepthBytes = kIsAvx512 ? 2048 : 1024;
/// Each step of a transposed a takes a line of the cache, and often a page.
constexpr int64_t kTransposedDepthBytes = 1024;
/// A shallower block is wider, so a crowded a is copied fewer times.
constexpr int64_t kCrowdedDepthBytes = kDepthBytes / 2;
constexpr int64_t kMostColumns = 2048;
/// The rows of a that are widened at a time. It is a multiple of every target's tile and vector.
constexpr int64_t kRowBlock = 48;
/// More for a crowded a, which is then read in longer runs.
constexpr int64_t kCrowdedRowBlock = 4 * kRowBlock;
constexpr int64_t kCrowdedStrideBytes = 2048;

/// An operand that spans no more than this is read where it lies, since it stays in L1.
constexpr int64_t kResidentBytes = 32 << 10;

constexpr int64_t kStreamedRows = int64_t{2} * kTileRows;
/// Few rows of b at a time, so that the processor's prefetcher can follow each.
constexpr int64_t kStreamedDepth = 32;

constexpr Method::Limits kLimits = {.dot_rows = 16, .swept_rows = 5};
constexpr int64_t kUntiledDepth = 2048;

template <class T>
bool is_resident(int64_t runs, int64_t stride) {
  return runs * stride * int64_t{sizeof(T)} <= kResidentBytes;
}

/// The length of the fewest nearly equal blocks of no more than `most`.
template <class T>
int64_t even_block(int64_t depth, int64_t most) {
  return depth <= most ? depth : padded<T>(divide_up(depth, divide_up(depth, most)));
}

/// A stride for rows of this length that spreads them over all the sets of a cache.
template <class T>
int64_t odd_lines(int64_t length) {
  constexpr int64_t kLine = 64 / sizeof(T);
  return (divide_up(length, kLine) | 1) * kLine;
}

/// Whether the steps of a transposed `a` fall in one or two sets of L1, and a few of L2. Reading
/// such a factor in place was up to three times as slow as copying it, and any other 10% faster.
template <class T>
bool is_crowded(const MatrixProduct& part) {
  return part.a.row_stride == 1 && part.a.column_stride > 1 && part.depth > kStreamedDepth &&
         part.a.column_stride * int64_t{sizeof(T)} % kCrowdedStrideBytes == 0;
}

/// Walks down the depth, and for each block of it down the rows, with that block of b in L2.
template <class T>
class PartMultiplier {
 public:
  PartMultiplier(const MatrixProduct& part, Method method)
      : part_(part),
        method_(method),
        is_crowded_(is_crowded<T>(part)),
        row_block_(std::min(part.rows, is_crowded_ ? kCrowdedRowBlock : kRowBlock)),
        width_(padded<T>(part.columns)),
        b_size_(method.has_tiles() ? method.depth_block * width_ : 0),
        a_size_(padded<T>(method.depth_block) * odd_lines<T>(row_block_)),
        scratch_(b_size_ + a_size_ + width_ * (1 + rows_of_sums())) {}

  void run() const {
    const Matrix<const T> bias = prepare_bias();
    int64_t step = 0;
    do {
      const int64_t depth = std::min(part_.depth - step, method_.depth_block);
      const StoredMatrix stored_b = part_.b.from(step);
      const Panels<T> b = prepare_b(stored_b, depth);
      for (int64_t row = 0; row < part_.rows; row += row_block_) {
        const int64_t rows = std::min(part_.rows - row, row_block_);
        const Matrix<T> sums = sums_at(row);
        const BlockProduct<T> block = {
            .rows = rows,
            .columns = part_.columns,
            .depth = depth,
            .a = prepare_a(part_.a.from(row, step), rows, depth),
            .b = b,
            .result = sums,
            .addend = step == 0 ? bias : sums,
            .is_cold = !is_resident<T>(part_.rows, part_.depth + part_.columns)};
        if (method_.kind == Method::kDots) {
          multiply_by_dots(block, stored_b);
        } else if (method_.kind == Method::kOneDot) {
          multiply_one_dot(block, stored_b);
        } else if (method_.kind == Method::kSweeps) {
          multiply_by_sweeps(block, stored_b);
        } else {
          multiply_block(block);
        }
        if (is_narrow() && step + depth == part_.depth) {
          narrow<T>(sums, rows, part_.columns, part_.result.from(row));
        }
      }
      step += depth;
    } while (step < part_.depth);
  }

 private:
  bool is_narrow() const { return !part_.result.holds<T>(); }
  bool has_one_pass() const { return part_.depth <= method_.depth_block; }

  int64_t rows_of_sums() const {
    if (!is_narrow()) return 0;
    return has_one_pass() ? row_block_ : part_.rows;
  }

  T* b_space() const { return scratch_.data(); }
  T* a_space() const { return b_space() + b_size_; }
  T* bias_space() const { return a_space() + a_size_; }

  Matrix<T> sums_at(int64_t row) const {
    if (!is_narrow()) return part_.result.as<T>().from(row);
    return Matrix<T>{bias_space() + width_, width_}.from(has_one_pass() ? 0 : row);
  }

  Matrix<const T> prepare_bias() const {
    const StoredMatrix& bias = part_.bias;
    if (bias.data == nullptr || (bias.holds<T>() && bias.column_stride == 1)) return bias.as<T>();
    return {widen(bias, 1, part_.columns, bias_space()).data, 0};
  }

  Panels<T> prepare_b(const StoredMatrix& b, int64_t depth) const {
    if (!method_.has_tiles()) return nullptr;
    if (is_readable_by_vectors<T>(b, part_.columns) &&
        (method_.kind == Method::kStreamedTiles || is_resident<T>(depth, b.row_stride))) {
      return b.as<T>();
    }
    return pack_panels(b, depth, part_.columns, b_space());
  }

  Matrix<const T> prepare_a(const StoredMatrix& a, int64_t rows, int64_t depth) const {
    const bool is_in_order = a.column_stride == 1;
    if (a.holds<T>() && (is_in_order || (method_.has_tiles() && !is_crowded_))) return a.as<T>();
    if (is_in_order || !method_.has_tiles()) return widen(a, rows, depth, a_space());
    const Matrix<T> steps = {a_space(), odd_lines<T>(rows)};
    widen(a.transposed(), depth, rows, steps);
    return steps.transposed();
  }

  const MatrixProduct& part_;
  Method method_;
  bool is_crowded_;
  int64_t row_block_;
  int64_t width_;
  int64_t b_size_;
  int64_t a_size_;
  Scratch<T> scratch_;
};

}  // namespace

template <class T>
Method Method::of(const MatrixProduct& product) {
  return within<T>(kLimits, product);
}

template <class T>
Method Method::within(Limits limits, const MatrixProduct& product) {
  const StoredMatrix& b = product.b;
  // Each dot ends in a sum across lanes, and all of them must cost less than transposing b.
  const bool is_tall_times_vector =
      product.rows == 1 && b.column_stride == product.depth && b.holds<T>();
  const int64_t least_depth = is_tall_times_vector ? 2 : (2 * product.rows - 1) * Vector<T>::kLanes;
  if (product.rows <= limits.dot_rows && b.row_stride == 1 && product.depth >= least_depth) {
    const int64_t resident_depth = kResidentBytes / (product.rows * int64_t{sizeof(T)});
    return {product.rows * product.columns == 1 ? kOneDot : kDots,
            even_block<T>(product.depth, std::min(kUntiledDepth, resident_depth))};
  }
  // A sweep along less than a vector would wait for the sums that the last one stored.
  const bool is_narrow = product.columns < Vector<T>::kLanes && product.depth > kStreamedDepth;
  if (product.rows <= limits.swept_rows && b.column_stride == 1 && product.depth > 0 &&
      !is_narrow) {
    return {kSweeps, even_block<T>(product.depth, kUntiledDepth)};
  }
  if (product.rows <= kStreamedRows && b.column_stride == 1 &&
      !is_resident<T>(kDepthBytes / sizeof(T), product.columns)) {
    return {kStreamedTiles, even_block<T>(product.depth, kStreamedDepth)};
  }
  if (product.a.column_stride > 1) {
    const int64_t bytes = is_crowded<T>(product) ? kCrowdedDepthBytes : kTransposedDepthBytes;
    return {kTiles, even_block<T>(product.depth, bytes / sizeof(T))};
  }
  return of_tiles<T>(product.depth);
}

template <class T>
Method Method::of_tiles(int64_t depth) {
  return {kTiles, even_block<T>(depth, kDepthBytes / sizeof(T))};
}

template <class T>
int64_t Method::most_columns() const {
  const auto column_bytes = static_cast<int64_t>(depth_block * sizeof(T));
  const int64_t packed_bytes = second_cache_bytes() / 2;
  if (!has_tiles() || column_bytes * kMostColumns <= packed_bytes) return kMostColumns;
  return packed_bytes / column_bytes & -Vector<T>::kLanes;
}

template <class T>
void multiply_part(const MatrixProduct& part, Method method) {
  PartMultiplier<T>(part, method).run();
}

template Method Method::of<float>(const MatrixProduct&);
template Method Method::of<double>(const MatrixProduct&);
template Method Method::within<float>(Limits, const MatrixProduct&);
template Method Method::of_tiles<float>(int64_t);
template int64_t Method::most_columns<float>() const;
template int64_t Method::most_columns<double>() const;
template void multiply_part<float>(const MatrixProduct&, Method);
template void multiply_part<double>(const MatrixProduct&, Method);

}  // namespace wherry::cpu::WHERRY_TARGET
