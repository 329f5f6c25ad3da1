// The `attention` and `attention_backward` kernels. T is the wide type.
#include "cpu/vector/attention_one_query.h"
#include "cpu/vector/attention_scores.h"
#include "cpu/workload.h"

namespace wherry::cpu::WHERRY_TARGET {
namespace {

// How many products over all the scores each pass takes. Apart, the two halves of backward each
// compute the probabilities and their gradients for themselves.
constexpr int kForwardProducts = 2;
constexpr int kBackwardProducts = 5;
constexpr int kBackwardProductsApart = 7;

template <class T>
using PerQuery = std::array<T, kQueryBlock>;

/// Every `count`th block, from the one at `index`. Dealing blocks out keeps causal parts even.
struct Share {
  int64_t index;
  int64_t count;

  bool has(int64_t block) const { return block % count == index; }
  bool is_empty() const { return index >= count; }
};

constexpr Share kAllBlocks = {0, 1};
constexpr Share kNoBlocks = {1, 1};

/// For jobs of `heads` heads each.
template <class T>
Workload workload_of(const Attention& attention, int products, int64_t heads = 1) {
  const int64_t widths = attention.key_width() + attention.value_width();
  const int64_t vectors = padded<T>(attention.queries()) / Vector<T>::kLanes;
  return {attention.heads() / heads, static_cast<double>(vectors * widths * products) *
                                         static_cast<double>(attention.keys() * heads) / 2};
}

/// The two parts of the log-sum-exp of each query of a head, one query a row.
template <class T>
Matrix<T> log_sum_exp_of(Operand operand, int64_t head) {
  return {operand.data<T>() + head * operand.size(2) * 2, 2};
}

/// One head's result, with a softmax that is updated as each block of keys arrives.
template <class T>
class HeadForward {
 public:
  using V = Vector<T>;

  HeadForward(Call call, const Attention& attention, int64_t head)
      : attention_(attention),
        result_(StoredMatrix::of(call.output(0), head)),
        log_sum_exp_(log_sum_exp_of<T>(call.output(1), head)),
        scores_(attention, head),
        values_(attention, attention.v, head),
        width_(padded<T>(attention.value_width())),
        space_(kQueryBlock * width_) {}

  void run(Share share) {
    for (int64_t first = share.index * kQueryBlock; first < attention_.queries();
         first += share.count * kQueryBlock) {
      attend(attention_.query_block(first));
    }
  }

 private:
  Matrix<T> sums() const { return {space_.data(), width_}; }

  void attend(Span queries) {
    scores_.choose_queries(queries);
    maxima_.fill(-kInfinity<T>);
    totals_.fill(0);
    for (Span keys = attention_.key_block(0, queries); keys.count > 0;
         keys = attention_.key_block(keys.first + kKeyBlock, queries)) {
      const Matrix<T> weights = scores_.scores(keys);
      const PerQuery<T> corrections = exponentiate(weights, keys.count);
      if (attention_.drops()) drop(weights, keys);
      if (keys.first > 0) scale_sums(corrections, queries.count);
      multiply_block<T>({queries.count, width_, keys.count, weights.transposed(),
                         values_.from(keys), sums(), keys.first > 0 ? sums() : Matrix<T>()});
    }
    finish(queries);
  }

  /// A query that has kept nothing yet is shifted by 0, since -inf minus -inf is NaN.
  static V shift_for(V maximum) { return where(maximum == -kInfinity<T>, V(0), maximum); }

  /// Turns scores into weights relative to the new maxima. Returns the factors that bring earlier
  /// sums in line with them.
  PerQuery<T> exponentiate(Matrix<T> block, int64_t keys) {
    PerQuery<T> corrections;
    for (int64_t lane = 0; lane < block.row_stride; lane += V::kLanes) {
      const V old_maximum = V::load(&maxima_[lane]);
      V maximum = old_maximum;
      for (int64_t key = 0; key < keys; ++key) maximum = max(maximum, V::load(block.at(key, lane)));
      const V shift = shift_for(maximum);
      V total = 0;
      for (int64_t key = 0; key < keys; ++key) {
        const V weight = (V::load(block.at(key, lane)) - shift).exp();
        weight.store(block.at(key, lane));
        total += weight;
      }
      const V correction = (old_maximum - shift).exp();
      correction.store(&corrections[lane]);
      maximum.store(&maxima_[lane]);
      mul_add(V::load(&totals_[lane]), correction, total).store(&totals_[lane]);
    }
    return corrections;
  }

