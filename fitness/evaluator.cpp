#include "fitness/evaluator.h"

#include <optional>
#include <thread>

#include "fitness/confinement.h"
#include "fitness/reference_name.h"
#include "fitness/repository_tests.h"
#include "fitness/trial.h"
#include "protocol/fields.h"
#include "support/hash.h"
#include "support/text.h"
#include "tasks/kernel/language.h"
#include "tasks/kernel/nki.h"
#include "tasks/shapes/workload.h"

namespace cultivar {
namespace {

/// Raise it when times or verdicts change: every running search then judges its best kernels again.
constexpr int kJudgeVersion = 2;

constexpr Seconds kPauseForCompiler{0.25};

Record<Evaluation> compile_error(EvaluateJob::Reader job, unsigned culprit, const Build& build) {
  return Record<Evaluation>::build([&](Evaluation::Builder evaluation) {
    evaluation.setPurpose(job.getPurpose());
    auto measurements = evaluation.initMeasurements(job.getContenders().size());
    for (unsigned i = 0; i < measurements.size(); ++i) {
      measurements[i].setVariant(job.getContenders()[i].getVariant());
    }
    measurements[culprit].setVerdict(Verdict::COMPILE_ERROR);
    measurements[culprit].setReason(build.errors);
    if (job.getScrutiny() == Scrutiny::FULL)
      measurements[culprit].setBenchmarkVerdict(Verdict::COMPILE_ERROR);
  });
}

/// What a task allows its kernels must not change the right answer.
Record<Task> with_references_flags(Task::Reader task, Target target) {
  std::vector<std::string> flags = to_strings(task.getFlags());
  if (traits_of(target).reference_target != target) flags.clear();  // They are another compiler's.
  std::erase_if(flags, [](const std::string& flag) {
    return flag == "-Ofast" || flag.ends_with("fast-math") || flag.ends_with("fast_math");
  });
  return Record<Task>{task}.with(
      [&](Task::Builder exact) { fill(exact.initFlags(flags.size()), flags); });
}

/// Equal for two screens that must find the same. Empty for any other job.
std::string screen_key(ToJudge::Judge::Reader order, const std::string& task_hash) {
  const EvaluateJob::Reader job = order.getJob();
  if (job.getPurpose() != Purpose::SCREEN || order.getContenders()[0].size() == 0) return "";
  const Record<Built> built = read_built(str(order.getContenders()[0]));
  return content_hash(task_hash + Record<JudgeSettings>{job.getSettings()}.bytes() + built.bytes());
}

Record<Device> with_software(const Record<Device>& device, const Builder& builder) {
  return device.with([&](Device::Builder described) {
    std::vector<std::string> versions;
    auto software = described.initSoftware(builder.software().size());
    for (const auto& [name, version] : builder.software()) {
      software[versions.size()].setName(name);
      software[versions.size()].setVersion(version);
      versions.push_back(fmt::format("{} {}", name, version));
    }
    described.setFingerprint(
        fmt::format("{}; {}; {}; judge {}", device->getFingerprint(), builder.compiler_version(),
                    versions.empty() ? "no PyTorch" : join(versions, ", "), kJudgeVersion));
  });
}

}  // namespace

Target best_target() {
  // Which chip it is does not matter yet.
  const auto any_chip = Record<WorkerSettings>::build(
      [](WorkerSettings::Builder settings) { settings.setNeuronChip("trn2"); });
  const auto opens = [&](Target target) {
    try {
      return JudgeProcess{{target}, false, *any_chip}.device()->getTarget() == target;
    } catch (const PermanentlyUnavailable&) {
      return false;
    }
  };
  if (opens(Target::CUDA)) return Target::CUDA;
  return opens(Target::NEURON) ? Target::NEURON : Target::CPU;
}

std::vector<Seat> seats_for(Target target, WorkerSettings::Reader settings) {
  const unsigned wanted = settings.getDevices();
  std::vector<std::string> selectors(std::max(wanted, 1U));
  if (target != Target::CPU && wanted != 1) {
    selectors = JudgeProcess{{target}, false, settings}.peers();
    if (wanted > selectors.size()) {
      throw InputError{"worker.devices is {}, and this host shows {}; lower it, or check {}",
                       wanted, counted(selectors.size(), "device"),
                       selectors.front().substr(0, selectors.front().find('='))};
    }
    if (wanted > 0) selectors.resize(wanted);
  }
  std::vector<Seat> seats;
  seats.reserve(selectors.size());
  for (const std::string& selector : selectors) {
    seats.push_back({target, selector, static_cast<unsigned>(selectors.size() - 1)});
  }
  return seats;
}

Evaluator::Evaluator(Seat seat, const Sandbox& sandbox, Record<WorkerSettings> settings)
    : seat_{std::move(seat)},
      sandboxed_{sandbox.enabled()},
      settings_{std::move(settings)},
      judge_{std::make_unique<JudgeProcess>(seat_, sandboxed_, *settings_)},
      builder_{judge_->device(), sandbox, settings_, seat_.siblings},
      device_{with_software(judge_->device(), builder_)},
      admission_{judge_->admission()} {}

Record<Evaluation> Evaluator::evaluate(Task::Reader task, EvaluateJob::Reader job,
                                       const std::stop_token& stop, const PieceSource& source,
                                       const JobObserver* observer) {
  Record<Evaluation> found = build_and_judge(task, job, stop, source, observer);
  if (!is_trial(job) || seat_.target != Target::CUDA) return found;
  const Verdict verdict = found->getMeasurements()[0].getVerdict();
  if (verdict == Verdict::PASS || verdict == Verdict::COMPILE_ERROR || verdict == Verdict::TIMEOUT)
    return found;
  // It may have shared its library or its runner with the setting that is to blame.
  const auto alone = Record<EvaluateJob>{job}.with([](auto screen) { screen.setTrialOf(0); });
  return build_and_judge(task, *alone, stop, source, observer).with([&](Evaluation::Builder both) {
    both.setBuildSeconds(both.getBuildSeconds() + found->getBuildSeconds());
    both.setJudgeSeconds(both.getJudgeSeconds() + found->getJudgeSeconds());
  });
}

Record<Evaluation> Evaluator::build_and_judge(Task::Reader task, EvaluateJob::Reader job,
                                              const std::stop_token& stop,
                                              const PieceSource& source,
                                              const JobObserver* observer) {
  const Instant started = now();
  if (seat_.target == Target::NEURON) check_fits_nki(task);
  const std::string task_hash = content_hash(Record<Task>{task}.bytes());
  const Record<ToJudge> order =
      order_for(task, task_hash, job, stop, source).with([&](ToJudge::Builder message) {
        message.getJudge().setIsAwaited(observer != nullptr);
      });
  // An idle judge opens the task while the kernels are built, unless someone must be told of that.
  if (const JudgeQueue::Turn idle{queue_}; idle && judge_ && !is_trial(job) && !on_timing_) {
    judge_->prepare(
        order.with([](ToJudge::Builder message) { message.getJudge().setOnlyPrepares(true); }));
  }

  if (observer != nullptr) observer->on_stage("building");
  std::optional<Record<Evaluation>> found;
  std::vector<std::string> builds;
  for (const Contender::Reader contender : job.getContenders()) {
    const bool is_reference = !contender.hasKernel();
    if (!is_reference) check_runnable("the kernel", contender.getKernel(), seat_.target);
    const Build build =
        is_reference ? Build{} : build_contender(task, task_hash, job, contender.getKernel(), stop);
    if (!is_reference && build.built.empty()) {
      found = compile_error(job, builds.size(), build);
      break;
    }
    builds.push_back(build.built);
  }
  const fs::path instrumented = found ? fs::path{} : build_instrumented(task, job, stop);
  const Seconds building = now() - started;

  if (!found) {
    const auto add_builds = [&](ToJudge::Builder message) {
      fill(message.getJudge().initContenders(builds.size()), builds);
      message.getJudge().setInstrumented(instrumented.string());
    };
    found = judge(order.with(add_builds), task_hash, stop, observer);
  }
  found = held_to_tests(task, job, *found, [&](Kernel::Reader kernel) {
    if (observer != nullptr) observer->on_stage("running the repository's tests");
    return run_tests(task, kernel, Seconds{job.getSettings().getTestTimeoutSeconds()}, stop,
                     source);
  });
  return found->with([&](Evaluation::Builder evaluation) {
    evaluation.setDevice(*device_);
    evaluation.setBuildSeconds(static_cast<float>(building.count()));
    if (!builds.empty() && job.getContenders()[0].getKernel().getLanguage() == Language::PYTHON)
      evaluation.setPython(builder_.python_versions());
  });
}

Record<ToJudge> Evaluator::order_for(Task::Reader task, const std::string& task_hash,
                                     EvaluateJob::Reader job, const std::stop_token& stop,
                                     const PieceSource& source) {
  const fs::path reference =
      build_reference(task, Seconds{job.getSettings().getBuildTimeoutSeconds()}, stop);
  const std::vector<std::string> readable{builder_.readable().begin(), builder_.readable().end()};
  const std::vector<Record<Piece>> pieces = cache_pieces(task, source);
  return Record<ToJudge>::build([&](ToJudge::Builder message) {
    auto order = message.initJudge();
    order.setTask(task);
    order.setJob(job);
    order.setReference(reference.string());
    order.setInstruments(*builder_.instruments());
    fill(order.initReadable(readable.size()), readable);
    fill(order.initPieces(pieces.size()), pieces);
    if (job.getWithCompiled() && reference.empty())
      order.setCompileCache(
          builder_.cache().folder_for(content_hash(task_hash + device_.bytes())).string());
  });
}

Build Evaluator::build_contender(Task::Reader task, const std::string& task_hash,
                                 EvaluateJob::Reader job, Kernel::Reader kernel,
                                 const std::stop_token& stop) {
  const Seconds timeout{job.getSettings().getBuildTimeoutSeconds()};
  if (!is_trial(job)) return builder_.build(task, kernel, timeout, stop);
  return builder_.build_setting(task, kernel, fmt::format("{} {}", task_hash, job.getTrialOf()),
                                static_cast<unsigned>(JudgeQueue::Job::of(job, task_hash).kind),
                                timeout, stop);
}

fs::path Evaluator::build_reference(Task::Reader task, Seconds timeout,
                                    const std::stop_token& stop) {
  if (task.getReference().getLanguage() == Language::PYTHON) return {};
  check_target(fmt::format("the reference of {}", task.getName()), task.getReference(),
               seat_.target);
  const Build build = builder_.build(*with_references_flags(task, seat_.target),
                                     task.getReference(), timeout, stop);
  if (build.built.empty() && task.hasRepository()) {
    throw InputError{
        "{}: the repository's function does not build as cultivar.yaml calls it; check `call`, "
        "`include`, `sources`, `flags` and `libraries` there. The compiler said:\n{}",
        task.getName(), build.errors};
  }
  if (build.built.empty()) {
    const std::string name = reference_name(task);
    throw InputError{
        "{}: {} does not compile; fix it{} and run again. The compiler said:\n{}", task.getName(),
        name,
        task.getFlags().size() + task.getLibraries().size() > 0
            ? ", or the flags and libraries in cultivar.yaml,"
            : "",
        replace_all(build.errors, view(task.getReference().getFiles()[0].getPath()), name)};
  }
  return build.built;
}

fs::path Evaluator::build_instrumented(Task::Reader task, EvaluateJob::Reader job,
                                       const std::stop_token& stop) {
  if (job.getScrutiny() != Scrutiny::FULL || !job.getSettings().getSanitize() ||
      !builder_.instruments()->hasAddressSanitizer()) {
    return {};
  }
  const Kernel::Reader kernel = job.getContenders()[0].getKernel();
  if (kernel.getLanguage() != Language::CPP) return {};
  return builder_
      .build(task, kernel, Seconds{job.getSettings().getBuildTimeoutSeconds()}, stop,
             {"-fsanitize=address", "-g1", "-O1"})
      .built;
}

fs::path Evaluator::cache_piece(Task::Reader task, const std::string& hash,
                                const PieceSource& source) {
  // Many jobs of a new task arrive at once, and one fetch serves them all.
  const std::scoped_lock lock{pieces_mutex_};
  const std::string key = content_hash("piece " + hash);
  if (const std::optional<fs::path> path = builder_.cache().find(key)) return *path;
  const std::string bytes = source(hash);
  if (content_hash(bytes) != hash)
    throw InputError{"a stored input of {} has changed; run again", task.getName()};
  return builder_.cache().publish(key, bytes);
}

std::vector<Record<Piece>> Evaluator::cache_pieces(Task::Reader task, const PieceSource& source) {
  std::vector<Record<Piece>> pieces;
  for (const std::string& hash : pieces_of(task)) {
    pieces.push_back(Record<Piece>::build([&](Piece::Builder piece) {
      piece.setHash(hash);
      piece.setPath(cache_piece(task, hash, source).string());
    }));
  }
  return pieces;
}

Finished Evaluator::host(Command guest, const std::vector<fs::path>& libraries, Seconds timeout) {
  const JudgeQueue::Turn turn{queue_, {}};
  // Its tasks' contexts hold memory that the guest may need.
  judge_.reset();
  Python python = Python::find(view(settings_->getPython()));
  python.module_path.insert(python.module_path.begin(), libraries.begin(), libraries.end());
  python.readable.insert(python.readable.end(), libraries.begin(), libraries.end());
  guest.arguments.insert(guest.arguments.begin(), {python.program, "-B"});
  std::ranges::copy(python.environment(builder_.compilers()),
                    std::back_inserter(guest.environment));
  return run_command(with_device(std::move(guest), python.readable), timeout);
}

Finished Evaluator::run_tests(Task::Reader task, Kernel::Reader kernel, Seconds timeout,
                              const std::stop_token& stop, const PieceSource& source) {
  const Repository::Reader repository = task.getRepository();
  const std::string key =
      content_hash(Record<Repository>{repository}.bytes() + Record<Kernel>{kernel}.bytes());
  // Tests may use every core and the device.
  const JudgeQueue::Turn turn{queue_, {}};
  if (passed_tests_.contains(key)) return {Exit{}, ""};

  std::string tree;
  for (const auto hash : repository.getTree())
    tree += read_file(cache_piece(task, str(hash), source));
  const TempDir workshop = builder_.cache().workshop();
  const Command tests = prepare_tests(task, *Record<Tree>::parse(tree), kernel, workshop.path(),
                                      builder_.compilers());
  Finished run = run_command(with_device(tests, {}), timeout, stop);
  if (stop.stop_requested()) throw Unavailable{"the worker is stopping"};
  if (run.ok()) passed_tests_.insert(key);
  run.output = replace_all(run.output, workshop.path().string() + "/", "");
  return run;
}

Command Evaluator::with_device(Command guest, const std::vector<fs::path>& readable) {
  guest.limits = untrusted_limits(*settings_);
  std::ranges::copy(to_strings(admission_->getEnvironment()),
                    std::back_inserter(guest.environment));
  const std::vector<fs::path> include = folders_in(settings_->getInclude());
  guest.environment.push_back("CPATH=" + join({include.begin(), include.end()}, ":"));

  Access access{.readable = readable, .writable = {guest.folder}, .delegates = true};
  std::ranges::copy(builder_.readable(), std::back_inserter(access.readable));
  for (const auto folder : admission_->getReadable()) access.readable.emplace_back(str(folder));
  for (const auto device : admission_->getDevices()) access.devices.emplace_back(str(device));
  const Sandbox sandbox =
      sandboxed_ ? Sandbox::named(view(settings_->getSandbox())) : Sandbox::none();
  return sandbox.confine(std::move(guest), access);
}

Record<Evaluation> Evaluator::judge(const Record<ToJudge>& order, const std::string& task_hash,
                                    const std::stop_token& stop, const JobObserver* observer) {
  const EvaluateJob::Reader job = order->getJudge().getJob();
  const std::string key = screen_key(order->getJudge(), task_hash);
  for (Seconds taken{};; std::this_thread::sleep_for(kPauseForCompiler)) {
    const JudgeQueue::Turn turn{queue_, JudgeQueue::Job::of(job, task_hash)};
    if (is_trial(job)) {
      if (auto known = known_screens_.find(key, job.getContenders()[0].getVariant())) return *known;
    }
    const Instant started = now();
    const Record<FromJudge> reply = ask_judge(order, stop, observer);
    taken += now() - started;
    if (reply->isLater()) continue;
    if (!key.empty()) known_screens_.add(key, reply->getEvaluation().getMeasurements()[0]);
    return Record<Evaluation>{reply->getEvaluation()}.with([&](Evaluation::Builder evaluation) {
      evaluation.setJudgeSeconds(static_cast<float>(taken.count()));
    });
  }
}

Record<FromJudge> Evaluator::ask_judge(const Record<ToJudge>& order, const std::stop_token& stop,
                                       const JobObserver* observer) {
  if (stop.stop_requested()) throw Unavailable{"the worker is stopping"};
  if (on_timing_) on_timing_(true);
  KJ_DEFER(if (on_timing_) on_timing_(false));
  // Taken out, so that an exception ends this judge and the next job gets a new one.
  std::unique_ptr<JudgeProcess> judge = std::move(judge_);
  if (!judge) judge = std::make_unique<JudgeProcess>(seat_, sandboxed_, *settings_);
  Record<FromJudge> reply;
  try {
    reply = judge->ask(order, stop, observer);
  } catch (const JudgeStuck&) {
    ++stuck_judges_;
    is_stuck_ = true;
    throw;
  }
  is_stuck_ = false;
  judge_ = std::move(judge);
  return reply;
}

}  // namespace cultivar
