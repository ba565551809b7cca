#include "models/providers/tool_calls.h"

#include "protocol/fields.h"

namespace cultivar::wire {

Json declaration_of(Tool::Reader tool, const char* schema_key) {
  Json schema{{"type", "object"}, {"properties", Json::object()}, {"required", Json::array()}};
  for (const Pair::Reader parameter : tool.getParameters()) {
    schema["properties"][str(parameter.getName())] = {{"type", "string"},
                                                      {"description", view(parameter.getValue())}};
    schema["required"].push_back(view(parameter.getName()));
  }
  return {{"name", view(tool.getName())},
          {"description", view(tool.getDescription())},
          {schema_key, schema}};
}

Record<Completion> with_calls(const Record<Completion>& completion,
                              const std::vector<Called>& calls, const Json& verbatim) {
  // Half of a call cannot be answered.
  if (calls.empty() || completion->getEnding() != Completion::Ending::COMPLETE) return completion;
  return completion.with([&](Completion::Builder called) {
    called.setVerbatim(dump(verbatim));
    auto list = called.initCalls(calls.size());
    for (unsigned i = 0; const auto& [id, name, given] : calls) {
      ToolCall::Builder call = list[i++];
      call.setId(id);
      call.setName(name);
      const Json arguments = given.is_string() ? parse(text_of(given)) : given;
      if (!arguments.is_object()) continue;
      auto pairs = call.initArguments(arguments.size());
      for (unsigned j = 0; const auto& argument : arguments.items()) {
        pairs[j].setName(argument.key());
        pairs[j++].setValue(text_of(argument.value()));
      }
    }
  });
}

}  // namespace cultivar::wire
