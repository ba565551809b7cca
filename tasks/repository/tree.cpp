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

/// If it succeeds, its output is all that git wrote to its standard output.
Finished run_git(const fs::path& root, const std::vector<std::string>& arguments) {
  const auto git = find_program("git");
  if (!git) throw InputError{"a repository is read with `git`; install it"};
  // Its output goes to a file, since what a command prints is kept only in part. The
  // repository's own settings may name a monitor, which git would run outside the sandbox.
  const TempDir scratch;
  const fs::path output = scratch.path() / "output";
  Command command{.arguments = {"/bin/sh", "-c", R"(exec "$@" >"$0")", output, *git, "-c",
                                "core.fsmonitor=false"},
                  .environment = inherited({"PATH", "HOME", "XDG_CONFIG_HOME"}),
                  .folder = root};
  command.arguments.insert(command.arguments.end(), arguments.begin(), arguments.end());
  Finished run = run_command(command, Seconds{60});
  if (run.ok()) run.output = read_file(output);
  return run;
}

}  // namespace

std::optional<std::string> committed_text(const fs::path& root, const std::string& file) {
  const Finished run = run_git(root, {"cat-file", "blob", "HEAD:./" + file});
  return run.ok() ? std::optional{run.output} : std::nullopt;
}

std::set<std::string> tracked_files(const fs::path& root,
                                    const std::vector<std::string>& excluded) {
  std::vector<std::string> arguments{"ls-files", "-z", "--recurse-submodules", "--", "."};
  for (const char* secret : kSecrets)
    arguments.push_back(fmt::format(":(exclude,glob)**/{}", secret));
  for (const std::string& pattern : excluded) arguments.push_back(":(exclude)" + pattern);
  const Finished run = run_git(root, arguments);
  if (!run.ok()) {
    throw InputError{
        "git cannot list the files of {}: {}. Only files that git tracks are copied, so if this is "
        "no repository yet, run `git init` and `git add` there",
        root.string(), one_line(run.output, 300)};
  }
  std::set<std::string> listed;
  for (const std::string_view name : split(run.output, '\0')) listed.emplace(name);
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
    write_file(folder / relative_path_of(view(item.getPath())), view(item.getContent()),
               static_cast<fs::perms>(item.getExecutable() ? 0755 : 0644));
  }
}

}  // namespace cultivar
