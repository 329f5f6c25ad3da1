#include "io/pytorch_archive.h"

#include <algorithm>
#include <map>

#include "io/pickle.h"
#include "tensor/allocation.h"
#include "tensor/check.h"
#include "wherry/complex.h"

namespace wherry::detail {
namespace {

/// In the order of Dtype.
constexpr const char* kStorageTypes[] = {"Bool",  "Byte",   "Char",         "Short",
                                         "Int",   "Long",   "Half",         "BFloat16",
                                         "Float", "Double", "ComplexFloat", "ComplexDouble"};
static_assert(std::size(kStorageTypes) == kDtypeCount);

/// No tensor is this long, and a stride below it can be turned into bytes with no overflow.
constexpr int64_t kMaxSpan = int64_t{1} << 58;

/// PyTorch can put off a negation or a conjugation.
Tensor resolved(Tensor tensor, const Tree& marks) {
  if (marks.find("neg") != nullptr) tensor = tensor.neg();
  return marks.find("conj") != nullptr ? conj(tensor) : tensor;
}

Tree rebuild_tensor(const Tree& arguments) {
  const Layout layout = {arguments[2].to_shape(), arguments[3].to_shape(),
                         arguments[1].to_integer()};
  const Tensor& storage = arguments[0].to_tensor();
  Tensor tensor = view_of_storage(storage, layout);
  if (arguments.to_list().size() > 6) {
    // An expanded tensor can claim any size.
    tensor = tensor.numel() > storage.numel()
                 ? view_of_storage(resolved(storage, arguments[6]), layout)
                 : resolved(tensor, arguments[6]);
  }
  return tensor.requires_grad_(arguments[4].to_bool());
}

Tree rebuild_parameter(const Tree& arguments) {
  return Tree::tagged("Parameter",
                      alias(arguments[0].to_tensor()).requires_grad_(arguments[1].to_bool()));
}

Tree make_device(const Tree& arguments) {
  const std::string& type = arguments[0].to_string();
  return Device(arguments.to_list().size() > 1 ? join({type, ":", arguments[1].to_integer()})
                                               : type);
}

Tree make_ordered_dict(const Tree& arguments) {
  check(arguments.to_list().empty(), "it is from Python 2, so only Python's `load` reads it");
  return StateDict();
}

Tree make_size(const Tree& arguments) { return arguments[0].to_shape(); }

/// Only its keys and counts are copied, so calls of calls cannot nest without bound.
Tree make_counter(const Tree& arguments) {
  Tree::Dict counts;
  for (const auto& [key, count] : arguments[0].to_dict()) {
    counts.emplace_back(key.kind() == Tree::Kind::kString ? key : Tree(key.to_integer()),
                        count.to_integer());
  }
  return Tree::tagged("Counter", std::move(counts));
}

/// All that a file may call.
constexpr std::pair<std::string_view, Tree (*)(const Tree&)> kFunctions[] = {
    {"collections.Counter", make_counter},
    {"collections.OrderedDict", make_ordered_dict},
    {"torch.Size", make_size},
    {"torch._utils._rebuild_parameter", rebuild_parameter},
    {"torch._utils._rebuild_tensor_v2", rebuild_tensor},
    {"torch.device", make_device},
};

Tree find_global(const std::string& name) {
  for (int at = 0; at < kDtypeCount; ++at) {
    const auto dtype = static_cast<Dtype>(at);
    if (name == join({"torch.", dtype}) || name == join({"torch.", kStorageTypes[at], "Storage"})) {
      return dtype;
    }
  }
  for (const auto& function : kFunctions) {
    if (name == function.first) return Tree::tagged("global", name);
  }
  fail("it is a PyTorch file that names ", name, ", and C++ reads only tensors and plain values. ",
       "Load it in Python, and save what you need as safetensors.");
}

Tree call(const Tree& function, const Tree& arguments) {
  for (const auto& [name, body] : kFunctions) {
    if (function.tag() == "global" && function.to_string() == name) return body(arguments);
  }
  fail("its pickle calls what is no function");
}

Tensor read_storage(const ZipArchive& archive, const std::string& key, Dtype dtype, int64_t count) {
  const std::string_view bytes = archive.read("data/" + key);
  check(std::ssize(bytes) % element_size(dtype) == 0 &&
            std::ssize(bytes) / element_size(dtype) == count,
        "its storage '", key, "' has ", bytes.size(), " bytes for ", count, " elements of ", dtype);
  Tensor storage = allocate(Shape{count}, dtype, kCPU);
  char* const elements = static_cast<char*>(storage.data_ptr());
  if (dtype == kBool) {
    std::transform(bytes.begin(), bytes.end(), elements, [](char byte) { return byte != 0; });
  } else {
    std::copy(bytes.begin(), bytes.end(), elements);
  }
  return storage;
}

}  // namespace

Tensor view_of_storage(const Tensor& storage, Layout layout) {
  check(storage.dim() == 1 && storage.is_contiguous(), "a storage is not flat");
  const bool is_empty = checked_numel(layout.shape) == 0;
  bool fits = layout.strides.size() == layout.shape.size() && layout.offset >= 0;
  int64_t last = layout.offset;
  for (int64_t dim = 0; fits && dim < layout.shape.size(); ++dim) {
    const int64_t stride = layout.strides[dim];
    const int64_t size = std::max<int64_t>(layout.shape[dim], 1);
    fits = stride >= 0 && stride <= kMaxSpan / size && last <= kMaxSpan;
    if (fits) last += (size - 1) * stride;
  }
  check(fits && (is_empty || last < storage.numel()), "a tensor of shape ", layout.shape,
        ", strides ", layout.strides, " and offset ", layout.offset,
        " does not fit its storage of ", storage.numel(), " elements");
  layout.offset = storage.storage_offset() + std::min(layout.offset, storage.numel());
  return alias(storage, layout);
}

Tree read_pytorch_archive(const ZipArchive& archive, const Place& place) {
  check(!archive.has("constants.pkl"), "it is a TorchScript program. Save its state dict.");
  check(!archive.has("byteorder") || archive.read("byteorder") == "little", "it is big-endian");
  std::map<std::string, Tensor> storages;
  // An id is ("storage", type, key, device, number of elements).
  const auto find_storage = [&](const Tree& id) -> Tree {
    const std::string& key = id[2].to_string();
    Tensor& storage = storages[key];
    if (!storage.defined()) {
      const Tensor loaded = read_storage(archive, key, id[1].to_dtype(), id[4].to_integer());
      storage = put_in_place(loaded, id[3].to_string(), place);
    }
    return storage;
  };
  return read_pickle(archive.read("data.pkl"), {find_global, call, find_storage});
}

}  // namespace wherry::detail
