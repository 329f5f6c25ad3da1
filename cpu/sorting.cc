// Kernels that put elements in order, or find the first of that order.
#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <numeric>
#include <utility>

#include "cpu/scratch.h"
#include "cpu/strips.h"

namespace wherry::cpu {
namespace {

/// The compiler vectorises only a loop of known length.
constexpr int64_t kBlock = 16;

template <class T>
Wide<T> widened(T element) {
  return static_cast<Wide<T>>(element);
}

template <class W>
bool is_nan(W value) {
  return std::is_floating_point_v<W> && std::isnan(value);
}

/// Lets a search pass over a block with a few vector instructions and one branch.
template <class Predicate>
[[gnu::always_inline]] inline bool any_in_block(const Predicate& holds) {
  int any = 0;
#pragma GCC unroll 4
  for (int64_t i = 0; i < kBlock; ++i) any |= -int{holds(i)};
  return any != 0;
}

/// An unsigned integer that orders as the value does, with NaN last and both zeros alike.
template <class Key, class T>
Key key_of(T element) {
  const auto value = widened(element);
  if constexpr (kIsFloating<T>) {
    using Bits = std::conditional_t<sizeof(value) == 4, std::uint32_t, std::uint64_t>;
    constexpr Bits kSign = ~(~Bits{0} >> 1);
    const auto bits = std::bit_cast<Bits>(value + 0);
    const Bits flips = (Bits{0} - (bits >> (8 * sizeof(Bits) - 1))) | kSign;
    return static_cast<Key>(std::isnan(value) ? ~Bits{0} : bits ^ flips);
  } else {
    return static_cast<Key>(static_cast<Key>(value) -
                            static_cast<Key>(std::numeric_limits<T>::min()));
  }
}

/// Orders one row at a time. An item is a key above its position, so no two are equal and any sort
/// of them is stable.
template <class Key>
class RowSorter {
 public:
  using Item = std::conditional_t<sizeof(Key) == 4, std::uint64_t, unsigned __int128>;

  RowSorter(int64_t size, int64_t kept)
      : size_(size), kept_(kept), keys_(size), items_(selects() ? capacity() : 2 * size) {}

  /// Where the caller puts the keys of the next row.
  Key* keys() const { return keys_.data(); }

  /// Writes the positions of the smallest keys, in order.
  void sort(int64_t* positions) {
    Item* const items = items_.data();
    if (selects()) {
      select();
    } else {
      for (int64_t i = 0; i < size_; ++i) items[i] = item(i);
    }
    const Item* const sorted = sort(items, selects() ? kept_ : size_);
    for (int64_t i = 0; i < kept_; ++i) positions[i] = static_cast<Key>(sorted[i]);
  }

 private:
  static constexpr int kKeyBits = 8 * sizeof(Key);
  /// For each place in a key, a number for each digit.
  using Counts = std::array<std::array<Key, 256>, sizeof(Key)>;

  int64_t capacity() const { return 2 * kept_; }
  bool selects() const { return capacity() < size_; }
  Item item(int64_t i) const { return Item{keys_[i]} << kKeyBits | static_cast<Key>(i); }

  /// Puts the smallest items first. Only a key below the largest of the best so far is looked at
  /// twice, and soon hardly any is.
  void select() {
    Item* const items = items_.data();
    const auto keep_best = [&](int64_t count) {
      std::nth_element(items, items + kept_ - 1, items + count);
      return static_cast<Key>(items[kept_ - 1] >> kKeyBits);
    };
    for (int64_t i = 0; i < capacity(); ++i) items[i] = item(i);
    Key bound = keep_best(capacity());
    int64_t count = kept_;
    const Key* const keys = keys_.data();
    for (int64_t first = capacity(), size = size_; first < size; first += kBlock) {
      if (first + kBlock <= size &&
          !any_in_block([&](int64_t i) { return keys[first + i] < bound; }))
        continue;
      for (int64_t i = first; i < std::min(first + kBlock, size); ++i) {
        items[count] = item(i);
        count += keys[i] < bound;
        if (count == capacity()) bound = keep_best(std::exchange(count, kept_));
      }
    }
    keep_best(count);
  }

