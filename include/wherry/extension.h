// What a file of custom ops needs. For ops beyond creation and arithmetic, add their headers or
// wherry/wherry.h.
#pragma once

#include <initializer_list>
#include <sstream>
#include <string>

#include "wherry/accessor.h"
#include "wherry/creation.h"
#include "wherry/custom_op.h"
#include "wherry/elementwise.h"
#include "wherry/half.h"
#include "wherry/parallel.h"

/// Throws an Error unless `condition` holds. Its message is the running op's name and the pieces,
/// which are anything that a stream can print, and which are evaluated only then.
#define WHERRY_CHECK(condition, ...) \
  ((condition) ? void() : ::wherry::detail::fail_check(#condition __VA_OPT__(, ) __VA_ARGS__))

namespace wherry {
namespace detail {

[[noreturn]] void fail_in_op(const std::string& cause);
[[noreturn]] void fail_dispatch(Dtype dtype, std::initializer_list<Dtype> known);

template <class... Pieces>
[[noreturn]] void fail_check(const char* condition, const Pieces&... pieces) {
  std::ostringstream cause;
  if (sizeof...(pieces) == 0) cause << "expected " << condition;
  (void)(cause << ... << pieces);
  fail_in_op(cause.str());
}

template <class First, class... Others, class Body>
decltype(auto) dispatch_known(Dtype dtype, Body& body) {
  if constexpr (sizeof...(Others) > 0) {
    if (dtype != dtype_of<First>()) return dispatch_known<Others...>(dtype, body);
  }
  return body.template operator()<First>();
}

}  // namespace detail

/// Calls `body` with the one of the types whose dtype this is, or throws NotImplementedError:
///
///   dispatch<float, double>(x.dtype(), [&]<class T>() { work_on(x.data_ptr<T>()); });
template <class... Types, class Body>
decltype(auto) dispatch(Dtype dtype, Body&& body) {
  if (((dtype != detail::dtype_of<Types>()) && ...)) {
    detail::fail_dispatch(dtype, {detail::dtype_of<Types>()...});
  }
  return detail::dispatch_known<Types...>(dtype, body);
}

}  // namespace wherry
