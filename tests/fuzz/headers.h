// Inputs that stand for safetensors files: a header, a null byte, and the tensors' data. Linking
// this also gives libFuzzer mutations that keep the JSON of a header, and that within it, valid.
#pragma once

#include <string>
#include <string_view>

namespace wherry::fuzz {

/// The file, with the right length and checksum. An input of another form is the file itself.
std::string file_of(std::string_view input);

}  // namespace wherry::fuzz
