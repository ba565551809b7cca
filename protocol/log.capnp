@0xf231d9d049bbb2a6;
using Cxx = import "/capnp/c++.capnp";
$Cxx.namespace("cultivar");

using import "evaluate.capnp".Device;
using import "evaluate.capnp".Evaluation;
using import "propose.capnp".Operator;
using import "propose.capnp".Outcome;
using import "propose.capnp".Usage;
using import "settings.capnp".Settings;
using import "skill.capnp".Skill;
using import "task.capnp".Target;

# What the store holds: an append-only log of entries, which name larger things by their hash.
# Fields may be added. Ordinals and defaults stay put.

struct Budget {
  # Counted over a search's whole life. Zero is no limit.

  seconds @0 :Float64;
  candidates @1 :UInt64;
  usd @2 :Float64;
}

struct Plan {
  budget @0 :Budget;
  models @1 :List(Text);
  settings @2 :Settings;
  library @3 :Text;  # A blob of skills.
  pool @4 :Text;     # Equal for searches that share their budgets.
  learns @5 :Bool;   # It learns skills from its first kernel, and breeds nothing.
  originals @6 :Text; # A blob.
}

struct Variant {
  id @0 :UInt64;  # From 1, and unique in the store.
  operator @1 :Operator;
  parents @2 :List(UInt64);
  island @3 :UInt32;      # Zero for a starting kernel, which every island may build on.
  family @4 :UInt64;      # The variant that brought this source: itself, unless `knob` made it.
  kernel @5 :Text;        # A blob. Only a family's first variant has one.
  knobs @6 :List(UInt16); # The position of each knob's value in its list.
  identity @7 :Text;      # Equal for sources that differ only in comments and spacing.
  idea @8 :Text;
  job @9 :Text;           # The propose job that made it.
  table @10 :List(UInt64);  # For a splice, the variant that serves each workload.
}

struct Question {
  # A propose job, stored with its reservation before it is dispatched.

  job @0 :Text;
  request @1 :Text;  # A blob of a ProposeJob.
  repairs @2 :Text;  # For a repair, the job that began the attempt.
  reservedUsd @3 :Float64;
}

struct Answer {
  job @0 :Text;
  outcome @1 :Outcome;
  reason @2 :Text;
  idea @3 :Text;
  usage @4 :Usage;
  usd @5 :Float64 = nan;
  transcript @6 :Text;  # A blob.
  child @7 :UInt64;     # The variant that it made, or zero.
  twin @8 :UInt64;      # For a duplicate, the variant that it equals.
  model @9 :Text;
  skill @10 :Text;
  lesson @11 :Skill;
  calledTool @12 :Bool;
  endsSession @13 :Bool;  # Its `reason` then says how.
}

struct Try {
  # A kernel that a model has had judged while its question is open.

  job @0 :Text;
  variant @1 :UInt64;  # The search may have had it before.
  profile @2 :Bool;    # One is asked for.
}

struct Conclusion {
  # How an attempt ended.

  attempt @0 :Text;  # Its first job. Empty for an agent's note, and one that an earlier search drew.
  kind @1 :Kind;
  sentence @2 :Text;

  enum Kind {
    nothing @0;  # Nothing worth telling other islands.
    win @1;
    trap @2;
  }
}

struct Steer {
  union {
    note @0 :Text;       # Empty: withdraw all notes.
    ban @1 :UInt64;
    focus @2 :UInt64;    # Zero: on nothing.
    open @3 :Text;       # The strategy of a new island.
    reopen @4 :UInt32;
    close @5 :UInt32;
    retract @6 :UInt32;  # A conclusion, counted from 1.
    unban @7 :UInt64;
  }
}

enum State {
  running @0;
  waiting @1;   # For replies through `exchange`, with nothing else to do.
  stopped @2;   # Until it is resumed, by `resume`, `submit` or `run`.
  finished @3;
  failed @4;
  paused @5;    # Likewise, and a `run` waits for that.
}

struct Standing {
  state @0 :State;
  reason @1 :Text;
  badInput @2 :Bool;
}

struct Withdrawal {
  # Takes back what a worker measured since its last good canary.

  worker @0 :Text;
  sinceCanary @1 :UInt64;
}

struct Quarantine {
  variant @0 :UInt64;  # Zero: let them all out.
  reason @1 :Text;
}

enum DuelOutcome {
  # For the challenger, by the rule that held when it was logged.

  unrecorded @0;  # It is no duel, or version 0.1.0 logged it.
  won @1;
  lost @2;
}

struct Entry {
  search @0 :UInt32;  # From 1, in order of opening.
  seconds @1 :Float64;  # How long the search had run.
  union {
    tick @2 :Void;  # Only time has passed.
    opened :group {
      task @3 :Text;  # A blob.
      target @4 :Target;
      deviceClass @5 :Text;  # Empty: the class of whichever device measures first.
      salt @6 :UInt32;       # Keeps its job names and random choices apart from other searches'.
    }
    planned @7 :Plan;
    born @8 :Variant;
    evaluated :group {
      job @9 :Text;
      evaluation @10 :Evaluation;
      duel @25 :DuelOutcome;
    }
    promoted @11 :UInt64;
    asked @12 :Question;
    answered @13 :Answer;
    concluded @14 :Conclusion;
    standing @15 :Standing;
    charged @16 :Text;  # A try at this open question was lost, and costs its reservation.
    returned @17 :Text; # A try at this one came back with nothing to pay.
    resent :group {
      job @18 :Text;
      reservedUsd @19 :Float64;
    }
    steered @20 :Steer;
    seated @21 :Device;  # What the evaluations that follow were made with.
    withdrawn @22 :Withdrawal;
    quarantined @23 :Quarantine;
    removed @24 :Void;  # The search's last entry. Its number is not given again.
    tried @26 :Try;
  }
}
