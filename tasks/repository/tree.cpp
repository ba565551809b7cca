#include "tasks/repository/tree.h"

#include <algorithm>
#include <array>

#include "protocol/fields.h"
#include "support/installation.h"
#include "support/process.h"
#include "support/text.h"
#include "tasks/kernel/language.h"
#include "tasks/task_files.h"

namespace cultivar {
namespace {

constexpr std::uintmax_t kMostTreeMebibytes = 128;

constexpr std::array kSecrets{".env",
                              ".env.*",
                              "*.env",
                              ".envrc",
                              ".netrc",
                              ".npmrc",
                              ".pypirc",
                              "*.pem",
                              "*.key",
                              "*.p12",
                              "*.pfx",
                              "id_rsa*",
                              "id_dsa*",
                              "id_ecdsa*",
                              "id_ed25519*",
                              ".git-credentials",
                              ".ssh/**",
                              ".aws/**",
                              "secrets.*",
                              "credentials",
                              "credentials.json"};

}  // namespace

std::set<std::string> tracked_files(const fs::path& root,
                                    const std::vector<std::string>& excluded) {
  const auto git = find_program("git");
  if (!git) throw InputError{"a repository is read with `git`; install it"};
  // Its output goes to a file, since what a command prints is kept only in part. The
  // repository's own settings may name a monitor, which git would run outside the sandbox.
  const TempDir scratch;
  const fs::path list = scratch.path() / "list";
  Command command{
      .arguments = {"/bin/sh", "-c", R"(exec "$@" >"$0")", list, *git, "-c", "core.fsmonitor=false",
                    "ls-files", "-z", "--recurse-submodules", "--", "."},
      .environment = inherited({"PATH", "HOME", "XDG_CONFIG_HOME"}),
      .folder = root};
  for (const char* secret : kSecrets)
    command.arguments.push_back(fmt::format(":(exclude,glob)**/{}", secret));
  for (const std::string& pattern : excluded) command.arguments.push_back(":(exclude)" + pattern);
  if (const Finished run = run_command(command, Seconds{60}); !run.ok()) {
    throw InputError{
        "git cannot list the files of {}: {}. Only files that git tracks are copied, so if this is "
        "no repository yet, run `git init` and `git add` there",
        root.string(), one_line(run.output, 300)};
  }
  const std::string names = read_file(list);
  std::set<std::string> listed;
  for (const std::string_view name : split(names, '\0')) listed.emplace(name);
  std::set<std::string> files;
  for (const std::string& name : listed) {
    if (is_file(root / name) && listed.contains(fs::relative(root / name, root)))
      files.insert(name);
  }
  return files;
}

Record<Tree> read_tree(const fs::path& root, const std::set<std::string>& files) {
  const auto size_of_file = [&](const std::string& name) { return fs::file_size(root / name); };
  std::uintmax_t bytes = 0;
  for (const std::string& name : files) bytes += size_of_file(name);
  if (bytes > kMostTreeMebibytes << 20) {
    throw InputError{
        "git tracks {} MiB here, and the limit is {} MiB; list what the tests do not need under "
        "`exclude`. The largest file is {}",
        bytes >> 20, kMostTreeMebibytes, *std::ranges::max_element(files, {}, size_of_file)};
  }
  return Record<Tree>::build([&](Tree::Builder tree) {
    auto items = tree.initFiles(files.size());
    for (unsigned i = 0; const std::string& name : files) {
      items[i].setPath(name);
      items[i].setContent(as_data(read_file(root / name, kMostTreeMebibytes << 20)));
      items[i++].setExecutable((fs::status(root / name).permissions() & fs::perms::owner_exec) !=
                               fs::perms::none);
    }
  });
}

void write_tree(const fs::path& folder, Tree::Reader tree) {
  for (const Tree::Item::Reader item : tree.getFiles()) {
    write_file(folder / relative_path_of(*make_file(str(item.getPath()), "")),
               view(item.getContent()), static_cast<fs::perms>(item.getExecutable() ? 0755 : 0644));
  }
}

}  // namespace cultivar
