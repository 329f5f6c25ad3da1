// Intrusive reference counting: half the size of shared_ptr, and no second allocation.
#pragma once

#include <atomic>
#include <utility>

namespace wherry::detail {

/// The base of shared objects. One is born with a count of 1, which `Ref::adopt` takes over.
class Counted {
 public:
  Counted() = default;
  Counted(const Counted&) = delete;
  Counted& operator=(const Counted&) = delete;

  void retain() { count_.fetch_add(1, std::memory_order_relaxed); }
  void release() noexcept {
    // A sole owner races with nobody, and can skip the locked instruction.
    if (is_unique() || count_.fetch_sub(1, std::memory_order_acq_rel) == 1) destroy();
  }
  bool is_unique() const { return count_.load(std::memory_order_acquire) == 1; }

 protected:
  virtual ~Counted() = default;
  virtual void destroy() noexcept;
  /// For a `destroy` that finds the object a new owner.
  void revive() { count_.store(1, std::memory_order_relaxed); }

 private:
  std::atomic<int> count_ = 1;
};

/// An owning pointer to a Counted. It can be copied and destroyed where T is incomplete.
template <class T>
class Ref {
 public:
  Ref() = default;
  Ref(const Ref& other) : object_(other.object_) {
    if (object_ != nullptr) object_->retain();
  }
  Ref(Ref&& other) noexcept : object_(std::exchange(other.object_, nullptr)) {}
  Ref& operator=(Ref other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }
  ~Ref() {
    if (object_ != nullptr) object_->release();
  }

  static Ref adopt(T* object) {
    Ref result;
    result.object_ = object;
    return result;
  }
  static Ref share(T* object) {
    object->retain();
    return adopt(object);
  }

  /// Gives up the reference without dropping it.
  T* leak() { return static_cast<T*>(std::exchange(object_, nullptr)); }

  T* get() const { return static_cast<T*>(object_); }
  T* operator->() const { return get(); }
  T& operator*() const { return *get(); }
  explicit operator bool() const { return object_ != nullptr; }
  bool operator==(const Ref&) const = default;

 private:
  Counted* object_ = nullptr;
};

}  // namespace wherry::detail
