#include "fitness/runner/program.h"
#include "protocol/json.h"
#include "support/error.h"

namespace cultivar {
namespace {

class HostedProgram final : public Program {
 public:
  HostedProgram(Task::Reader task, CultivarHost host, std::span<std::byte> arena)
      : host_{host}, arena_{arena} {
    perform("load", to_json(task));
  }

  void bind(Call::Reader call) override { perform("bind", to_json(call)); }
  void invoke() override { perform("invoke"); }
  void collect() override { perform("collect"); }
  void generate(std::uint64_t seed) override { perform("generate", std::to_string(seed)); }

 private:
  void perform(const char* step, const std::string& json = "") {
    if (host_(step, json.c_str(), arena_.data(), arena_.size()) != 0) {
      throw Error{"Python raised an exception"};
    }
  }

  CultivarHost host_;
  std::span<std::byte> arena_;
};

}  // namespace

std::unique_ptr<Program> load_hosted(Task::Reader task, CultivarHost host,
                                     std::span<std::byte> arena) {
  return std::make_unique<HostedProgram>(task, host, arena);
}

}  // namespace cultivar
