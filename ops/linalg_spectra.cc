// Eigenvalues and singular values, with their vectors.
#include "autograd/interrupts.h"
#include "ops/matrices.h"
#include "ops/require.h"
#include "wherry/random.h"
#include "wherry/tiling.h"

namespace wherry {

using namespace detail;
using linalg::Eigensystem;
using linalg::Svd;

namespace {

void check_converged(const Tensor& info) { check_info(info, "the algorithm failed to converge"); }

Tensor allocate_values(const Tensor& a, Dtype dtype) {
  return allocate(joined(batch_of(a), diagonal_length(a)), dtype, a.device());
}

/// `values[j] - values[i]` at [i, j], with ones on the diagonal, so that it can divide.
Tensor gaps(const Tensor& values) {
  return with_diagonal(unsqueeze(values, -2) - unsqueeze(values, -1), 1);
}

Tensor skew(const Tensor& matrices) { return matrices - adjoint(matrices); }

/// A complex vector is defined up to a phase, so a loss that depends on one has no gradient.
/// `overlaps` is H(vectors) times their gradient, and `turning` is the slope along the phases.
void require_no_phase(const Tensor& turning, const Tensor& overlaps) {
  if (turning.numel() == 0) return;
  const Tensor bound = 1e-2 * (1 + amax(abs(detach(overlaps)), -2));
  require_all(~(abs(detach(turning)) > bound),
              "the loss depends on the phase of a complex eigenvector or singular vector");
}

/// The eigenvectors are undefined unless they are wanted, or a derivative will want them.
Eigensystem hermitian_eigen(const Tensor& a, std::string_view uplo, bool wants_vectors) {
  check_factorable(a);
  check_square(a);
  const bool is_upper = uplo == "U" || uplo == "u";
  check(is_upper || uplo == "L" || uplo == "l", "UPLO must be 'L' or 'U', not '", uplo, "'");
  const Tensor vectors = copy_by_columns(a);
  const Tensor values = allocate_values(a, to_real(a.dtype()));
  if (a.numel() > 0) {
    if (!all(isfinite(vectors)).item<bool>()) check_finite(is_upper ? triu(a) : tril(a));
    const Tensor info = new_info(a);
    launch(primitives::kHermitianEigen, {}, {as_operand(vectors), as_rows(values), info},
           {is_upper, wants_vectors || records({a})});
    check_converged(info);
  }
  record({values, vectors}, {a}, {values, vectors}, [](Backward& pass) {
    const Tensor v = pass.saved(1);
    const Tensor turned = adjoint(v);
    if (!pass.grad(1).defined()) {
      return pass.give(0, matmul(v * unsqueeze(pass.grad(0), -2), turned));
    }
    const Tensor overlaps = matmul(turned, pass.grad(1));
    if (v.is_complex()) require_no_phase(imag(diagonal_of(overlaps)), overlaps);
    const Tensor inner = with_diagonal(skew(overlaps) / (2 * gaps(pass.saved(0))),
                                       grad_or_zeros(pass, 0, pass.saved(0)));
    pass.give(0, matmul(v, matmul(inner, turned)));
  });
  return {values, wants_vectors ? vectors : Tensor()};
}

/// For a real matrix, LAPACK puts the two parts of a conjugate pair's vector in adjacent columns.
Tensor unpack_pairs(const Tensor& values, const Tensor& packed) {
  const Tensor side = unsqueeze(imag(values), -2);
  const Tensor is_second = side < 0;
  return copy_by_columns(
      make_complex(where(is_second, roll(packed, 1, -1), packed),
                   where(side > 0, roll(packed, -1, -1), where(is_second, -packed, 0))));
}

Eigensystem general_eigen(const Tensor& a, bool wants_vectors) {
  check_factorable(a);
  check_square(a);
  const Tensor values = allocate_values(a, to_complex(a.dtype()));
  Tensor vectors;
  if (wants_vectors || records({a})) vectors = allocate_columns(a.shape(), a.dtype(), a.device());
  if (a.numel() > 0) {
    check_finite(a);
    const Tensor info = new_info(a);
    launch(primitives::kEigen, {},
           {as_operand(copy_by_columns(a)), as_operand(unsqueeze(values, -1)), as_operand(vectors),
            info});
    check_converged(info);
  }
  if (vectors.defined() && !a.is_complex()) vectors = unpack_pairs(values, vectors);
  record({values, vectors}, {a}, {values, vectors}, [is_real = !a.is_complex()](Backward& pass) {
    const Tensor v = pass.saved(1);
    const Tensor turned = adjoint(v);
    Tensor inner = zeros_like(v);
    if (pass.grad(1).defined()) {
      const Tensor overlaps = matmul(turned, pass.grad(1));
      const Tensor along = diagonal_of(overlaps);
      require_no_phase(imag(along), overlaps);
      // The vectors keep their length, so the gradient along each is taken out.
      inner =
          (overlaps - matmul(turned, v * unsqueeze(real(along), -2))) / conj(gaps(pass.saved(0)));
    }
    inner = with_diagonal(inner, grad_or_zeros(pass, 0, pass.saved(0)));
    const Tensor grad = linalg::solve_ex(turned, matmul(inner, turned)).result;
    pass.give(0, is_real ? real(grad) : grad);
  });
  return {values, vectors};
}

/// Off the tape.
Svd decompose(const Tensor& a, bool is_full, bool wants_vectors) {
  const int64_t m = row_count(a);
  const int64_t n = column_count(a);
  if (m < n && !a.device().is_cpu()) {
    Svd turned = decompose(transposed(alias(a)), is_full, wants_vectors);
    if (!wants_vectors) return turned;
    return {copy_by_columns(transposed(turned.vh)), turned.s,
            copy_by_columns(transposed(turned.u))};
  }
  const auto vectors = [&](int64_t rows, int64_t columns) {
    if (!wants_vectors) return Tensor();
    if (a.numel() == 0) return copy_by_columns(eye(rows, columns, a.options()), batch_of(a));
    return allocate_columns(joined(batch_of(a), {rows, columns}), a.dtype(), a.device());
  };
  const int64_t k = std::min(m, n);
  Svd result = {vectors(m, is_full ? m : k), allocate_values(a, to_real(a.dtype())),
                vectors(is_full ? n : k, n)};
  if (a.numel() == 0) return result;
  check_finite(a);
  const Tensor info = new_info(a);
  launch(primitives::kSvd, {},
         {as_operand(copy_by_columns(a)), as_rows(result.s), as_operand(result.u),
          as_operand(result.vh), info},
         {is_full});
  check_converged(info);
  return result;
}

/// The vectors that full matrices add are arbitrary, and their gradients are not used.
void differentiate_svd(Backward& pass) {
  const Tensor s = pass.saved(1);
  const int64_t k = s.size(-1);
  const Tensor u = narrow(pass.saved(0), -1, 0, k);
  const Tensor vh = narrow(pass.saved(2), -2, 0, k);
  Tensor grad_s = grad_or_zeros(pass, 1, s);
  if (!pass.grad(0).defined() && !pass.grad(2).defined()) {
    return pass.give(0, matmul(u * unsqueeze(grad_s, -2), vh));
  }
  const Tensor grad_u = narrow(grad_or_zeros(pass, 0, u), -1, 0, k);
  const Tensor grad_vh = narrow(grad_or_zeros(pass, 2, vh), -2, 0, k);
  const Tensor left = matmul(adjoint(u), grad_u);
  const Tensor right = matmul(vh, adjoint(grad_vh));
  if (u.is_complex()) {
    require_no_phase(imag(diagonal_of(left + right)), left);
    grad_s = make_complex(grad_s, imag(diagonal_of(left)) / s);
  }
  const Tensor by_column = unsqueeze(s, -2);
  const Tensor by_row = unsqueeze(s, -1);
  const Tensor inner =
      with_diagonal((skew(left) * by_column + by_row * skew(right)) / gaps(s * s), grad_s);
  // The longer vectors may also leave the space that they span.
  Tensor scaled_u = matmul(u, inner);
  if (row_count(u) > k && pass.grad(0).defined()) {
    scaled_u = scaled_u + (grad_u - matmul(u, left)) / by_column;
  }
  Tensor grad = matmul(scaled_u, vh);
  if (column_count(vh) > k && pass.grad(2).defined()) {
    grad = grad + matmul(u, (grad_vh - matmul(adjoint(right), vh)) / by_row);
  }
  pass.give(0, grad);
}

Svd singular_system(const Tensor& a, bool is_full, bool wants_vectors,
                    std::optional<std::string_view> driver) {
  check_factorable(a);
  if (driver) {
    check(!a.device().is_cpu(), "a driver can be chosen only on a GPU");
    check(driver == "gesvd" || driver == "gesvdj" || driver == "gesvda",
          "the driver must be 'gesvd', 'gesvdj' or 'gesvda', not '", *driver, "'");
  }
  Svd result = decompose(a, is_full, wants_vectors || records({a}));
  record({result.u, result.s, result.vh}, {a}, {result.u, result.s, result.vh}, differentiate_svd);
  return result;
}

}  // namespace

namespace linalg {

Eigensystem eigh(const Tensor& input, std::string_view uplo) {
  WHERRY_NAMED_OP("linalg_eigh", eigh, input, uplo);
  return hermitian_eigen(input, uplo, true);
}

Tensor eigvalsh(const Tensor& input, std::string_view uplo) {
  WHERRY_NAMED_OP("linalg_eigvalsh", eigvalsh, input, uplo);
  return hermitian_eigen(input, uplo, false).eigenvalues;
}

Eigensystem eig(const Tensor& input) {
  WHERRY_NAMED_OP("linalg_eig", eig, input);
  return general_eigen(input, true);
}

Tensor eigvals(const Tensor& input) {
  WHERRY_NAMED_OP("linalg_eigvals", eigvals, input);
  return general_eigen(input, false).eigenvalues;
}

Svd svd(const Tensor& a, bool full_matrices, std::optional<std::string_view> driver) {
  WHERRY_NAMED_OP("linalg_svd", svd, a, full_matrices, driver);
  return singular_system(a, full_matrices, true, driver);
}

Tensor svdvals(const Tensor& a, std::optional<std::string_view> driver) {
  WHERRY_NAMED_OP("linalg_svdvals", svdvals, a, driver);
  return singular_system(a, false, false, driver).s;
}

}  // namespace linalg

LowRankSvd svd_lowrank(const Tensor& a, std::optional<int64_t> q, std::optional<int64_t> niter,
                       const Tensor& m) {
  WHERRY_OP(svd_lowrank, a, q, niter, m);
  check_factorable(a);
  check<ValueError>(q.value_or(0) >= 0 && niter.value_or(0) >= 0,
                    "q and niter must not be negative");
  const Tensor centered = m.defined() ? a - m : a;
  if (row_count(a) < column_count(a)) {
    const LowRankSvd turned = svd_lowrank(adjoint(centered), q, niter);
    return {turned.v, turned.s, turned.u};
  }
  const Tensor probes =
      randn({column_count(a), std::min(q.value_or(6), column_count(a))}, centered.options());
  Tensor basis = linalg::qr(matmul(centered, probes)).q;
  Interrupts interrupts;
  for (int64_t round = 0; round < niter.value_or(2); ++round) {
    interrupts.poll();
    basis = linalg::qr(matmul(centered, linalg::qr(matmul(adjoint(centered), basis)).q)).q;
  }
  const auto [u, s, vh] = linalg::svd(matmul(adjoint(basis), centered), false);
  return {matmul(basis, u), s, adjoint(vh)};
}

LowRankSvd pca_lowrank(const Tensor& a, std::optional<int64_t> q, bool center, int64_t niter) {
  WHERRY_OP(pca_lowrank, a, q, center, niter);
  check_factorable(a);
  check<ValueError>(q.value_or(0) <= diagonal_length(a), "q is ", q.value_or(0),
                    ", more than a side of the shape ", a.shape());
  return svd_lowrank(a, q, niter, center ? mean(a, -2, true) : Tensor());
}

}  // namespace wherry
