// Factorisations and triangular solves, one matrix to a thread.
#include <algorithm>
#include <climits>
#include <optional>

#include "cpu/kernel.h"
#include "cpu/lapack.h"
#include "cpu/lapack_library.h"
#include "cpu/pool.h"
#include "formulas/small_matrices.h"
#include "wherry/threads.h"

namespace wherry::cpu {
namespace {

namespace small = formulas::matrices;
using small::Batch;

/// Up to this many rows, plain loops beat a call of OpenBLAS, which takes a lock that all its
/// callers share.
constexpr int64_t kMostSmallRows = 12;

bool is_small_matrix(Operand matrices) {
  return std::max(matrices.size(1), matrices.size(2)) <= kMostSmallRows;
}

lapack::Field field_of(Operand matrices) {
  return {matrices.dtype() == kWherryFloat64, matrices.size(3) == 2};
}

template <class Function>
void switch_field(Operand matrices, const Function& function) {
  const lapack::Field field = field_of(matrices);
  small::switch_field(field.is_double, field.is_complex, function);
}

/// One matrix's part of an operand, or null if that is absent.
template <class T = std::byte>
T* part(Operand operand, int64_t at) {
  if (!operand.present()) return nullptr;
  return reinterpret_cast<T*>(operand.data() + at * operand.stride(0) * size_of(operand.dtype()));
}

int narrowed(int64_t size) {
  if (size > INT_MAX) fail(kWherryFailed, "a side of %ld is too long for LAPACK", size);
  return static_cast<int>(size);
}

lapack::Matrix matrix(Operand matrices, int64_t at) {
  return {field_of(matrices), part(matrices, at), narrowed(matrices.size(2)),
          narrowed(matrices.size(1))};
}

/// Calls `function` on each of `count` items that take about `steps` multiplications each.
template <class Function>
void for_each(int64_t count, double steps, bool uses_lapack, const Function& function) {
  constexpr double kStepsPerGrain = 4096;
  const int64_t grain = 1 + std::max(static_cast<int64_t>(kStepsPerGrain / steps),
                                     uses_lapack ? count / lapack::kMostCallers : 0);
  std::optional<lapack::InUse> in_use;
  if (uses_lapack) in_use.emplace(std::clamp<int64_t>(count / grain, 1, get_num_threads()));
  parallel_for(count, grain, [&](int64_t begin, int64_t end) {
    for (int64_t at = begin; at < end; ++at) function(at);
  });
}

template <class Function>
void for_each_matrix(Operand matrices, bool uses_lapack, const Function& function) {
  const auto rows = static_cast<double>(matrices.size(2));
  const auto columns = static_cast<double>(matrices.size(1));
  for_each(matrices.size(0), rows * columns * std::min(rows, columns), uses_lapack, function);
}

void solve_triangular(Call call) {
  const small::Triangle triangle = {call.integer(0) != 0, call.integer(1) != 0,
                                    call.integer(2) != 0};
  const Operand sides = call.output();
  const int64_t rows = sides.size(2);
  const int64_t columns = sides.size(1);
  // Threads take blocks of right-hand sides, which are cut by shape alone.
  constexpr int64_t kBlock = 256;
  const int64_t blocks = (columns + kBlock - 1) / kBlock;
  const bool is_small = rows <= kMostSmallRows && columns <= 2 * kMostSmallRows;
  const auto steps = static_cast<double>(rows * rows * std::min(columns, kBlock));
  switch_field(sides, [&]<class T>() {
    const Batch<T> a(call.input(0));
    const Batch<T> b(sides);
    for_each(b.count * blocks, steps, !is_small, [&](int64_t item) {
      if (is_small) return small::substitute(a[item], triangle, b[item]);
      const int64_t at = item / blocks;
      const int64_t first = item % blocks * kBlock;
      lapack::trsm(matrix(call.input(0), at), triangle,
                   {field_of(sides), &b[at](0, first), narrowed(rows),
                    narrowed(std::min(kBlock, columns - first))});
    });
  });
}

void cholesky(Call call) {
  const bool is_upper = call.integer(0) != 0;
  int* const info = call.output(1).data<int>();
  switch_field(call.output(), [&]<class T>() {
    const Batch<T> batch(call.output());
    const bool is_small = is_small_matrix(call.output());
    for_each_matrix(call.output(), !is_small, [&](int64_t at) {
      const small::Matrix<T> a = batch[at];
      info[at] =
          is_small ? small::factor_cholesky(a.transposed_if(is_upper))
                   : small::cholesky_failure(a, lapack::potrf(matrix(call.output(), at), is_upper));
      for (int64_t c = 0; c < a.rows; ++c) {
        std::fill_n(&a(0, c) + (is_upper ? c + 1 : 0), is_upper ? a.rows - 1 - c : c, T{0});
      }
    });
  });
}

void lu(Call call) {
  int* const info = call.output(2).data<int>();
  switch_field(call.output(), [&]<class T>() {
    const Batch<T> batch(call.output());
    const bool is_small = is_small_matrix(call.output());
    for_each_matrix(call.output(), !is_small, [&](int64_t at) {
      int* const pivots = part<int>(call.output(1), at);
      info[at] = is_small ? small::factor_lu(batch[at], pivots)
                          : lapack::getrf(matrix(call.output(), at), pivots);
    });
  });
}

void swap_rows(Call call) {
  const Operand pivots = call.input(0);
  switch_field(call.output(), [&]<class T>() {
    const Batch<T> batch(call.output());
    for_each(batch.count * batch.columns, static_cast<double>(batch.rows), false, [&](int64_t c) {
      small::exchange_rows(batch.data + c * batch.rows, batch.rows,
                           part<int>(pivots, c / batch.columns), pivots.size(1),
                           call.integer(0) != 0);
    });
  });
}

void reflectors(Call call) {
  switch_field(call.output(), [&]<class T>() {
    const Batch<T> batch(call.output());
    const bool is_small = is_small_matrix(call.output());
    for_each_matrix(call.output(), !is_small, [&](int64_t at) {
      T* const tau = part<T>(call.output(1), at);
      is_small ? small::factor_qr(batch[at], tau) : lapack::geqrf(matrix(call.output(), at), tau);
    });
  });
}

void multiply_reflectors(Call call) {
  const int count = narrowed(call.input(0).size(2));
  switch_field(call.output(), [&]<class T>() {
    const Batch<T> batch(call.output());
    const bool is_small = is_small_matrix(call.output());
    for_each_matrix(call.output(), !is_small, [&](int64_t at) {
      const T* const tau = part<T>(call.input(0), at);
      is_small ? small::multiply_reflectors(batch[at], tau, count)
               : lapack::orgqr(matrix(call.output(), at), tau, count);
    });
  });
}

void hermitian_eigen(Call call) {
  for_each_matrix(call.output(), true, [&](int64_t at) {
    call.output(2).data<int>()[at] = lapack::syevd(matrix(call.output(), at), call.integer(0) != 0,
                                                   call.integer(1) != 0, part(call.output(1), at));
  });
}

void eigen(Call call) {
  for_each_matrix(call.output(), true, [&](int64_t at) {
    call.output(3).data<int>()[at] =
        lapack::geev(matrix(call.output(), at), part(call.output(1), at), part(call.output(2), at));
  });
}

void svd(Call call) {
  for_each_matrix(call.output(), true, [&](int64_t at) {
    call.output(4).data<int>()[at] =
        lapack::gesdd(matrix(call.output(), at), call.integer(0) != 0, part(call.output(1), at),
                      part(call.output(2), at), part(call.output(3), at));
  });
}

constexpr WherryNamedKernel kKernels[] = {{"solve_triangular", kernel<solve_triangular>},
                                          {"cholesky", kernel<cholesky>},
                                          {"lu", kernel<lu>},
                                          {"swap_rows", kernel<swap_rows>},
                                          {"reflectors", kernel<reflectors>},
                                          {"multiply_reflectors", kernel<multiply_reflectors>},
                                          {"hermitian_eigen", kernel<hermitian_eigen>},
                                          {"eigen", kernel<eigen>},
                                          {"svd", kernel<svd>}};
WHERRY_REGISTER_KERNELS(kKernels);

}  // namespace
}  // namespace wherry::cpu
