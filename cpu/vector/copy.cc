#include "cpu/vector/copy.h"

#include <concepts>

#include "cpu/pool.h"
#include "cpu/scratch.h"
#include "cpu/vector/vector.h"
#include "formulas/integers.h"

namespace wherry::cpu::WHERRY_TARGET {
namespace {

constexpr int64_t kGrainBytes = 1 << 16;

/// How a bool is read, since foreign memory may hold other bytes than 0 and 1.
enum class Truth : std::uint8_t { kFalse };

template <class To, class From>
WHERRY_INLINE To convert_one(From value) {
  if constexpr (std::is_same_v<From, Truth>) {
    return static_cast<To>(value != Truth::kFalse);
  } else if constexpr (std::is_floating_point_v<From> && !kIsFloating<To> &&
                       !std::is_same_v<To, bool>) {
    return formulas::truncated<To>(value);
  } else {
    return static_cast<To>(value);
  }
}

template <class To, class From>
[[gnu::noinline]] void convert_run(To* __restrict to, const From* __restrict from, int64_t count) {
  const auto convert_at = [&](int64_t i) { to[i] = convert_one<To>(from[i]); };
  // At -O2 the compiler vectorises only loops of a known length.
  constexpr int64_t kBatch = 32;
  int64_t done = 0;
  for (; Vector<float>::kLanes > 1 && done + kBatch <= count; done += kBatch) {
    for (int64_t i = 0; i < kBatch; ++i) convert_at(done + i);
  }
  for (; done < count; ++done) convert_at(done);
}

/// The instruction gives what `truncated` does for a value out of range, which spares the check.
/// Returns the number of elements that it did.
template <class To>
int64_t truncate_natively([[maybe_unused]] To* __restrict to, [[maybe_unused]] const float* from,
                          [[maybe_unused]] int64_t count) {
  int64_t done = 0;
#if HWY_TARGET == HWY_AVX2
  constexpr int64_t kBatch = 32;
  for (; done + kBatch <= count; done += kBatch) {
    std::int32_t words[kBatch];
#pragma GCC unroll 4
    for (int64_t i = 0; i < kBatch; i += Vector<float>::kLanes) {
      using Words = Vector<std::int32_t>;
      Words(Words::Raw{_mm256_cvttps_epi32(Vector<float>::load(from + done + i).raw.raw)})
          .store(words + i);
    }
    for (int64_t i = 0; i < kBatch; ++i) to[done + i] = static_cast<To>(words[i]);
  }
#endif
  return done;
}

/// Rounds as `Vector::store` does, but two vectors at a time, which one shuffle then joins. Returns
/// the number of elements that it did.
int64_t round_in_pairs([[maybe_unused]] BFloat16* to, [[maybe_unused]] const float* from,
                       [[maybe_unused]] int64_t count) {
  int64_t done = 0;
#if HWY_TARGET != HWY_SCALAR
  using Words = Vector<std::uint32_t>;
  const hn::ScalableTag<std::uint16_t> halves;
  const auto rounded = [&](int64_t index) {
    const auto value = Vector<float>::load(from + index);
    const Words word = value.as<std::uint32_t>();
    const Words sum = word + 0x7FFF + (Words(hn::ShiftRight<16>(word.raw)) & 1);
    const Vector<float> nan = std::numeric_limits<float>::quiet_NaN();
    return hn::BitCast(halves, where(value == value, sum.as<float>(), nan).raw);
  };
  for (; done + 2 * Words::kLanes <= count; done += 2 * Words::kLanes) {
    hn::StoreU(hn::ConcatOdd(halves, rounded(done + Words::kLanes), rounded(done)), halves,
               &to[done].bits);
  }
#endif
  return done;
}

void convert_through_float(void* to, WherryDtype to_dtype, const void* from, WherryDtype from_dtype,
                           int64_t count) {
  constexpr int64_t kBatch = 256;
  float buffer[kBatch];
  for (int64_t done = 0; done < count; done += kBatch) {
    const int64_t length = std::min(kBatch, count - done);
    convert(buffer, kWherryFloat32,
            static_cast<const std::byte*>(from) + done * size_of(from_dtype), from_dtype, length);
    convert(static_cast<std::byte*>(to) + done * size_of(to_dtype), to_dtype, buffer,
            kWherryFloat32, length);
  }
}

template <class To, class From>
void convert_typed(void* target, const void* source, int64_t count) {
  auto* const to = static_cast<To*>(target);
  const auto* const from = static_cast<const From*>(source);
  if constexpr (std::is_same_v<To, From>) {
    std::memmove(to, from, count * sizeof(To));
  } else if constexpr (std::is_same_v<From, bool> && !kIsHalf<To>) {
    convert_run(to, static_cast<const Truth*>(source), count);
  } else if constexpr (std::is_same_v<From, float> && std::signed_integral<To> && sizeof(To) <= 4) {
    const int64_t done = truncate_natively(to, from, count);
    convert_run(to + done, from + done, count - done);
  } else if constexpr (!kIsHalf<To> && !kIsHalf<From>) {
    convert_run(to, from, count);
  } else if constexpr (std::is_same_v<To, float> || std::is_same_v<From, float>) {
    int64_t done = 0;
    if constexpr (std::is_same_v<To, BFloat16>) done = round_in_pairs(to, from, count);
    for_each_vector<float>(count - done, [&](int64_t i, int64_t lanes) {
      Vector<float>::load(from + done + i, lanes).store(to + done + i, lanes);
    });
  } else {
    convert_through_float(to, kDtypeOf<To>, from, kDtypeOf<From>, count);
  }
}

struct Converters {
  void (*table[kDtypeCount][kDtypeCount])(void*, const void*, int64_t) = {};

