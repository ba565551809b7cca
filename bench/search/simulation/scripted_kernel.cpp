#include "bench/search/simulation/scripted_kernel.h"

#include <algorithm>
#include <sstream>

#include "protocol/fields.h"
#include "support/text.h"
#include "tasks/kernel/language.h"

namespace cultivar {

ScriptedKernel ScriptedKernel::read(Kernel::Reader kernel) {
  std::string numbers;
  for (const std::string_view line : split(source_of(kernel), '\n')) {
    if (line.starts_with("  ")) numbers.append(line.substr(line.find('=') + 1)).back() = ' ';
  }
  ScriptedKernel scripted{kernel.getLanguage()};
  std::istringstream fields{numbers};
  for (ScriptedStage stage;
       fields >> stage.design >> stage.steps >> stage.overhead >> stage.has_bug >> stage.revision;)
    scripted.stages.push_back(stage);
  return scripted;
}

std::string ScriptedKernel::body_of(unsigned stage) const {
  const ScriptedStage& own = stages.at(stage);
  return fmt::format(
      "  design = {};\n  steps = {};\n  overhead = {:.5f};\n  bug = {:d};\n  revision = {};\n",
      own.design, own.steps, own.overhead, own.has_bug, own.revision);
}

std::string ScriptedKernel::source() const {
  const bool in_python = language == Language::PYTHON;
  std::string text;
  for (unsigned i = 0; i < stages.size(); ++i) {
    text += in_python ? fmt::format("def stage{}():\n{}\n", i, body_of(i))
                      : fmt::format("void stage{}() {{\n{}}}\n", i, body_of(i));
  }
  return text + (in_python ? "def run(): pass\n" : "extern \"C\" void run() {}\n");
}

unsigned ScriptedKernel::stage_at(unsigned line) {
  constexpr unsigned kLinesPerStage = 7;
  return line / kLinesPerStage;
}

bool ScriptedKernel::has_bug() const {
  return std::ranges::any_of(stages, &ScriptedStage::has_bug);
}

}  // namespace cultivar
