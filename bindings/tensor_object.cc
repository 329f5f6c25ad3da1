#include "bindings/tensor_object.h"

#include <new>
#include <vector>

#include "autograd/node.h"
#include "bindings/callbacks.h"

namespace wherry::bindings {
namespace {

using detail::Node;
using detail::TensorImpl;

TensorObject& object_at(PyObject* self) { return *reinterpret_cast<TensorObject*>(self); }

bool has_state_of_its_own(PyObject* self) {
  const TensorObject& object = object_at(self);
  return !Py_IS_TYPE(self, tensor_type) || object.weak_references != nullptr ||
         (object.dict != nullptr && PyDict_GET_SIZE(object.dict) > 0);
}

/// Visits the Python objects that would die with `tensor`, which has one owner.
int visit_owned(const TensorImpl& tensor, visitproc visit, void* arg) {
  detail::Accumulator* const accumulator = detail::Accumulator::find(tensor);
  if (accumulator != nullptr) {
    const TensorImpl* const grad = accumulator->peek_grad();
    if (grad != nullptr && grad->is_unique() && grad->hand_back != nullptr) {
      Py_VISIT(static_cast<PyObject*>(grad->object));
    }
  }
  if (!Callback::any_exist()) return 0;

  std::vector<Node*> pending = {accumulator, tensor.edge.node.get()};
  while (!pending.empty()) {
    Node* const node = pending.back();
    pending.pop_back();
    if (node == nullptr || !node->is_unique()) continue;
    for (PyObject* const callback : callbacks_of(*node)) Py_VISIT(callback);
    for (const detail::Edge& edge : node->inputs) pending.push_back(edge.node.get());
  }
  return 0;
}

}  // namespace

PyTypeObject* tensor_type = nullptr;

PyObject* wrap_as(PyTypeObject* type, Tensor tensor) {
  PyObject* const self = checked(type->tp_alloc(type, 0));
  tensor.impl().object = self;
  new (&object_at(self).tensor) Tensor(std::move(tensor));
  return self;
}

PyObject* wrap(Tensor tensor) {
  if (!tensor.defined()) Py_RETURN_NONE;
  TensorImpl& impl = tensor.impl();
  if (impl.object == nullptr) return wrap_as(tensor_type, std::move(tensor));
  auto* const self = static_cast<PyObject*>(impl.object);
  if (impl.hand_back == nullptr) return Py_NewRef(self);
  // The two swap references: the caller gets the tensor's, and the object gets this handle's.
  impl.hand_back = nullptr;
  ref_of(tensor).leak();
  return self;
}

void deallocate_tensor(PyObject* self) {
  TensorObject& object = object_at(self);
  TensorImpl& impl = object.tensor.impl();
  if (!impl.is_unique() && has_state_of_its_own(self)) {
    Py_SET_REFCNT(self, 1);
    impl.hand_back = [](void* kept) noexcept {
      drop_from_any_thread(static_cast<PyObject*>(kept));
    };
    impl.release();
    return;
  }
  PyObject_GC_UnTrack(self);
  impl.object = nullptr;
  if (object.weak_references != nullptr) PyObject_ClearWeakRefs(self);
  Py_CLEAR(object.dict);
  object.tensor.~Tensor();
  PyTypeObject* const type = Py_TYPE(self);
  type->tp_free(self);
  Py_DECREF(type);
}

int traverse_tensor(PyObject* self, visitproc visit, void* arg) {
  const TensorObject& object = object_at(self);
  if (!object.tensor.defined()) return 0;
  const TensorImpl& impl = object.tensor.impl();
  const bool is_sole_owner = impl.hand_back == nullptr && impl.is_unique();
  // What is not shown counts as reachable, which it is while C++ can bring this object back.
  if (!is_sole_owner && impl.hand_back == nullptr) return 0;
  Py_VISIT(Py_TYPE(self));
  Py_VISIT(object.dict);
  return is_sole_owner ? visit_owned(impl, visit, arg) : 0;
}

int clear_tensor(PyObject* self) {
  TensorObject& object = object_at(self);
  if (object.tensor.impl().is_unique()) Py_CLEAR(object.dict);
  return 0;
}

}  // namespace wherry::bindings
