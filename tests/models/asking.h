#pragma once

#include <gmock/gmock.h>

#include <cstdlib>
#include <string>

#include "models/model.h"
#include "protocol/fields.h"

namespace cultivar {

/// Keeps the keys of whoever runs the tests out of them.
class WithoutKeys : public testing::Test {
  void SetUp() override {
    unsetenv("OPENAI_API_KEY");
    unsetenv("ANTHROPIC_API_KEY");
    unsetenv("INCEPTION_API_KEY");
    unsetenv("CULTIVAR_API_KEY");
  }
};

struct Query {
  std::string id = "job-1";
  std::string user = "Make it fast.";
  Record<ModelSettings> settings;
  std::stop_token stop;
};

/// One whose lost tries the broker must hear of.
inline Query priced() {
  return {.settings = Record<ModelSettings>::build(
              [](ModelSettings::Builder settings) { settings.setOutputUsdPerMillion(1); })};
}

inline Response ask(Model& model, const Query& question = {}) {
  const auto prompt = Record<Prompt>::build([&](Prompt::Builder built) {
    built.setSystem("You write kernels.");
    built.setUser(question.user);
  });
  return model.complete({question.id, *prompt, *question.settings}, question.stop);
}

inline Record<Completion> completion_from(Model& model, const Query& question = {}) {
  return std::get<Record<Completion>>(ask(model, question));
}

inline std::string text_from(Model& model, const Query& question = {}) {
  return str(completion_from(model, question)->getText());
}

}  // namespace cultivar