  /// Returns where the sorted items are: in place, or in as many spare ones after them.
  Item* sort(Item* items, int64_t count) const {
    Item* spare = items + count;
    if (count <= 2 * kBlock) {  // Counting the smaller items takes no branch that could mispredict.
      for (int64_t i = 0; i < count; ++i) {
        int64_t rank = 0;
        for (int64_t j = 0; j < count; ++j) rank += items[j] < items[i];
        spare[rank] = items[i];
      }
      return spare;
    }
    // A radix sort looks at the keys alone, so it needs items that are still in order of position.
    if (selects() || count < 12 * int64_t{sizeof(Key)}) {
      std::sort(items, items + count);
      return items;
    }
    return radix_sort(items, spare, count);
  }

  static Item* radix_sort(Item* items, Item* spare, int64_t count) {
    Counts starts{};
    const auto digit = [](Item item, size_t place) {
      return static_cast<std::uint8_t>(static_cast<Key>(item >> kKeyBits) >> (8 * place));
    };
    for (int64_t i = 0; i < count; ++i) {
#pragma GCC unroll 8
      for (size_t place = 0; place < sizeof(Key); ++place) ++starts[place][digit(items[i], place)];
    }
    const size_t lowest = lowest_telling_place(starts, count);
    for (size_t place = lowest; place < sizeof(Key); ++place) {
      std::array<Key, 256>& start = starts[place];
      if (start[digit(items[0], place)] == static_cast<Key>(count)) continue;
      std::exclusive_scan(start.begin(), start.end(), start.begin(), Key{0});
      for (int64_t i = 0; i < count; ++i) spare[start[digit(items[i], place)]++] = items[i];
      std::swap(items, spare);
    }
    if (lowest > 0) sort_ties(items, items + count, kKeyBits + 8 * lowest);
    return items;
  }

  /// The leading digits of wide keys often tell nearly all of them apart, and then the few ties
  /// cost less to sort than the other digits would.
  static size_t lowest_telling_place(const Counts& counts, int64_t count) {
    if constexpr (sizeof(Key) == 4) return 0;
    size_t place = sizeof(Key);
    for (auto ties = static_cast<double>(count); place > 0 && ties > 0.25;) {
      const std::array<Key, 256>& digits = counts[--place];
      const Key commonest = *std::max_element(digits.begin(), digits.end());
      ties *= static_cast<double>(commonest) / static_cast<double>(count);
    }
    return place;
  }

  /// Sorts each run of items that agree above their lowest `bits`.
  static void sort_ties(Item* first, Item* last, size_t bits) {
    const auto tie = [bits](Item a, Item b) { return (a ^ b) >> bits == 0; };
    while ((first = std::adjacent_find(first, last, tie)) != last) {
      Item* const end = std::find_if_not(first, last, [&](Item x) { return tie(*first, x); });
      std::sort(std::exchange(first, end), end);
    }
  }

