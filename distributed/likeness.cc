#include "distributed/likeness.h"

#include <algorithm>
#include <string>
#include <vector>

#include "absl/strings/str_split.h"
#include "tensor/allocation.h"
#include "tensor/check.h"

namespace wherry::detail {
namespace {

std::string kind_of(const Tensor& tensor) {
  const Shape strides = layout_like(tensor).strides;
  const bool is_plain =
      same_strides(tensor.shape(), strides, contiguous_layout(tensor.shape()).strides);
  const Device kind = tensor.device().type();
  const std::string place = kind == kCPU ? "" : kind == kCUDA ? " on a GPU" : join({" on ", kind});
  return join({tensor.dtype(), " of shape ", tensor.shape(),
               is_plain ? "" : join({" with the strides ", strides}), place,
               tensor.requires_grad() ? " with requires_grad" : ""});
}

}  // namespace

void check_alike(const distributed::ProcessGroup& group, const StateDict& tensors,
                 std::string_view role) {
  std::string own;
  for (const auto& [name, tensor] : tensors) own += name + '\0' + kind_of(tensor) + '\0';
  const std::vector<std::string> all = group.all_gather_bytes(own);
  // Names and kinds in turn, and an empty string last.
  const std::vector<std::string> first = absl::StrSplit(all[0], '\0');
  for (int rank = 1; rank < group.size(); ++rank) {
    const std::vector<std::string> other = absl::StrSplit(all[rank], '\0');
    for (std::size_t at = 1; at < std::max(first.size(), other.size()); at += 2) {
      if (at < std::min(first.size(), other.size()) && first[at] == other[at]) continue;
      const auto told = [&](const std::vector<std::string>& words) {
        return at < words.size() ? join({words[at - 1], ", ", words[at]}) : "nothing more";
      };
      fail("the ranks' models differ. As ", role, " ", at / 2, ", rank ", group.ranks()[0], " has ",
           told(first), ", but rank ", group.ranks()[rank], " has ", told(other),
           ". Build the same model on every rank.");
    }
  }
}

}  // namespace wherry::detail
