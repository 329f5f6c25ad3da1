#include "cpu/matmul.h"

#include <algorithm>
#include <cstdint>

#include "cpu/pool.h"

namespace wherry::cpu {
namespace {

constexpr int64_t kTermsPerGrain = 1 << 14;

/// T is unsigned, since its arithmetic wraps and gives the same bits as the signed type's.
template <class T>
void multiply_row(const MatrixProduct& product, int64_t row) {
  const Matrix<T> a = product.a.as<T>();
  const Matrix<T> b = product.b.as<T>();
  T* const result = product.result.as<T>().at(row);
  if (product.bias.data != nullptr) {
    std::copy_n(product.bias.as<T>().data, product.columns, result);
  } else {
    std::fill_n(result, product.columns, 0);
  }
  const auto term = [&](int64_t step, int64_t column) {
    return std::uint64_t{*a.at(row, step)} * *b.at(step, column);
  };
  if (b.column_stride == 1 && product.columns > 1) {
    for (int64_t step = 0; step < product.depth; ++step) {
      for (int64_t column = 0; column < product.columns; ++column) {
        result[column] += term(step, column);
      }
    }
  } else {
    for (int64_t column = 0; column < product.columns; ++column) {
      T sum = result[column];
      for (int64_t step = 0; step < product.depth; ++step) sum += term(step, column);
      result[column] = sum;
    }
  }
}

}  // namespace

void integer_matmul(Call call) {
  const MatrixProduct first = MatrixProduct::of(call, 0);
  const auto multiply = switch_size(first.result.dtype, []<class T>() { return &multiply_row<T>; });
  const int64_t grain = divide_up(kTermsPerGrain / first.columns + 1, first.depth + 1);
  parallel_for(MatrixProduct::count_in(call) * first.rows, grain, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      multiply(MatrixProduct::of(call, row / first.rows), row % first.rows);
    }
  });
}

}  // namespace wherry::cpu
