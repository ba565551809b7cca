#include "support/installation.h"
#include "support/text.h"
#include "tasks/field.h"
#include "tasks/kernelbench/kernelbench.h"

namespace cultivar {

Record<Verification> verify_with_kernelbench(const Winner& winner, const fs::path& main,
                                             const fs::path& checkout, const HostPython& host) {
  if (!checkout.empty() && !fs::is_directory(checkout / "src/kernelbench")) {
    throw InputError{"{} has no src/kernelbench/; give --harness KernelBench's checkout",
                     checkout.string()};
  }
  const TempDir folder;
  lay_out(winner, main, folder.path());
  const Finished run =
      host({.arguments = {helper_path("verify_kernelbench.py"), "problem.py", main.filename(),
                          "result.json"},
            .folder = folder.path()},
           checkout.empty() ? std::vector<fs::path>{} : std::vector{checkout / "src"});
  const std::optional<std::string> written = read_made_file(folder.path() / "result.json");
  if (!written) {
    fail_for_no_verdict("KernelBench", run,
                        "it needs a GPU, and its checkout as --harness DIR with what it imports");
  }
  const Field result = Field::parse(*written, "KernelBench's result");
  return Record<Verification>::build([&](Verification::Builder verification) {
    verification.setMethod("the mean of 100 calls between CUDA events, which count the launch too");
    if (const auto reason = result.find("reason"))
      return verification.setReason(one_line(reason->text(), 1500));
    verification.setPassed(true);
    Verification::Time::Builder time = verification.initWorkloads(1)[0];
    time.setId(winner.task->getWorkloads()[0].getId());
    time.setLatencyUs(1000 * result.at("latency_ms", "1").number());
    time.setFastestUs(1000 * result.at("fastest_ms", "1").number());
  });
}

}  // namespace cultivar
