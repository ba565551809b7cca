#include "fitness/runner/program.h"
#include "protocol/json.h"
#include "protocol/names.h"
#include "support/error.h"

namespace cultivar {
namespace {

Lines answer_lines;
std::vector<Delivery> deliveries;

class HostedProgram final : public Program {
 public:
  HostedProgram(CultivarHost host, bool is_reference) : host_{host}, is_reference_{is_reference} {}

  void bind(Call::Reader call) override { perform(host_, "bind", to_json(call)); }
  void prepare() override { perform(host_, "prepare"); }

  void announce(Manner manner) override {
    if (manner != Manner::PLAIN) perform(host_, "announce", '"' + name_of(manner) + '"');
  }

  void use_stream(void* stream) override {
    perform(host_, "use_stream", std::to_string(reinterpret_cast<std::uintptr_t>(stream)));
  }

  void use_shared_heap() override { perform(host_, "use_shared_heap"); }

  void invoke() override { found_ = perform(host_, "invoke"); }

  std::vector<Delivery> take_deliveries() override { return std::exchange(deliveries, {}); }

  // None of a kernel's Python runs between the end of its call and the judge's look at the outputs.
  Lines collect(Manner /*manner*/) override {
    if (is_reference_) perform(host_, "collect");
    return std::move(found_);
  }

 private:
  CultivarHost host_;
  bool is_reference_;
  Lines found_;
};

}  // namespace

Lines perform(CultivarHost host, const char* step, const std::string& json) {
  answer_lines.clear();
  deliveries.clear();
  const int status = host(step, json.c_str());
  if (status == kCultivarCheat && !answer_lines.empty()) throw Cheated{"{}", answer_lines.back()};
  if (status != 0) throw Error{"Python raised an exception"};
  return answer_lines;
}

std::unique_ptr<Program> hosted_program(CultivarHost host, bool is_reference) {
  return std::make_unique<HostedProgram>(host, is_reference);
}

}  // namespace cultivar

void cultivar_answer(const char* line) { cultivar::answer_lines.emplace_back(line); }

void cultivar_deliver(void* to, void* from, std::uint64_t bytes) {
  cultivar::deliveries.push_back({to, from, bytes});
}
