@0xdf61c50f9d7ab011;
using Cxx = import "/capnp/c++.capnp";
$Cxx.namespace("cultivar");

using import "evaluate.capnp".Device;
using import "evaluate.capnp".EvaluateJob;
using import "evaluate.capnp".Evaluation;
using import "evaluate.capnp".Fault;
using import "profile.capnp".Launch;
using import "settings.capnp".WorkerSettings;
using import "task.capnp".Dtype;
using import "task.capnp".Language;
using import "task.capnp".Scalar;
using import "task.capnp".Target;
using import "task.capnp".Task;

# Messages from a worker to its judge and from a judge to its runners. All three come from one
# build, so nothing here needs to stay compatible.

struct Built {
  # What a builder makes of a kernel, and what the build cache holds.

  language @0 :Language;
  code @1 :Data;  # A shared library, or a zip of Python files and what Triton compiled of them.
  functions @2 :List(Launch);  # What the compiler says that each needs.
  notes @3 :List(Text);
  neffs @4 :List(Neff);  # For neuron, in place of `code`: one for each workload.
  setting @5 :UInt32;    # Which to run, where the library holds a pair of knob settings.

  struct Neff {
    code @0 :Data;
    parameters @1 :List(Text);  # The kernel's own name for each of the task's inputs.
  }
}

struct DryRun {
  # What the build of a Python kernel is told.

  signature @0 :Text;
  device @1 :Device;
  calls @2 :List(Call);
  output @3 :Text;
  guesses @4 :Bool;  # Some scalar is made up, so an error may be no fault of the kernel.
  compiler @5 :Text;        # For PyTorch extensions,
  include @6 :List(Text);   # with these folders of headers.
}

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
      reference @5 :Text;        # The path of a native reference's Built.
      contenders @6 :List(Text); # The path of each one's; empty for the reference.
      readable @7 :List(Text);   # Folders that runners need to see.
      instrumented @8 :Text;     # The first contender again, built for AddressSanitizer.
      instruments @9 :Instruments;
      pieces @10 :List(Piece);   # Of the task's stored inputs.
      compileCache @11 :Text;    # A folder for what torch.compile makes of this reference.
      isAwaited @12 :Bool;       # Someone waits on this job alone, and is told how it goes.
      onlyPrepares @13 :Bool;    # Its kernels are still being built. The answer has nothing in it.
    }
  }
}

struct Piece {
  hash @0 :Text;
  path @1 :Text;
}

struct Admission {
  # What a sandboxed process needs in order to reach a device.

  environment @0 :List(Text);
  readable @1 :List(Text);
  devices @2 :List(Text);
}

struct Instruments {
  # Paths, each empty where the host has no such thing.

  addressSanitizer @0 :Text;  # Its runtime library.
  computeSanitizer @1 :Text;
  nsightCompute @2 :Text;
}

struct FromJudge {
  union {
    fault @0 :Fault;
    opened :group {
      device @1 :Device;
      peers @2 :List(Text);  # For each device of this host, the variable that selects it.
      admission @5 :Admission;
    }
    evaluation @3 :Evaluation;
    later @6 :Void;  # The job's baseline is being compiled. Other jobs may go first.

    # These come before the answer.
    alive @4 :Void;           # Sent now and then during a long job.
    stage @7 :Text;           # An awaited job has begun this stage,
    interim @8 :Evaluation;   # or has passed its first round, its last, or its audit.
  }
}

struct Call {
  workload @0 :UInt32;
  arguments @1 :List(Value);  # Inputs, then outputs.
  begin @2 :UInt64;           # The part of the arena that the tensors are in.
  end @3 :UInt64;
  axes @4 :List(Int64);       # The variable ones.
  outputs @5 :List(Text);     # Their names.

  struct Value {
    union {
      tensor @0 :Tensor;
      scalar @1 :Scalar;
    }
  }

  struct Tensor {
    offset @0 :UInt64;  # In the arena.
    bytes @1 :UInt64;
    dtype @2 :Dtype;
    dims @3 :List(Int64);
    strides @4 :List(Int64);  # Empty for row-major.
  }
}

