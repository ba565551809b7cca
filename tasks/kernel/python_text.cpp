#include "tasks/kernel/python_text.h"

#include <fmt/format.h>

#include <ranges>

#include "protocol/names.h"
#include "support/text.h"

namespace cultivar {
namespace {

constexpr std::string_view kQuotes = "'''";
constexpr std::string_view kEnd = "\n''',\n";

std::string block_of(std::string text) {
  if (!text.ends_with('\n')) text += '\n';
  if (text.find(kQuotes) == std::string::npos) return fmt::format("r{0}{1}{0}", kQuotes, text);
  return fmt::format("{0}{1}{0}", kQuotes,
                     replace_all(replace_all(text, "\\", "\\\\"), "'", "\\'"));
}

std::string unescaped(std::string_view text) {
  std::string plain;
  for (std::size_t i = 0; i < text.size(); ++i)
    plain += text[text[i] == '\\' && i + 1 < text.size() ? ++i : i];
  return plain;
}

}  // namespace

const std::string_view kPythonWriteFiles = R"(def _write_files(name, files):
    import os
    import pathlib

    from torch.utils import cpp_extension

    root = os.environ.get("TORCH_EXTENSIONS_DIR") or cpp_extension.get_default_build_root()
    folder = pathlib.Path(root).resolve() / f"{name}_sources"
    for path, text in files.items():
        file = folder / path
        file.parent.mkdir(parents=True, exist_ok=True)
        if not file.exists() or file.read_bytes() != text.encode():
            file.write_bytes(text.encode())
    return folder
)";

std::string python_string(std::string_view text) {
  std::string literal = "\"";
  for (const char letter : text) {
    if (letter == '"' || letter == '\\') literal += '\\';
    const bool is_control = static_cast<unsigned char>(letter) < ' ';
    literal += is_control ? fmt::format("\\x{:02x}", int{letter}) : std::string{letter};
  }
  return literal + '"';
}

std::string python_strings(const std::vector<std::string>& texts) {
  return fmt::format("[{}]", fmt::join(std::views::transform(texts, python_string), ", "));
}

std::string python_dtype(Dtype dtype) {
  return "torch." + name_of(dtype) + (dtype == Dtype::FLOAT4_E2M1 ? "fn_x2" : "");
}

std::string python_files(const TextFiles& files) {
  std::string dict = "{\n";
  for (const auto& [path, text] : files)
    dict += fmt::format("    {}: {},\n", python_string(path), block_of(text));
  return dict + "}";
}

std::optional<TextFiles> parse_python_files(std::string_view dict) {
  TextFiles files;
  for (std::string_view rest = dict.substr(std::min<std::size_t>(2, dict.size())); rest != "}";) {
    const std::size_t open = rest.find('"');
    const std::size_t close = rest.find("\": ");
    const std::size_t begin = rest.find(kQuotes);
    const std::size_t end = rest.find(kEnd);
    if (end == std::string_view::npos || open >= close || close >= begin || begin >= end)
      return std::nullopt;
    const std::string_view text = rest.substr(0, end + 1).substr(begin + kQuotes.size());
    files[unescaped(rest.substr(0, close).substr(open + 1))] =
        rest[begin - 1] == 'r' ? std::string{text} : unescaped(text);
    rest.remove_prefix(end + kEnd.size());
  }
  return python_files(files) == dict ? std::optional{files} : std::nullopt;
}

}  // namespace cultivar
