// The kernels of SwiGLU and of rotary embeddings.
#include "formulas/transformer.h"

#include "cpu/matrix.h"
#include "cpu/vector/math.h"
#include "cpu/vector/rows.h"

namespace wherry::cpu::WHERRY_TARGET {
namespace {

using formulas::Pair;

template <class T>
Matrix<T> matrix_of(Operand operand, int64_t position = 0) {
  return StoredMatrix::of(operand, position).as<T>();
}

/// Calls `body(row, column, lanes)` for each vector of a matrix, on any threads. A long row is cut
/// into pieces, since there may be only one.
template <class T, class Body>
void for_each_vector_of(Operand matrix, const Body& body) {
  constexpr int64_t kPiece = 4096;
  const int64_t columns = matrix.size(1);
  const int64_t pieces = divide_up(columns, kPiece);
  parallel_for(
      matrix.size(0) * pieces, row_grain(std::min(columns, kPiece)),
      [&](int64_t begin, int64_t end) __attribute__((noinline, flatten)) {
        const Body local = body;
        for (int64_t piece = begin; piece < end; ++piece) {
          const int64_t row = piece / pieces;
          const int64_t first = piece % pieces * kPiece;
          for_each_vector<T>(std::min(columns - first, kPiece),
                             [&](int64_t i, int64_t lanes) { local(row, first + i, lanes); });
        }
      });
}

void swiglu(Call call) {
  switch_floating(call.output().dtype(), [&]<class T>() {
    using V = Vector<Wide<T>>;
    const Matrix<T> gate = matrix_of<T>(call.input(0));
    const Matrix<T> up = matrix_of<T>(call.input(1));
    const Matrix<T> result = matrix_of<T>(call.output());
    for_each_vector_of<Wide<T>>(call.output(), [=](int64_t row, int64_t i, int64_t lanes) {
      formulas::SwiGlu::forward(V::load(gate.at(row) + i, lanes), V::load(up.at(row) + i, lanes))
          .store(result.at(row) + i, lanes);
    });
  });
}

void swiglu_backward(Call call) {
  switch_floating(call.output().dtype(), [&]<class T>() {
    using V = Vector<Wide<T>>;
    const Matrix<T> grad = matrix_of<T>(call.input(0));
    const Matrix<T> gate = matrix_of<T>(call.input(1));
    const Matrix<T> up = matrix_of<T>(call.input(2));
    const Matrix<T> gate_grad = matrix_of<T>(call.output(0));
    const Matrix<T> up_grad = matrix_of<T>(call.output(1));
    for_each_vector_of<Wide<T>>(call.output(), [=](int64_t row, int64_t i, int64_t lanes) {
      const auto load = [&](Matrix<T> matrix) { return V::load(matrix.at(row) + i, lanes); };
      const Pair<V> grads = formulas::SwiGlu::backward(load(grad), load(gate), load(up));
      grads.first.store(gate_grad.at(row) + i, lanes);
      grads.second.store(up_grad.at(row) + i, lanes);
    });
  });
}

/// Where the pairs of a row are.
template <class T, class W = Wide<T>, class V = Vector<W>>
struct Pairs {
  int64_t count;
  bool is_interleaved;

  Pair<V> load(const T* row, int64_t first, int64_t lanes) const {
    if (!is_interleaved) return {V::load(row + first, lanes), V::load(row + count + first, lanes)};
    W both[2 * V::kLanes];
    const int64_t low = std::min(2 * lanes, V::kLanes);
    V::load(row + 2 * first, low).store(both);
    V::load(row + 2 * first + low, 2 * lanes - low).store(both + V::kLanes);
    Pair<V> pairs;
    hn::LoadInterleaved2(typename V::Tag(), both, pairs.first.raw, pairs.second.raw);
    return pairs;
  }

  void store(const Pair<V>& pairs, T* row, int64_t first, int64_t lanes) const {
    if (!is_interleaved) {
      pairs.first.store(row + first, lanes);
      return pairs.second.store(row + count + first, lanes);
    }
    W both[2 * V::kLanes];
    hn::StoreInterleaved2(pairs.first.raw, pairs.second.raw, typename V::Tag(), both);
    const int64_t low = std::min(2 * lanes, V::kLanes);
    V::load(both).store(row + 2 * first, low);
    V::load(both + V::kLanes).store(row + 2 * first + low, 2 * lanes - low);
  }
};

/// The rows are counted through all the matrices.
template <class T, class W = Wide<T>, class V = Vector<W>>
[[gnu::noinline, gnu::flatten]] void rotate_rows(Call call, int64_t begin, int64_t end) {
  const Operand result = call.output();
  const int64_t rows = result.size(result.rank() - 2);
  const Pairs<T> pairs = {result.size(result.rank() - 1) / 2, call.integer(0) != 0};
  const V sign = call.integer(1) != 0 ? -1 : 1;
  for (int64_t matrix = begin / rows; matrix * rows < end; ++matrix) {
    const Matrix<T> from = matrix_of<T>(call.input(0), matrix);
    const Matrix<W> cosines = matrix_of<W>(call.input(1), matrix);
    const Matrix<W> sines = matrix_of<W>(call.input(2), matrix);
    const Matrix<T> to = matrix_of<T>(result, matrix);
    const int64_t last = std::min(end - matrix * rows, rows);
    const int64_t first = std::max<int64_t>(begin - matrix * rows, 0);
    // Interleaved rows with no gaps between them are one long row.
    const bool are_joined = pairs.is_interleaved && from.row_stride == 2 * pairs.count &&
                            to.row_stride == 2 * pairs.count && cosines.row_stride == pairs.count &&
                            sines.row_stride == pairs.count;
    const int64_t joined = are_joined ? last - first : 1;
    for (int64_t row = first; row < last; row += joined) {
      for_each_vector<W>(joined * pairs.count, [&](int64_t i, int64_t lanes) {
        pairs.store(formulas::rotated(pairs.load(from.at(row), i, lanes),
                                      V::load(cosines.at(row) + i, lanes),
                                      V::load(sines.at(row) + i, lanes) * sign),
                    to.at(row), i, lanes);
      });
    }
  }
}

void rotary(Call call) {
  const Operand result = call.output();
  const int64_t width = result.size(result.rank() - 1);
  switch_floating(result.dtype(), [&]<class T>() {
    parallel_for(result.count() / width, 4 * row_grain(width),
                 [&](int64_t begin, int64_t end) { rotate_rows<T>(call, begin, end); });
  });
}

constexpr WherryNamedKernel kKernels[] = {{"swiglu", kernel<swiglu>},
                                          {"swiglu_backward", kernel<swiglu_backward>},
                                          {"rotary", kernel<rotary>}};
WHERRY_REGISTER_KERNELS(kKernels);

}  // namespace
}  // namespace wherry::cpu::WHERRY_TARGET
