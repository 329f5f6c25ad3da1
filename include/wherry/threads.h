// The CPU's threads. Their number changes the speed of an op and never its result.
#pragma once

namespace wherry {

/// How many threads an op may use, the caller's included. It starts as WHERRY_NUM_THREADS or
/// OMP_NUM_THREADS, else as the number of processors that affinity and cgroup quota allow.
int get_num_threads();
void set_num_threads(int count);

}  // namespace wherry
