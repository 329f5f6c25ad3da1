// The library that holds LAPACK, which is loaded when it is first needed.
#pragma once

namespace wherry::cpu::lapack {

/// The address of a Fortran routine such as "dpotrf". Throws, saying what to install, if there is
/// no library.
void* find_routine(const char* name);

/// OpenBLAS has buffers for a fixed number of callers.
constexpr int kMostCallers = 48;

/// Held around any use of the library, by the thread that shares out the work. `fork` and `exit`
/// wait for it: a child would inherit OpenBLAS's locks taken, and exit unmaps its buffers.
class InUse {
 public:
  /// `callers` is how many threads will share the work. Throws if there is no memory for them.
  explicit InUse(int callers);
  ~InUse();
  InUse(const InUse&) = delete;
  InUse& operator=(const InUse&) = delete;

 private:
  int callers_;
};

}  // namespace wherry::cpu::lapack
