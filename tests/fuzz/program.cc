// Program files. One that loads is also printed, run, optimised and run again.
//
// A sound program may loop for ever or ask for any amount of work and memory. So a run has a
// budget, and an allocation past the sanitizer's cap fails as it does when memory runs out.
#include <algorithm>
#include <cstdlib>
#include <new>
#include <optional>

#include "program/interpreter.h"
#include "tensor/watcher.h"
#include "tests/fuzz/harness.h"
#include "tests/fuzz/headers.h"
#include "wherry/wherry.h"

namespace wherry::fuzz {
namespace {

using namespace detail;

constexpr std::int64_t kMostElements = 1 << 14;
constexpr int kMostSteps = 2000;

struct OverBudget : std::exception {};

void expect_small(const Shape& shape) {
  double elements = 1;
  for (const std::int64_t size : shape) elements *= std::max(static_cast<double>(size), 1.0);
  if (elements > kMostElements) throw OverBudget();
}

/// The interceptor sees what an op is given, and the watcher each kernel and each turn of a loop.
class Budget final : Interceptor, Watcher {
 public:
  Budget() { watcher = this; }
  ~Budget() override { watcher = nullptr; }

 private:
  Value intercept(const Op& op, std::span<const Value> arguments) override {
    const Value result = proceed(op, arguments);
    for (const Tensor& tensor : program::tensors_in(result)) spend(tensor);
    return result;
  }

  void spend(const Tensor& tensor) {
    if (++steps_ > kMostSteps) throw OverBudget();
    if (tensor.defined()) expect_small(tensor.shape());
  }

  void host_reads(const Tensor& tensor) override { spend(tensor); }
  void kernel_writes(const Tensor& tensor) override { spend(tensor); }
  void overwrites(const Tensor& /*tensor*/) override {}
  void draws(const Generator& /*generator*/) override {}
  void runs_backward() override {}
  void brought_in(const Tensor& /*tensor*/) override {}
  void applied(std::string_view /*function*/, std::span<const Tensor> /*inputs*/,
               std::span<const Tensor> /*computed*/,
               std::span<const Tensor> /*returned*/) override {}
  void interceptors_changed() override {}

  int steps_ = 0;
};

/// On ones, with the shapes of the capture.
void run(const Program& loaded) {
  to_string(loaded);
  const program::Graph& graph = loaded.graph();
  for (const program::ValueInfo& value : graph.values) {
    if (value.role != program::Role::kResult) expect_small(value.shape);
  }
  std::vector<Tensor> inputs;
  for (const program::Input& input : graph.inputs) {
    const program::ValueInfo& value = graph.values[input.value];
    inputs.push_back(ones(value.shape, {.dtype = value.dtype}));
  }
  manual_seed(0);
  // `Program::run` would take the watcher for a capture's.
  const program::Interpreter interpreter(graph);
  Budget budget;
  interpreter.run(inputs);
}

/// Whether the work ended within its budget, with a result or a refusal.
template <class Work>
bool is_affordable(const Work& work) {
  try {
    work();
  } catch (const OverBudget&) {
    return false;
  } catch (const std::bad_alloc&) {
    return false;
  } catch (const OutOfMemoryError&) {
    return false;
  } catch (const Error&) {
    return true;
  }
  return true;
}

}  // namespace

void try_input(std::string_view input) {
  const MemoryFile file(file_of(input));
  std::optional<Program> plain;
  const auto load = [&](bool optimize) {
    return load_inference_model(file.path(), {.map_location = kCPU, .optimize = optimize});
  };
  expect(is_affordable([&] { plain = load(false); }), "reading a small file took too much memory");
  if (plain && is_affordable([&] { run(*plain); })) is_affordable([&] { run(load(true)); });
}

}  // namespace wherry::fuzz

// The sanitizer's own would abort where these throw.
void* operator new(std::size_t size) {
  void* const memory = std::malloc(size);
  return memory != nullptr ? memory : throw std::bad_alloc();
}
void* operator new(std::size_t size, std::align_val_t alignment) {
  void* memory = nullptr;
  const int failure = posix_memalign(&memory, static_cast<std::size_t>(alignment), size);
  return failure == 0 ? memory : throw std::bad_alloc();
}
void* operator new[](std::size_t size) { return operator new(size); }
