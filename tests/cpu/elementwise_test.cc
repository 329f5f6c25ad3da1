#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <numbers>
#include <random>

#include "cpu/kernel.h"
#include "tests/cpu/harness.h"

namespace wherry::cpu::testing {
namespace {

using Real = long double;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

Array compute(const std::string& name, const Arrays& inputs, WherryDtype dtype) {
  Array result(dtype, inputs[0].shape);
  launch(name, inputs, {result}, {{dtype}});
  return result;
}

/// Edge cases, every binade of the dtype, and a dense sample of everyday arguments.
Array sweep(WherryDtype dtype) {
  std::vector<double> values = {0,     1,    0.5,   1.5,   2.5,    0.49999997, 8388609,  88.72,
                                88.73, 87.4, 103.9, 104.1, 709.78, 709.79,     745.1,    745.2,
                                1e9,   3e38, 1e308, 1e-45, 5e-324, kNan,       kInfinity};
  std::mt19937_64 engine(2);
  std::uniform_real_distribution<double> uniform;
  for (int i = 0; i < 2000; ++i) {
    const auto bits = engine();
    values.push_back(dtype == kWherryFloat64 ? std::bit_cast<double>(bits)
                                             : std::bit_cast<float>(static_cast<uint32_t>(bits)));
    for (const double range : {1.0, 5.0, 110.0}) values.push_back(range * uniform(engine));
    values.push_back(std::exp2(40 * uniform(engine) - 25));
    values.push_back(i * 9 * std::numbers::pi / 2);
  }
  for (size_t i = 0, count = values.size(); i < count; ++i) values.push_back(-values[i]);
  return {dtype, {static_cast<int64_t>(values.size())}, values};
}

/// In units of the last place of `wanted`. Infinite if a NaN, an infinity or a sign is wrong.
template <class T>
double error_in_ulps(T got, Real wanted) {
  const auto rounded = static_cast<T>(wanted);
  if (std::isnan(got) || std::isnan(rounded)) {
    return std::isnan(got) == std::isnan(rounded) ? 0 : kInfinity;
  }
  if (std::signbit(got) != std::signbit(rounded)) return kInfinity;
  if (got == rounded) return 0;
  if (std::isinf(rounded)) return kInfinity;
  const T size = std::abs(rounded);
  return static_cast<double>(std::abs(got - wanted) / (std::nextafter(size, T{INFINITY}) - size));
}

TEST(Math, FollowsLibm) {
  struct Function {
    const char* name;
    Real (*reference)(Real);
    double ulps;
  };
  const Function functions[] = {
      {"abs", fabsl, 0},    {"acos", acosl, 2},   {"asin", asinl, 2},   {"atan", atanl, 2},
      {"ceil", ceill, 0},   {"cos", cosl, 2},     {"cosh", coshl, 2},   {"erf", erfl, 6},
      {"exp", expl, 1.5},   {"expm1", expm1l, 2}, {"floor", floorl, 0}, {"log", logl, 1.5},
      {"log10", log10l, 2}, {"log1p", log1pl, 2}, {"log2", log2l, 2},   {"round", nearbyintl, 0},
      {"sin", sinl, 2},     {"sinh", sinhl, 2},   {"sqrt", sqrtl, 0.5}, {"tan", tanl, 2},
      {"tanh", tanhl, 3},   {"trunc", truncl, 0}};
  const auto check = [&]<class T>(T /*type*/) {
    const Array x = sweep(kDtypeOf<T>);
    const auto* const arguments = reinterpret_cast<const T*>(x.address(0));
    for (const Function& function : functions) {
      std::vector<Real> wanted(x.count());
      for (size_t i = 0; i < wanted.size(); ++i) wanted[i] = function.reference(arguments[i]);
      on_each_target([&] {
        const Array y = compute(function.name, {x}, x.dtype);
        const auto* const results = reinterpret_cast<const T*>(y.address(0));
        std::pair<double, T> worst = {0, 0};
        for (size_t i = 0; i < wanted.size(); ++i) {
          const double error = error_in_ulps(results[i], wanted[i]);
          if (error > worst.first) worst = {error, arguments[i]};
        }
        EXPECT_LE(worst.first, function.ulps)
            << function.name << "(" << worst.second << ") in " << sizeof(T) << " bytes";
      });
    }
  };
  check(float{});
  check(double{});
}

TEST(Math, SigmoidIsAccurateDownToTheSmallestNormalNumber) {
  on_each_target([] {
    const Array x = sweep(kWherryFloat32);
    std::vector<double> wanted = x.values();
    for (double& value : wanted) value = 1 / (1 + std::exp(-value));
    expect_close(compute("sigmoid", {x}, x.dtype), wanted, 3 * epsilon(x.dtype), 0x1p-104);
  });
}

TEST(Elementwise, BinaryFormulasOnSpecialValues) {
  const Array special(kWherryFloat64, {12},
                      {0, -0.0, 1, -1, 2, 3, -3, 0.5, -7.25, kInfinity, -kInfinity, kNan});
  const Array a = special.broadcast({12, 12});
  const Array b = a.transposed(0, 1);
  const std::pair<const char*, double (*)(double, double)> formulas[] = {
      {"pow", std::pow},
      {"atan2", std::atan2},
      {"fmod", std::fmod},
      {"div", [](double a, double b) { return a / b; }},
      {"ne", [](double a, double b) -> double { return a != b; }},
      {"le", [](double a, double b) -> double { return a <= b; }},
      {"gt", [](double a, double b) -> double { return a > b; }},
      {"logical_xor", [](double a, double b) -> double { return (a != 0) != (b != 0); }},
      {"maximum", [](double a, double b) { return std::isunordered(a, b) ? kNan : fmax(a, b); }}};
  on_each_target([&] {
    for (const auto& [name, reference] : formulas) {
      SCOPED_TRACE(name);
      std::vector<double> wanted(a.count());
      for (int64_t i = 0; i < a.count(); ++i) wanted[i] = reference(a[i], b[i]);
      for (const WherryDtype dtype : {kWherryFloat32, kWherryFloat64}) {
        expect_close(compute(name, {a, b}, dtype), wanted, epsilon(dtype), 0);
      }
    }
  });
}

TEST(Elementwise, FloorDivisionAndClassesOfSpecialValues) {
  const Array a(kWherryFloat64, {6}, {-1, 1, 0, kInfinity, -kInfinity, kNan});
  const Array b(kWherryFloat64, {6}, {-3, 0.1, -2, 0, 1, 1});
  on_each_target([&] {
    const Array quotient = compute("floor_divide", {a, b}, a.dtype);
    expect_close(quotient, {0, 9, 0, kInfinity, kNan, kNan}, 0);
    EXPECT_FALSE(std::signbit(quotient[0]));
    EXPECT_TRUE(std::signbit(quotient[2]));
    expect_close(compute("isinf", {a}, kWherryFloat32), {0, 0, 0, 1, 1, 0}, 0);
    expect_close(compute("isfinite", {a}, kWherryFloat32), {1, 1, 1, 0, 0, 0}, 0);
  });
}

TEST(Elementwise, BackwardKernelsMatchFiniteDifferences) {
  on_each_target([] {
    const Array x = Array::random(kWherryFloat64, {37}, -4, 4);
    const Array grad = Array::random(x.dtype, {37});
    const Array step(x.dtype, {}, {1e-6});
    for (const std::string name :
         {"gelu", "gelu_tanh", "silu", "erf", "tanh", "relu", "softplus"}) {
      SCOPED_TRACE(name);
      const auto with_parameters = [&](Arrays inputs) {
        if (name != "softplus") return inputs;
        inputs.insert(inputs.end(), {Array(x.dtype, {}, {2}), Array(kWherryInt64, {}, {20})});
        return inputs;
      };
      const auto forward = [&](const Array& at) {
        return compute(name, with_parameters({at}), x.dtype);
      };
      const Array above = forward(compute("add", {x, step}, x.dtype));
      const Array below = forward(compute("sub", {x, step}, x.dtype));
      std::vector<double> wanted = grad.values();
      for (int64_t i = 0; i < x.count(); ++i) wanted[i] *= (above[i] - below[i]) / 2e-6;
      const Array saved = name == "tanh" || name == "relu" ? forward(x) : x;
      const Arrays inputs = with_parameters({grad, saved});
      expect_close(compute(name + "_backward", inputs, kWherryFloat64), wanted, 1e-8);
      expect_close(compute(name + "_backward", inputs, kWherryFloat32), wanted, 2e-6);
    }
  });
}

TEST(Elementwise, IntegersWrapAndNeverTrap) {
  constexpr double kLowest = -0x1p63;
  const Array a(kWherryInt64, {6}, {7, -7, 7, kLowest, -1, 2});
  const Array b(kWherryInt8, {6}, {2, 2, -2, -1, -3, 64});
  const std::pair<const char*, std::vector<double>> cases[] = {
      {"trunc_divide", {3, -3, -3, kLowest, 0, 0}},
      {"floor_divide", {3, -4, -4, kLowest, 0, 0}},
      {"fmod", {1, -1, 1, 0, -1, 2}},
      {"remainder", {1, 1, -1, 0, -1, 2}},
      {"pow", {49, 49, 0, 0, -1, 0}},
      {"mul", {14, -14, -14, kLowest, 3, 128}},
      {"ge", {1, 0, 1, 0, 1, 0}}};
  on_each_target([&] {
    for (const auto& [name, wanted] : cases) {
      EXPECT_EQ(compute(name, {a, b}, kWherryInt64).values(), wanted) << name;
    }
  });
}

TEST(Elementwise, IntegerDivisionByZeroFailsBeforeWriting) {
  on_each_target([] {
    const Array a = Array::random(kWherryInt32, {40000}, 1, 99);
    const Array b = Array::random(kWherryInt32, {40000}, 1, 99);
    b.set(39999, 0);
    const auto before = *a.memory;
    const Outcome outcome = try_launch("remainder", {a, b}, {a}, {{kWherryInt64}});
    EXPECT_EQ(outcome.status, kWherryFailed);
    EXPECT_NE(outcome.message.find("division by zero"), std::string::npos);
    EXPECT_TRUE(*a.memory == before);
  });
}

/// Views of one shape of three axes: dense, permuted, with gaps, and reversed.
Arrays layouts(WherryDtype dtype, const Shape& shape) {
  const auto random = [&](const Shape& whole) { return Array::random(dtype, whole, -9, 9); };
  return {random(shape), random({shape[0], shape[2], shape[1]}).transposed(1, 2),
          random({shape[2], shape[1], shape[0]}).transposed(0, 2),
          random({shape[0], shape[1], shape[2] + 3}).sliced(2, 1, shape[2]),
          random({shape[0], shape[1], 2 * shape[2]}).sliced(2, 2 * shape[2] - 1, shape[2], -2)};
}

TEST(Elementwise, AnyLayoutBroadcastAndDtype) {
  for (const Shape& shape : {Shape{1, 1, 1}, {2, 3, 5}, {2, 530, 19}, {2, 35, 67}, {1, 2, 2100}}) {
    for (const WherryDtype dtype : {kWherryFloat32, kWherryBFloat16}) {
      Arrays inputs = layouts(dtype, shape);
      for (const Shape& part : {Shape{}, {shape[2]}, {shape[1], 1}, {shape[0], 1, shape[2]}}) {
        inputs.push_back(Array::random(dtype, part));
      }
      inputs.push_back(Array::random(kWherryInt16, {shape[1], 1}, -9, 9));
      const Arrays outputs = layouts(dtype, shape);
      for (size_t i = 0; i < inputs.size(); ++i) {
        const Array wide = inputs[i].broadcast(shape);
        std::vector<double> wanted = inputs[0].values();
        for (int64_t j = 0; j < wide.count(); ++j) wanted[j] -= wide[j];
        on_each_target([&] {
          for (const Array& output : {Array(dtype, shape), outputs[1 + i % 4]}) {
            launch("sub", {inputs[0], inputs[i]}, {output}, {{kWherryFloat32}});
            expect_close(output, wanted, epsilon(dtype), 0);
          }
        });
      }
    }
  }
}

TEST(Elementwise, WorksInPlaceAndOnAnyThreads) {
  const Array x = Array::random(kWherryFloat32, {301, 233});
  const Array row = Array::random(kWherryFloat32, {233});
  std::vector<double> wanted = x.values();
  for (int64_t i = 0; i < x.count(); ++i) wanted[i] *= row[i % 233];
  on_each_target([&] {
    const Array y(x.dtype, x.shape);
    expect_same_bits_on_any_threads("gelu", {x}, {y}, {{kWherryFloat32}});
    expect_same_bits_on_any_threads("copy", {x}, {y});
    expect_same_bits_on_any_threads("mul", {y, row}, {y}, {{kWherryFloat32}});
    expect_close(y, wanted, epsilon(y.dtype), 0);
  });
}

TEST(Copy, ConvertsBetweenAllDtypesAndLayouts) {
  const Shape shape = {2, 6, 7};
  for (int source = 0; source < kDtypeCount; ++source) {
    Arrays inputs = layouts(static_cast<WherryDtype>(source), shape);
    inputs.push_back(Array::random(inputs[0].dtype, {}, 1, 9));
    inputs.push_back(Array::random(inputs[0].dtype, {6, 1}));
    for (int target = 0; target < kDtypeCount; ++target) {
      for (const Array& input : inputs) {
        std::vector<double> values = input.broadcast(shape).values();
        if (target == kWherryBool) {
          for (double& value : values) value = value != 0;
        }
        const auto wanted = Array(static_cast<WherryDtype>(target), shape, values).values();
        on_each_target([&] {
          const Array dense(static_cast<WherryDtype>(target), shape);
          for (const Array& output : {dense, Array(dense.dtype, {2, 6, 14}).sliced(2, 1, 7, 2)}) {
            launch("copy", {input}, {output});
            expect_close(output, wanted, 0);
          }
        });
      }
    }
  }
}

TEST(Copy, FloatsOutOfAnIntegersRangeGiveWhatX86Does) {
  const auto repeated = [](const std::vector<double>& few) {
    std::vector<double> many(77);
    for (size_t i = 0; i < many.size(); ++i) many[i] = few[i % few.size()];
    return many;
  };
  const Array x(kWherryFloat32, {77}, repeated({-2.9, 300.5, 70000, 3e9, -INFINITY, NAN, 127}));
  const std::pair<WherryDtype, std::vector<double>> cases[] = {
      {kWherryInt8, {-2, 44, 112, 0, 0, 0, 127}},
      {kWherryInt16, {-2, 300, 4464, 0, 0, 0, 127}},
      {kWherryInt32, {-2, 300, 70000, INT32_MIN, INT32_MIN, INT32_MIN, 127}}};
  on_each_target([&] {
    for (const auto& [dtype, wanted] : cases) {
      const Array result(dtype, x.shape);
      launch("copy", {x}, {result});
      expect_close(result, repeated(wanted), 0);
    }
  });
}

TEST(Copy, HalfTypesRoundAsTheScalarConversionsDo) {
  const Array x = sweep(kWherryFloat32);
  x.set(1, 1 + 0x1p-8);  // Ties for bfloat16 and for float16.
  x.set(2, 1 + 0x3p-11);
  for (const WherryDtype dtype : {kWherryFloat16, kWherryBFloat16}) {
    const std::vector<double> wanted = Array(dtype, x.shape, x.values()).values();
    on_each_target([&] {
      const Array narrow(dtype, x.shape);
      const Array wide(x.dtype, x.shape);
      launch("copy", {x}, {narrow});
      launch("copy", {narrow}, {wide});
      expect_close(narrow, wanted, 0);
      expect_close(wide, wanted, 0);
    });
  }
}

TEST(Copy, WalksSixtyFourAxes) {
  Shape shape(kWherryMaxRank, 1);
  for (int axis = 0; axis < kWherryMaxRank; axis += 7) shape[axis] = 2;
  const Array x = Array::random(kWherryFloat32, shape).transposed(0, 63).transposed(14, 35);
  on_each_target([&] {
    const Array y(x.dtype, shape);
    launch("copy", {x}, {y});
    EXPECT_EQ(y.values(), x.values());
  });
}

}  // namespace
}  // namespace wherry::cpu::testing
