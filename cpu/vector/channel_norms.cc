// Batch, instance and group norm. Each direction reads its operands twice, to sum and then to map.
// A thread does both for one slab before it takes the next, so the second reading comes from cache.
#include "formulas/channel_norms.h"

#include <numeric>

#include "cpu/matrix.h"
#include "cpu/scratch.h"
#include "cpu/vector/rows.h"
#include "wherry/threads.h"

namespace wherry::cpu::WHERRY_TARGET {
namespace {

using formulas::CentredSums;
using formulas::ChannelMap;

constexpr int64_t kGrain = 1 << 14;

/// Whole groups of one set: a matrix whose rows hold `span` elements of each channel in turn.
struct Slab {
  int64_t rows, row_stride, span, group_size;
  int64_t offset = 0, channels = 0, first_channel = 0;
  int64_t first_share = 0;  ///< The first channel's number among all the sets.

  int64_t width() const { return channels * span; }
  int64_t groups() const { return channels / group_size; }
  int64_t first_group() const { return first_share / group_size; }
  double group_count() const { return static_cast<double>(rows * span * group_size); }

  /// Whether vectors run across channels, where spans are too short to fill them.
  bool goes_by_columns() const { return span == 1 || (span < 32 && rows >= 8); }
};

/// Calls `visit(slab)` on slabs that cover `x`. The threads share either the slabs or, if those are
/// few and large, the loops within each. The bits are the same.
template <class Visit>
void for_each_slab(Operand x, Operand means, const Visit& visit) {
  const int64_t channels = x.size(2);
  const Slab common = {x.size(1), channels * x.size(3), x.size(3),
                       channels * x.size(0) / means.count()};
  const int64_t columns = std::max<int64_t>(512, 8192 / common.rows);
  const int64_t groups = std::max<int64_t>(columns / (common.group_size * common.span), 1);
  const int64_t step = std::min(groups * common.group_size, channels);
  const int64_t per_set = divide_up(channels, step);
  const int64_t count = x.size(0) * per_set;
  const int64_t size = common.rows * step * common.span;
  const bool are_few = size >= 4 * kGrain && count < 4 * int64_t{get_num_threads()};
  parallel_for(count, are_few ? count : divide_up(kGrain, size), [&](int64_t begin, int64_t end) {
    for (int64_t at = begin; at < end; ++at) {
      const int64_t set = at / per_set;
      Slab slab = common;
      slab.first_channel = at % per_set * step;
      slab.first_share = set * channels + slab.first_channel;
      slab.channels = std::min(step, channels - slab.first_channel);
      slab.offset = set * slab.rows * slab.row_stride + slab.first_channel * slab.span;
      visit(slab);
    }
  });
}

/// A slab's maps, field by field: one for each channel, or for each column if it goes by those.
template <class W>
class Maps {
 public:
  explicit Maps(const Slab& slab)
      : repeats_(slab.goes_by_columns() ? slab.span : 1),
        count_(padded_count<W>(slab.channels * repeats_)),
        fields_(4 * count_) {}

  void set_centre(int64_t channel, W centre) const { fill(0, channel, centre); }
  void set(int64_t channel, ChannelMap<W> map) const {
    fill(0, channel, map.centre);
    fill(1, channel, map.slope);
    fill(2, channel, map.offset);
    fill(3, channel, map.scale);
  }

  W centre(int64_t channel) const { return fields_[channel * repeats_]; }
  const W* centres() const { return fields_.data(); }

  WHERRY_INLINE ChannelMap<Vector<W>> of_channel(int64_t channel) const {
    const W* const first = &fields_[channel];
    return {first[0], first[count_], first[2 * count_], first[3 * count_]};
  }
  WHERRY_INLINE ChannelMap<Vector<W>> of_columns(int64_t column, int64_t lanes) const {
    const auto load = [&](int field) {
      return Vector<W>::load(&fields_[field * count_ + column], lanes);
    };
    return {load(0), load(1), load(2), load(3)};
  }

