#include "tensor/check.h"

#include "tensor/thread_state.h"
#include "wherry/tensor_impl.h"

namespace wherry::detail {

constinit thread_local ThreadState thread_state;

Piece::Piece(const char* value) : text(value) {}
Piece::Piece(const std::string& value) : text(value) {}
Piece::Piece(std::string_view value) : text(value) {}
Piece::Piece(const Shape& value) : text(to_string(value)) {}
Piece::Piece(Dtype value) : text(to_string(value)) {}
Piece::Piece(Device value) : text(to_string(value)) {}
Piece::Piece(Scalar value) : text(to_string(value)) {}
Piece::~Piece() = default;

std::string join(std::initializer_list<Piece> pieces) {
  std::string result;
  for (const Piece& piece : pieces) result += piece.text;
  return result;
}

std::string message(std::initializer_list<Piece> pieces) {
  if (thread_state.op == nullptr) return join(pieces);
  return join({display_name(thread_state.op), ": ", join(pieces)});
}

std::string_view display_name(std::string_view op) { return op.substr(0, op.find('.')); }

void fail_undefined() { fail("a tensor is needed, but an undefined one was given"); }

}  // namespace wherry::detail
