// Throwing errors, with the message built away from the caller's path.
#pragma once

#include <concepts>
#include <initializer_list>
#include <string>
#include <string_view>

#include "wherry/device.h"
#include "wherry/dtype.h"
#include "wherry/errors.h"
#include "wherry/scalar.h"
#include "wherry/shape.h"

namespace wherry::detail {

/// One part of a message.
struct Piece {
  Piece(const char* value);
  Piece(const std::string& value);
  Piece(std::string_view value);
  Piece(const Shape& value);
  Piece(Dtype value);
  Piece(Device value);
  Piece(Scalar value);
  template <class T>
  requires std::is_arithmetic_v<T> Piece(T value) : Piece(Scalar(value)) {}
  ~Piece();

  std::string text;
};

std::string join(std::initializer_list<Piece> pieces);

/// The pieces, after the name of the public op that is running.
std::string message(std::initializer_list<Piece> pieces);

/// An op's name as users know it: "add" for the overload "add.alpha".
std::string_view display_name(std::string_view op);

// A string literal decays, so that one instantiation serves messages of any length.
template <class T>
using PieceOf = std::conditional_t<std::is_array_v<T>, const char*, const T&>;

template <class E, class... Pieces>
[[noreturn, gnu::cold, gnu::noinline]] void throw_message(Pieces... pieces) {
  throw E(message({pieces...}));
}

template <class E = Error, class... Pieces>
[[noreturn]] inline void fail(const Pieces&... pieces) {
  throw_message<E, PieceOf<Pieces>...>(pieces...);
}

/// Throws unless `condition` holds. The pieces are evaluated either way, so keep them cheap.
template <class E = Error, class... Pieces>
[[gnu::always_inline]] inline void check(bool condition, const Pieces&... pieces) {
  if (!condition) [[unlikely]] {
    throw_message<E, PieceOf<Pieces>...>(pieces...);
  }
}

}  // namespace wherry::detail
