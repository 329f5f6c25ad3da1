// What is known of an op that a user's library has defined.
#pragma once

#include <string>
#include <vector>

#include "autograd/gate.h"
#include "wherry/custom_op.h"

namespace wherry::detail {

struct CustomParameter {
  std::string name;
  std::string default_text = {};  ///< As in Python. Empty if the parameter is required.
  Value default_value = {};
  bool takes_none = false;
};

struct CustomSignature {
  std::string name;  ///< With its namespace.
  std::vector<CustomParameter> parameters = {};
  int positional_count = 0;
};

/// Reads "space::name(a, b=1, *, c=None)", or "space::name" alone, which numbers the parameters.
/// Throws if it does not fit their types and kinds.
CustomSignature parse_signature(std::string_view text, std::span<const CustomType> types,
                                std::span<const Kind> kinds);

/// It lives as long as the process, as does the library that holds its code.
struct CustomOpRecord : Op {
  const char* stamp = nullptr;
  /// Why the op cannot be used. If there is a reason, nothing below is set.
  std::string fault = {};
  CustomSignature signature = {};
  std::string doc = {};
  AutocastRule autocast = AutocastRule::kNone;
  CustomCode code = {};
  std::vector<Kind> kinds = {};
};

/// Null for one of Wherry's own ops.
const CustomOpRecord* as_custom(const Op& op);

/// All that were ever defined, oldest first.
std::vector<const CustomOpRecord*> custom_ops();

/// Throws unless the stamp is this release's. `culprit` is what the error says was built.
void check_stamp(std::string_view stamp, std::string_view culprit);

}  // namespace wherry::detail