  constexpr Converters() {
    for (int to = 0; to < kDtypeCount; ++to) {
      for (int from = 0; from < kDtypeCount; ++from) {
        switch_dtype(static_cast<WherryDtype>(to), [&]<class To>() {
          switch_dtype(static_cast<WherryDtype>(from),
                       [&]<class From>() { table[to][from] = convert_typed<To, From>; });
        });
      }
    }
  }
};
constexpr Converters kConverters;

#if HWY_TARGET != HWY_SCALAR
/// A square whose rows have 16 bytes. Each shuffle of the upper rows with the lower ones rotates
/// the bits of every position by one, until those of row and column have changed places.
template <class Word, int Side>
WHERRY_INLINE void transpose_square(Word* to, int64_t to_stride, const Word* from,
                                    int64_t from_stride) {
  const hn::Full128<Word> tag;
  hn::Vec<decltype(tag)> square[Side];
#pragma GCC unroll 16
  for (int i = 0; i < Side; ++i) square[i] = hn::LoadU(tag, from + i * from_stride);
#pragma GCC unroll 4
  for (int turned = 1; turned < Side; turned *= 2) {
    hn::Vec<decltype(tag)> shuffled[Side];
#pragma GCC unroll 8
    for (int i = 0; i < Side; i += 2) {
      shuffled[i] = hn::InterleaveLower(tag, square[i / 2], square[(Side + i) / 2]);
      shuffled[i + 1] = hn::InterleaveUpper(tag, square[i / 2], square[(Side + i) / 2]);
    }
#pragma GCC unroll 16
    for (int i = 0; i < Side; ++i) square[i] = shuffled[i];
  }
#pragma GCC unroll 16
  for (int i = 0; i < Side; ++i) hn::StoreU(square[i], tag, to + i * to_stride);
}
#endif

/// Transposes as much as it can in squares, and returns the number of rows that it did.
template <class Word>
int64_t transpose_blocks([[maybe_unused]] Word* to, [[maybe_unused]] int64_t to_stride,
                         [[maybe_unused]] const Word* from, [[maybe_unused]] int64_t from_stride,
                         [[maybe_unused]] int64_t rows, [[maybe_unused]] int64_t columns) {
  int64_t row = 0;
#if HWY_TARGET != HWY_SCALAR
  if constexpr (sizeof(Word) <= 4) {
    constexpr int kSide = 16 / sizeof(Word);
    for (; columns >= kSide && row + kSide <= rows; row += kSide) {
      for (int64_t next = 0; next < columns; next += kSide) {
        const int64_t column = std::min(next, columns - kSide);  // The last square may overlap.
        transpose_square<Word, kSide>(to + row * to_stride + column, to_stride,
                                      from + column * from_stride + row, from_stride);
      }
    }
  }
#endif
  return row;
}

/// Reads from `last` downwards.
template <class Word>
void move_reversed(Word* to, const Word* last, int64_t count) {
  using V = Vector<Word>;
  int64_t done = 0;
  if constexpr (sizeof(Word) > 1) {
    for (; done + V::kLanes <= count; done += V::kLanes) {
      V(hn::Reverse(typename V::Tag(), V::load(last + 1 - done - V::kLanes).raw)).store(to + done);
    }
  }
  for (; done < count; ++done) to[done] = last[-done];
}

/// Rows of from one to two pieces. The second piece overlaps the first, which takes no mask.
template <int64_t Piece>
void move_short_rows(const Plane to, const Plane from, int64_t rows, int64_t bytes) {
  if constexpr (Piece > 1) {
    if (bytes < Piece) return move_short_rows<Piece / 2>(to, from, rows, bytes);
  }
  const int64_t to_step = to.row_stride * size_of(to.dtype);
  const int64_t from_step = from.row_stride * size_of(to.dtype);
  const int64_t last = bytes - Piece;
  for (int64_t row = 0; row < rows; ++row) {
    std::memmove(to.data + row * to_step, from.data + row * from_step, Piece);
    std::memmove(to.data + row * to_step + last, from.data + row * from_step + last, Piece);
  }
}

/// `copy_tile` within one dtype.
template <class Word>
void move_tile(const Plane to, const Plane from, int64_t rows, int64_t columns) {
  auto* const targets = reinterpret_cast<Word*>(to.data);
  const auto* const sources = reinterpret_cast<const Word*>(from.data);
  int64_t row = 0;
  if (to.column_stride == 1 && from.row_stride == 1 && from.column_stride > 1) {
    row = transpose_blocks(targets, to.row_stride, sources, from.column_stride, rows, columns);
  }
  for (; row < rows; ++row) {
    Word* const target = targets + row * to.row_stride;
    const Word* const source = sources + row * from.row_stride;
    if (to.column_stride == 1 && from.column_stride == 1) {
      for_each_vector<Word>(columns, [&](int64_t i, int64_t lanes) {
        Vector<Word>::load(source + i, lanes).store(target + i, lanes);
      });
    } else if (to.column_stride == 1 && from.column_stride == 0) {
      const Vector<Word> value = *source;
      for_each_vector<Word>(columns,
                            [&](int64_t i, int64_t lanes) { value.store(target + i, lanes); });
    } else if (to.column_stride == 1 && from.column_stride == -1) {
      move_reversed(target, source, columns);
    } else {
#pragma GCC unroll 4
      for (int64_t i = 0; i < columns; ++i) {
        target[i * to.column_stride] = source[i * from.column_stride];
      }
    }
  }
}

void move_tile(const Plane& to, const Plane& from, int64_t rows, int64_t columns) {
  constexpr int64_t kPiece = 16;
  // A loop along so few costs more to start than to run, unless squares can be transposed.
  const int64_t few_columns = from.row_stride == 1 && size_of(to.dtype) == 4 ? 3 : 7;
  const int64_t bytes = columns * size_of(to.dtype);
  if (to.column_stride == 1 && from.column_stride == 1 && bytes > 0 && bytes <= 2 * kPiece) {
    return move_short_rows<kPiece>(to, from, rows, bytes);
  }
  if (columns <= few_columns && rows > 4 * columns) {
    return move_tile(to.transposed(), from.transposed(), columns, rows);
  }
  switch_size(to.dtype, [&]<class Word>() { move_tile<Word>(to, from, rows, columns); });
}

void copy(Call call) {
  const Operand operands[] = {call.output(), call.input(0)};
  const Operand to = operands[0];
  const Operand from = operands[1];
  const int64_t count = to.count();
  const int64_t size = size_of(to.dtype());
  const int64_t grain = kGrainBytes / static_cast<std::uint32_t>(size);
  const int64_t from_count = from.count();

  if (from_count == count && to.is_dense() && from.is_dense()) {
    return parallel_for(count, grain, [&](int64_t begin, int64_t end) {
      convert(to.data() + begin * size, to.dtype(), from.data() + begin * size_of(from.dtype()),
              from.dtype(), end - begin);
    });
  }

  // A scalar is converted once, and not for each element.
  alignas(8) std::byte scalar[8];
  const Plane filler = {scalar, 0, 0, to.dtype()};
  if (from_count == 1) {
    convert(scalar, to.dtype(), from.data(), from.dtype(), 1);
    if (to.is_dense()) {
      return parallel_for(count, grain, [&](int64_t begin, int64_t end) {
        move_tile(dense_plane(to.data() + begin * size, to.dtype(), 0), filler, 1, end - begin);
      });
    }
  }
  Iterator(operands).for_each_tile(grain, [&](const Iterator::Tile& tile) {
    copy_tile(tile.planes[0], from_count == 1 ? filler : tile.planes[1], tile.rows, tile.columns);
  });
}

constexpr WherryNamedKernel kKernels[] = {{"copy", kernel<copy>}};
WHERRY_REGISTER_KERNELS(kKernels);

}  // namespace

void convert(void* to, WherryDtype to_dtype, const void* from, WherryDtype from_dtype,
             int64_t count) {
  kConverters.table[to_dtype][from_dtype](to, from, count);
}

void copy_tile(const Plane& to, const Plane& from, int64_t rows, int64_t columns) {
  if (to.row_stride == columns * to.column_stride &&
      from.row_stride == columns * from.column_stride) {
    columns *= rows;
    rows = 1;
  }
  if (to.dtype == from.dtype) return move_tile(to, from, rows, columns);

  constexpr int64_t kLongRow = 32;
  const bool has_long_rows = rows == 1 || columns >= kLongRow;
  const bool reads_runs = from.column_stride == 1 && (has_long_rows || from.row_stride == columns);
  if (reads_runs && to.column_stride == 1 && has_long_rows) {
    for (int64_t row = 0; row < rows; ++row) {
      convert(to.row(row), to.dtype, from.row(row), from.dtype, columns);
    }
    return;
  }
  // The side with gaps or short rows goes through a dense buffer of its own dtype.
  const Scratch<int64_t> buffer(rows * columns);
  const Plane middle = dense_plane(buffer.data(), reads_runs ? to.dtype : from.dtype, columns);
  copy_tile(middle, from, rows, columns);
  copy_tile(to, middle, rows, columns);
}

}  // namespace wherry::cpu::WHERRY_TARGET
