#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

struct redisContext;

namespace cultivar {

struct RedisAddress {
  std::string socket;  ///< A Unix socket's path, or empty for TCP.
  std::string host;
  int port = 6379;
  std::string user;
  std::string password;
  std::string database;

  /// Reads redis://[[USER]:PASSWORD@]HOST[:PORT][/DATABASE] or unix://PATH. Throws InputError.
  /// `password` is for a URL that has none, and makes USER@ name a user.
  static RedisAddress parse(std::string_view url, const std::string& password = "");

  /// Without the password.
  [[nodiscard]] std::string describe() const;
};

/// One connection, which is made again by the first command after it breaks.
class Redis {
 public:
  explicit Redis(RedisAddress address);

  /// The reply's strings: none for nil, several for an array, digits for an integer.
  /// Throws Unavailable if Redis cannot be reached or answers with an error.
  std::vector<std::string> command(const std::vector<std::string_view>& arguments);

  [[nodiscard]] const RedisAddress& address() const { return address_; }

 private:
  struct Close {
    void operator()(redisContext* context) const noexcept;
  };

  void connect();
  std::vector<std::string> send(const std::vector<std::string_view>& arguments);

  RedisAddress address_;
  std::unique_ptr<redisContext, Close> context_;
};

}  // namespace cultivar
