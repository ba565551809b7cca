@0xe6a94c1b7d3052f8;
using Cxx = import "/capnp/c++.capnp";
$Cxx.namespace("cultivar");

using import "evaluate.capnp".Verdict;
using import "profile.capnp".Profile;
using import "propose.capnp".ProposeJob;
using import "task.capnp".Task;

# What an agent is told of its tries. Field names are a contract with users' programs.

enum Instrument {
  try @0;
  build @1;
  disassemble @2;
  profile @3;
  sweep @4;
}

struct TryReport {
  verdict @0 :Verdict;
  reason @1 :Text;
  latencyUs @2 :Float64 = nan;  # With the knobs as written.
  variant @3 :UInt64;           # Zero if the search has not taken it.
  idea @4 :Text;
  identity @5 :Text;
  complete @6 :Bool;            # All that was asked for is here, or will never be.
  refused @7 :Bool;             # The search will not take it, and `reason` says why.
  champion @8 :Bool;            # Some setting of its knobs holds the title.
  standing @9 :Text;            # What has come of it since its verdict.
  notes @10 :List(Text);
  rivals @11 :Rivals;
  workloads @12 :List(Row);
  tuned @13 :Bool;              # Its knobs have had their trials.
  tunedLatencyUs @14 :Float64 = nan;
  settings @15 :List(Setting);  # The fastest that were tried, in order.
  tuning @16 :List(Text);       # What each knob's values came to.
  profile @17 :Profile;
  profileAsked @18 :Bool;

  struct Rivals {
    championLatencyUs @0 :Float64 = nan;
    startLatencyUs @1 :Float64 = nan;
    referenceLatencyUs @2 :Float64 = nan;
    compiledLatencyUs @3 :Float64 = nan;
    boundUs @4 :Float64 = nan;
  }

  struct Row {
    id @0 :Text;
    latencyUs @1 :Float64 = nan;
    tunedLatencyUs @2 :Float64 = nan;
    rivals @3 :Rivals;
  }

  struct Setting {
    variant @0 :UInt64;
    knobs @1 :Text;  # NAME=VALUE for each.
    latencyUs @2 :Float64;
  }
}

struct SessionReport {
  tries @0 :List(TryReport);
  triesLeft @1 :UInt32;
  secondsLeft @2 :Float64 = inf;
  closed @3 :Text;   # Why the search takes no more tries for now. Empty while it does.
  atRest @4 :Bool;   # It judges nothing more until it is resumed.
  championLatencyUs @5 :Float64 = nan;
}

struct WorkspaceManifest {
  # What the commands in a workspace know of its session.

  task @0 :Task;
  job @1 :ProposeJob;
  travels @2 :Bool;
}
