#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "protocol/task.capnp.h"
#include "tasks/kernel/python_text.h"

/// A repository's `call`, which leads from the arguments of `run` to its function and back.
namespace cultivar {

/// The file that defines `run` in the task's language, and any other that the call needs.
TextFiles calling_files(Task::Reader task, const std::string& name);

/// Whether the call passes the stream on. If not, the function uses the default stream.
bool passes_stream(Repository::Reader repository);

/// The name of the function, without its scope. Empty if `call` is anything but one call, which may
/// stand after an `=`.
std::string called_function(std::string_view call);

/// How the function's own body can tell that it was called as `call` calls it.
struct Recognition {
  std::string function;
  std::string prototype;
  bool returns_void = false;
  std::size_t start = 0;  ///< Of its definition in the source, with the comments above it.
  std::size_t body = 0;   ///< Just past its opening brace.
  std::vector<std::string> parameters;
  std::vector<std::string> unpackings;  ///< Statements that name the members of its parameters.
  std::vector<std::string> conditions;
  std::map<std::string, std::string> values;  ///< Of the arguments of `run`, by name.
};

/// `source` is the file that defines the function. Throws InputError if there is no way to tell.
Recognition recognise_call(Task::Reader task, std::string_view source);

}  // namespace cultivar
