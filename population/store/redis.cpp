#include "population/store/redis.h"

#include <hiredis/hiredis.h>

#include <csignal>
#include <optional>

#include "support/error.h"
#include "support/text.h"
#include "support/url.h"

namespace cultivar {
namespace {

constexpr timeval kConnectTimeout{5, 0};
constexpr timeval kReplyTimeout{30, 0};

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
  // A password may hold any character unescaped, so the login is cut off before the rest is parsed.
  const std::string_view rest = url.starts_with(kTcp) ? url.substr(kTcp.size()) : "";
  const std::size_t login_size = rest.rfind('@') + 1;
  const std::optional<Url> server = parse_url(fmt::format("{}{}", kTcp, rest.substr(login_size)));
  if (!server || server->has_extras || server->port == "0") {
    // The URL is not quoted back, since it may hold a password.
    throw InputError{
        "--redis is not a Redis URL; write it like redis://[:PASSWORD@]HOST[:PORT][/DATABASE] or "
        "unix://PATH"};
  }
  RedisAddress address;
  address.host = replace_all(replace_all(server->host, "[", ""), "]", "");
  if (!server->port.empty()) address.port = std::stoi(server->port);
  address.database = server->path.substr(1);
  if (login_size > 0) {
    const std::string_view login = rest.substr(0, login_size - 1);
    const std::size_t colon = login.find(':');
    if (colon != std::string_view::npos)
      address.password = percent_decoded(login.substr(colon + 1));
    (address.password.empty() && password.empty() ? address.password : address.user) =
        percent_decoded(login.substr(0, colon));
  }
  if (address.password.empty()) address.password = password;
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
