@0xb640ff4a2b9893d1;
using Cxx = import "/capnp/c++.capnp";
$Cxx.namespace("cultivar");

using import "evaluate.capnp".Device;
using import "evaluate.capnp".Verdict;
using import "log.capnp".Budget;
using import "log.capnp".Conclusion;
using import "log.capnp".State;
using import "profile.capnp".Launch;
using import "profile.capnp".Profile;
using import "profile.capnp".Survey;
using import "propose.capnp".Operator;
using import "propose.capnp".Transcript;
using import "task.capnp".AxisRange;
using import "task.capnp".File;
using import "task.capnp".Objective;
using import "task.capnp".Policy;
using import "task.capnp".Target;
using import "task.capnp".Tolerance;

# What commands print with --json. Field names are a contract with users' programs.

struct AxisValue {
  name @0 :Text;
  value @1 :Int64;
}

struct WorkloadReport {
  id @0 :Text;
  axes @1 :List(AxisValue);  # The variable ones.
  bytes @2 :UInt64;
  latencyUs @3 :Float64 = nan;
  samples @4 :UInt32;
  noise @5 :Float32 = nan;
  referenceLatencyUs @6 :Float64 = nan;
  compiledLatencyUs @7 :Float64 = nan;
  boundUs @8 :Float64 = nan;
  bytesPerSecond @9 :Float64 = nan;
  flopsPerSecond @10 :Float64 = nan;
  servedBy @11 :VariantReport;  # In a splice.
  lowUs @12 :Float64 = nan;     # A 95% interval, where there were several rounds.
  highUs @13 :Float64 = nan;
  tf32LatencyUs @14 :Float64 = nan;
}

struct Speedup {
  ratio @0 :Float64;
  low @1 :Float64;  # A 95% interval.
  high @2 :Float64;
}

struct ShapeReport {
  # A shape that the audit drew from the task's ranges. Its times are of a few calls.

  axes @0 :List(AxisValue);
  latencyUs @1 :Float64;
  referenceLatencyUs @2 :Float64;
}

struct Assessment {
  # A kernel beside the strongest baseline that meets the same rules.

  worthShipping @0 :Bool;
  sentence @1 :Text;  # Says so or not, and why.
  baseline @2 :Text;
  baselineLatencyUs @3 :Float64 = nan;
  speedup @4 :Speedup;
  tf32LatencyUs @5 :Float64 = nan;
  workloads @6 :List(Row);  # Those that are ranked.
  drawnShapes @7 :List(ShapeReport);

  struct Row {
    id @0 :Text;
    axes @1 :List(AxisValue);
    latencyUs @2 :Float64;
    baseline @3 :Text;  # The strongest on this workload.
    baselineLatencyUs @4 :Float64;
    tf32LatencyUs @5 :Float64 = nan;
    loss @6 :Bool;      # The baseline is faster, by more than noise.
  }
}

struct TaskReport {
  name @0 :Text;
  description @1 :Text;
  target @2 :Target;
  signature @3 :Text;
  reference @4 :Text;
  starts @5 :List(Text);
  objective @6 :Objective;
  workloads @7 :List(Row);
  warnings @8 :List(Text);
  policy @9 :Policy;
  survey @10 :Survey;  # Absent if the reference was not run.
  pythonSignature @11 :Text;  # Empty where the task does not allow Python.
  layout @12 :List(Text);     # A sentence on each tensor that is strided, constant or in place.
  ranges @13 :List(AxisRange);

  struct Row {
    id @0 :Text;
    axes @1 :List(AxisValue);
    bytes @2 :UInt64;
    weight @3 :Float64;
    tolerance @4 :Tolerance;
  }
}

struct CheckReport {
  verdict @0 :Verdict;
  reason @1 :Text;
  latencyUs @2 :Float64 = nan;
  workloads @3 :List(WorkloadReport);
  referenceLatencyUs @4 :Float64 = nan;
  speedupOverReference @5 :Speedup;
  device @6 :Device;
  benchmarkVerdict @7 :Verdict;
  benchmarkReason @8 :Text;
  audited @9 :Bool;
  notes @10 :List(Text);
  policy @11 :Policy;
  profile @12 :Profile;
  survey @13 :Survey;
  compiledLatencyUs @14 :Float64 = nan;
  speedupOverCompiled @15 :Speedup;
  reward @16 :Float64;
  rules @17 :Text;
  assessment @18 :Assessment;
}

struct BuildReport {
  verdict @0 :Verdict;
  reason @1 :Text;
  architecture @2 :Text;
  functions @3 :List(Launch);
  notes @4 :List(Text);
  warnings @5 :List(Text);
  machineCode @6 :Text;  # Only from `disassemble`.
}

struct KnobValue {
  name @0 :Text;
  value @1 :Text;
}