 private:
  void fill(int field, int64_t channel, W value) const {
    W* const first = &fields_[field * count_ + channel * repeats_];
    if (repeats_ == 1) return void(*first = value);
    for_each_vector<W>(repeats_,
                       [&](int64_t i, int64_t lanes) { Vector<W>(value).store(first + i, lanes); });
  }

  int64_t repeats_, count_;
  Scratch<W> fields_;
};

/// The large operands of one direction, and the two passes over them.
template <class T, bool kHasGrad>
struct Passes {
  using W = Wide<T>;
  using V = Vector<W>;
  /// Going by columns, this many rows share one load of the maps or of the sums.
  static constexpr int64_t kRowsAtOnce = 8;
  /// So few elements are summed in their own precision before they join a double.
  static constexpr int64_t kShortSum = 128 * V::kLanes;

  const T* x;
  const T* grad;
  T* result;

  struct Lanes {
    V first = 0, second = 0;
  };

  WHERRY_INLINE void add(Lanes& sums, int64_t at, int64_t lanes, V centre) const {
    const V centred = (V::load(x + at, lanes) - centre).padded(lanes, 0);
    const V factor = kHasGrad ? V::load(grad + at, lanes) : centred;
    sums = {sums.first + factor, mul_add(factor, centred, sums.second)};
  }

  WHERRY_INLINE void map(const ChannelMap<V>& by, int64_t at, int64_t lanes) const {
    V value = mul_add(V::load(x + at, lanes) - by.centre, by.slope, by.offset);
    if constexpr (kHasGrad) value = mul_add(V::load(grad + at, lanes), by.scale, value);
    value.store(result + at, lanes);
  }

  /// Sums one channel over `rows` rows from `offset`.
  [[gnu::noinline]] CentredSums sum_spans(const Slab& slab, int64_t offset, int64_t rows,
                                          W centre) const {
    CentredSums total = {};
    for (int64_t done = 0; done < slab.span; done += kShortSum) {
      const int64_t length = std::min(kShortSum, slab.span - done);
      Lanes even, odd;
      for (int64_t row = 0; row < rows; ++row) {
        int64_t at = offset + row * slab.row_stride + done;
        const int64_t end = at + length;
        for (; at + 2 * V::kLanes <= end; at += 2 * V::kLanes) {
          add(even, at, V::kLanes, centre);
          add(odd, at + V::kLanes, V::kLanes, centre);
        }
        for (; at < end; at += V::kLanes) add(even, at, std::min(V::kLanes, end - at), centre);
      }
      total = total + CentredSums{(even.first + odd.first).sum_of_lanes(),
                                  (even.second + odd.second).sum_of_lanes()};
    }
    return total;
  }

  /// Sums every channel over `rows` rows from `offset`.
  [[gnu::noinline]] void sum_columns(const Slab slab, int64_t offset, int64_t rows,
                                     const W* centres, CentredSums* totals) const {
    const Passes own = *this;
    const int64_t width = padded_count<W>(slab.width());
    const Scratch<W> columns(2 * width);
    W* const firsts = columns.data();
    W* const seconds = firsts + width;
    std::fill_n(firsts, 2 * width, W{0});
    for (int64_t row = 0; row < rows; row += kRowsAtOnce) {
      const int64_t end = std::min(rows, row + kRowsAtOnce);
      for_each_vector<W>(slab.width(), [&](int64_t i, int64_t lanes) {
        const V centre = V::load(centres + i, lanes);
        Lanes sums;
        for (int64_t at = row; at < end; ++at) {
          own.add(sums, offset + at * slab.row_stride + i, lanes, centre);
        }
        (V::load(firsts + i) + sums.first).store(firsts + i);
        (V::load(seconds + i) + sums.second).store(seconds + i);
      });
    }
    for (int64_t channel = 0; channel < slab.channels; ++channel) {
      const auto total = [&](const W* sums) {
        if (slab.span == 1) return sums[channel];
        return sum_over<W>(slab.span, [&](int64_t i, int64_t lanes) {
          return V::load(sums + channel * slab.span + i, lanes);
        });
      };
      totals[channel] = {total(firsts), total(seconds)};
    }
  }

