// Random numbers and dropout.
//
// An element takes one draw of the stream: 32 bits, or 64 for a float64 sample, or a whole block
// for an integer. Only correctly rounded operations follow, and no fused one, so every target gives
// the same bits.
#include <bit>
#include <numbers>

#include "cpu/kernel.h"
#include "cpu/pool.h"
#include "cpu/vector/philox.h"

namespace wherry::cpu::WHERRY_TARGET {
namespace {

/// The elements that are drawn at once. A multiple of every vector's and block's size.
constexpr int64_t kBatch = 256;
constexpr int64_t kBatchesPerGrain = 16;

template <class T>
using Draw = hwy::MakeUnsigned<T>;
template <class T>
constexpr int kDigits = std::numeric_limits<T>::digits;

/// Calls `body(first, count, draws)` on batches of elements. The draws past `count` are defined up
/// to a multiple of two vectors.
template <class Bits, class Body>
void for_each_batch(Operand stream, int64_t total, const Body& body) {
  constexpr int64_t kPerBlock = sizeof(formulas::PhiloxBlock) / sizeof(Bits);
  constexpr int64_t kStep = std::max<int64_t>(2 * Vector<std::uint32_t>::kLanes, kPerBlock);
  const auto* const place = stream.data<std::uint64_t>();
  parallel_for((total - 1) / kBatch + 1, kBatchesPerGrain, [&](int64_t begin, int64_t end) {
    alignas(64) std::uint32_t words[kBatch * sizeof(Bits) / sizeof(std::uint32_t)];
    for (int64_t first = begin * kBatch; first < end * kBatch; first += kBatch) {
      const int64_t count = std::min(kBatch, total - first);
      const int64_t padded = (count + kStep - 1) / kStep * kStep;
      draw_blocks({place[0], place[1]}, first / kPerBlock, padded / kPerBlock, words);
      body(first, count, reinterpret_cast<const Bits*>(words));
    }
  });
}

/// The leading `Count` bits of each draw, as a fraction in [0, 1].
template <int Count, class T>
WHERRY_INLINE Vector<T> fraction(Vector<Draw<T>> draws) {
  const Vector<Draw<T>> leading = hn::ShiftRight<8 * sizeof(T) - Count>(draws.raw);
  const Vector<T> whole =
      hn::ConvertTo(hn::ScalableTag<T>(), leading.template as<hwy::MakeSigned<T>>().raw);
  return whole * (1 / static_cast<T>(std::uint64_t{1} << Count));
}

/// The nearest value of T to `bound` on the side of `direction`, which is 1 or -1.
template <class T>
Wide<T> nearest_beyond(double bound, int direction, bool may_equal) {
  using Bits = hwy::UnsignedFromSize<sizeof(T)>;
  const auto nearest = static_cast<T>(static_cast<Wide<T>>(bound));
  const auto value = static_cast<Wide<T>>(nearest);
  if (value == bound ? may_equal : (value > bound) == (direction > 0)) return value;
  const auto bits = std::bit_cast<Bits>(nearest);
  const Bits sign = Bits{direction < 0} << (8 * sizeof(T) - 1);
  const Bits next = value == 0 ? sign + 1 : bits + (value * direction > 0 ? 1 : -1);
  return static_cast<Wide<T>>(std::bit_cast<T>(next));
}

void uniform(Call call) {
  const Operand result = call.output();
  switch_floating(result.dtype(), [&]<class T>() {
    using W = Wide<T>;
    const auto low = static_cast<W>(call.real(0));
    const auto width = static_cast<W>(call.real(1) - call.real(0));
    W least = nearest_beyond<T>(call.real(0), 1, /*may_equal=*/true);
    W most = nearest_beyond<T>(call.real(1), -1, /*may_equal=*/false);
    if (most < least) least = most = low;  // T has no value in the interval.
    T* const to = result.data<T>();
    for_each_batch<Draw<W>>(
        call.input(0), result.count(), [=](int64_t first, int64_t count, const Draw<W>* draws) {
          for_each_vector<W>(count, [&](int64_t i, int64_t lanes) {
            const Vector<W> value =
                fraction<kDigits<W>, W>(Vector<Draw<W>>::load(draws + i)) * width + low;
            where(value < least, least, where(value > most, most, value))
                .store(to + first + i, lanes);
          });
        });
  });
}

/// The sum of `coefficient(k) * x^k` for k below `Terms`.
template <int Terms, class T, class Coefficient>
WHERRY_INLINE Vector<T> series(Vector<T> x, Coefficient /*coefficient*/) {
  constexpr auto kCoefficients = [] {
    std::array<T, Terms> all{};
    for (int k = 0; k < Terms; ++k) all[k] = static_cast<T>(Coefficient()(k));
    return all;
  }();
  Vector<T> sum = kCoefficients.back();
#pragma GCC unroll 16
  for (int k = Terms - 2; k >= 0; --k) sum = sum * x + kCoefficients[k];
  return sum;
}

/// The Taylor coefficients, in x^2, of the cosine for `Odd` 0 and of sin(x) / x for `Odd` 1.
template <int Odd>
struct Circular {
  constexpr double operator()(int k) const {
    return k == 0 ? 1 : -(*this)(k - 1) / ((2 * k + Odd - 1) * (2 * k + Odd));
  }
};

/// The logarithm of a positive normal number, as 2 atanh((m - 1) / (m + 1)) for its mantissa m.
template <class T>
WHERRY_INLINE Vector<T> logarithm(Vector<T> x) {
  using Signed = hwy::MakeSigned<T>;
  const Vector<Signed> bits = x.template as<Signed>();
  const auto least_mantissa = std::bit_cast<Signed>(std::numbers::sqrt2_v<T> / 2);
  const auto exponent = hn::ShiftRight<kDigits<T> - 1>((bits - least_mantissa).raw);
  const Vector<T> mantissa = (bits - hn::ShiftLeft<kDigits<T> - 1>(exponent)).template as<T>();
  const Vector<T> ratio = hn::Div((mantissa - 1).raw, (mantissa + 1).raw);
  const auto coefficient = [](int k) { return 2.0 / (2 * k + 1); };
  return Vector<T>(hn::ConvertTo(hn::ScalableTag<T>(), exponent)) * std::numbers::ln2_v<T> +
         ratio * series<sizeof(T) + 2>(ratio * ratio, coefficient);
}

/// The Box-Muller transform, which makes each two draws two standard normal samples.
template <class T>
WHERRY_INLINE void store_normal_pairs(const Draw<T>* draws, T* samples) {
  constexpr int kTailBits = 8 * sizeof(T) - 1;
  Vector<Draw<T>> size;
  Vector<Draw<T>> direction;
  hn::LoadInterleaved2(hn::ScalableTag<Draw<T>>(), draws, size.raw, direction.raw);
  const Vector<T> share =
      fraction<kTailBits, T>(size) + T{0.5} / static_cast<T>(std::uint64_t{1} << kTailBits);
  const Vector<T> length = hn::Sqrt((logarithm(share) * -2).raw);

  // The angle lies in a quarter of the circle, where the series are short. The two lowest bits of
  // its draw mirror that quarter onto the other three.
  const Vector<T> angle = (fraction<kDigits<T>, T>(direction) - 0.5) * (std::numbers::pi_v<T> / 2);
  const Vector<T> cosine = series<sizeof(T) + 1>(angle * angle, Circular<0>());
  const Vector<T> sine = series<sizeof(T) + 1>(angle * angle, Circular<1>()) * angle;
  const Vector<T> radius =
      length ^ Vector<Draw<T>>(hn::ShiftLeft<kTailBits>(direction.raw)).template as<T>();
  const Mask<T> swaps = {hn::RebindMask(hn::ScalableTag<T>(), ((direction & 2) == 2).raw)};
  hn::StoreInterleaved2((radius * where(swaps, sine, cosine)).raw,
                        (radius * where(swaps, cosine, sine)).raw, hn::ScalableTag<T>(), samples);
}

void normal(Call call) {
  const Operand result = call.output();
  switch_floating(result.dtype(), [&]<class T>() {
    using W = Wide<T>;
    const auto mean = static_cast<W>(call.real(0));
    const auto deviation = static_cast<W>(call.real(1));
    T* const to = result.data<T>();
    for_each_batch<Draw<W>>(
        call.input(0), result.count(), [=](int64_t first, int64_t count, const Draw<W>* draws) {
          alignas(64) W samples[kBatch];
          for (int64_t i = 0; i < count; i += 2 * Vector<W>::kLanes) {
            store_normal_pairs(draws + i, samples + i);
          }
          for_each_vector<W>(count, [&](int64_t i, int64_t lanes) {
            (Vector<W>::load(samples + i) * deviation + mean).store(to + first + i, lanes);
          });
        });
  });
}

/// A 128-bit fraction times the width, which favours no value by more than 2^-64. The bounds are
/// taken modulo 2^64, so that a range may end at the largest integer, or hold them all.
void random_integers(Call call) {
  using Twice = unsigned __int128;
  const auto low = static_cast<std::uint64_t>(call.integer(0));
  const std::uint64_t width = static_cast<std::uint64_t>(call.integer(1)) - low;
  auto* const to = call.output().data<std::uint64_t>();
  for_each_batch<formulas::PhiloxBlock>(
      call.input(0), call.output().count(),
      [=](int64_t first, int64_t count, const formulas::PhiloxBlock* draws) {
        for (int64_t i = 0; i < count; ++i) {
          std::uint64_t halves[2];
          std::memcpy(halves, draws + i, sizeof(halves));
          const Twice scaled = Twice{halves[1]} * width + (Twice{halves[0]} * width >> 64);
          to[first + i] = width == 0 ? halves[1] : low + static_cast<std::uint64_t>(scaled >> 64);
        }
      });
}

/// One 32-bit draw for each lane of a Vector<T>.
template <class T>
WHERRY_INLINE Vector<Draw<T>> load_words(const std::uint32_t* words) {
  const hn::ScalableTag<Draw<T>> tag;
  if constexpr (sizeof(T) == sizeof(std::uint32_t)) {
    return hn::LoadU(tag, words);
  } else {
    return hn::PromoteTo(tag, hn::LoadU(hn::Rebind<std::uint32_t, decltype(tag)>(), words));
  }
}

void dropout(Call call) {
  const Operand x = call.input(0);
  const formulas::DropoutRule rule(call.real(0));
  switch_floating(x.dtype(), [&]<class T>() {
    using W = Wide<T>;
    const T* const from = x.data<T>();
    T* const to = call.output().data<T>();
    for_each_batch<std::uint32_t>(
        call.input(1), x.count(), [=](int64_t first, int64_t count, const std::uint32_t* words) {
          const Vector<Draw<W>> threshold = rule.threshold;
          const Vector<W> scale = rule.scale;
          for_each_vector<W>(count, [&](int64_t i, int64_t lanes) {
            const Mask<W> drops = {
                hn::RebindMask(hn::ScalableTag<W>(), (load_words<W>(words + i) < threshold).raw)};
            (Vector<W>::load(from + first + i, lanes) * where(drops, 0, scale))
                .store(to + first + i, lanes);
          });
        });
  });
}

constexpr WherryNamedKernel kKernels[] = {
    {"uniform", kernel<uniform>},
    {"normal", kernel<normal>},
    {"random_integers", kernel<random_integers>},
    {"dropout", kernel<dropout>},
};
WHERRY_REGISTER_KERNELS(kKernels);

}  // namespace
}  // namespace wherry::cpu::WHERRY_TARGET