struct VariantReport {
  id @0 :UInt64;
  task @1 :Text;
  operator @2 :Operator;
  parents @3 :List(UInt64);
  verdict @4 :Verdict;
  latencyUs @5 :Float64 = nan;
  confirmed @6 :Bool;  # The latency is from fresh inputs and several runners, not from a screen.
  champion @7 :Bool;
  island @8 :UInt32;
  family @9 :UInt64;
  knobs @10 :List(KnobValue);
  idea @11 :Text;
  reason @12 :Text;
  seconds @13 :Float64 = nan;  # How long the search had run when it was screened.
  audited @14 :Bool;
  buildSeconds @15 :Float32;   # These four are of its latest measurement.
  judgeSeconds @16 :Float32;
  kernelSeconds @17 :Float32;
  waitSeconds @18 :Float32;
  banned @19 :Bool;
  stale @20 :Bool;        # Its worker was benched, or had another driver or toolkit.
  quarantined @21 :Bool;
  search @22 :UInt32;
}

struct AttemptReport {
  number @0 :UInt32;  # From 1 in its search.
  task @1 :Text;
  operator @2 :Operator;
  island @3 :UInt32;
  model @4 :Text;
  parents @5 :List(UInt64);
  child @6 :UInt64;   # Zero if it made none.
  skill @7 :Text;
  why @8 :Text;       # That skill was offered.
  idea @9 :Text;
  result @10 :Text;   # Empty until it has ended.
  kind @11 :Conclusion.Kind;
  calls @12 :UInt32;
  usd @13 :Float64 = nan;
  staleness @14 :UInt32;  # Promotions while its first reply was awaited.
  transcripts @15 :List(Transcript);  # Only from `show`.
  tries @16 :List(UInt64);
  ending @17 :Text;   # Of a session.
}

struct SteeringReport {
  task @0 :Text;
  notes @1 :List(Text);
  focus @2 :UInt64;
  banned @3 :List(UInt64);  # Families.
  islands @4 :List(Island);
  conclusions @5 :List(Finding);

  struct Island {
    number @0 :UInt32;
    open @1 :Bool;
    strategy @2 :Text;
    best @3 :UInt64;
    latencyUs @4 :Float64 = nan;
  }

  struct Finding {
    number @0 :UInt32;
    kind @1 :Conclusion.Kind;
    sentence @2 :Text;
    retracted @3 :Bool;
  }
}

struct ShowReport {
  variant @0 :VariantReport;
  lineage @1 :List(VariantReport);  # By first parents, oldest first.
  workloads @2 :List(WorkloadReport);
  worker @3 :Text;
  device @4 :Device;
  files @5 :List(File);
  transcript @6 :Transcript;
  profile @7 :Profile;
  survey @8 :Survey;
  notes @9 :List(Text);
  policy @10 :Policy;
  attempt @11 :AttemptReport;  # That its family came from.
  assessment @12 :Assessment;
}

struct Count {
  name @0 :Text;
  count @1 :UInt64;
}

struct Summary {
  task @0 :Text;
  search @1 :UInt32;
  state @2 :State;
  reason @3 :Text;
  target @4 :Target;
  deviceClass @5 :Text;
  evaluated @6 :UInt64;
  baseline @7 :Text;  # "start", or "reference" when no starting kernel passed.
  startLatencyUs @8 :Float64 = nan;  # The baseline's.
  referenceLatencyUs @9 :Float64 = nan;
  champion @10 :Champion;
  seconds @11 :Float64;
  budget @12 :Budget;
  models @13 :List(Text);
  modelCalls @14 :UInt64;
  inputTokens @15 :UInt64;
  outputTokens @16 :UInt64;
  usd @17 :Float64 = nan;  # Unknown once a model without a price has answered.
  awaitedReplies @18 :UInt64;
  promotions @19 :UInt64;
  verdicts @20 :List(Count);
  operators @21 :List(Count);  # Variants judged.
  replies @22 :List(Count);    # By outcome.
  compiledLatencyUs @23 :Float64 = nan;
  boundUs @24 :Float64 = nan;
  policy @25 :Policy;
  priority @26 :Float64 = 1;
  quarantined @27 :UInt64;  # Variants.
  pooled @28 :Bool;         # Its candidates and dollars are shared, so it may pass its own budgets.
  rules @29 :Text;
  pool @30 :Text;           # Equal for searches that were given their budgets together.
  reservedUsd @31 :Float64; # The most that calls with no reply yet may add to `usd`.

  struct Champion {
    id @0 :UInt64;
    latencyUs @1 :Float64;
    operator @2 :Operator;
    speedup @3 :Speedup;  # Over the baseline.
    speedupOverReference @4 :Speedup;
    speedupOverCompiled @5 :Speedup;
    benchmarkVerdict @6 :Verdict;
    notes @7 :List(Text);
    shareOfBound @8 :Float64 = nan;
    assessment @9 :Assessment;
  }
}

struct WorkerReport {
  name @0 :Text;
  state @1 :Health;
  reason @2 :Text;
  deviceClass @3 :Text;
  fingerprint @4 :Text;
  models @5 :List(Text);
  jobs @6 :UInt32;
  canaryUs @7 :Float64 = nan;

  enum Health {
    serving @0;
    draining @1;
    doubted @2;
    benched @3;
  }
}

struct Fleet {
  workers @0 :UInt32;
  evaluateJobs @1 :UInt32;
  proposeJobs @2 :UInt32;
  expiredLeases @3 :UInt64;
  benched @4 :UInt32;
  members @5 :List(WorkerReport);  # Only for `status`.
}

struct Receipt {
  task @0 :Text;
  search @1 :UInt32;
  target @2 :Target;
  deviceClass @3 :Text;
}