  /// Gives each channel's sums about its centre. The rows are cut into blocks by shape alone.
  void sum(const Slab& slab, const Maps<W>& maps, CentredSums* totals) const {
    const int64_t block_rows = slab.goes_by_columns()
                                   ? std::clamp<int64_t>(2 * kGrain / slab.width(), 64, 512)
                                   : std::max<int64_t>(kShortSum / slab.span, 1);
    const int64_t blocks = divide_up(slab.rows, block_rows);
    const int64_t parts = slab.goes_by_columns() ? 1 : slab.channels;
    const Scratch<CentredSums> partial(blocks * slab.channels);
    const int64_t grain = divide_up(kGrain * parts, std::min(block_rows, slab.rows) * slab.width());
    parallel_for(blocks * parts, grain, [&](int64_t begin, int64_t end) {
      for (int64_t at = begin; at < end; ++at) {
        const int64_t row = at / parts * block_rows;
        const int64_t rows = std::min(block_rows, slab.rows - row);
        const int64_t channel = at % parts;
        const int64_t offset = slab.offset + row * slab.row_stride + channel * slab.span;
        if (slab.goes_by_columns()) {
          sum_columns(slab, offset, rows, maps.centres(), &partial[at * slab.channels]);
        } else {
          partial[at] = sum_spans(slab, offset, rows, maps.centre(channel));
        }
      }
    });
    std::fill_n(totals, slab.channels, CentredSums{});
    for (int64_t block = 0; block < blocks; ++block) {
      for (int64_t channel = 0; channel < slab.channels; ++channel) {
        totals[channel] = totals[channel] + partial[block * slab.channels + channel];
      }
    }
  }

  [[gnu::noinline]] void map_columns(const Slab slab, const Maps<W>& maps, int64_t begin,
                                     int64_t end) const {
    const Passes own = *this;
    for (int64_t row = begin; row < end; row += kRowsAtOnce) {
      const int64_t last = std::min(end, row + kRowsAtOnce);
      for_each_vector<W>(slab.width(), [&](int64_t i, int64_t lanes) {
        const ChannelMap<V> by = maps.of_columns(i, lanes);
        for (int64_t at = row; at < last; ++at) {
          own.map(by, slab.offset + at * slab.row_stride + i, lanes);
        }
      });
    }
  }

  /// The spans are numbered in the order of memory.
  [[gnu::noinline]] void map_spans(const Slab slab, const Maps<W>& maps, int64_t begin,
                                   int64_t end) const {
    const Passes own = *this;
    int64_t row = begin / slab.channels;
    int64_t channel = begin % slab.channels;
    for (int64_t at = begin; at < end; ++at) {
      const ChannelMap<V> by = maps.of_channel(channel);
      const int64_t offset = slab.offset + row * slab.row_stride + channel * slab.span;
      for_each_vector<W>(slab.span,
                         [&](int64_t i, int64_t lanes) { own.map(by, offset + i, lanes); });
      if (++channel == slab.channels) channel = 0, ++row;
    }
  }

