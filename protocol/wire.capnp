@0xab6ed0e24d1bfdc0;
using Cxx = import "/capnp/c++.capnp";
$Cxx.namespace("cultivar");

using import "evaluate.capnp".Canary;
using import "evaluate.capnp".Device;
using import "evaluate.capnp".EvaluateJob;
using import "evaluate.capnp".Evaluation;
using import "evaluate.capnp".Fault;
using import "log.capnp".Budget;
using import "log.capnp".Conclusion;
using import "log.capnp".Entry;
using import "log.capnp".Steer;
using import "propose.capnp".Proposal;
using import "propose.capnp".ProposeJob;
using import "propose.capnp".Transcript;
using import "report.capnp".Fleet;
using import "report.capnp".Summary;
using import "session.capnp".SessionReport;
using import "skill.capnp".Library;
using import "task.capnp".Kernel;
using import "task.capnp".Originals;
using import "task.capnp".Target;
using import "task.capnp".Task;

# Messages between the broker and its workers and clients. Each is one ZeroMQ frame.

struct Job {
  id @0 :Text;
  search @1 :UInt32;
  task @2 :Text;  # A blob, which a worker fetches once.
  union {
    evaluate @3 :EvaluateJob;
    propose @4 :ProposeJob;
  }
  startBy @5 :Float64 = inf;  # On its worker's clock. Any later, another may have been paid for it.
}

struct Result {
  job @0 :Text;
  search @1 :UInt32;
  union {
    fault @2 :Fault;
    evaluation @3 :Evaluation;
    proposed :group {
      proposal @4 :Proposal;
      transcript @5 :Transcript;
    }
    deferred @6 :Text;  # The request is written down and has no reply yet. Says where it is.
  }
}

struct Offer {
  # What a worker has room for. It repeats this as its heartbeat.

  worker @0 :Text;
  device @1 :Device;
  evaluateSlots @2 :UInt32;
  models @3 :List(Text);
  proposeSlots @4 :UInt32;
  holding @5 :List(Held);  # The jobs that it is working on, whose leases this renews.
  canary @6 :Canary;
  goodCanary @7 :UInt64;   # The latest reading that a broker accepted.
  draining @8 :Bool;       # It finishes what it holds, and takes no more.
  clock @9 :Float64 = inf; # Seconds, from a start of its own.
  stuckJudges @10 :UInt32; # How many it has replaced.

  struct Held {
    job @0 :Text;
    search @1 :UInt32;
    proposes @2 :Bool;
  }
}

struct Submission {
  task @0 :Task;
  starts @1 :List(Start);
  target @2 :Target;
  deviceClass @3 :Text;
  budget @4 :Budget;        # A limit of zero keeps the one that the search has.
  models @5 :List(Text);
  settings @6 :List(Text);  # KEY=VALUE, applied over those that the search has.
  exactClass @7 :Bool;      # Otherwise `h100` also names a search on `h100-pcie`.
  library @8 :Library;
  pool @9 :Text;
  learns @10 :Bool;
  conclusions @11 :List(Conclusion);  # From an earlier search.
  originals @12 :Originals;           # If absent, the search keeps those that it has.

  struct Start {
    name @0 :Text;
    kernel @1 :Kernel;
  }
}

struct Steering {
  search @0 :UInt32;
  union {
    steer @1 :Steer;
    add @2 :Submission.Start;
  }
}

struct Control {
  search @0 :UInt32;
  action @1 :Action;
  budget @2 :Budget;        # For `resume`. A limit of zero keeps the one that the search has.
  adds @3 :Bool;            # The limits are on top of those that it has.
  settings @4 :List(Text);
  pool @5 :Text;            # If absent, the search stays in the one that it is in.

  enum Action {
    pause @0;
    resume @1;
    stop @2;
    remove @3;
  }
}

struct Overview {
  searches @0 :List(Summary);
  fleet @1 :Fleet;
}

struct Renewal {
  leaseSeconds @0 :Float64;
  goodCanary @1 :UInt64;
  doubted @2 :Bool;  # It gets no evaluate job until it has shown good readings.
}

struct AdhocCheck {
  # A kernel to screen for whoever asks. Nothing of it is stored.

  search @0 :UInt32;
  kernel @1 :Kernel;
  thorough @2 :Bool;  # As `cultivar check` would, less the baselines.
  strict @3 :Bool;    # Under the strict rules, whichever the search has.
}

struct TryRequest {
  # It is answered at once, with all of that attempt's tries. Sending it again changes nothing.

  search @0 :UInt32;
  job @1 :Text;       # An open question.
  kernel @2 :Kernel;  # Absent to ask only how things stand.
  idea @3 :Text;
  profile @4 :Bool;
}

struct ToBroker {
  union {
    offer @0 :Offer;
    result @1 :Result;
    goodbye @2 :Void;
    submit @3 :Submission;
    fetch @4 :Text;   # A blob.
    read @5 :UInt64;  # The log from this position on.
    steer @6 :Steering;
    adhocCheck @7 :AdhocCheck;
    keep @8 :Data;    # A piece of a stored input, to be a blob. Its task is submitted afterwards.
    control @9 :Control;
    overview @10 :Void;
    tryKernel @12 :TryRequest;
  }
  protocol @11 :UInt32;  # This field and FromBroker.refused keep their places in every version.
}

struct FromBroker {
  union {
    refused @0 :Text;
    job @1 :Job;
    acknowledged @2 :Text;  # This job's result is stored, or is no longer wanted.
    accepted @3 :UInt32;    # The search that was opened, resumed or steered.
    blob @4 :Data;
    entries @5 :List(Entry);  # Empty at the log's end.
    renewed @6 :Renewal;      # Answers an offer.
    adhocCheck @7 :Result;
    overview @8 :Overview;
    unavailable @9 :Text;     # The broker cannot serve that for now. Says why.
    session @10 :SessionReport;
  }
}
