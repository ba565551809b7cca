@0xdf61c50f9d7ab011;
using Cxx = import "/capnp/c++.capnp";
$Cxx.namespace("cultivar");

using import "evaluate.capnp".Device;
using import "evaluate.capnp".EvaluateJob;
using import "evaluate.capnp".Evaluation;
using import "evaluate.capnp".Fault;
using import "settings.capnp".WorkerSettings;
using import "task.capnp".Scalar;
using import "task.capnp".Target;
using import "task.capnp".Task;

# Messages from a worker to its judge and from a judge to its runners. All three come from one
# build, so nothing here is stored or needs to stay compatible.

struct ToJudge {
  union {
    open :group {
      target @0 :Target;
      sandboxed @1 :Bool;
      settings @2 :WorkerSettings;
    }
    judge :group {
      task @3 :Task;
      job @4 :EvaluateJob;
      reference @5 :Text;        # The path of a native reference's library.
      libraries @6 :List(Text);  # The path of each contender's; empty for the reference.
      readable @7 :List(Text);   # Folders that runners need to see.
    }
  }
}

struct FromJudge {
  union {
    fault @0 :Fault;
    device @1 :Device;
    evaluation @2 :Evaluation;
    alive @3 :Void;  # Sent now and then during a long job.
  }
}

struct Call {
  workload @0 :UInt32;
  arguments @1 :List(Value);  # Inputs, outputs, then variable axes.
  begin @2 :UInt64;           # The part of the arena in use.
  end @3 :UInt64;

  struct Value {
    union {
      offset @0 :UInt64;  # Of a tensor, in the arena.
      scalar @1 :Scalar;
    }
  }
}

struct ToRunner {
  union {
    open :group {
      target @0 :Target;
      arenaBytes @1 :UInt64;
      forbidProcesses @2 :Bool;
    }
    idle @3 :Call;  # A hand-over with no call in it, which shows what a hand-over costs.
    loadLibrary @4 :Data;
    loadReference @5 :Task;  # A Python one.
    call @6 :Call;
    generate :group {  # Custom inputs, written where the call says. Scalars take eight bytes.
      call @7 :Call;
      seed @8 :UInt64;
    }
  }
}

struct FromRunner {
  # Once a candidate is loaded, this is its word and no more.

  union {
    failure @0 :Text;
    done @1 :Void;
    latencyUs @2 :Float64;  # Zero when the call gave the device no work.
  }
}
