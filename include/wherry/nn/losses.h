// Loss functions as layers.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <utility>

#include "wherry/losses.h"
#include "wherry/margin_losses.h"
#include "wherry/nn/layer.h"

namespace wherry::nn {

/// The base of layers that compare an input with a target. Hooks see the input alone.
class Loss : public Layer {
 public:
  explicit Loss(std::string reduction = "mean") : reduction(std::move(reduction)) {}

  virtual Tensor forward(const Tensor& input, const Tensor& target) = 0;
  Tensor operator()(const Tensor& input, const Tensor& target);

  std::string reduction;

 private:
  using Layer::forward;
};

/// The same for losses of three tensors.
class TernaryLoss : public Layer {
 public:
  explicit TernaryLoss(std::string reduction = "mean") : reduction(std::move(reduction)) {}

  virtual Tensor forward(const Tensor& first, const Tensor& second, const Tensor& third) = 0;
  Tensor operator()(const Tensor& first, const Tensor& second, const Tensor& third);

  std::string reduction;

 private:
  using Layer::forward;
};

/// `mse_loss` as a layer.
struct MSELoss : Loss {
  using Loss::Loss;
  Tensor forward(const Tensor& input, const Tensor& target) override;
};

/// `nll_loss` as a layer.
struct NLLLoss : Loss {
  explicit NLLLoss(const NllLossOptions& options = {});
  Tensor forward(const Tensor& input, const Tensor& target) override;

  Tensor& weight;  ///< A buffer.
  std::int64_t ignore_index;
};

/// `cross_entropy` as a layer.
struct CrossEntropyLoss : Loss {
  explicit CrossEntropyLoss(const CrossEntropyOptions& options = {});
  Tensor forward(const Tensor& input, const Tensor& target) override;

  Tensor& weight;  ///< A buffer.
  std::int64_t ignore_index;
  double label_smoothing;
};

/// `l1_loss` as a layer.
struct L1Loss : Loss {
  using Loss::Loss;
  Tensor forward(const Tensor& input, const Tensor& target) override;
};

/// `smooth_l1_loss` as a layer.
struct SmoothL1Loss : Loss {
  explicit SmoothL1Loss(std::string reduction = "mean", double beta = 1);
  Tensor forward(const Tensor& input, const Tensor& target) override;

  double beta;
};

/// `huber_loss` as a layer.
struct HuberLoss : Loss {
  explicit HuberLoss(std::string reduction = "mean", double delta = 1);
  Tensor forward(const Tensor& input, const Tensor& target) override;

  double delta;
};

/// `binary_cross_entropy` as a layer.
struct BCELoss : Loss {
  explicit BCELoss(const Tensor& weight = {}, std::string reduction = "mean");
  Tensor forward(const Tensor& input, const Tensor& target) override;

  Tensor& weight;  ///< A buffer.
};

/// The options of `BCEWithLogitsLoss`.
struct BCEWithLogitsLossOptions {
  Tensor weight = {};
  std::string reduction = "mean";
  Tensor pos_weight = {};
};

/// `binary_cross_entropy_with_logits` as a layer.
struct BCEWithLogitsLoss : Loss {
  explicit BCEWithLogitsLoss(const BCEWithLogitsLossOptions& options = {});
  Tensor forward(const Tensor& input, const Tensor& target) override;

  Tensor& weight;      ///< A buffer.
  Tensor& pos_weight;  ///< A buffer.
};

/// `kl_div` as a layer.
struct KLDivLoss : Loss {
  explicit KLDivLoss(std::string reduction = "mean", bool log_target = false);
  Tensor forward(const Tensor& input, const Tensor& target) override;

  bool log_target;
};

/// `poisson_nll_loss` as a layer.
struct PoissonNLLLoss : Loss {
  explicit PoissonNLLLoss(const PoissonNllLossOptions& options = {});
  Tensor forward(const Tensor& input, const Tensor& target) override;

  bool log_input;
  bool full;
  double eps;
};

/// `gaussian_nll_loss` as a layer.
struct GaussianNLLLoss : TernaryLoss {
  explicit GaussianNLLLoss(const GaussianNllLossOptions& options = {});
  Tensor forward(const Tensor& input, const Tensor& target, const Tensor& var) override;

  bool full;
  double eps;
};

/// `margin_ranking_loss` as a layer.
struct MarginRankingLoss : TernaryLoss {
  explicit MarginRankingLoss(double margin = 0, std::string reduction = "mean");
  Tensor forward(const Tensor& input1, const Tensor& input2, const Tensor& target) override;

  double margin;
};

/// `hinge_embedding_loss` as a layer.
struct HingeEmbeddingLoss : Loss {
  explicit HingeEmbeddingLoss(double margin = 1, std::string reduction = "mean");
  Tensor forward(const Tensor& input, const Tensor& target) override;

  double margin;
};

/// `cosine_embedding_loss` as a layer.
struct CosineEmbeddingLoss : TernaryLoss {
  explicit CosineEmbeddingLoss(double margin = 0, std::string reduction = "mean");
  Tensor forward(const Tensor& input1, const Tensor& input2, const Tensor& target) override;

  double margin;
};

/// `soft_margin_loss` as a layer.
struct SoftMarginLoss : Loss {
  using Loss::Loss;
  Tensor forward(const Tensor& input, const Tensor& target) override;
};

/// `multilabel_soft_margin_loss` as a layer.
struct MultiLabelSoftMarginLoss : Loss {
  explicit MultiLabelSoftMarginLoss(const Tensor& weight = {}, std::string reduction = "mean");
  Tensor forward(const Tensor& input, const Tensor& target) override;

  Tensor& weight;  ///< A buffer.
};

/// `multi_margin_loss` as a layer.
struct MultiMarginLoss : Loss {
  explicit MultiMarginLoss(const MultiMarginLossOptions& options = {});
  Tensor forward(const Tensor& input, const Tensor& target) override;

  std::int64_t p;
  double margin;
  Tensor& weight;  ///< A buffer.
};

/// `multilabel_margin_loss` as a layer.
struct MultiLabelMarginLoss : Loss {
  using Loss::Loss;
  Tensor forward(const Tensor& input, const Tensor& target) override;
};

/// `triplet_margin_loss` as a layer.
struct TripletMarginLoss : TernaryLoss {
  explicit TripletMarginLoss(const TripletMarginLossOptions& options = {});
  Tensor forward(const Tensor& anchor, const Tensor& positive, const Tensor& negative) override;

  double margin;
  double p;
  double eps;
  bool swap;
};

/// `triplet_margin_with_distance_loss` as a layer.
struct TripletMarginWithDistanceLoss : TernaryLoss {
  explicit TripletMarginWithDistanceLoss(const TripletMarginWithDistanceLossOptions& options = {});
  Tensor forward(const Tensor& anchor, const Tensor& positive, const Tensor& negative) override;

  std::function<Tensor(const Tensor&, const Tensor&)> distance_function;
  double margin;
  bool swap;
};

/// `ctc_loss` as a layer.
class CTCLoss : public Layer {
 public:
  explicit CTCLoss(CtcLossOptions options = {}) : options(std::move(options)) {}

  virtual Tensor forward(const Tensor& log_probs, const Tensor& targets,
                         const Tensor& input_lengths, const Tensor& target_lengths);
  Tensor operator()(const Tensor& log_probs, const Tensor& targets, const Tensor& input_lengths,
                    const Tensor& target_lengths);

  CtcLossOptions options;

 private:
  using Layer::forward;
};

}  // namespace wherry::nn
