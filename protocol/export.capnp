@0xd3b1c6a59e47f281;
using Cxx = import "/capnp/c++.capnp";
$Cxx.namespace("cultivar");

using import "evaluate.capnp".Device;
using import "evaluate.capnp".Verdict;
using import "report.capnp".Assessment;
using import "report.capnp".CheckReport;
using import "report.capnp".VariantReport;
using import "report.capnp".WorkloadReport;
using import "task.capnp".AxisRange;

# What `export` and `status --suite` print with --json. Field names are a contract.

struct Verification {
  # What a benchmark's own harness said.

  passed @0 :Bool;
  reason @1 :Text;
  method @2 :Text;  # How it takes a time.
  workloads @3 :List(Time);

  struct Time {
    id @0 :Text;
    latencyUs @1 :Float64;
    ourLatencyUs @2 :Float64 = nan;  # The artefact's, under our judge.
    fastestUs @3 :Float64 = nan;     # Its quickest call, where `latencyUs` is a mean.
  }
}

struct HarnessReport {
  # From `check --verify-only`.

  verdict @0 :Verdict;  # `wrong`, for whatever reason the harness refuses it.
  reason @1 :Text;
  latencyUs @2 :Float64 = nan;  # The geometric mean of the harness's times.
  workloads @3 :List(Verification.Time);
  method @4 :Text;
}

struct Submitted {
  state @0 :State;
  id @1 :Text;
  detail @2 :Text;
  score @3 :Float64 = nan;  # As the leaderboard gives it.
  earlier @4 :Bool;         # It had been sent before, and was not sent again.
  heldUntil @5 :Text;       # When the leaderboard will show a pending result, in ISO 8601 and UTC.
  published @6 :Bool;       # Others can see it on the leaderboard, once it is accepted.

  enum State {
    unknown @0;  # The upload began, and no verdict came.
    pending @1;
    accepted @2;
    rejected @3;
  }
}

struct Evidence {
  task @0 :Text;
  format @1 :Text;
  exported @2 :Bool;
  reason @3 :Text;  # Why not.
  path @4 :Text;    # Of the main file.
  files @5 :List(Digest);
  variant @6 :VariantReport;
  lineage @7 :List(VariantReport);
  device @8 :Device;                   # The search's, which also measured
  workloads @9 :List(WorkloadReport);  # these.
  artefact @10 :CheckReport;           # The exported files, read back and judged.
  versions @11 :Text;
  verification @12 :Verification;
  submission @13 :Submitted;
  assessment @14 :Assessment;  # By the search's measurements, with the export's own verdict.
  ranges @15 :List(AxisRange);  # The task's. Beside its workloads, the kernel takes shapes in these
  mostBytes @16 :UInt64;        # whose tensors have at most this many bytes in all.

  struct Digest {
    path @0 :Text;
    blake2b @1 :Text;
  }
}

struct SuiteReport {
  # The searches on one class of device.

  deviceClass @0 :Text;
  tasks @1 :List(Row);
  correct @2 :UInt32;
  fastP @3 :List(Fast);
  geometricMeanSpeedup @4 :Float64 = nan;  # Of the correct ones.
  solScore @5 :Float64 = nan;              # The mean over the tasks that have baselines,
  scored @6 :UInt32;                       # which are this many.
  solScoreCaveat @7 :Text;                 # Why it is an estimate of the leaderboard's.
  unread @8 :UInt32;  # Tasks that `run` could not read. They have no row, and are not correct.

  struct Row {
    task @0 :Text;
    correct @1 :Bool;
    latencyUs @2 :Float64 = nan;
    referenceLatencyUs @3 :Float64 = nan;
    compiledLatencyUs @4 :Float64 = nan;
    speedup @5 :Float64 = nan;  # Over the reference.
    solScore @6 :Float64 = nan;
    speedupLow @7 :Float64 = nan;  # The lower end of the speed-up's 95% interval.
    unfinished @8 :Bool;           # It has no champion, but its search has not come to its end.
  }

  struct Fast {
    p @0 :Float64;
    share @1 :Float64;  # Of all the tasks, those that are correct with `speedupLow` above p.
  }
}
