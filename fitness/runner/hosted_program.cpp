#include "fitness/runner/program.h"
#include "protocol/json.h"
#include "protocol/names.h"
#include "support/error.h"

namespace cultivar {
namespace {

Lines answer;

class HostedProgram final : public Program {
 public:
  HostedProgram(CultivarHost host, bool returns) : host_{host}, returns_{returns} {}

  void bind(Call::Reader call) override { perform(host_, "bind", to_json(call)); }
  void prepare() override { perform(host_, "prepare"); }

  void announce(Manner manner) override {
    if (manner != Manner::PLAIN) perform(host_, "announce", '"' + name_of(manner) + '"');
  }

  void invoke() override { found_ = perform(host_, "invoke"); }

  // None of a kernel's Python runs between the end of its call and the judge's look at the outputs.
  Lines collect(Manner /*manner*/) override {
    if (returns_) perform(host_, "collect");
    return std::move(found_);
  }

 private:
  CultivarHost host_;
  bool returns_;
  Lines found_;
};

}  // namespace

Lines perform(CultivarHost host, const char* step, const std::string& json) {
  answer.clear();
  if (host(step, json.c_str()) != 0) throw Error{"Python raised an exception"};
  return answer;
}

std::unique_ptr<Program> hosted_program(CultivarHost host, bool returns) {
  return std::make_unique<HostedProgram>(host, returns);
}

}  // namespace cultivar

void cultivar_answer(const char* line) { cultivar::answer.emplace_back(line); }
