// Kernels that put elements in order, or find one place of that order.
#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <compare>
#include <limits>
#include <numeric>
#include <utility>

#include "absl/functional/function_ref.h"
#include "cpu/kernel.h"
#include "cpu/pool.h"
#include "cpu/scratch.h"

namespace wherry::cpu {
namespace {

/// The compiler vectorises only a loop of known length.
constexpr int64_t kBlock = 16;
constexpr int64_t kGrain = 1 << 10;
/// Among so few, counting the smaller ones is fastest. It takes no branch that could mispredict.
constexpr int64_t kFew = 32;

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
  const auto value = static_cast<Wide<T>>(element);  // NOLINT(bugprone-signed-char-misuse)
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
      : size_(size), kept_(kept), items_(selects() ? capacity() : 2 * size) {}

  /// Writes the positions of the smallest keys, in order.
  void sort(const Key* keys, int64_t* positions) {
    keys_ = keys;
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
  bool selects() const { return capacity() < size_ && size_ > kBlock; }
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
    const Key* const keys = keys_;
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
    if (count <= kFew) {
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
  const Key* keys_ = nullptr;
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

/// Calls `visit(first row, rows, their keys)` for the rows from `begin` up to `end`, taking short
/// ones many at a time.
template <class Key>
void for_each_batch(Operand x, int64_t begin, int64_t end, Key flips,
                    absl::FunctionRef<void(int64_t, int64_t, Key*)> visit) {
  const int64_t size = x.size(1);
  const int64_t batch = std::min(kGrain / size + 1, end - begin);
  const Scratch<Key> keys(batch * size);
  for (int64_t first = begin; first < end; first += batch) {
    const int64_t rows = std::min(batch, end - first);
    switch_dtype(x.dtype(), [&]<class T>() {
      if constexpr (sizeof(T) <= sizeof(Key)) {
        fill_keys(x.data<T>() + first * size, keys.data(), rows * size, flips);
      }
    });
    visit(first, rows, keys.data());
  }
}

bool has_narrow_keys(Operand x) { return size_of(x.dtype()) <= 4 && x.size(1) <= UINT32_MAX; }

template <class Key>
void sort_rows(Call call) {
  const Operand x = call.input(0);
  const int64_t size = x.size(1);
  const int64_t kept = call.output().size(1);
  const Key flips = call.integer(0) != 0 ? ~Key{0} : 0;
  parallel_for(x.size(0), kGrain / size + 1, [&](int64_t begin, int64_t end) {
    RowSorter<Key> sorter(size, kept);
    for_each_batch<Key>(x, begin, end, flips, [&](int64_t first, int64_t rows, const Key* keys) {
      int64_t* const positions = call.output(1).data<int64_t>() + first * kept;
      for (int64_t row = 0; row < rows; ++row)
        sorter.sort(keys + row * size, positions + row * kept);
      switch_size(x.dtype(), [&, size, kept]<class T>() {
        const T* from = x.data<T>() + first * size;
        T* const to = call.output(0).data<T>() + first * kept;
        for (int64_t row = 0; row < rows; ++row, from += size) {
          for (int64_t i = row * kept; i < (row + 1) * kept; ++i) to[i] = from[positions[i]];
        }
      });
    });
  });
}

void sort(Call call) {
  has_narrow_keys(call.input(0)) ? sort_rows<std::uint32_t>(call) : sort_rows<std::uint64_t>(call);
}

/// The position that a stable sort would give the rank. Each digit leaves fewer candidates, which
/// stay in order of position. It spends the keys.
template <class Key>
int64_t position_of_rank(Key* keys, Key* positions, int64_t count, int64_t rank) {
  std::iota(positions, positions + count, Key{0});
  for (int shift = 8 * sizeof(Key) - 8; shift >= 0 && count > 1; shift -= 8) {
    const auto digit_at = [&](int64_t i) { return static_cast<std::uint8_t>(keys[i] >> shift); };
    std::array<Key, 256> counts{};
    for (int64_t i = 0; i < count; ++i) ++counts[digit_at(i)];
    size_t digit = 0;
    for (; static_cast<Key>(rank) >= counts[digit]; ++digit)
      rank -= static_cast<int64_t>(counts[digit]);
    int64_t kept = 0;
    for (int64_t i = 0; i < count; ++i) {
      const bool stays = digit_at(i) == digit;
      keys[kept] = keys[i];
      positions[kept] = positions[i];
      kept += stays;
    }
    count = kept;
  }
  return static_cast<int64_t>(positions[rank]);
}

/// The same for a few keys.
template <class Key>
int64_t position_of_rank(const Key* keys, int64_t count, int64_t rank) {
  int64_t position = 0;
  for (int64_t i = 1; i < count; ++i) {
    int64_t before = 0;
    for (int64_t j = 0; j < i; ++j) before += keys[j] <= keys[i];
    for (int64_t j = i + 1; j < count; ++j) before += keys[j] < keys[i];
    position |= i & -int64_t{before == rank};
  }
  return position;
}

template <class Key>
void select_in_rows(Call call) {
  const Operand x = call.input(0);
  const int64_t size = x.size(1);
  const int64_t* const ranks = call.input(1).data<int64_t>();
  int64_t* const found = call.output().data<int64_t>();
  parallel_for(x.size(0), 4 * kGrain / size + 1, [&](int64_t begin, int64_t end) {
    const Scratch<Key> positions(size);
    for_each_batch<Key>(x, begin, end, 0, [=, &positions](int64_t first, int64_t rows, Key* keys) {
      for (int64_t row = first; row < first + rows; ++row, keys += size) {
        found[row] = size <= kFew ? position_of_rank(keys, size, ranks[row])
                                  : position_of_rank(keys, positions.data(), size, ranks[row]);
      }
    });
  });
}

void select_rank(Call call) {
  has_narrow_keys(call.input(0)) ? select_in_rows<std::uint32_t>(call)
                                 : select_in_rows<std::uint64_t>(call);
}

/// How the first elements in which two columns differ compare. NaN differs even from itself, and
/// two of those are unordered.
template <class T>
std::partial_ordering compare_columns(Operand x, int64_t first, int64_t second) {
  const T* const a = x.data<T>() + first * x.stride(1);
  const T* const b = x.data<T>() + second * x.stride(1);
  const int64_t step = x.stride(0);
  for (int64_t row = 0, rows = x.size(0); row < rows; ++row) {
    if (a[row * step] == b[row * step]) continue;
    const auto order =
        key_of<std::uint64_t>(a[row * step]) <=> key_of<std::uint64_t>(b[row * step]);
    return order == 0 ? std::partial_ordering::unordered : order;
  }
  return std::partial_ordering::equivalent;
}

void rank_columns(Call call) {
  const Operand x = call.input(0);
  const auto compare = x.dtype() == kWherryInt64     ? compare_columns<int64_t>
                       : x.dtype() == kWherryFloat32 ? compare_columns<float>
                                                     : compare_columns<double>;
  const int64_t count = x.size(1);
  const Scratch<int64_t> order(count);
  std::iota(order.data(), order.data() + count, 0);
  std::stable_sort(order.data(), order.data() + count,
                   [&](int64_t a, int64_t b) { return compare(x, a, b) < 0; });
  int64_t rank = 0;
  for (int64_t i = 0; i < count; ++i) {
    rank += i > 0 && compare(x, order[i - 1], order[i]) != 0;
    call.output().data<int64_t>()[order[i]] = rank;
  }
}

constexpr WherryNamedKernel kKernels[] = {{"sort", kernel<sort>},
                                          {"rank_columns", kernel<rank_columns>},
                                          {"select_rank", kernel<select_rank>}};
WHERRY_REGISTER_KERNELS(kKernels);

}  // namespace
}  // namespace wherry::cpu
