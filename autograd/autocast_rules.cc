#include "autograd/autocast_rules.h"

#include <array>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_split.h"
#include "autograd/custom_op.h"
#include "tensor/check.h"

namespace wherry::detail {
namespace {

using enum Cast;

struct Rule {
  std::array<Cast, 2> casts;  ///< On the CPU, and on any other device.
  const char* ops;            ///< A name stands for all its overloads.
};

// These follow PyTorch, whose two devices differ.
constexpr Rule kRules[] = {
    {{kHalf, kHalf},
     "addbmm addmm baddbmm bmm chain_matmul conv1d conv2d conv3d conv_transpose1d "
     "conv_transpose2d conv_transpose3d conv_transpose_to einsum inner linalg_multi_dot "
     "linalg_vecdot linear matmul mm multi_head_attention_forward prelu recurrent recurrent_cell "
     "scaled_dot_product_attention tensordot"},
    {{kNone, kHalf}, "addmv addr mv"},
    {{kFloat32, kFloat32},
     "binary_cross_entropy_with_logits cdist cosine_embedding_loss ctc_loss hinge_embedding_loss "
     "huber_loss kl_div l1_loss margin_ranking_loss mse_loss multi_margin_loss "
     "multilabel_margin_loss nll_loss poisson_nll_loss prod smooth_l1_loss soft_margin_loss "
     "triplet_margin_loss"},
    {{kFloat32ButFirst, kFloat32ButFirst}, "cross_entropy"},
    {{kNone, kFloat32},
     "acos asin cosh cosine_similarity cumprod cumsum dist erfinv exp expm1 gaussian_nll_loss "
     "group_norm gumbel_softmax interpolate layer_norm log log10 log1p log2 log_softmax "
     "logsumexp multilabel_soft_margin_loss norm normalize pairwise_distance pdist pow "
     "reciprocal renorm rms_norm rsqrt sinh softmax softmin softplus square sum tan"},
    {{kFloat32, kNone},
     "adaptive_avg_pool3d adaptive_max_pool3d adaptive_max_pool3d_with_indices avg_pool3d "
     "cholesky cholesky_inverse cholesky_solve geqrf inverse linalg_cholesky linalg_cholesky_ex "
     "linalg_cond linalg_eig linalg_eigh linalg_eigvals linalg_eigvalsh "
     "linalg_householder_product linalg_inv linalg_inv_ex linalg_lstsq linalg_matrix_rank "
     "linalg_qr linalg_solve linalg_svd linalg_svdvals linalg_tensorinv linalg_tensorsolve "
     "lp_pool3d lu_solve max_pool3d max_unpool1d max_unpool2d max_unpool3d nanquantile orgqr "
     "ormqr pinverse polar qr quantile svd trace triangular_solve view_as_complex"},
    {{kFloat32, kRefused}, "binary_cross_entropy"},
    {{kFloat32, kWidest}, "grid_sample"},
    {{kNone, kWidest}, "addcdiv addcmul atan2 bilinear cross dot index_put scatter_add"},
    {{kWidest, kNone}, "index_copy"},
};

auto rules_by_op() {
  absl::flat_hash_map<std::string_view, const Rule*> by_name;
  for (const Rule& rule : kRules) {
    for (const absl::string_view name : absl::StrSplit(rule.ops, ' ')) {
      by_name[{name.data(), name.size()}] = &rule;
    }
  }
  absl::flat_hash_map<const Op*, const Rule*> by_op;
  for (const Op* op : all_ops()) {
    const auto found = by_name.find(display_name(op->name));
    if (found != by_name.end()) by_op[op] = found->second;
  }
  return by_op;
}

}  // namespace

Cast cast_for(const Op& op, DeviceType device) {
  if (const CustomOpRecord* const custom = as_custom(op)) {
    constexpr Cast kByRule[] = {kNone, kHalf, kFloat32};
    return kByRule[static_cast<int>(custom->autocast)];
  }
  static const auto rules = rules_by_op();
  const auto found = rules.find(&op);
  return found == rules.end() ? kNone : found->second->casts[device == DeviceType::kCpu ? 0 : 1];
}

}  // namespace wherry::detail
