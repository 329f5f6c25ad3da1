#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "tests/cpu/harness.h"

namespace wherry::cpu::testing {
namespace {

constexpr WherryDtype kFloating[] = {kWherryFloat16, kWherryBFloat16, kWherryFloat32,
                                     kWherryFloat64};
/// Whole chunks, whole vectors and a tail.
constexpr std::int64_t kCount = 8192 + 37;

WherryDtype wide(WherryDtype dtype) { return dtype == kWherryFloat64 ? dtype : kWherryFloat32; }

Array settings(const std::vector<double>& row) {
  return {kWherryFloat64, {1, std::ssize(row)}, row};
}

double norm(const std::vector<double>& values) {
  long double squares = 0;
  for (const double value : values) squares += value * value;
  return std::sqrt(static_cast<double>(squares));
}

/// A parameter with its gradient and buffers, and their values before the launch.
struct Case {
  explicit Case(WherryDtype dtype, std::int64_t count = kCount)
      : parameter(Array::random(dtype, {count})),
        grad(Array::random(dtype, {count})),
        mean(Array::random(wide(dtype), {count})),
        square(Array::random(wide(dtype), {count}, 0.5, 2)) {}

  Array parameter, grad, mean, square;
  std::vector<double> p = parameter.values(), g = grad.values(), m = mean.values(),
                      v = square.values();
};

void for_each_case(const std::function<void(Case&, double tolerance)>& body) {
  on_each_target([&] {
    for (const WherryDtype dtype : kFloating) {
      Case one(dtype);
      body(one, std::max(epsilon(dtype), 8 * epsilon(wide(dtype))));
    }
  });
}

TEST(Updates, Sgd) {
  for_each_case([](Case& c, double tolerance) {
    launch("sgd_update", {settings({0.1, -1, 0.2, 0.9, 0.7, 1}), c.grad}, {c.parameter, c.mean});
    for (std::int64_t i = 0; i < kCount; ++i) {
      const double g = 0.2 * c.p[i] - c.g[i];
      c.m[i] = 0.9 * c.m[i] + 0.7 * g;
      c.p[i] -= 0.1 * (g + 0.9 * c.m[i]);
    }
    expect_close(c.parameter, c.p, tolerance);
    expect_close(c.mean, c.m, tolerance);
  });
}

TEST(Updates, Adam) {
  for_each_case([](Case& c, double tolerance) {
    launch("adam_update", {settings({1, 0, 0.95, 0.9, 0.1, 0.8, 0.2, 0.01, 0.3, 1.5}), c.grad},
           {c.parameter, c.mean, c.square, Array()});
    for (std::int64_t i = 0; i < kCount; ++i) {
      c.m[i] = 0.9 * c.m[i] + 0.1 * c.g[i];
      c.v[i] = 0.8 * c.v[i] + 0.2 * c.g[i] * c.g[i];
      c.p[i] = 0.95 * c.p[i] - 0.3 * c.m[i] / (1.5 * std::sqrt(c.v[i]) + 0.01);
    }
    expect_close(c.parameter, c.p, tolerance);
    expect_close(c.square, c.v, tolerance);
  });
}

// With no epsilon, the lanes beyond a tail hold NaN, which must stay out of the norm.
const std::vector<double> kLambRow = {0.1, 0.2, 0.9, 0.1, 0.8, 0.2, 0, 1, 1, 1, 2, 1, 0};

TEST(Updates, Lamb) {
  for_each_case([](Case& c, double tolerance) {
    launch("lamb_update", {settings(kLambRow), c.grad, Array(kWherryFloat64, {}, {4})},
           {c.parameter, c.mean, c.square});
    std::vector<double> direction;
    for (std::int64_t i = 0; i < kCount; ++i) {
      const double g = c.g[i] / 2;
      direction.push_back((0.9 * c.m[i] + 0.1 * g) / std::sqrt(0.8 * c.v[i] + 0.2 * g * g) +
                          0.2 * c.p[i]);
    }
    const double step = 0.1 * norm(c.p) / norm(direction);
    for (std::int64_t i = 0; i < kCount; ++i) c.p[i] -= step * direction[i];
    expect_close(c.parameter, c.p, tolerance);
  });
}

TEST(Updates, NormAndClipping) {
  for_each_case([](Case& c, double tolerance) {
    const Array total(kWherryFloat64, {});
    launch("joint_norm", {c.grad, Array(kWherryFloat32, {0}), c.mean}, {total});
    expect_close(total, {std::hypot(norm(c.g), norm(c.m))}, 8 * epsilon(c.mean.dtype));
    launch("clip_to_norm", {total}, {c.grad}, {{.real = 50}});
    launch("clip_to_value", {}, {c.parameter}, {{.real = 0.5}});
    for (std::int64_t i = 0; i < kCount; ++i) {
      c.g[i] *= 50 / (total[0] + 1e-6);
      c.p[i] = std::clamp(c.p[i], -0.5, 0.5);
    }
    expect_close(c.grad, c.g, tolerance);
    expect_close(c.parameter, c.p, 0);
  });
}

TEST(Updates, SumsDoNotDependOnTheThreads) {
  const Case c(kWherryFloat32, 200'001);
  on_each_target([&] {
    expect_same_bits_on_any_threads("joint_norm", {c.grad, c.mean}, {Array(kWherryFloat64, {})});
    expect_same_bits_on_any_threads("lamb_update",
                                    {settings(kLambRow), c.grad, Array(kWherryFloat64, {}, {4})},
                                    {c.parameter, c.mean, c.square});
  });
}

}  // namespace
}  // namespace wherry::cpu::testing
