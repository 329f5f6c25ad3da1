#include "wherry/inference.h"

#include "io/file.h"
#include "io/files.h"
#include "io/zip_archive.h"
#include "program/held_tensors.h"
#include "program/interpreter.h"
#include "program/passes.h"
#include "program/rewriting.h"
#include "program/steps.h"
#include "program/stored_graph.h"
#include "program/verifier.h"
#include "tensor/allocation.h"
#include "tensor/check.h"
#include "tensor/primitive.h"
#include "tensor/watcher.h"
#include "wherry/autograd.h"
#include "wherry/files.h"

namespace wherry {

using namespace detail;
using program::Graph;

namespace {

constexpr std::int64_t kZipMarkBytes = 4;

bool is_step(const program::Node& node) {
  return dynamic_cast<const program::Step*>(node.action.get()) != nullptr;
}

/// The part of a program that its results and effects need. Throws if it trains or calls Python.
Graph needed_part(const Program& whole) {
  for_each_node(whole.graph().body, [](const program::Node& node) {
    check<ValueError>(node.kind != program::NodeKind::kAction || is_step(node),
                      "the program has the step '", node.name, "'",
                      node.source.empty() ? "" : " at ", node.source,
                      ", which is no op. Capture the model's forward pass alone, with no py_func.");
  });
  Graph graph = whole.graph();
  remove_dead_code(graph);
  for (const program::ValueInfo& value : graph.values) {
    if (value.role == program::Role::kState) check_state(value);
  }
  return graph;
}

/// For a graph whose tensors nothing else holds. The caller's `OpScope` keeps autocast out.
Program optimized(Graph graph) {
  const NoGradGuard no_grad;
  for (program::ValueInfo& value : graph.values) {
    if (value.tensor.defined()) value.tensor = alias(value.tensor);
    value.requires_grad = false;
  }
  // Sweeping after each pass frees the weights that it has replaced.
  using namespace program;
  for (const auto pass : {remove_identities, lift_writes, fold_constants, form_linear_layers,
                          fold_batch_norms, form_silu, protect_constants, pack_weights}) {
    pass(graph);
    remove_dead_code(graph);
  }
  reuse_buffers(graph);
  for_each_block(graph.body, [](Block& block) {
    for (program::Node& node : block.nodes) node.no_grad = true;
  });
  return Program(std::move(graph));
}

Tree read_tree(const std::string& path, std::optional<Device> device) {
  InputFile file(path);
  check(
      !starts_zip(file.peek(kZipMarkBytes)), "cannot load '", path,
      "': it holds no program. It is a zip archive, as PyTorch's checkpoints and TorchScript are.");
  return load_tree({file.size(), [&](auto buffer) { return file.read(buffer); }}, path,
                   [&](const Tensor& loaded, const std::string& /*saved_from*/) {
                     return device ? loaded.to(*device) : Tensor();
                   });
}

Graph read_graph(const std::string& path, std::optional<Device> device) {
  if (device) device = resolve(*device);
  const Tree tree = read_tree(path, device);
  return naming_file(path, [&] {
    Graph graph = program::decode_graph(tree, device);
    verify(graph);
    return graph;
  });
}

}  // namespace

Program optimize_for_inference(const Program& program) {
  const Unwatched unwatched;
  const OpScope scope("optimize_for_inference");
  Graph graph = needed_part(program);
  copy_held_tensors(graph);
  return optimized(std::move(graph));
}

void save_inference_model(const std::string& path, const Program& program) {
  const Unwatched unwatched;
  const OpScope scope("save_inference_model");
  const Graph graph = needed_part(program);
  for_each_node(graph.body, [](const program::Node& node) {
    check<ValueError>(!is_step(node),
                      "the program has been optimised for this processor. Save the one that it was "
                      "made from, or load it with optimize=False.");
  });
  save(encode_graph(graph), path);
}

Program load_inference_model(const std::string& path, const InferenceOptions& options) {
  const Unwatched unwatched;
  Graph graph = read_graph(path, options.map_location);
  const OpScope scope("load_inference_model");
  if (!options.optimize) return Program(std::move(graph));
  return naming_file(path, [&] { return optimized(std::move(graph)); });
}

}  // namespace wherry
