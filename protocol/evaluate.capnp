@0xcef62254659be0bc;
using Cxx = import "/capnp/c++.capnp";
$Cxx.namespace("cultivar");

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
  fingerprint @5 :Text;   # Driver, clocks, compiler and judge: whatever else moves a latency.
}

enum Purpose {
  screen @0;    # One round on pooled inputs. It only orders candidates.
  duel @1;      # The first contender challenges the second until the duel's rule decides.
  baseline @2;  # A fixed number of rounds on fresh inputs, for any number of contenders.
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
  settings @3 :JudgeSettings;
}

struct Timing {
  latencyUs @0 :Float64 = nan;  # The median call.
  samples @1 :UInt32;
  noise @2 :Float32 = nan;      # Median absolute deviation over the median.
}

struct Measurement {
  variant @0 :UInt64;
  verdict @1 :Verdict;  # Pending when a rival's failure ended the job first.
  reason @2 :Text;
  latencyUs @3 :Float64 = nan;  # The task's objective.
  roundsUs @4 :List(Float64);   # The objective in each round. A kernel gets a fresh runner each.
  workloads @5 :List(Timing);
}

struct Evaluation {
  purpose @0 :Purpose;
  measurements @1 :List(Measurement);  # One for each contender, in order.
  worker @2 :Text;
  device @3 :Device;
  buildSeconds @4 :Float32;
  judgeSeconds @5 :Float32;
}

struct Fault {
  # Something other than the kernel or the model's reply went wrong.

  reason @0 :Text;
  badInput @1 :Bool;   # The task or a setting is at fault.
  permanent @2 :Bool;  # Trying again cannot help.
}
