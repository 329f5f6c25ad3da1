// Linear algebra. The last two dimensions hold matrices, and the others are a batch, which
// broadcasts. Elements are float32, float64 or complex, except where only sums and products are
// needed. "Hermitian" means symmetric for real numbers, and `H` is the conjugate transpose.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "wherry/tensor.h"

namespace wherry::linalg {

/// A matrix is singular, not positive-definite, or not finite. The message says which of the batch.
struct LinAlgError : Error {
  using Error::Error;
};

// Solving. A function that ends in `_ex` does not throw for a bad matrix unless it is asked to, and
// so does not wait for a GPU.

/// The int32 `info` is 0 for each matrix that succeeded, or else the step at which it failed.
struct ResultAndInfo {
  Tensor result;
  Tensor info;
};

/// X such that `a X = b`, or `X a = b` unless `left`. `b` holds vectors if it has one dimension, or
/// the shape of `a` without its last.
Tensor solve(const Tensor& a, const Tensor& b, bool left = true);
ResultAndInfo solve_ex(const Tensor& a, const Tensor& b, bool left = true,
                       bool check_errors = false);

/// The same for matrices `b`. Only one triangle of `a` is read, and with `unitriangular` its
/// diagonal counts as ones.
Tensor solve_triangular(const Tensor& a, const Tensor& b, bool upper, bool left = true,
                        bool unitriangular = false);

/// The inverse of each square matrix.
Tensor inv(const Tensor& a);
ResultAndInfo inv_ex(const Tensor& a, bool check_errors = false);

/// The pseudo-inverse. Singular values up to `max(atol, rtol * largest)` count as zero. With
/// neither, `rtol` is the dtype's epsilon times the longer side. With `hermitian` only the lower
/// triangle is read.
Tensor pinv(const Tensor& input, const Operand& atol = {}, const Operand& rtol = {},
            bool hermitian = false);
/// The int64 count of the singular values that `pinv` keeps.
Tensor matrix_rank(const Tensor& input, const Operand& atol = {}, const Operand& rtol = {},
                   bool hermitian = false);

/// What a driver does not give is empty.
struct LeastSquares {
  Tensor solution;
  Tensor residuals;        ///< Sums of squares, for tall matrices of full rank. Not from "gelsy".
  Tensor rank;             ///< Not from "gels".
  Tensor singular_values;  ///< From "gelsd" and "gelss".
};
/// The shortest X that brings `input X` nearest to `b`. `rcond` is the `rtol` of `pinv`. The driver
/// "gels", the default on a GPU, assumes full rank. On the CPU the default is "gelsy".
LeastSquares lstsq(const Tensor& input, const Tensor& b, std::optional<double> rcond = {},
                   std::optional<std::string_view> driver = {});

/// The inverse of the matrix whose rows are the first `ind` dimensions, in the shape of the others
/// followed by those.
Tensor tensorinv(const Tensor& input, std::int64_t ind = 2);
/// X such that summing `input * X` over X's dimensions gives `other`, once `dims` are moved last.
Tensor tensorsolve(const Tensor& input, const Tensor& other, const Dims& dims = {});

// Determinants.

/// The determinant of each square matrix.
Tensor det(const Tensor& a);

/// What `slogdet` gives.
struct SignAndLogarithm {
  Tensor sign;
  Tensor logabsdet;
};
/// The determinant as `sign * exp(logabsdet)`, which does not overflow.
SignAndLogarithm slogdet(const Tensor& a);

// Factorisations.

/// The lower triangular L with `input = L H(L)`, or with `upper` its H. Reads that triangle only.
Tensor cholesky(const Tensor& input, bool upper = false);
ResultAndInfo cholesky_ex(const Tensor& input, bool upper = false, bool check_errors = false);

/// What `lu` gives.
struct Lu {
  Tensor p;
  Tensor l;
  Tensor u;
};
/// `a = p l u`: a permutation, a lower triangle with a unit diagonal, and an upper triangle.
/// `pivot` must hold, here and below.
Lu lu(const Tensor& a, bool pivot = true);

/// Both triangles in one matrix, and the int32 row, counted from 1, that each row was swapped with.
struct PackedLu {
  Tensor lu;
  Tensor pivots;
};
/// The same, and the `info` of `ResultAndInfo`.
struct PackedLuAndInfo {
  Tensor lu;
  Tensor pivots;
  Tensor info;
};
/// `lu` in the form that `lu_solve` takes.
PackedLu lu_factor(const Tensor& a, bool pivot = true);
PackedLuAndInfo lu_factor_ex(const Tensor& a, bool pivot = true, bool check_errors = false);
/// `solve` for matrices `b`, with the matrix that `lu_factor` was given or with its H.
Tensor lu_solve(const Tensor& lu, const Tensor& pivots, const Tensor& b, bool left = true,
                bool adjoint = false);

/// What `qr` gives.
struct Qr {
  Tensor q;
  Tensor r;
};
/// `a = q r`, with orthonormal columns in q and an upper triangular r. `mode` is "reduced",
/// "complete" for a square q, or "r" for an empty one.
Qr qr(const Tensor& a, std::string_view mode = "reduced");
/// The first columns of the product of the reflections that `geqrf` gives.
Tensor householder_product(const Tensor& input, const Tensor& tau);

/// What `svd` gives.
struct Svd {
  Tensor u;
  Tensor s;
  Tensor vh;
};
/// `a = u diag(s) vh`, with s falling. With `full_matrices` u and vh are square. `driver` is for a
/// GPU, where it changes nothing.
Svd svd(const Tensor& a, bool full_matrices = true, std::optional<std::string_view> driver = {});
Tensor svdvals(const Tensor& a, std::optional<std::string_view> driver = {});

/// The eigenvectors are columns of length 1.
struct Eigensystem {
  Tensor eigenvalues;
  Tensor eigenvectors;
};
/// For the Hermitian matrix in the triangle "L" or "U". The eigenvalues are real, and rise.
Eigensystem eigh(const Tensor& input, std::string_view uplo = "L");
Tensor eigvalsh(const Tensor& input, std::string_view uplo = "L");
/// For any square matrix. The results are complex, and in no particular order.
Eigensystem eig(const Tensor& input);
Tensor eigvals(const Tensor& input);

// Norms, which are real. With a `dtype`, the input is widened to it first.

/// The `ord`-norm of the elements along `dim`, or of all of them.
Tensor vector_norm(const Tensor& x, double ord = 2, const Dims& dim = {}, bool keepdim = false,
                   std::optional<Dtype> dtype = {});
/// Over two dimensions, by default the last. `ord` is "fro", "nuc", or 1, 2 or infinity with
/// either sign.
Tensor matrix_norm(const Tensor& input, std::string_view ord = "fro", const Dims& dim = {},
                   bool keepdim = false, std::optional<Dtype> dtype = {});
Tensor matrix_norm(const Tensor& input, double ord, const Dims& dim = {}, bool keepdim = false,
                   std::optional<Dtype> dtype = {});
/// `vector_norm` over one dimension and `matrix_norm` over two. With no `ord`, the 2-norm of the
/// elements.
Tensor norm(const Tensor& input, std::optional<double> ord = {}, const Dims& dim = {},
            bool keepdim = false, std::optional<Dtype> dtype = {});
Tensor norm(const Tensor& input, std::string_view ord, const Dims& dim = {}, bool keepdim = false,
            std::optional<Dtype> dtype = {});
/// The `matrix_norm` of a matrix times that of its inverse.
Tensor cond(const Tensor& input, std::optional<double> p = {});
Tensor cond(const Tensor& input, std::string_view p);

// Products.

/// A negative `n` gives a power of the inverse.
Tensor matrix_power(const Tensor& input, std::int64_t n);
Tensor matrix_exp(const Tensor& input);
/// The product of matrices, in the cheapest order. The first and the last may be vectors.
Tensor multi_dot(const std::vector<Tensor>& tensors);
/// The cross product of the vectors along `dim`, whose size is 3.
Tensor cross(const Tensor& input, const Tensor& other, std::int64_t dim = -1);
/// The sum of `conj(x) * y` along `dim`.
Tensor vecdot(const Tensor& x, const Tensor& y, std::int64_t dim = -1);
/// The powers of each element from 0 up to `n`, by default the last size, in a new last dimension.
Tensor vander(const Tensor& x, std::optional<std::int64_t> n = {});

}  // namespace wherry::linalg

