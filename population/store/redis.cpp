#include "population/store/redis.h"

#include <hiredis/hiredis.h>

#include <charconv>
#include <csignal>
#include <optional>

#include "support/error.h"
#include "support/text.h"

namespace cultivar {
namespace {

constexpr timeval kConnectTimeout{5, 0};
constexpr timeval kReplyTimeout{30, 0};

std::string percent_decoded(std::string_view text) {
  std::string decoded;
  for (std::size_t i = 0; i < text.size(); ++i) {
    unsigned byte = 0;
    const char* digits = text.data() + i + 1;
    const bool escaped = text[i] == '%' && i + 2 < text.size() &&
                         std::from_chars(digits, digits + 2, byte, 16).ptr == digits + 2;
    decoded += escaped ? static_cast<char>(byte) : text[i];
    if (escaped) i += 2;
  }
  return decoded;
}

/// Cuts `text` at `position` and returns what followed the separator there.
std::string_view cut_tail(std::string_view& text, std::size_t position) {
  if (position == std::string_view::npos) return {};
  const std::string_view tail = text.substr(position + 1);
  text = text.substr(0, position);
  return tail;
}

void collect(const redisReply& reply, std::vector<std::string>& strings) {
  if (reply.type == REDIS_REPLY_ARRAY) {
    for (std::size_t i = 0; i < reply.elements; ++i) collect(*reply.element[i], strings);
  } else if (reply.type == REDIS_REPLY_INTEGER) {
    strings.push_back(std::to_string(reply.integer));
  } else if (reply.type != REDIS_REPLY_NIL) {
    strings.emplace_back(reply.str, reply.len);
  }
}

/// The node that the error "MOVED SLOT HOST:PORT" names. With no host, it is on the one asked.
std::optional<std::string> moved_to(std::string_view error, const RedisAddress& asked) {
  const std::vector<std::string_view> words = split(error, ' ');
  if (words.size() != 3 || words[0] != "MOVED") return std::nullopt;
  return (words[2].rfind(':') == 0 ? asked.host : "") + one_line(words[2], 300);
}

}  // namespace

RedisAddress RedisAddress::parse(std::string_view url, const std::string& password) {
  constexpr std::string_view kUnix = "unix://";
  constexpr std::string_view kTcp = "redis://";
  if (url.starts_with(kUnix) && url != kUnix)
    return {.socket = std::string{url.substr(kUnix.size())}, .password = password};
  if (url.starts_with("rediss://")) {
    throw InputError{"--redis cannot speak TLS; reach that server through a tunnel, with redis://"};
  }
  // The URL is not quoted back, since it may hold a password.
  const InputError unreadable{
      "--redis is not a Redis URL; write it like redis://[:PASSWORD@]HOST[:PORT][/DATABASE] or "
      "unix://PATH"};
  if (!url.starts_with(kTcp)) throw InputError{unreadable};

  RedisAddress address;
  std::string_view server = url.substr(kTcp.size());
  if (const std::size_t at = server.rfind('@'); at != std::string_view::npos) {
    std::string_view login = server;
    server = cut_tail(login, at);
    address.password = percent_decoded(cut_tail(login, login.find(':')));
    (address.password.empty() && password.empty() ? address.password : address.user) =
        percent_decoded(login);
  }
  if (address.password.empty()) address.password = password;
  address.database = cut_tail(server, server.find('/'));
  const std::string_view port = server.ends_with(']') ? "" : cut_tail(server, server.rfind(':'));
  const double number = port.empty() ? address.port : parse_number(port).value_or(0);
  if (server.empty() || number < 1 || number > 65535) throw InputError{unreadable};
  address.port = static_cast<int>(number);
  const bool bracketed = server.starts_with('[');
  if (bracketed && (!server.ends_with(']') || server == "[]")) throw InputError{unreadable};
  address.host = bracketed ? server.substr(1, server.size() - 2) : server;
  return address;
}

std::string RedisAddress::describe() const {
  return socket.empty() ? fmt::format("{}:{}", host, port) : socket;
}

void Redis::Close::operator()(redisContext* context) const noexcept { redisFree(context); }

Redis::Redis(RedisAddress address) : address_{std::move(address)} {
  // hiredis uses plain write(), so a server that has gone would otherwise end this process.
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
}

std::vector<std::string> Redis::command(const std::vector<std::string_view>& arguments) {
  try {
    if (!context_) connect();
    return send(arguments);
  } catch (const Unavailable&) {
    context_.reset();
    throw;
  }
}

void Redis::connect() {
  context_.reset(
      address_.socket.empty()
          ? redisConnectWithTimeout(address_.host.c_str(), address_.port, kConnectTimeout)
          : redisConnectUnixWithTimeout(address_.socket.c_str(), kConnectTimeout));
  if (!context_) throw std::bad_alloc{};
  if (context_->err != 0) {
    throw Unavailable{
        "cannot reach Redis at {}: {}; start it (a full disk ends it), or correct --redis",
        address_.describe(), context_->errstr};
  }
  redisSetTimeout(context_.get(), kReplyTimeout);
  if (!address_.user.empty()) {
    send({"AUTH", address_.user, address_.password});
  } else if (!address_.password.empty()) {
    send({"AUTH", address_.password});
  }
  if (!address_.database.empty()) send({"SELECT", address_.database});
}

std::vector<std::string> Redis::send(const std::vector<std::string_view>& arguments) {
  std::vector<const char*> texts;
  std::vector<std::size_t> sizes;
  for (const std::string_view argument : arguments) {
    texts.push_back(argument.data());
    sizes.push_back(argument.size());
  }
  const std::unique_ptr<redisReply, decltype(&freeReplyObject)> reply{
      static_cast<redisReply*>(redisCommandArgv(context_.get(), static_cast<int>(texts.size()),
                                                texts.data(), sizes.data())),
      freeReplyObject};
  if (!reply) {
    throw Unavailable{"lost Redis at {}: {}; check that it is running", address_.describe(),
                      context_->errstr};
  }
  if (reply->type == REDIS_REPLY_ERROR) {
    if (const std::optional<std::string> node = moved_to(reply->str, address_)) {
      throw Unavailable{
          "Redis at {} is part of a cluster, whose node {} holds Cultivar's keys; point --redis at "
          "that node",
          address_.describe(), *node};
    }
    throw Unavailable{"Redis at {} refused {}: {}; check {}", address_.describe(), arguments[0],
                      reply->str,
                      arguments[0] == "AUTH" || arguments[0] == "SELECT"
                          ? "--redis and CULTIVAR_REDIS_PASSWORD"
                          : "its password, rights, memory and disk"};
  }
  std::vector<std::string> strings;
  collect(*reply, strings);
  return strings;
}

}  // namespace cultivar