  void map(const Slab& slab, const Maps<W>& maps) const {
    if (slab.goes_by_columns()) {
      parallel_for(slab.rows, divide_up(kGrain, slab.width()),
                   [&](int64_t begin, int64_t end) { map_columns(slab, maps, begin, end); });
    } else {
      parallel_for(slab.rows * slab.channels, divide_up(kGrain, slab.span),
                   [&](int64_t begin, int64_t end) { map_spans(slab, maps, begin, end); });
    }
  }
};

/// One pass gives the variance accurately if it sums about a centre near the mean, and a group's
/// first element nearly always is one. Where it proves not to be, the pass is made again.
template <class T, class W = Wide<T>>
void measure(const Passes<T, false>& passes, const Slab& slab, const Maps<W>& maps,
             const formulas::ChannelNorm<W>& norm) {
  constexpr double kMostCancellation = 16;
  const int64_t groups = slab.groups();
  const int64_t size = slab.group_size;
  const Scratch<CentredSums> sums(slab.channels);
  const auto centre_on = [&](int64_t group, double centre) {
    for (int64_t i = 0; i < size; ++i) maps.set_centre(group * size + i, static_cast<W>(centre));
  };
  const auto sum_groups = [&] {
    passes.sum(slab, maps, sums.data());
    for (int64_t group = 0; size > 1 && group < groups; ++group) {
      sums[group] = std::accumulate(&sums[group * size], &sums[group * size] + size, CentredSums{});
    }
  };

  for (int64_t group = 0; group < groups; ++group) {
    centre_on(group, static_cast<W>(passes.x[slab.offset + group * size * slab.span]));
  }
  sum_groups();
  bool has_moved = false;
  for (int64_t group = 0; group < groups; ++group) {
    const CentredSums averages = sums[group] * (1 / slab.group_count());
    const double variance = averages.second - averages.first * averages.first;
    if (averages.second > kMostCancellation * variance) {
      centre_on(group, maps.centre(group * size) + averages.first);
      has_moved = true;
    }
  }
  if (has_moved) sum_groups();
  for (int64_t group = 0, first = slab.first_group(); group < groups; ++group) {
    norm.take_measured(first + group, maps.centre(group * size), sums[group], slab.group_count());
  }
}

template <class T, class W = Wide<T>>
void forward(Call call) {
  const auto norm = formulas::ChannelNorm<W>::of(call);
  const Passes<T, false> passes = {call.input(0).data<T>(), nullptr, call.output(0).data<T>()};
  for_each_slab(call.input(0), call.output(1), [&](const Slab& slab) {
    const Maps<W> maps(slab);
    if (norm.measures()) measure(passes, slab, maps, norm);
    for (int64_t group = slab.first_group(), channel = 0; channel < slab.channels; ++group) {
      if (!norm.measures()) norm.take_given(group);
      for (const int64_t end = channel + slab.group_size; channel < end; ++channel) {
        maps.set(channel, norm.map(group, slab.first_channel + channel));
      }
    }
    passes.map(slab, maps);
  });
}

template <class T, class W = Wide<T>>
void backward(Call call) {
  const auto norm = formulas::ChannelNormBackward<W>::of(call);
  const Passes<T, true> passes = {call.input(1).data<T>(), call.input(0).data<T>(),
                                  call.output(0).data<T>()};
  for_each_slab(call.input(1), call.input(3), [&](const Slab& slab) {
    const Maps<W> maps(slab);
    const Scratch<CentredSums> sums(slab.channels);
    const int64_t size = slab.group_size;
    if (norm.needs_sums()) {
      for (int64_t group = slab.first_group(), first = 0; first < slab.channels; first += size) {
        for (int64_t i = first; i < first + size; ++i) maps.set_centre(i, norm.means[group]);
        ++group;
      }
      passes.sum(slab, maps, sums.data());
    }
    for (int64_t group = slab.first_group(), first = 0; first < slab.channels; first += size) {
      CentredSums weighted = {};
      for (int64_t i = first; norm.needs_sums() && i < first + size; ++i) {
        norm.give_shares(group, slab.first_share + i, sums[i]);
        weighted = weighted + sums[i] * norm.weight_of(slab.first_channel + i);
      }
      const CentredSums averages = weighted * (1 / slab.group_count());
      for (int64_t i = first; i < first + size; ++i) {
        maps.set(i, norm.map(group, slab.first_channel + i, averages));
      }
      ++group;
    }
    if (passes.result == nullptr) return;
    if (norm.was_measured) return passes.map(slab, maps);
    Passes<T, false>{passes.grad, nullptr, passes.result}.map(slab, maps);
  });
}

void channel_norm(Call call) {
  switch_floating(call.input(0).dtype(), [&]<class T>() { forward<T>(call); });
}

void channel_norm_backward(Call call) {
  switch_floating(call.input(0).dtype(), [&]<class T>() { backward<T>(call); });
}

constexpr WherryNamedKernel kKernels[] = {{"channel_norm", kernel<channel_norm>},
                                          {"channel_norm_backward", kernel<channel_norm_backward>}};
WHERRY_REGISTER_KERNELS(kKernels);

}  // namespace
}  // namespace wherry::cpu::WHERRY_TARGET
