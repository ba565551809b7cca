#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "protocol/task.capnp.h"

/// Values as Python source. Whatever a text holds, it stays a string.
namespace cultivar {

using TextFiles = std::map<std::string, std::string>;

/// On one line.
std::string python_string(std::string_view text);
/// `["a", "b"]`
std::string python_strings(const std::vector<std::string>& texts);
/// "torch.bfloat16"
std::string python_dtype(Dtype dtype);

/// A dict of files, in which each keeps its lines and ends in a newline.
std::string python_files(const TextFiles& files);
/// Reads what python_files wrote, with the files' texts perhaps edited since.
std::optional<TextFiles> parse_python_files(std::string_view dict);

/// Defines `_write_files(name, files)`, which returns the folder that it put them in. That is among
/// PyTorch's extensions, so one whose files are unchanged is not built again.
extern const std::string_view kPythonWriteFiles;

}  // namespace cultivar