  void drop(Matrix<T> weights, Span keys) const {
    const T* const factors = scores_.dropout_factors(keys).data;
    for (int64_t at = 0; at < keys.count * weights.row_stride; at += V::kLanes) {
      (V::load(weights.data + at) * V::load(factors + at)).store(weights.data + at);
    }
  }

  void scale_sums(const PerQuery<T>& factors, int64_t queries) const {
    const Matrix<T> rows = sums();
    for (int64_t query = 0; query < queries; ++query) {
      const V factor = factors[query];
      for (T* at = rows.at(query); at != rows.at(query + 1); at += V::kLanes) {
        (V::load(at) * factor).store(at);
      }
    }
  }

  void finish(Span queries) const {
    PerQuery<T> inverses;
    PerQuery<T> shifts;
    PerQuery<T> logarithms;
    for (int64_t lane = 0; lane < queries.count; lane += V::kLanes) {
      const V total = V::load(&totals_[lane]);
      const V divisor = where(total == 0, V(1), total);
      (1 / divisor).store(&inverses[lane]);
      divisor.log().store(&logarithms[lane]);
      shift_for(V::load(&maxima_[lane])).store(&shifts[lane]);
    }
    for (int64_t query = 0; query < queries.count; ++query) {
      *log_sum_exp_.at(queries.first + query, 0) = shifts[query];
      *log_sum_exp_.at(queries.first + query, 1) = logarithms[query];
      // Its weights are all 0, but a value may be infinite.
      if (totals_[query] == 0) std::fill_n(sums().at(query), width_, 0);
    }
    scale_sums(inverses, queries.count);
    narrow<T>(sums(), queries.count, attention_.value_width(), result_.from(queries.first));
  }

  const Attention& attention_;
  StoredMatrix result_;
  Matrix<T> log_sum_exp_;
  HeadScores<T> scores_;
  HeadRows<T> values_;
  int64_t width_;
  Scratch<T> space_;
  PerQuery<T> maxima_ = {};
  PerQuery<T> totals_ = {};
};

/// The rows of a gradient, which start at zero and are summed in the wide type.
template <class T>
class GradientRows {
 public:
  GradientRows(Operand gradient, int64_t head, int64_t rows)
      : gradient_(StoredMatrix::of(gradient, head)),
        width_(gradient.size(3)),
        space_(widened_size<T>(rows, width_)),
        sums_{space_.data(), padded<T>(width_)} {}

  void clear(int64_t rows) const { std::fill(sums_.data, sums_.at(rows), 0); }

  void add_product(Span rows, int64_t depth, Matrix<const T> a, Matrix<const T> b) const {
    const Matrix<T> sums = sums_.from(rows.first);
    multiply_block<T>({rows.count, sums.row_stride, depth, a, b, sums, sums});
  }

  void write(Span rows, int64_t destination_row) const {
    narrow<T>(sums_.from(rows.first), rows.count, width_, gradient_.from(destination_row));
  }

 private:
  StoredMatrix gradient_;
  int64_t width_;
  Scratch<T> space_;
  Matrix<T> sums_;
};

/// The gradients of a share of one head's queries, and what the head adds to those of a share of
/// the keys and values. Each row is summed in the same order whatever the shares are.
template <class T>
class HeadBackward {
 public:
  using V = Vector<T>;

  HeadBackward(Call call, const Attention& attention, int64_t head, const GradientRows<T>& k_grad,
               const GradientRows<T>& v_grad)
      : attention_(attention),
        q_(StoredMatrix::of(attention.q, head)),
        grad_(StoredMatrix::of(call.input(0), head)),
        result_(StoredMatrix::of(call.input(6), head)),
        log_sum_exp_(log_sum_exp_of<T>(call.input(7), head)),
        scores_(attention, head),
        values_(attention, attention.v, head),
        q_grad_(call.output(0), head, kQueryBlock),
        k_grad_(k_grad),
        v_grad_(v_grad),
        block_space_(kScoresPerBlock),
        q_space_(widened_size<T>(kQueryBlock, attention.key_width())),
        grad_space_(widened_size<T>(kQueryBlock, attention.value_width())),
        transposed_space_(widened_size<T>(kQueryBlock, attention.value_width())) {}

