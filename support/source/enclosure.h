#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

/// Makes a C++ or CUDA source fit to stand in one file beside others like it.
namespace cultivar {

struct Enclosure {
  /// The source's code in a namespace, and its includes outside it, in their order. It leaves the
  /// macros that it defines as it found them, so it can be compiled more than once.
  std::string text;
  bool prepares = false;  ///< Whether it has the entry point `prepare`.
};

/// `headers` are those that the source may include, by path. One that uses a macro or a constant
/// from above its include is copied in, since each setting may configure it in its own way.
Enclosure enclose(std::string_view source, std::string_view space,
                  const std::map<std::string, std::string>& headers);

/// The definitions above an include in angle brackets that the source itself never uses, and that
/// can therefore only be for a library. A library is read once, for all sources in a file.
std::vector<std::string> library_configuration(std::string_view source);

}  // namespace cultivar