  int64_t size_;
  int64_t kept_;
  Scratch<Key> keys_;
  Scratch<Item> items_;
};

template <class Key, class T>
void fill_keys(const T* __restrict from, Key* __restrict keys, int64_t count, Key flips) {
  int64_t done = 0;
  for (; done + kBlock <= count; done += kBlock) {
    for (int64_t i = 0; i < kBlock; ++i) keys[done + i] = key_of<Key>(from[done + i]) ^ flips;
  }
  for (; done < count; ++done) keys[done] = key_of<Key>(from[done]) ^ flips;
}

template <class Key>
void sort_rows(Call call) {
  constexpr int64_t kGrain = 1 << 10;
  const Operand x = call.input(0);
  const int64_t size = x.size(1);
  const int64_t kept = call.output().size(1);
  const Key flips = call.integer(0) != 0 ? ~Key{0} : 0;
  parallel_for(x.size(0), kGrain / size + 1, [&](int64_t begin, int64_t end) {
    RowSorter<Key> sorter(size, kept);
    for (int64_t row = begin; row < end; ++row) {
      switch_dtype(x.dtype(), [&]<class T>() {
        if constexpr (sizeof(T) <= sizeof(Key)) {
          fill_keys(x.data<T>() + row * size, sorter.keys(), size, flips);
        }
      });
      int64_t* const positions = call.output(1).data<int64_t>() + row * kept;
      sorter.sort(positions);
      switch_size(x.dtype(), [&]<class T>() {
        const T* const from = x.data<T>() + row * size;
        T* const to = call.output(0).data<T>() + row * kept;
        for (int64_t i = 0; i < kept; ++i) to[i] = from[positions[i]];
      });
    }
  });
}

void sort(Call call) {
  const Operand x = call.input(0);
  const bool is_narrow = size_of(x.dtype()) <= 4 && x.size(1) <= UINT32_MAX;
  is_narrow ? sort_rows<std::uint32_t>(call) : sort_rows<std::uint64_t>(call);
}

/// False if either is NaN.
template <bool IsLargest, class W>
bool is_no_better(W value, W best) {
  return IsLargest ? value <= best : value >= best;
}

/// The position of the first extreme of adjacent elements.
template <bool IsLargest, class T>
int64_t search_row(const T* from, int64_t count) {
  const auto at = [from](int64_t i) { return widened(from[i]); };
  Wide<T> best = at(0);
  int64_t found = 0;
  for (int64_t first = 0; first < count; first += kBlock) {
    const auto is_better = [&](int64_t i) { return !is_no_better<IsLargest>(at(first + i), best); };
    if (first + kBlock <= count && !any_in_block(is_better)) continue;
    for (int64_t i = first; i < std::min(first + kBlock, count); ++i) {
      const Wide<T> value = at(i);
      if (is_nan(value)) return i;
      found += (i - found) & -int64_t{!is_no_better<IsLargest>(value, best)};
      best = IsLargest ? std::max(best, value) : std::min(best, value);
    }
  }
  return found;
}

/// The same for each of `width` adjacent columns, whose rows are `stride` apart.
template <bool IsLargest, class T>
void search_columns(const T* from, int64_t rows, int64_t width, int64_t stride, int64_t* found) {
  Wide<T> best[Strip::kMaxWidth];
  for (int64_t column = 0; column < width; ++column) {
    best[column] = widened(from[column]);
    found[column] = 0;
  }
  for (int64_t row = 1; row < rows; ++row) {
    for (int64_t column = 0; column < width; ++column) {
      const auto value = widened(from[row * stride + column]);
      if (is_no_better<IsLargest>(value, best[column]) || is_nan(best[column])) continue;
      best[column] = value;
      found[column] = row;
    }
  }
}

template <bool IsLargest>
void find_extremes(Call call) {
  const Operand x = call.input(0);
  const int64_t rows = x.size(1);
  const int64_t inner = x.size(2);
  switch_dtype(x.dtype(), [&]<class T>() {
    for_each_strip(x, [&](Strip strip) {
      const T* const from = x.data<T>() + strip.outer * rows * inner + strip.column;
      T* const values = call.output(0).data<T>() + strip.outer * inner + strip.column;
      int64_t* const positions =
          call.output(1).data<int64_t>() + strip.outer * inner + strip.column;
      if (inner == 1) {
        *positions = search_row<IsLargest>(from, rows);
      } else {
        search_columns<IsLargest>(from, rows, strip.width, inner, positions);
      }
      for (int64_t i = 0; i < strip.width; ++i) values[i] = from[positions[i] * inner + i];
    });
  });
}

void arg_extreme(Call call) {
  call.integer(0) != 0 ? find_extremes<true>(call) : find_extremes<false>(call);
}

constexpr WherryNamedKernel kKernels[] = {{"sort", kernel<sort>},
                                          {"arg_extreme", kernel<arg_extreme>}};
WHERRY_REGISTER_KERNELS(kKernels);

}  // namespace
}  // namespace wherry::cpu