  void run(Share query_share, Share key_share) {
    for (int64_t first = 0; first < attention_.queries(); first += kQueryBlock) {
      const bool owns_queries = query_share.has(first / kQueryBlock);
      if (owns_queries || !key_share.is_empty()) {
        propagate(attention_.query_block(first), owns_queries, key_share);
      }
    }
  }

 private:
  void propagate(Span queries, bool owns_queries, Share key_share) {
    const int64_t count = queries.count;
    const int64_t width = attention_.value_width();
    const StoredMatrix stored_grad = grad_.from(queries.first);
    const Matrix<T> q = widen(q_.from(queries.first), count, attention_.key_width(), &q_space_[0]);
    const Matrix<T> grad = widen(stored_grad, count, width, grad_space_.data());
    load_statistics(queries, grad);
    const Matrix<T> transposed_grad =
        widen(stored_grad.transposed(), width, count, transposed_space_.data());
    scores_.choose_queries(queries);
    q_grad_.clear(count);

    for (Span keys = attention_.key_block(0, queries); keys.count > 0;
         keys = attention_.key_block(keys.first + kKeyBlock, queries)) {
      const bool owns_keys = key_share.has(keys.first / kKeyBlock);
      if (!owns_queries && !owns_keys) continue;
      const Matrix<T> weights = scores_.scores(keys);
      const Matrix<T> slopes = {block_space_.data(), weights.row_stride};
      multiply_block<T>(
          {keys.count, slopes.row_stride, width, values_.from(keys), transposed_grad, slopes});
      differentiate_softmax(weights, slopes, keys);
      if (owns_keys) {
        v_grad_.add_product(keys, count, weights, grad);
        k_grad_.add_product(keys, count, slopes, q);
      }
      if (owns_queries) {
        q_grad_.add_product({0, count}, keys.count, slopes.transposed(), scores_.keys().from(keys));
      }
    }
    if (owns_queries) q_grad_.write({0, count}, queries.first);
  }

  /// The mean of a query's slopes under its probabilities is its result times its gradient.
  void load_statistics(Span queries, Matrix<T> grad) {
    const Matrix<T> result = widen(result_.from(queries.first), queries.count,
                                   attention_.value_width(), transposed_space_.data());
    for (int64_t query = 0; query < queries.count; ++query) {
      V dot = 0;
      for (int64_t at = 0; at < result.row_stride; at += V::kLanes) {
        dot = mul_add(V::load(result.at(query, at)), V::load(grad.at(query, at)), dot);
      }
      mean_slopes_[query] = dot.sum_of_lanes();
      shifts_[query] = *log_sum_exp_.at(queries.first + query, 0);
      logarithms_[query] = *log_sum_exp_.at(queries.first + query, 1);
    }
  }

  /// Turns scores into the weights of the values, and the gradients of those weights into the
  /// gradients of the unscaled scores.
  void differentiate_softmax(Matrix<T> weights, Matrix<T> slopes, Span keys) const {
    const T* const factors = attention_.drops() ? scores_.dropout_factors(keys).data : nullptr;
    const V scale = attention_.scale;
    const int64_t lanes = weights.row_stride;
    for (int64_t lane = 0; lane < lanes; lane += V::kLanes) {
      const V shift = V::load(&shifts_[lane]);
      const V logarithm = V::load(&logarithms_[lane]);
      const V mean_slope = V::load(&mean_slopes_[lane]);
      for (int64_t at = lane; at < keys.count * lanes; at += lanes) {
        const V probability = (V::load(weights.data + at) - shift - logarithm).exp();
        const V factor = factors != nullptr ? V::load(factors + at) : V(1);
        const V slope = mul_add(V::load(slopes.data + at), factor, -mean_slope);
        (probability * factor).store(weights.data + at);
        (probability * slope * scale).store(slopes.data + at);
      }
    }
  }

