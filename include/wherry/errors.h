// What Wherry throws. In Python each becomes the exception that PyTorch raises in its place.
#pragma once

#include <exception>
#include <string>
#include <string_view>
#include <utility>

namespace wherry {

/// The base of all errors, and Python's RuntimeError.
class Error : public std::exception {
 public:
  explicit Error(std::string message) : message_(std::move(message)) {}

  const char* what() const noexcept override { return message_.c_str(); }

  /// Appends an indented line that says where the error happened.
  void add_note(std::string_view note) { message_.append("\n  ").append(note); }

 private:
  std::string message_;
};

/// An index or a dimension is out of range.
struct IndexError : Error {
  using Error::Error;
};

/// An argument has a value that makes no sense.
struct ValueError : Error {
  using Error::Error;
};

/// An argument is of the wrong kind.
struct TypeError : Error {
  using Error::Error;
};

/// An op does not exist for this dtype or device.
struct NotImplementedError : Error {
  using Error::Error;
};

/// An allocation failed. The process can go on.
struct OutOfMemoryError : Error {
  using Error::Error;
};

/// The system refused to read or write a file. Python's OSError.
class FileError : public Error {
 public:
  FileError(std::string message, int code) : Error(std::move(message)), code_(code) {}

  /// The value of errno.
  int code() const { return code_; }

 private:
  int code_;
};

}  // namespace wherry
