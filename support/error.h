#pragma once

#include <fmt/core.h>

#include <cerrno>
#include <stdexcept>
#include <string>
#include <system_error>
#include <utility>

namespace cultivar {

/// A failure whose message names the subject, the cause and the remedy.
class Error : public std::runtime_error {
 public:
  template <typename... Args>
  explicit Error(fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error{fmt::format(format, std::forward<Args>(args)...)} {}
};

/// The user's command, task or file is at fault. Exit code 2.
class InputError : public Error {
 public:
  using Error::Error;
};

/// Our machinery or its surroundings are at fault. Exit code 3.
class Unavailable : public Error {
 public:
  using Error::Error;
};

/// As Unavailable, and trying again cannot help until someone acts.
class PermanentlyUnavailable : public Unavailable {
 public:
  using Unavailable::Unavailable;
};

/// A model's account has run out of money or quota.
class OutOfCredit : public Unavailable {
 public:
  using Unavailable::Unavailable;
};

/// A model was asked and may be paid, but its reply never came whole.
class Unanswered : public Unavailable {
 public:
  using Unavailable::Unavailable;
};

/// What the last failed system call on this thread said.
inline std::string system_message() { return std::generic_category().message(errno); }

}  // namespace cultivar
