#include "wherry/optim/optimizer.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "autograd/gate.h"
#include "optim/groups.h"
#include "optim/rules.h"
#include "tensor/check.h"
#include "wherry/autograd.h"
#include "wherry/creation.h"

namespace wherry {

struct detail::OptimizerState {
  struct Entry {
    Tensor parameter;  ///< Keeps the key from being reused.
    State state;
  };
  absl::flat_hash_map<const TensorImpl*, Entry> entries;
};

namespace optim {
namespace {

using namespace detail;

Tree tree_of_state(const State& state, const StateKeys& keys) {
  Tree::Dict entries;
  for (std::size_t i = 0; i < keys.size(); ++i) {
    if (state[i].defined()) entries.emplace_back(keys[i], state[i]);
  }
  return entries;
}

State state_of(const Tree& tree, const StateKeys& keys, const Tensor& parameter) {
  State state;
  for (std::size_t i = 0; i < keys.size(); ++i) {
    const Tree* const saved = keys[i] != nullptr ? tree.find(keys[i]) : nullptr;
    if (saved == nullptr || saved->is_none()) continue;
    const bool is_number = i < kMaxNumbers;
    const Tensor value = is_number && saved->kind() != Tree::Kind::kTensor
                             ? full({}, saved->to_real(), {.dtype = kFloat32, .device = kCPU})
                             : saved->to_tensor();
    if (!is_number) check_saved_buffer(keys[i], value, parameter);
    state[i] = restored_state(value, parameter, is_number);
  }
  return state;
}

template <class Options>
constexpr bool kHasBetas = requires(Options options) {
  options.betas;
};

template <class Options>
double* momentum_of([[maybe_unused]] Options& options) {
  if constexpr (kHasBetas<Options>) return &options.betas.first;
  if constexpr (requires { options.momentum; }) return &options.momentum;
  return nullptr;
}

}  // namespace

std::vector<Tensor> Optimizer::parameters() const {
  detail::fail<NotImplementedError>("this optimizer does not define parameters()");
}

Tensor Optimizer::step(const std::function<Tensor()>& closure) {
  const AutoGradMode recording(true);
  Tensor loss = closure();
  step();
  return loss;
}

template <class Options>
BuiltIn<Options>::BuiltIn(std::vector<Tensor> params, const Options& options)
    : BuiltIn(std::vector<Group>{Group{std::move(params), options}}) {}

template <class Options>
BuiltIn<Options>::BuiltIn(std::vector<Group> groups) : state_(std::make_unique<OptimizerState>()) {
  const OpScope scope(Rule<Options>::kName);
  const auto is_empty = [](const Group& group) { return group.params.empty(); };
  check<ValueError>(!std::all_of(groups.begin(), groups.end(), is_empty),
                    "the optimizer got an empty parameter list");
  for (Group& group : groups) add_param_group(std::move(group));
}

template <class Options>
BuiltIn<Options>::~BuiltIn() = default;

template <class Options>
std::vector<ParamGroup<Options>>& BuiltIn<Options>::param_groups() {
  return groups_;
}

template <class Options>
const std::vector<ParamGroup<Options>>& BuiltIn<Options>::param_groups() const {
  return groups_;
}

template <class Options>
void BuiltIn<Options>::add_param_group(Group group) {
  const OpScope scope(Rule<Options>::kName);
  check_new_options(group.options);
  std::vector<Tensor> all = BuiltIn::parameters();
  all.insert(all.end(), group.params.begin(), group.params.end());
  check_distinct_leaves(all);
  for (const Tensor& parameter : group.params) check_parameter<Options>(parameter);
  groups_.push_back(std::move(group));
}

template <class Options>
void BuiltIn<Options>::step() {
  absl::InlinedVector<Options, 2> options;
  Updates updates;
  for (const Group& group : groups_) {
    for (const Tensor& parameter : group.params) {
      Tensor grad = parameter.grad();
      if (!grad.defined()) continue;
      updates.push_back({parameter, std::move(grad), static_cast<int>(options.size())});
      const auto found = state_->entries.find(&parameter.impl());
      if (found != state_->entries.end()) updates.back().state = found->second.state;
    }
    options.push_back(group.options);
  }
  const auto keep = [&] {
    for (const Update& update : updates) {
      if (update.has_new_state())
        state_->entries[&update.parameter.impl()] = {update.parameter, update.state};
    }
  };
  try {
    take_step<Options>(options, updates);
  } catch (const Error&) {
    keep();
    throw;
  }
  keep();
}

template <class Options>
void BuiltIn<Options>::zero_grad(bool set_to_none) {
  for (const Group& group : groups_) {
    for (const Tensor& parameter : group.params) clear_grad(parameter, set_to_none);
  }
}

template <class Options>
std::vector<Tensor> BuiltIn<Options>::parameters() const {
  std::vector<Tensor> all;
  for (const Group& group : groups_)
    all.insert(all.end(), group.params.begin(), group.params.end());
  return all;
}

template <class Options>
Tree BuiltIn<Options>::state_dict() const {
  Tree::Dict states;
  Tree::List groups;
  std::int64_t position = 0;
  for (const Group& group : groups_) {
    Tree::Dict saved = saved_options(group);
    if (std::same_as<Options, AdamWOptions>) saved.emplace_back("decoupled_weight_decay", true);
    Tree::List positions;
    for (const Tensor& parameter : group.params) {
      const auto found = state_->entries.find(&parameter.impl());
      if (found != state_->entries.end()) {
        states.emplace_back(position, tree_of_state(found->second.state, Rule<Options>::kKeys));
      }
      positions.emplace_back(position++);
    }
    saved.emplace_back("params", std::move(positions));
    groups.emplace_back(std::move(saved));
  }
  return {{"state", std::move(states)}, {"param_groups", std::move(groups)}};
}

template <class Options>
void BuiltIn<Options>::load_state_dict(const Tree& state_dict) {
  const OpScope scope("load_state_dict");
  const Tree::List& saved_groups = state_dict["param_groups"].to_list();
  check<ValueError>(saved_groups.size() == groups_.size(), "there are ", saved_groups.size(),
                    " saved groups, but the optimizer has ", groups_.size());
  std::vector<Group> groups = groups_;
  OptimizerState state;
  for (std::size_t at = 0; at < groups.size(); ++at) {
    const std::vector<Tensor>& params = groups[at].params;
    const Tree::List& positions = saved_groups[at]["params"].to_list();
    read_options(saved_groups[at], groups[at]);
    for (std::size_t i = 0; i < params.size(); ++i) {
      const Tree* const saved = state_dict["state"].find(positions[i].to_integer());
      if (saved == nullptr) continue;
      state.entries[&params[i].impl()] = {params[i],
                                          state_of(*saved, Rule<Options>::kKeys, params[i])};
    }
  }
  // Element by element, so that references to the groups stay valid.
  std::move(groups.begin(), groups.end(), groups_.begin());
  *state_ = std::move(state);
}

template <class Options>
std::vector<LearningRate> BuiltIn<Options>::learning_rates() {
  std::vector<LearningRate> rates;
  rates.reserve(groups_.size());
  for (Group& group : groups_)
    rates.push_back(
        {group.options.lr, group.initial_lr, momentum_of(group.options), kHasBetas<Options>});
  return rates;
}

#define WHERRY_INSTANTIATE(Name) template class BuiltIn<Name##Options>;
WHERRY_FOR_EACH_OPTIMIZER(WHERRY_INSTANTIATE)
#undef WHERRY_INSTANTIATE

}  // namespace optim
}  // namespace wherry
