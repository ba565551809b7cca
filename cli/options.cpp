#include "cli/options.h"

#include "cli/commands.h"
#include "cli/completion.h"
#include "cli/config.h"
#include "cli/flags.h"
#include "protocol/settings.h"
#include "support/error.h"
#include "support/files.h"
#include "support/installation.h"
#include "support/text.h"
#include "tasks/export/artefact.h"

namespace cultivar {
namespace {

void add_local_commands(Flags& program, Options& options) {
  Flags run =
      program.sub("run", command::run, "Search, with a broker, Redis and a worker on this host",
                  "examples/cpu-matmul --time 1m");
  run.add("TASK", options.search.tasks, "",
          "Tasks, or folders of them; with none, resume those in --dir");
  run.search();
  run.serving();
  run.host();
  run.json();

  Flags check = program.sub("check", command::check, "Judge and audit one kernel",
                            "examples/cpu-matmul examples/cpu-matmul/start.cpp");
  check.argument("TASK", options.task, "A task's folder, or a KernelBench problem");
  check.argument("KERNEL", options.path,
                 "A .cpp, .cu or .py file, a kernel's folder, or a benchmark's solution");
  check.flag("--build-only", options.build_only,
             "Only compile it, and show what each function needs");
  check
      .add("--arch", options.architecture, "sm_NN", "Compile for this GPU, which need not be here")
      ->needs("--build-only");
  check
      .flag("--verify-only", options.exporting.verify, "Only run its benchmark's own harness on it")
      ->excludes("--build-only");
  check.harness("--verify-only");
  check.rules();
  check.target();
  check.host();
  check.json();

  Flags task =
      program.sub("task", command::task, "Show a task's signature, workloads and weak spots",
                  "examples/cuda-rmsnorm");
  task.argument("TASK", options.task, "A task, or a folder of them");
  task.flag("--no-probe", options.no_probe, "Do not run its reference to look for weak spots");
  task.target();
  task.host();
  task.json();

  Flags init = program.sub("init", command::init, "Write a new task", "my-kernel --target cuda");
  init.argument("DIR", options.path, "The folder to write it in");
  init.target();

  Flags doctor = program.sub("doctor", command::doctor, "Check this host, and name each remedy",
                             "--target cuda --broker tcp://head:7470 --key cluster.key");
  doctor.target();
  doctor.broker("A broker that should answer");
  doctor.add("--redis", options.location.redis, "URL",
             "A Redis that should answer, and be durable");
  doctor.model();
  doctor.host();
  doctor.json();

  Flags completion =
      program.sub("completion", command::completion,
                  "Print the script that makes a shell complete commands, flags and settings",
                  "bash >> ~/.bashrc");
  completion.add("SHELL", options.name, "bash|zsh|fish", "")->required();
}

void add_reading_commands(Flags& program, Options& options) {
  Flags status = program.sub("status", command::status, "Show where each search stands",
                             "--dir cultivar-run --watch");
  status.reading_by_task();
  status.suite();
  status.flag("--workers", options.workers, "List a running broker's workers instead");
  status.flag("--watch", options.watch, "Keep it up to date until the searches end")
      ->excludes("--workers", "--suite", "--csv", "--baselines");
  status
      .add("--interval", options.interval, "DURATION",
           "Between looks (default: 1s on a terminal, and 15s in a pipe)")
      ->needs("--watch");

  program.sub("variants", command::variants, "List the kernels that were tried", "--json")
      .reading_by_task();

  program
      .sub("attempts", command::attempts, "List what models were asked, and what came of it",
           "--json")
      .reading_by_task();

  Flags show =
      program.sub("show", command::show, "Show one variant: timings, lineage and source", "12");
  show.argument("ID", options.variant, "From `cultivar variants`");
  show.reading();
  show.flag("--source", options.source, "Print only its source")->excludes("--json");
  show.flag("--transcript", options.transcript, "Print only the prompt and reply that it came from")
      ->excludes("--json", "--source");
  show.flag("--attempt", options.attempt,
            "ID is from `cultivar attempts`: show its every prompt and reply")
      ->excludes("--source", "--transcript");
  show.task();

  program
      .sub("log", command::log, "Print the store's log, as a line of JSON for each entry",
           "--dir cultivar-run")
      .reading();

  Flags report = program.sub("report", command::write_report,
                             "Write a web page of what won, why, and whether to trust it",
                             "--dir cultivar-run --output report.html");
  report.add("--output", options.output, "FILE",
             "Where to write it (default: cultivar-report.html)");
  report.reading_by_task();

  Flags dataset =
      program.sub("dataset", command::dataset, "Write verified examples to train models on",
                  "--output data --min-speedup 1.5");
  dataset.add("--output", options.output, "DIR", "Where to write the four JSONL files")->required();
  dataset
      .add("--min-speedup", options.least_speedup, "X",
           "Confirmed, over the baseline (default: 1); 0 keeps all that passed")
      ->check(CLI::Range(0.0, 1e9).description(""));
  dataset.reading_by_task();
}

void add_export_command(Flags& program, Options& options) {
  Flags out =
      program.sub("export", command::export_winners,
                  "Write each champion for a leaderboard or your code, and judge it once more",
                  "--format torch --output kernels");
  out.add("ID", options.variant, "", "An audited variant, in place of the champions");
  out.add("--format", options.exporting.format, join(export_format_names(), "|").c_str(),
          "Default: the task's own benchmark");
  out.add("--output", options.exporting.output, "DIR",
          "Gets a folder for each task (default: cultivar-export/FORMAT)");
  out.flag("--verify", options.exporting.verify, "Also run the benchmark's own harness on it");
  out.harness("--verify");
  out.flag("--submit", options.exporting.submit,
           "Send it to the leaderboard, once, and wait for the result");
  const auto read_wait = [&](const std::string& text) {
    options.exporting.wait = parse_duration(text);
  };
  out.add("--wait", read_wait, "DURATION", "How long to wait for that (default: 30m)")
      ->needs("--submit");
  out.flag("--publish", options.exporting.publish,
           "Have SOL-ExecBench rank it in public (default: private)")
      ->needs("--submit");
  out.add("--leaderboard", options.exporting.leaderboard, "NAME",
          "GPU MODE's name for the problem");
  out.add("--gpu", options.exporting.gpu, "NAME", "The leaderboard's GPU (default: the search's)");
  out.reading_by_task();
  out.suite();
  out.host();
}

void add_guiding_commands(Flags& program, Options& options) {
  Flags steer = program.sub("steer", command::steer,
                            "Steer a search; with no action, show its islands and conclusions",
                            "note 'Try a persistent kernel'");
  steer.add("ACTION", options.action, "note|unnote|add|ban|unban|focus|unfocus|open|close|retract",
            "note TEXT, unnote, add KERNEL, ban ID, unban ID, focus ID, unfocus, "
            "open STRATEGY|ISLAND, close ISLAND, retract CONCLUSION");
  steer.add("WHAT", options.subject, "", "What the action takes");
  steer.reading_by_task();

  Flags mcp =
      program.sub("mcp", command::mcp, "Let a coding agent be the model `mcp` of a running search",
                  "--dir cultivar-run");
  mcp.add("--dir", options.location.dir, "DIR", "The run's folder (default: cultivar-run)");
  mcp.broker("A cluster's broker, in place of the folder's");
  mcp.host();

  Flags skills = program.sub("skills", command::list_skills, "List, show, export and learn skills",
                             "--learned");
  const auto selection = [&](Flags& flags) {
    flags.flag("--learned", options.learned, "Only those that were learned");
    flags.add("--from", options.search.from, "DIR",
              "Those that this run has found, in place of the library");
    flags.settings();
  };
  selection(skills);
  skills.json();

  Flags show = skills.sub("show", command::show_skill, "Print one skill", "wide-accesses");
  show.argument("NAME", options.name, "From `cultivar skills`");
  selection(show);
  show.json();

  Flags save = skills.sub("export", command::export_skills, "Write skills as Markdown files",
                          "my-skills --learned");
  save.argument("DIR", options.output, "Where to write them");
  selection(save);

  Flags learn =
      skills.sub("learn", command::learn_skills, "Learn skills by taking an expert's kernel apart",
                 "my-task expert.cu --model openai:NAME");
  learn.argument("TASK", options.task, "A task's folder, or a KernelBench problem");
  learn.argument("EXPERT_KERNEL", options.path, "A fast kernel for it");
  learn.model();
  learn.budgets();
  learn.target();
  learn.serving();
  learn.host();
  learn.json();
}

void add_workspace_commands(Flags& program, Options& options) {
  const auto instrument = [&](const char* name, auto* command, const char* purpose, bool is_tried) {
    Flags flags =
        program.sub(name, command, purpose,
                    is_tried ? "kernel.cu --idea 'Load four floats at a time.'" : "kernel.cu");
    flags.argument("FILE", options.path, "A .cpp, .cu or .py file");
    if (is_tried)
      flags.add("--idea", options.idea, "TEXT", "One sentence on what it changes, and why");
    flags.host();
    flags.json();
  };
  instrument("try", command::use<Instrument::TRY>,
             "In a workspace: have the search judge and keep a kernel", true);
  instrument("sweep", command::use<Instrument::SWEEP>,
             "In a workspace: try a kernel, and show what tuning its knobs finds", true);
  instrument("profile", command::use<Instrument::PROFILE>,
             "In a workspace: try a kernel, and show its profile", true);
  instrument("build", command::use<Instrument::BUILD>,
             "In a workspace: show a kernel's warnings, registers and spills", false);
  instrument("disassemble", command::use<Instrument::DISASSEMBLE>,
             "In a workspace: print a kernel's machine code", false);
  program
      .sub("finish", command::finish, "In a workspace that travels: end its session", "--usd 2.40")
      .add("--usd", options.usd, "N", "What the agent has cost in this session")
      ->check(CLI::Range(0.0, 1e9).description(""));
}

void add_cluster_commands(Flags& program, Options& options) {
  constexpr const char* kBrokerHelp = "The broker (default: tcp://127.0.0.1:7470)";
  Flags broker = program.sub("broker", command::broker, "Keep the searches and hand out their jobs",
                             "--listen tcp://0.0.0.0:7470 --key cluster.key");
  broker.serving();
  broker.settings();

  Flags worker =
      program.sub("worker", command::worker, "Lend this host's devices and models to a broker",
                  "--broker tcp://head:7470 --key cluster.key");
  worker.broker(kBrokerHelp);
  worker.target();
  worker.model();
  worker.flag("--no-device", options.no_device, "Offer only the models")
      ->needs("--model")
      ->excludes("--target");
  worker.add("--name", options.name, "NAME",
             "What measurements are signed with (default: host and process)");
  worker.metrics();
  worker.flag("--verbose", options.verbose,
              "Say when each job starts, and when it is acknowledged");
  worker.host();

  Flags submit = program.sub("submit", command::submit, "Give tasks to a running broker",
                             "examples/cuda-rmsnorm --time 8h --model openai:NAME");
  submit.argument("TASK", options.search.tasks, "Tasks, or folders of them");
  submit.broker(kBrokerHelp);
  submit.search();
  submit.add("--device", options.search.device, "CLASSES",
             "Such as h100,b200,trn2, with a search on each (default: the first to measure)");
  submit.settings();
  submit.json();

  program
      .sub("pause", command::pause, "Hand out no more of a search's jobs for now", "--task rmsnorm")
      .controlling();
  Flags resume = program.sub("resume", command::resume,
                             "Set searches going, or change their budgets, priority or settings",
                             "--add --time 2h");
  resume.controlling();
  resume.budgets();
  resume.flag("--add", options.adds, "Add to the budgets, in place of setting them");
  resume.priority();
  resume.settings();
  program.sub("stop", command::stop, "End searches where they stand", "--task rmsnorm")
      .controlling();
  program
      .sub("remove", command::remove,
           "Forget a search that has ended, and delete its champion's file", "--task rmsnorm")
      .controlling();

  program.sub("keygen", command::keygen, "Make the key that a cluster shares", "cluster.key")
      .argument("FILE", options.path, "Where to write it");
}

/// The file's settings come first, so that --set overrides them.
void gather_overrides(Options& options) {
  constexpr std::size_t kMostConfigBytes = 64 << 10;
  std::vector<std::string>& overrides = options.host.overrides;
  if (!options.config.empty()) {
    const auto in_file = overrides_in(read_text(options.config, kMostConfigBytes), options.config);
    overrides.insert(overrides.begin(), in_file.begin(), in_file.end());
  }
  if (!options.priority.empty()) overrides.push_back("search.priority=" + options.priority);
  if (!options.rules.empty()) overrides.push_back("judge.rules=" + options.rules);
  with_overrides({}, overrides);
}

}  // namespace

std::optional<Options> parse_arguments(int count, char** arguments) {
  Options options;
  CLI::App program{"Cultivar breeds fast accelerator kernels, and tests each one hard.",
                   "cultivar"};
  program.set_version_flag("--version", fmt::format("cultivar {}", version()));
  program.require_subcommand(1);
  program.footer(
      "Example:\n  cultivar init my-task && cultivar run my-task --time 1m && cultivar report");
  Flags flags{program, options};
  add_local_commands(flags, options);
  add_reading_commands(flags, options);
  add_export_command(flags, options);
  add_guiding_commands(flags, options);
  add_workspace_commands(flags, options);
  add_cluster_commands(flags, options);

  const std::string first = count > 1 ? arguments[1] : "";
  if (first == kAskForCompletions) {
    print_completions(program, {arguments + 2, arguments + count});
    return std::nullopt;
  }
  std::vector<std::string> commands;
  for (const CLI::App* each : program.get_subcommands({})) commands.push_back(each->get_name());
  const bool known = std::ranges::count(commands, first) > 0;
  if (!known && !first.empty() && !first.starts_with('-')) {
    throw InputError{"there is no command '{}'; {}", first, suggestion(first, commands)};
  }
  try {
    if (count == 1) throw CLI::CallForHelp{};
    program.parse(count, arguments);
  } catch (const CLI::Success& done) {
    program.exit(done);
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    throw InputError{"{}; see `cultivar {}--help`", error.what(), known ? first + " " : ""};
  }
  gather_overrides(options);
  return options;
}

}  // namespace cultivar
