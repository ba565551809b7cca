
#include <netinet/in.h>
#include <sys/socket.h>

#include <algorithm>
#include <csignal>
#include <mutex>
#include <thread>

#include "models/backends.h"
#include "protocol/fields.h"
#include "support/hash.h"
#include "support/http.h"
#include "support/installation.h"
#include "support/log.h"
#include "support/process.h"
#include "support/text.h"

namespace cultivar {
namespace {

/// It may have to download the weights first.
constexpr Seconds kStartPatience{3600};
constexpr const char* kKeyVariable = "LLAMA_API_KEY";

int free_port() {
  const Descriptor probe{socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)};
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  if (bind(probe.get(), generic, size) != 0 || getsockname(probe.get(), generic, &size) != 0)
    throw Unavailable{"cannot find a free port for llama.cpp's server: {}", system_message()};
  return ntohs(address.sin_port);
}

Command server_command(const std::string& weights, const Host& host) {
  const auto program = find_program(view(host.settings.getLlamaServer()));
  if (!program) {
    throw PermanentlyUnavailable{
        "cannot find '{}'; install llama.cpp, or name its server with --set "
        "worker.llama_server=PATH",
        host.settings.getLlamaServer()};
  }
  const bool is_file = fs::is_regular_file(weights);
  if (!is_file && (weights.ends_with(".gguf") || std::ranges::count(weights, '/') != 1)) {
    throw InputError{
        "there is no file {}; write local:FILE.gguf, or local:OWNER/REPOSITORY for one on Hugging "
        "Face",
        weights};
  }
  Command command{
      .arguments = {*program, is_file ? "--model" : "--hf-repo", weights},
      .environment = inherited({"PATH", "HOME", "LD_LIBRARY_PATH", "XDG_CACHE_HOME", "LLAMA_CACHE",
                                "HF_HOME", "HF_ENDPOINT", "https_proxy"})};
  for (const std::string_view flag : split(view(host.settings.getLlamaFlags()), ' ')) {
    if (!flag.empty()) command.arguments.emplace_back(flag);
  }
  if (host.times_kernels) {
    command.arguments.insert(command.arguments.end(), {"--device", "none"});
    command.environment.emplace_back("CUDA_VISIBLE_DEVICES=");
  } else {
    std::ranges::copy(inherited({"CUDA_VISIBLE_DEVICES"}), std::back_inserter(command.environment));
  }
  return command;
}

class LocalModel final : public Model {
 public:
  LocalModel(std::string_view weights, const Host& host)
      : weights_{weights}, command_{server_command(weights_, host)} {}

  void probe() override { running({}); }

  Response complete(const Request& request, const std::stop_token& stop) override {
    return running(stop)->complete(request, stop);
  }

  void hold_still(bool still) override {
    const std::scoped_lock lock{process_mutex_};
    holds_ += still ? 1 : -1;
    if (server_) server_->signal(holds_ > 0 ? SIGSTOP : SIGCONT);
  }

 private:
  /// Empty while it runs.
  std::optional<std::string> last_words() {
    const std::scoped_lock lock{process_mutex_};
    const std::optional<Exit> exit = server_ ? server_->wait(Seconds{0}) : Exit{};
    if (!exit) return std::nullopt;
    const std::string output = server_ ? server_->output() : "";
    return fmt::format(
        "{}: {}", exit->describe(),
        one_line(output.substr(output.size() - std::min<std::size_t>(output.size(), 600)), 600));
  }

  std::shared_ptr<Model> running(const std::stop_token& stop) {
    const std::scoped_lock lock{start_mutex_};
    const auto words = last_words();
    if (remote_ && !words) return remote_;
    if (remote_) note("llama.cpp's server {}; starting it again", *words);
    remote_.reset();
    const std::string address = start(stop);
    return remote_ = open_remote(
               {&kChat, weights_, address + "/v1", kChat.paths[0], false, kKeyVariable, key_});
  }

  std::string start(const std::stop_token& stop) {
    const std::string port = std::to_string(free_port());
    Command command = command_;
    command.arguments.insert(command.arguments.end(), {"--host", "127.0.0.1", "--port", port});
    command.environment.push_back(fmt::format("{}={}", kKeyVariable, key_));
    {
      const std::scoped_lock lock{process_mutex_};
      server_.emplace(command);
      if (holds_ > 0) server_->signal(SIGSTOP);
    }
    std::string address = "http://127.0.0.1:" + port;
    for (const Instant deadline = now() + kStartPatience;
         now() < deadline && !stop.stop_requested();) {
      if (const auto words = last_words()) {
        throw PermanentlyUnavailable{"llama.cpp's server {}; check {} and worker.llama_flags",
                                     *words, weights_};
      }
      if (is_healthy(address, stop)) return address;
      std::this_thread::sleep_for(Seconds{0.1});
    }
    throw Unavailable{"llama.cpp's server did not finish loading {}", weights_};
  }

  static bool is_healthy(const std::string& address, const std::stop_token& stop) {
    try {
      return send_http({address + "/health", {}, std::nullopt, Seconds{5}}, stop).status == 200;
    } catch (const Unavailable&) {
      return false;
    }
  }

  std::string weights_;
  Command command_;
  /// Any user of the host can reach a loopback port.
  std::string key_ = fmt::format("{:016x}{:016x}", secret_number(), secret_number());
  std::mutex start_mutex_;
  std::shared_ptr<Model> remote_;
  std::mutex process_mutex_;
  std::optional<Process> server_;
  int holds_ = 0;
};

}  // namespace

std::unique_ptr<Model> open_local(std::string_view weights, const Host& host) {
  return std::make_unique<LocalModel>(weights, host);
}

}  // namespace cultivar
