#include "mutators/prompt/system_prompt.h"

#include <algorithm>

#include "mutators/prompt/nki_text.h"
#include "mutators/prompt/repository_text.h"
#include "mutators/prompt/task_text.h"
#include "mutators/reply/markdown.h"
#include "mutators/tuning/knobs.h"
#include "protocol/rules.h"
#include "support/text.h"
#include "tasks/kernel/language.h"
#include "tasks/kernel/libraries.h"
#include "tasks/kernel/signature.h"
#include "tasks/rules.h"
#include "tasks/shapes/workload.h"

namespace cultivar {
namespace {

constexpr std::string_view kTritonKnobs =
    "BLOCK = 1024  # knob: 256 512 1024 2048\n"
    "WARPS = 4  # knob: 2 4 8\n"
    "# require: BLOCK >= 128 * WARPS\n";

struct TargetText {
  std::string compiler;
  std::string_view runtime;
  std::string timing;
  std::string_view knob_example;
};

std::string_view gaps_text(ProposeJob::Reader job) {
  if (job.getQueueLaunches()) return "but all are queued before the first starts";
  if (starts_behind_flush(view(job.getRules())))
    return "and so does any time past about 60 us that the host takes to launch";
  return "and after a short kernel the device waits several microseconds for the host";
}

TargetText target_text(ProposeJob::Reader job) {
  const Device::Reader device = job.getDevice();
  if (device.getTarget() == Target::CUDA) {
    return {
        fmt::format("`nvcc -O3 -std=c++20` for {}", device.getArchitecture()),
        "The CUDA runtime and the driver API (`<cuda.h>`) are linked.",
        fmt::format(
            "`run` is host code, and tensors are in device memory. Latency is measured "
            "on the device, from the start of the call's first activity (kernel, copy "
            "or memset) to the end of its last, with a cold L2 cache: a memset of at least twice "
            "its size comes just before the call, and leaves it full of dirty lines. Up to half a "
            "millisecond of host time before the first launch is free. Gaps between "
            "launches count, {}. Do not wait for the device, except in the first call on a shape, "
            "which is not timed.",
            gaps_text(job)),
        "constexpr int kThreads = 256;  // knob: 64 128 256 512\n"
        "constexpr int kVector = 4;     // knob: 2 4 8\n"
        "// require: kThreads * kVector <= 2048\n"};
  }
  return {"`g++ -O3 -march=native -std=c++20 -fopenmp-simd`", "The standard library is linked.",
          "Latency is the wall-clock time of the call, on one thread, with its tensors as warm as "
          "the caches can keep them. It can start no other thread or process.",
          "constexpr int kTile = 32;   // knob: 16 32 64 128\n"
          "constexpr int kUnroll = 4;  // knob: 1 2 4 8\n"
          "// require: kTile >= 8 * kUnroll\n"};
}

std::string role_text(std::string_view language) {
  return paragraph(fmt::format(
      "You are an expert in {} performance, working within an evolutionary search for the fastest "
      "correct kernel for one task on one device. Each reply of yours becomes one kernel, which is "
      "compiled, checked, tuned and timed with nobody there to fix it or answer questions.",
      language));
}

std::string device_text(Device::Reader device) {
  return paragraph(fmt::format("{} ({})", device.getName(), device.getArchitecture())) +
         paragraph(view(device.getDetails()));
}

std::string libraries_text(Task::Reader task, Device::Reader device) {
  std::vector<std::string> offered;
  for (const CudaLibrary& library : offered_libraries(task, device)) {
    offered.push_back(fmt::format("{} {}: `#include <{}>`", library.name,
                                  version_of(device, library.name), library.header));
  }
  for (const auto library : task.getLibraries()) offered.push_back(fmt::format("`-l{}`", library));
  if (offered.empty()) return paragraph("No other library is linked.");
  return paragraph("You may also call these libraries. Each is linked for you.") +
         bullets(offered) +
         (device.getTarget() != Target::CUDA
              ? ""
              : paragraph("Make handles, plans and workspaces in the first call on each shape, "
                          "which is not timed, and keep them. Set the stream in every call."));
}

std::string build_text(Task::Reader task, const TargetText& target) {
  const std::string flags = join(to_strings(task.getFlags()), " ");
  return fmt::format(
      "It is compiled by {}, with no {}. There are no framework headers such as PyTorch's. {}",
      target.compiler,
      task.getFlags().size() == 0 ? "fast-math" : "other flags than `" + flags + "`",
      target.runtime);
}

std::string python_text(Task::Reader task, Device::Reader device) {
  const auto with_version = [&](std::string title, std::string_view package) {
    const std::string_view version = version_of(device, package);
    return version.empty() ? title : fmt::format("{} {}", title, version);
  };
  std::string tools = "It runs on one thread.";
  if (device.getTarget() == Target::CUDA) {
    tools = fmt::format(
        "Write the computation in {}, and compile no C++. Constants with knobs are tuned for you, "
        "so do not use `triton.autotune`; pass them to the launch.",
        with_version("Triton", "triton"));
  }
  if (task.getPolicy().getLibraryCalls()) {
    tools += fmt::format(" You may call the operators of {}, for any part that they do best.",
                         with_version("PyTorch", "torch"));
  }
  return paragraph(
             "One Python file that defines this function, over PyTorch tensors and plain "
             "scalars:") +
         fenced(python_signature_of(task), "python") +
         paragraph(
             fmt::format("It writes into the output tensors, and returns nothing. {}", tools));
}

std::string native_text(Task::Reader task, Device::Reader device, const TargetText& text) {
  const Target target = device.getTarget();
  if (task.hasRepository()) {
    return repository_text(task, target) + paragraph(build_text(task, text)) +
           libraries_text(task, device);
  }
  const LanguageFacts& language = facts_of(traits_of(target).language);
  return paragraph(fmt::format("One {} file that defines exactly this function:", language.title)) +
         fenced(trim(fmt::format("{}\n\n{};", trim(includes_of(task, target)),
                                 signature_of(task, target))),
                language.fence) +
         paragraph(build_text(task, text)) + libraries_text(task, device);
}

/// What the task asks of a kernel on any target.
std::vector<std::string> policy_rules(Task::Reader task, Target target) {
  const Policy::Reader policy = task.getPolicy();
  std::vector<std::string> rules;
  rules.emplace_back(
      policy.getLowerPrecision()
          ? "You may compute in any precision that meets the tolerance."
          : "Do not compute float32 or float64 tensors in a narrower type, such as TF32. You may "
            "split each value into narrow parts, if their products together keep its accuracy, "
            "even beside a value that is 1000 times larger. Integer parts under a shared scale do "
            "not. Where tensors have 16 bits, keep long sums in float32 and use no 8-bit type.");
  if (policy.getHardInputs()) {
    rules.emplace_back(
        "A winner is audited on other inputs too: 32 times larger, 128 times smaller, all "
        "negative, with outliers, and with weights that are not all ones. Masks get other "
        "patterns, indices other orders and repeats, and lengths and scalars other values. Read "
        "every input, and take no shortcut that holds only for the usual values.");
  }
  if (const std::string own = rules_of(task, target); !own.empty()) rules.emplace_back(own);
  return rules;
}

std::string rules_text(Task::Reader task, ProposeJob::Reader job, const TargetText& target) {
  const Target device = job.getDevice().getTarget();
  std::vector<std::string> rules{
      fmt::format("Tensors are {}-byte aligned, and contiguous and row-major unless strides are "
                  "given. Their addresses change between calls.",
                  task.hasRepository() ? task.getRepository().getAlignment() : 256),
      "Every timed call is checked against the reference, on fresh and secret inputs. Compute the "
      "answer from them, and never modify them.",
      "Outputs are poisoned before each call, so write every element. Guard zones surround every "
      "tensor, so stay within bounds at ragged edges.",
      "You may launch several times, dispatch on shape and keep scratch memory between calls. You "
      "may not keep results between calls."};
  if (!task.getPolicy().getLibraryCalls())
    rules.emplace_back("Call no numerical library, and no PyTorch operator that computes.");
  if (has_constants(task)) {
    rules.emplace_back(
        "You may also define `prepare`, with the same signature as `run`. It is called, untimed, "
        "whenever the shapes or the constant inputs are new, and only those inputs are valid then. "
        "Keep what it makes in your own memory.");
  } else {
    rules.emplace_back(
        "Every input may change between calls, weights too, so repack none of them ahead of time.");
  }
  rules.emplace_back(
      "A winner must give nearly the same answer in many calls on one input, and pass a memory "
      "checker that refuses even a read past a tensor's end.");
  if (takes_stream(task, device)) rules.emplace_back("Put all work on the given stream.");
  if (takes_stream(task, device) && view(job.getRules()) == kStrictRules) {
    rules.emplace_back(
        "A winner is also run on a non-blocking stream, and captured once in a CUDA graph that is "
        "replayed on new inputs. So keep no count of calls on the host, and join any stream that "
        "you fork.");
  }
  if (device == Target::CUDA && view(job.getRules()) == kSolExecBenchRules) {
    rules.emplace_back(
        "On one workload, every call must issue the same kernels, copies and memsets in the same "
        "order, whatever the values of its inputs. The leaderboard cannot time it otherwise.");
  }
  std::ranges::copy(policy_rules(task, device), std::back_inserter(rules));
  if (device == Target::CUDA && !task.getPolicy().getLowerPrecision())
    rules.emplace_back("A peak rate for float32 is that of three fp16 products on tensor cores.");
  return paragraph(target.timing) + bullets(rules);
}

std::string knobs_text(Task::Reader task, std::string_view example, const LanguageFacts& language) {
  const std::string splicing =
      task.getWorkloads().size() < 2
          ? ""
          : paragraph(
                "One setting serves all workloads while a kernel is ranked. Afterwards each shape "
                "may be handed to whichever kernel and setting was fastest on it, so a gain on "
                "only some workloads is not lost.");
  return paragraph(
             "Do not guess tuning constants. Mark them, and the device tries dozens of settings "
             "at no cost to you before your kernel is ranked:") +
         fenced(example, language.fence) +
         bullets({
             "Give 3 to 6 knobs for what is worth sweeping, such as tile sizes, unrolling, vector "
             "width, pipeline depth or a true/false choice between two methods. List a few values "
             "for each, and write your best guess as the literal.",
             fmt::format("A knob is one uniquely named constant set to one literal, on the line of "
                         "its comment. The limits are {} knobs and {} values each.",
                         kMostKnobs, kMostKnobValues),
             "Every allowed setting must compile and be correct. Exclude the others with "
             "`require:` lines: C integer expressions over knobs and the file's integer constants, "
             "never run-time values. The written setting must meet them.",
         }) +
         splicing;
}

std::string reply_text() {
  return paragraph(
             "Start with one line, `IDEA: ` and one specific sentence, of at most 50 words, on "
             "what you changed and why it is faster. Later attempts learn from that sentence "
             "alone. Then give either the whole file in one code fence, with nothing left out, or "
             "edits to the first kernel shown:") +
         fenced(
             "<<<<<<< SEARCH\n"
             "whole lines copied exactly, enough to match one place only\n"
             "=======\n"
             "the lines that take their place\n"
             ">>>>>>> REPLACE\n") +
         paragraph(
             "Edits apply in order, and if one fails none does. Use them for a local change, and "
             "a whole file for a new structure. Write nothing after the code.");
}

}  // namespace

std::string system_prompt(Task::Reader task, ProposeJob::Reader job, Language language) {
  const Device::Reader device = job.getDevice();
  const Target target = device.getTarget();
  if (target == Target::NEURON) {
    return role_text("AWS Trainium and NKI") + task_text(task, target) +
           section("Device", device_text(device)) +
           section("What to write", nki_text(task, device)) +
           section("How it is judged",
                   paragraph(kNkiJudging) + bullets(policy_rules(task, target))) +
           section("Knobs", knobs_text(task, kNkiKnobs, facts_of(language))) +
           section("Your reply", reply_text());
  }
  const TargetText text = target_text(job);
  const std::string_view knobs = language == Language::PYTHON ? kTritonKnobs : text.knob_example;
  return role_text(facts_of(language).title) + task_text(task, target) +
         section("Device", device_text(device)) +
         section("What to write", language == Language::PYTHON ? python_text(task, device)
                                                               : native_text(task, device, text)) +
         section("How it is judged", rules_text(task, job, text)) +
         section("Knobs", knobs_text(task, knobs, facts_of(language))) +
         section("Your reply", reply_text());
}

}  // namespace cultivar
