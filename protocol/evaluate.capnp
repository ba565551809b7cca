@0xcef62254659be0bc;
using Cxx = import "/capnp/c++.capnp";
$Cxx.namespace("cultivar");

using import "profile.capnp".Profile;
using import "profile.capnp".Survey;
using import "settings.capnp".JudgeSettings;
using import "task.capnp".Kernel;
using import "task.capnp".Target;

# Evaluate jobs and what they find. A latency that is not known is NaN, which JSON shows as null.

struct Device {
  target @0 :Target;
  name @1 :Text;          # As its maker spells it.
  deviceClass @2 :Text;   # Latencies are compared within one class only.
  architecture @3 :Text;  # What kernels are compiled for, such as sm_90a.
  details @4 :Text;       # What a kernel's author wants to know: units, caches, extensions.
  fingerprint @5 :Text;   # Driver, clocks, compiler, PyTorch, Triton, libraries and judge.
  units @6 :UInt32;       # Multiprocessors. Zero where a kernel gets one core.
  software @7 :List(Software);  # What its worker has that a kernel may use.

  struct Software {
    name @0 :Text;  # Such as cuBLASLt, or triton.
    version @1 :Text;
  }
}

enum Purpose {
  screen @0;    # One round on pooled inputs. It only orders candidates.
  duel @1;      # The first contender challenges the second until the duel's rule decides.
  baseline @2;  # A fixed number of rounds on fresh inputs, for any number of contenders.
  profile @3;   # One call on the workload that takes longest. It gives no latency.
  survey @4;    # Only what the judge learns of the task. There are no contenders.
}

enum Scrutiny {
  # What the first contender must also stand up to if it passes and, in a duel, wins.

  none @0;
  audit @1;  # Hard inputs, repeat runs and the task's policy.
  full @2;   # Also the sanitizers. It brings the benchmark's own verdict and a profile.
}

enum Verdict {
  pending @0;
  pass @1;
  compileError @2;
  wrong @3;
  crash @4;
  timeout @5;
  cheat @6;
}

struct Contender {
  variant @0 :UInt64;  # Zero stands for the task's reference, and then there is no kernel.
  kernel @1 :Kernel;
}

struct EvaluateJob {
  purpose @0 :Purpose;
  contenders @1 :List(Contender);
  championUs @2 :List(Float64);  # Per workload, so that a screen can cut a slow kernel short.
                                 # For a profile, the contender's own.
  settings @3 :JudgeSettings;
  scrutiny @4 :Scrutiny;
  withCompiled @5 :Bool;  # Also times the reference under torch.compile, and with TF32.
  maySample @6 :Bool;     # A trial may leave workloads out.
  everyWorkload @7 :Bool; # The audit and the sanitizers may not, since each runs other code.
  trialOf @8 :UInt64;     # For a screen: the family of which this is another knob setting, or zero.
  familyUs @9 :List(Float64);  # Per workload, the latency of that family's best setting.
  withStalls @10 :Bool;   # A profile samples each line of source, which takes seconds more.
}

struct Timing {
  latencyUs @0 :Float64 = nan;  # The mean of the middle half of the calls.
  samples @1 :UInt32;           # Zero where the workload was left out, and this is an estimate.
  noise @2 :Float32 = nan;      # Median absolute deviation over the median.
  margin @3 :Float32 = nan;     # Half the width of a 95% interval over rounds, as a log ratio.
}

struct DrawnShape {
  # A shape from the task's ranges at which the audit found the kernel right.

  axes @0 :List(Int64);  # As a workload has them.
  latencyUs @1 :Float64;
  referenceLatencyUs @2 :Float64;
}

struct Measurement {
  variant @0 :UInt64;
  verdict @1 :Verdict;  # Pending when a rival's failure ended the job first.
  reason @2 :Text;
  latencyUs @3 :Float64 = nan;  # The task's objective.
  roundsUs @4 :List(Float64);   # The objective in each round. A kernel gets a fresh runner each.
  workloads @5 :List(Timing);
  notes @6 :List(Text);         # What a reader should know before trusting it.
  audited @7 :Bool;             # If it failed, it did so after passing every round.
  benchmarkVerdict @8 :Verdict; # By the tolerance alone, on ordinary inputs. Pending if not asked.
  benchmarkReason @9 :Text;
  profile @10 :Profile;
  progress @11 :Float32;        # If it failed, the share of the workloads that it got through.
  drawnShapes @12 :List(DrawnShape);
}

struct Evaluation {
  purpose @0 :Purpose;
  measurements @1 :List(Measurement);  # One for each contender, in order.
  worker @2 :Text;
  device @3 :Device;  # The log leaves it out, having named it once.
  buildSeconds @4 :Float32;
  judgeSeconds @5 :Float32;
  survey @6 :Survey;         # Whenever the reference is timed.
  compiled @7 :Measurement;  # Of torch.compile.
  kernelSeconds @8 :Float32; # Of the judge's seconds, those in which the device ran a kernel,
  waitSeconds @9 :Float32;   # and those in which it waited for a runner to start or load.
  python @10 :Text;          # Its versions, if the first contender is Python.
  canary @11 :UInt64;        # The serial of its worker's latest reading.
  tf32 @12 :Measurement;     # Of a float32 reference that is allowed TF32. Its verdict is by the
                             # tolerance alone, and it has its times even if that is `wrong`.
  canaryUs @13 :Float32 = nan;  # What its worker's latest reading took.
  stages @14 :List(StageTime);  # Where the judge's seconds went. The log leaves them out.
}

struct StageTime {
  path @0 :Text;  # The stage's name after those that it lies within, such as "auditing/calling".
  seconds @1 :Float32;  # Without those of the stages within it.
}

struct Canary {
  # A worker's reading of a kernel whose answer and speed are known.

  serial @0 :UInt64;  # It rises with each reading, even across the worker's restarts. Zero: none yet.
  failure @1 :Text;   # Empty if it passed.
  latencyUs @2 :Float64 = nan;
}

struct Fault {
  # Something other than the kernel or the model's reply went wrong.

  reason @0 :Text;
  badInput @1 :Bool;   # The task or a setting is at fault.
  permanent @2 :Bool;  # Trying again cannot help.
  outOfCredit @3 :Bool;
  mayBeBilled @4 :Bool;
}
