#include "bindings/distributed.h"

#include <pybind11/chrono.h>

#include "autograd/gate.h"
#include "bindings/casters.h"
#include "bindings/interpreter.h"
#include "distributed/communicator.h"
#include "distributed/launchers.h"
#include "wherry/distributed.h"

namespace wherry::bindings {
namespace {

using namespace distributed;
using detail::Timeout;
using Tensors = std::vector<Tensor>;

void run_unlocked(absl::FunctionRef<void()> body) { holds_gil() ? without_gil(body) : body(); }

GroupOptions options_of(bool uses_nccl, std::optional<Timeout> timeout, bool is_local = false) {
  return {uses_nccl ? Backend::kNccl : Backend::kMpi, timeout, is_local};
}

/// Python's `ReduceOp` numbers its members as C++ does.
ReduceOp op_of(int number) { return static_cast<ReduceOp>(number); }

std::vector<py::bytes> exchange_bytes(const ProcessGroup& group, const std::string& name,
                                      const std::vector<py::bytes>& parts, int root) {
  const detail::OpScope scope(name.c_str());
  const std::vector<std::string> taken =
      group.communicator().exchange_bytes({parts.begin(), parts.end()}, root);
  return {taken.begin(), taken.end()};
}

std::vector<Work> batch_send_recv(const ProcessGroup& group,
                                  const std::vector<std::tuple<bool, Tensor, int, int>>& batch) {
  const detail::OpScope scope("batch_isend_irecv");
  std::vector<Transfer> transfers;
  transfers.reserve(batch.size());
  for (const auto& [is_send, tensor, peer, tag] : batch) {
    const auto direction = is_send ? Transfer::Direction::kSend : Transfer::Direction::kRecv;
    transfers.push_back({direction, tensor, peer, tag});
  }
  return group.batch_send_recv(transfers);
}

void bind_group(py::module_& core) {
  using Group = const ProcessGroup&;
  py::class_<ProcessGroup>(core, "NativeGroup")
      .def("rank", &ProcessGroup::rank)
      .def("ranks", &ProcessGroup::ranks)
      .def("new_group",
           [](Group group, const std::vector<int>& ranks, bool uses_nccl,
              std::optional<Timeout> timeout, bool is_local) {
             return group.new_group(ranks, options_of(uses_nccl, timeout, is_local));
           })
      .def("barrier", &ProcessGroup::barrier)
      .def("broadcast", &ProcessGroup::broadcast)
      .def("all_reduce", [](Group group, const Tensor& tensor,
                            int op) { return group.all_reduce(tensor, op_of(op)); })
      .def("reduce", [](Group group, const Tensor& tensor, int dst,
                        int op) { return group.reduce(tensor, dst, op_of(op)); })
      .def("reduce_scatter", [](Group group, const Tensor& output, const Tensors& inputs,
                                int op) { return group.reduce_scatter(output, inputs, op_of(op)); })
      .def("reduce_scatter_tensor",
           [](Group group, const Tensor& output, const Tensor& input, int op) {
             return group.reduce_scatter_tensor(output, input, op_of(op));
           })
      .def("all_gather", &ProcessGroup::all_gather)
      .def("all_gather_into_tensor", &ProcessGroup::all_gather_into_tensor)
      .def("gather", &ProcessGroup::gather)
      .def("scatter", &ProcessGroup::scatter)
      .def("all_to_all", &ProcessGroup::all_to_all)
      .def("all_to_all_single", &ProcessGroup::all_to_all_single)
      .def("send", &ProcessGroup::send)
      .def("recv", &ProcessGroup::recv)
      .def("batch_send_recv", batch_send_recv)
      .def("exchange_bytes", exchange_bytes);
}

}  // namespace

void bind_distributed(PyObject* module) {
  py::module_ core = module_of(module);
  detail::wait_hooks() = {run_unlocked, check_signals};
  py::class_<Work>(core, "NativeWork")
      .def("wait", &Work::wait)
      .def("wait_for", &Work::wait_for)
      .def("is_completed", &Work::is_completed)
      .def("source_rank", &Work::source_rank);
  bind_group(core);
  core.def("is_mpi_available", is_mpi_available, "Whether Open MPI can be loaded.");
  core.def("is_nccl_available", is_nccl_available, "Whether NCCL can be loaded.");
  core.def("mpi_loading_failure", detail::mpi::loading_failure);
  core.def("init_process_group", [](bool uses_nccl, std::optional<Timeout> timeout,
                                    std::optional<int> rank, std::optional<int> size) {
    return detail::join_world(options_of(uses_nccl, timeout), {"its arguments", rank, size});
  });
}

}  // namespace wherry::bindings