namespace wherry {

/// The logarithm of the determinant, which for real matrices is NaN where that is negative.
Tensor logdet(const Tensor& input);

/// `solve` and `inv` for the matrix whose Cholesky factor is given.
Tensor cholesky_solve(const Tensor& input, const Tensor& factor, bool upper = false);
Tensor cholesky_inverse(const Tensor& factor, bool upper = false);

/// The factors in the result of `lu_factor`. Those that are not asked for are empty.
linalg::Lu lu_unpack(const Tensor& lu, const Tensor& pivots, bool unpack_data = true,
                     bool unpack_pivots = true);

/// The r of `qr` on and above the diagonal of `a`. Below it are vectors v, without their leading 1,
/// such that q is the product of the reflections `I - tau v H(v)`.
struct Reflectors {
  Tensor a;
  Tensor tau;
};
/// It has no derivative.
Reflectors geqrf(const Tensor& input);
/// `other` multiplied by that square q, or by its H.
Tensor ormqr(const Tensor& input, const Tensor& tau, const Tensor& other, bool left = true,
             bool transpose = false);

/// `a` is about `u diag(s) H(v)`.
struct LowRankSvd {
  Tensor u;
  Tensor s;
  Tensor v;
};
/// The `q` largest singular values of `a - m`, from a random subspace refined `niter` times.
LowRankSvd svd_lowrank(const Tensor& a, std::optional<std::int64_t> q = {},
                       std::optional<std::int64_t> niter = {}, const Tensor& m = {});
/// The same for samples in rows, less their mean. The columns of v are the principal directions.
LowRankSvd pca_lowrank(const Tensor& a, std::optional<std::int64_t> q = {}, bool center = true,
                       std::int64_t niter = 2);

}  // namespace wherry