  const Attention& attention_;
  StoredMatrix q_;
  StoredMatrix grad_;
  StoredMatrix result_;
  Matrix<T> log_sum_exp_;
  HeadScores<T> scores_;
  HeadRows<T> values_;
  GradientRows<T> q_grad_;
  const GradientRows<T>& k_grad_;
  const GradientRows<T>& v_grad_;
  Scratch<T> block_space_;
  Scratch<T> q_space_;
  Scratch<T> grad_space_;
  Scratch<T> transposed_space_;
  PerQuery<T> shifts_ = {};
  PerQuery<T> logarithms_ = {};
  PerQuery<T> mean_slopes_ = {};
};

/// For all the heads that share one of the keys and values.
template <class T>
void run_group_backward(Call call, const Attention& attention, int64_t group, Share query_share,
                        Share key_share) {
  const GradientRows<T> k_grad(call.output(1), group, attention.keys());
  const GradientRows<T> v_grad(call.output(2), group, attention.keys());
  k_grad.clear(attention.keys());
  v_grad.clear(attention.keys());
  for (int64_t member = 0; member < attention.group_size(); ++member) {
    HeadBackward<T>(call, attention, group * attention.group_size() + member, k_grad, v_grad)
        .run(query_share, key_share);
  }
  for (int64_t first = 0; first < attention.keys(); first += kKeyBlock) {
    if (!key_share.has(first / kKeyBlock)) continue;
    const Span keys = {first, std::min(attention.keys() - first, kKeyBlock)};
    k_grad.write(keys, first);
    v_grad.write(keys, first);
  }
}

template <class T>
void run_query_by_query(Call call, const Attention& attention) {
  workload_of<T>(attention, 1).run(attention.queries(), [&](int64_t head, int64_t query) {
    switch_stored<T>(attention.q.dtype(), [&]<class Stored>() {
      OneQuery<Stored>(attention, head, query)
          .attend(StoredMatrix::of(call.output(0), head).as<Stored>().at(query),
                  log_sum_exp_of<T>(call.output(1), head).at(query));
    });
  });
}

template <class T>
void run_forward(Call call) {
  const Attention attention = Attention::of(call, 0);
  const bool are_few = attention.queries() <= std::max<int64_t>(Vector<T>::kLanes / 4, 1);
  if (are_few && !attention.is_causal && !attention.drops()) {
    return run_query_by_query<T>(call, attention);
  }
  const Workload workload = workload_of<T>(attention, kForwardProducts);
  const int64_t parts = std::min(workload.shares(), divide_up(attention.queries(), kQueryBlock));
  workload.run(parts, [&](int64_t head, int64_t part) {
    HeadForward<T>(call, attention, head).run({part, parts});
  });
}

/// A group of heads is one task unless that leaves threads idle for longer than it takes to compute
/// the gradients of the queries apart from those of the keys and values.
template <class T>
void run_backward(Call call) {
  const Attention attention = Attention::of(call, 1);
  const Workload workload = workload_of<T>(attention, kBackwardProducts, attention.group_size());
  const int64_t groups = attention.heads() / attention.group_size();
  const bool keeps_groups_whole =
      round_up(groups, workload.threads()) * kBackwardProducts <= groups * kBackwardProductsApart;
  const int64_t shares = workload.shares();
  workload.run(keeps_groups_whole ? 1 : 2 * shares, [&](int64_t group, int64_t part) {
    if (keeps_groups_whole) {
      run_group_backward<T>(call, attention, group, kAllBlocks, kAllBlocks);
    } else if (part % 2 == 0) {
      run_group_backward<T>(call, attention, group, kNoBlocks, {part / 2, shares});
    } else {
      run_group_backward<T>(call, attention, group, {part / 2, shares}, kNoBlocks);
    }
  });
}

void attention(Call call) {
  call.input(0).dtype() == kWherryFloat64 ? run_forward<double>(call) : run_forward<float>(call);
}

void attention_backward(Call call) {
  call.input(0).dtype() == kWherryFloat64 ? run_backward<double>(call) : run_backward<float>(call);
}

constexpr WherryNamedKernel kKernels[] = {{"attention", kernel<attention>},
                                          {"attention_backward", kernel<attention_backward>}};
WHERRY_REGISTER_KERNELS(kKernels);

}  // namespace
}  // namespace wherry::cpu::WHERRY_TARGET
