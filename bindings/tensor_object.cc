#include "bindings/tensor_object.h"

#include <structmember.h>

#include <new>
#include <utility>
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

/// If C++ still holds the tensor, makes the tensor own an object that would be missed.
bool outlive_python(PyObject* self) {
  TensorImpl& impl = object_at(self).tensor.impl();
  if (impl.is_unique() || !has_state_of_its_own(self)) return false;
  Py_SET_REFCNT(self, 1);
  impl.hand_back = [](void* kept) noexcept { drop_from_any_thread(static_cast<PyObject*>(kept)); };
  impl.release();
  return true;
}

/// Empties the `__slots__` that subclasses added.
void clear_slots(PyObject* self) {
  for (PyTypeObject* type = Py_TYPE(self); type != tensor_type; type = type->tp_base) {
    for (const PyMemberDef* slot = type->tp_members; slot && slot->name != nullptr; ++slot) {
      if (slot->type != T_OBJECT_EX) continue;
      auto** const field =
          reinterpret_cast<PyObject**>(reinterpret_cast<char*>(self) + slot->offset);
      // A tuple's death is put off when the stack is deep, so a long chain of tensors is safe.
      const Owned holder(*field != nullptr ? PyTuple_Pack(1, *field) : nullptr);
      Py_CLEAR(*field);
    }
  }
}

/// The object that dies when one holder lets go of `tensor`, if there is one.
PyObject* dependent_object(const TensorImpl* tensor) {
  const bool dies = tensor != nullptr && tensor->is_unique() && tensor->hand_back != nullptr;
  return dies ? static_cast<PyObject*>(tensor->object) : nullptr;
}

/// Visits the Python objects that would die with `tensor`, which has one owner.
int visit_owned(const TensorImpl& tensor, visitproc visit, void* arg) {
  detail::Accumulator* const accumulator = detail::Accumulator::find(tensor);
  for (const TensorImpl* const held : std::initializer_list<const TensorImpl*>{
           tensor.root.get(), accumulator != nullptr ? accumulator->peek_grad() : nullptr}) {
    PyObject* const object = dependent_object(held);
    Py_VISIT(object);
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
  // What Python gives a subclass would call `__del__` and empty the slots of an object that lives
  // on.
  type->tp_dealloc = deallocate_tensor;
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
  if (outlive_python(self)) return;
  if (Py_TYPE(self)->tp_finalize != nullptr) {
    // `__del__` may hand the object to Python or to C++.
    if (PyObject_CallFinalizerFromDealloc(self) < 0 || outlive_python(self)) return;
  }
  PyObject_GC_UnTrack(self);
  TensorObject& object = object_at(self);
  object.tensor.impl().object = nullptr;
  if (object.weak_references != nullptr) PyObject_ClearWeakRefs(self);
  clear_slots(self);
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