enum Manner {
  plain @0;
  traced @1;    # Lists the launches, and the libraries that it calls.
  precise @2;   # A Python reference, one step up in precision.
  counting @3;  # A Python reference, whose arithmetic is counted.
  untimed @4;   # A reference, for its answer alone.
  checking @5;  # The task's checker, on the outputs that are there.
  tf32 @6;      # A Python reference, whose float32 products may use TF32.
  gated @7;     # On a CPU: a plain call, between the steps of fitness/cpu/handshake.h.
  warmed @8;    # A Python reference on a CPU, straight after a call on the inputs before these.
}

enum CallStart {
  # How a timed call begins on a GPU.

  idle @0;         # The device waits for each launch.
  queued @1;       # The device is held until the call has returned.
  behindFlush @2;  # The call overlaps a flush of the cache, and its time runs from the end of that.
}

enum Route {
  # Where a gated call's work goes.

  usualStream @0;   # The one that the runner gives it.
  secondStream @1;  # One that does not synchronise with the default stream.
  graph @2;         # The call is not made. Its captured graph is launched.
  # The call is made as usual, behind a gate that is quicker for work on the default stream.
  defaultStream @3;
}

struct ToRunner {
  union {
    open :group {
      target @0 :Target;
      forbidProcesses @1 :Bool;
      forbidThreads @2 :Bool;
      instrumented @3 :Bool;  # Nothing is timed, and each tensor gets an allocation of its own.
      start @15 :CallStart;
      isReference @16 :Bool;
      compiles @25 :Bool;     # It is a reference under torch.compile.
      givesStream @21 :Bool;  # A Python kernel gets the stream that a native one would.
    }
    attach @4 :UInt64;  # The size of an arena whose descriptor comes with it. Zero lets one go.
    load @5 :Built;
    loadReference :group {  # A Python one.
      task @6 :Task;
      compileMode @7 :Text;  # Empty: as it is.
      compileCache @22 :Text;
      deviceLock @23 :Text;  # A file to lock while torch.compile times its choices.
    }
    bind @8 :Call;     # Before the inputs are there, so that nothing can be done ahead.
    prepare @9 :Void;  # The bound constants are new.
    call @10 :Manner;  # A gated one, with nothing loaded, writes zeros over the tensors.
    idle @11 :Void;    # A hand-over with no call in it, which shows what a hand-over costs.
    generate @12 :UInt64;  # The bound custom inputs, from this seed. Scalars take eight bytes.
    strides @13 :UInt32;   # How the generator lays out this workload's inputs.
    claim @14 :Void;       # Takes a device that serves one process at a time.
    queue @17 :Route;      # Makes the call behind the judge's gate, and does not wait for it.
    finish @18 :Void;      # Waits for that call, and answers as `call` does.
    capture @19 :Void;     # Records the call in a CUDA graph. A line says why it cannot.
    # Makes the call in memory that the judge can map, and says where its returned outputs lie.
    # This workload's gated calls then leave them there, and copy nothing.
    shareOutputs @20 :Void;
    release @24 :Void;    # Gives back the device's memory that PyTorch holds and does not use.
    # Times a kernel that copies the first half of so many bytes of the arena to the second.
    timeCopy @26 :UInt64;
  }
}

struct FromRunner {
  # Once a candidate is loaded, this is its word and no more.

  failure @0 :Text;
  latencyUs @1 :Float64;  # Zero when the call gave the device no work.
  stray @2 :Bool;         # The device did work between calls.
  launches @3 :List(Launch);
  lines @4 :List(Text);   # The answer to a traced, counting or checking call, or to `strides`.
  cheat @5 :Bool;         # The failure is no accident.
  delivered @6 :Bool;     # It returned outputs, which were copied into place off the clock.
  unavailable @7 :Bool;   # The failure is the device's or the task's, not the kernel's.
  sharedOutputs @8 :List(SharedOutput);
  work @9 :List(Text);    # Of a traced call: its kernels, copies and memsets, counted and sorted.

  struct SharedOutput {
    # A descriptor of its block of memory comes with each.

    output @0 :UInt32;
    blockBytes @1 :UInt64;
    offset @2 :UInt64;
  }
}
