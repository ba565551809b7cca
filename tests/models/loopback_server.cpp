#include "tests/models/loopback_server.h"

#include <netinet/in.h>
#include <nlohmann/json.hpp>
#include <sys/socket.h>

#include <array>
#include <atomic>
#include <optional>
#include <utility>

#include "support/error.h"
#include "support/text.h"

namespace cultivar {
namespace {

bool receive_more(const Descriptor& connection, std::string& into) {
  std::array<char, 1 << 14> chunk{};
  const ssize_t count = TEMP_FAILURE_RETRY(recv(connection.get(), chunk.data(), chunk.size(), 0));
  if (count > 0) into.append(chunk.data(), count);
  return count > 0;
}

std::optional<HttpRequest> receive_request(const Descriptor& connection) {
  constexpr std::string_view kHeadEnd = "\r\n\r\n";
  std::string text;
  while (text.find(kHeadEnd) == std::string::npos) {
    if (!receive_more(connection, text)) return std::nullopt;
  }
  const std::string_view head = std::string_view{text}.substr(0, text.find(kHeadEnd));
  const std::vector<std::string_view> words = split(head, ' ');
  HttpRequest request{.method = std::string{words.at(0)},
                      .path = std::string{words.at(1)},
                      .body = text.substr(head.size() + kHeadEnd.size())};
  for (const std::string_view line : split(head.substr(head.find('\n') + 1), '\n')) {
    const std::size_t colon = line.find(':');
    request.headers[lower_case(line.substr(0, colon))] = trim(line.substr(colon + 1));
  }
  const auto length = request.headers.find("content-length");
  while (length != request.headers.end() && request.body.size() < std::stoul(length->second)) {
    if (!receive_more(connection, request.body)) return std::nullopt;
  }
  return request;
}

void send_reply(const Descriptor& connection, const HttpReply& reply) {
  std::string text = fmt::format("HTTP/1.1 {} Reply\r\nConnection: close\r\nContent-Length: {}\r\n",
                                 reply.status, reply.body.size());
  for (const std::string& header : reply.headers) text += header + "\r\n";
  text += "\r\n" + reply.body;
  for (std::string_view rest = text; !rest.empty();) {
    const std::size_t size =
        reply.pause > Seconds{0} ? std::min(rest.find('\n'), rest.size() - 1) + 1 : rest.size();
    const ssize_t sent =
        TEMP_FAILURE_RETRY(send(connection.get(), rest.data(), size, MSG_NOSIGNAL));
    if (sent <= 0) return;
    rest.remove_prefix(sent);
    std::this_thread::sleep_for(reply.pause);
  }
}

}  // namespace

LoopbackServer::LoopbackServer(Handler handler)
    : handler_{std::move(handler)}, listener_{socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)} {
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  if (bind(listener_.get(), generic, size) != 0 || listen(listener_.get(), SOMAXCONN) != 0 ||
      getsockname(listener_.get(), generic, &size) != 0) {
    throw Unavailable{"cannot listen on 127.0.0.1: {}", system_message()};
  }
  url_ = fmt::format("http://127.0.0.1:{}", ntohs(address.sin_port));
  acceptor_ = std::jthread{[this] { accept_connections(); }};
}

LoopbackServer::~LoopbackServer() { shutdown(listener_.get(), SHUT_RDWR); }

std::vector<HttpRequest> LoopbackServer::requests() const {
  const std::scoped_lock lock{mutex_};
  return requests_;
}

void LoopbackServer::accept_connections() {
  std::vector<std::jthread> threads;
  while (true) {
    Descriptor connection{accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC)};
    if (connection) {
      threads.emplace_back([this, owned = std::move(connection)] { serve(owned); });
    } else if (errno != EINTR && errno != ECONNABORTED) {
      return;
    }
  }
}

void LoopbackServer::serve(const Descriptor& connection) {
  const std::optional<HttpRequest> request = receive_request(connection);
  if (!request) return;
  {
    const std::scoped_lock lock{mutex_};
    requests_.push_back(*request);
  }
  if (const HttpReply reply = handler_(*request); reply.status != 0) send_reply(connection, reply);
  shutdown(connection.get(), SHUT_RDWR);
}

LoopbackServer::Handler in_turn(const std::vector<HttpReply>& replies) {
  return [replies, next = std::make_shared<std::atomic<std::size_t>>()](const HttpRequest&) {
    return replies[std::min((*next)++, replies.size() - 1)];
  };
}

HttpReply chat_completion(const std::string& text, const std::string& finish_reason) {
  const nlohmann::json choice{{"message", {{"role", "assistant"}, {"content", text}}},
                              {"finish_reason", finish_reason}};
  const nlohmann::json body{{"choices", nlohmann::json::array({choice})},
                            {"usage", {{"prompt_tokens", 100}, {"completion_tokens", 20}}}};
  return {.body = body.dump(), .headers = {"Content-Type: application/json"}};
}

std::string prompt_in(const HttpRequest& request) {
  const auto body = nlohmann::json::parse(request.body);
  std::vector<std::string> contents;
  for (const auto& message : body.at("messages")) contents.push_back(message.at("content"));
  return join(contents, "\n\n");
}

}  // namespace cultivar
