#include "sandbox/warden/policy.h"

#include "support/error.h"
#include "support/text.h"

namespace cultivar {
namespace {

/// Each line of the text is one of these, then its value.
enum Mark : char {
  kAbi = 'a',
  kTemporary = 't',
  kStartsInScratch = 's',
  kDelegates = 'g',
  kNetwork = 'n',
  kReadable = 'r',
  kWritable = 'w',
  kDevice = 'd'
};

}  // namespace

std::string WardenPolicy::text() const {
  std::string lines;
  const auto add = [&](Mark mark, const std::string& value = "") {
    if (value.find('\n') != std::string::npos) {
      throw InputError{"a sandbox cannot take the path '{}', which has a line break; rename it",
                       one_line(value, 200)};
    }
    lines += static_cast<char>(mark) + value + '\n';
  };
  add(kAbi, std::to_string(landlock_abi));
  add(kTemporary, temporary);
  if (starts_in_scratch) add(kStartsInScratch);
  if (access.delegates) add(kDelegates);
  if (access.network) add(kNetwork);
  for (const fs::path& path : access.readable) add(kReadable, path);
  for (const fs::path& path : access.writable) add(kWritable, path);
  for (const fs::path& path : access.devices) add(kDevice, path);
  return lines;
}

WardenPolicy WardenPolicy::parse(std::string_view text) {
  WardenPolicy policy;
  for (const std::string_view line : split(text, '\n')) {
    if (line.empty()) continue;
    const std::string value{line.substr(1)};
    if (line[0] == kAbi) policy.landlock_abi = std::stoi(value);
    if (line[0] == kTemporary) policy.temporary = value;
    if (line[0] == kStartsInScratch) policy.starts_in_scratch = true;
    if (line[0] == kDelegates) policy.access.delegates = true;
    if (line[0] == kNetwork) policy.access.network = true;
    if (line[0] == kReadable) policy.access.readable.emplace_back(value);
    if (line[0] == kWritable) policy.access.writable.emplace_back(value);
    if (line[0] == kDevice) policy.access.devices.emplace_back(value);
  }
  return policy;
}

}  // namespace cultivar
