// Attention for one query at a time, as in a step of decoding against a cache of keys and values.
//
// The blocks of the general kernel give each query a lane, so with few of them most would idle.
// Here the lanes lie along the rows, which are read once, in place.
#pragma once

#include <cmath>

#include "cpu/vector/attention_scores.h"
#include "cpu/vector/rows.h"

namespace wherry::cpu::WHERRY_TARGET {

template <class Stored, class T = Wide<Stored>, class V = Vector<T>>
class OneQuery {
 public:
  OneQuery(const Attention& attention, int64_t head, int64_t query)
      : attention_(attention),
        head_(head),
        query_(query),
        weights_(attention.keys()),
        row_(padded<T>(std::max(attention.key_width(), attention.value_width()))) {}

  [[gnu::flatten]] void attend(Stored* result, T* log_sum_exp) const {
    score();
    if (attention_.mask.present()) apply_mask();
    const int64_t keys = attention_.keys();
    V maxima = -kInfinity<T>;
    for_each_vector<T>(keys, [&](int64_t i, int64_t lanes) {
      const V scores = V::load(&weights_[i], lanes).padded(lanes, -kInfinity<T>);
      maxima = where(scores > maxima, scores, maxima);
    });
    const T shift = maxima.max_of_lanes() == -kInfinity<T> ? 0 : maxima.max_of_lanes();
    const T total = sum_over<T>(keys, [&](int64_t i, int64_t lanes) {
      const V weights = (V::load(&weights_[i], lanes) - shift).exp();
      weights.store(&weights_[i], lanes);
      return weights;
    });
    const T divisor = total == 0 ? 1 : total;
    log_sum_exp[0] = shift;
    log_sum_exp[1] = std::log(divisor);

    std::fill_n(row_.data(), padded<T>(attention_.value_width()), 0);
    if (total != 0) add_values();
    for_each_vector<T>(attention_.value_width(), [&](int64_t i, int64_t lanes) {
      (V::load(&row_[i]) / divisor).store(result + i, lanes);
    });
  }

 private:
  Matrix<Stored> rows_of(Operand shared) const {
    return StoredMatrix::of(shared, head_ / attention_.group_size()).template as<Stored>();
  }

  void score() const {
    const int64_t width = attention_.key_width();
    const Stored* const query =
        StoredMatrix::of(attention_.q, head_).template as<Stored>().at(query_);
    T* const scaled = row_.data();
    for_each_vector<T>(width, [&](int64_t i, int64_t lanes) {
      (V::load(query + i, lanes) * attention_.scale).padded(lanes, 0).store(scaled + i);
    });
    const Matrix<Stored> keys = rows_of(attention_.k);
    for (int64_t key = 0, count = attention_.keys(); key < count; ++key) {
      V dot = 0;
      for_each_vector<T>(width, [&](int64_t i, int64_t lanes) {
        dot = mul_add(V::load(keys.at(key) + i, lanes), V::load(scaled + i), dot);
      });
      weights_[key] = dot.sum_of_lanes();
    }
  }

  void apply_mask() const {
    const StoredMatrix mask = StoredMatrix::of(attention_.mask, head_);
    for (int64_t key = 0; key < attention_.keys(); ++key) {
      const T addend = mask.dtype != kWherryBool
                           ? static_cast<T>(*mask.as<Stored>().at(query_, key))
                       : *mask.as<std::uint8_t>().at(query_, key) != 0 ? 0
                                                                       : -kInfinity<T>;
      weights_[key] = addend == -kInfinity<T> ? addend : weights_[key] + addend;
    }
  }

  void add_values() const {
    const Matrix<Stored> values = rows_of(attention_.v);
    const int64_t width = attention_.value_width();
    T* const sums = row_.data();
    for (int64_t key = 0, count = attention_.keys(); key < count; ++key) {
      const V weight = weights_[key];
      for_each_vector<T>(width, [&](int64_t i, int64_t lanes) {
        mul_add(V::load(values.at(key) + i, lanes), weight, V::load(sums + i)).store(sums + i);
      });
    }
  }

  const Attention& attention_;
  int64_t head_;
  int64_t query_;
  Scratch<T> weights_;
  Scratch<T> row_;  ///< The scaled query, and later the sum of the values.
};

}  // namespace wherry::cpu::WHERRY_TARGET
