@0x825007a6e62147aa;
using Cxx = import "/capnp/c++.capnp";
$Cxx.namespace("cultivar");

using import "evaluate.capnp".Device;
using import "evaluate.capnp".Measurement;
using import "evaluate.capnp".Timing;
using import "profile.capnp".Profile;
using import "profile.capnp".Survey;
using import "settings.capnp".ModelSettings;
using import "settings.capnp".SessionSettings;
using import "skill.capnp".Advice;
using import "skill.capnp".Skill;
using import "task.capnp".Kernel;

# Propose jobs and what models make of them.

enum Operator {
  start @0;
  knob @1;
  mutate @2;
  crossover @3;
  draft @4;
  repair @5;
  splice @6;
  infill @7;
  simplify @8;   # These three learn skills: one takes an optimisation out of an expert's kernel,
  rederive @9;   # one puts it back and describes it,
  reproduce @10; # and one applies that description to another kernel.
  migrate @11;   # The champion of the same task on another class of device.
  session @12;   # A kernel that an agent tried.
}

enum Departure {
  # What a draft must do differently.

  structure @0;
  algorithm @1;
  layout @2;
  language @3;
  plain @4;  # It must have no optimisation at all.
}

struct Span {
  # Lines of a source, counted from zero, up to but not including `end`.

  begin @0 :UInt32;
  end @1 :UInt32;
}

struct Parent {
  id @0 :UInt64;
  kernel @1 :Kernel;  # With its best knob settings written in.
  idea @2 :Text;
  latencyUs @3 :Float64 = nan;
  workloads @4 :List(Timing);
  profile @5 :Profile;
  tuning @6 :List(Text);  # What its other knob settings came to.
  attempts @7 :UInt32;    # How many have already begun from its family.
}

struct ProposeJob {
  operator @0 :Operator;
  model @1 :Text;
  island @2 :UInt32;    # From 1.
  strategy @3 :Text;    # What this island pursues, in a sentence.
  device @4 :Device;
  parents @5 :List(Parent);
  # None for a draft, one to mutate, two to cross. A repair has the kernel that failed or, after
  # a reply that could not be used, the first parent of that attempt, if it had one.

  wins @6 :List(Text);
  traps @7 :List(Text);
  tried @8 :List(Text);  # Ideas already tried: on this parent, or for a draft, anywhere.
  idea @9 :Text;         # For a repair, the idea to keep. For `rederive`, the one to bring back.
  failures @10 :List(Text);  # A repair's: what went wrong with each try so far, oldest first.
  championUs @11 :List(Float64);  # Per workload: the times to beat. Empty with no champion.
  settings @12 :ModelSettings;
  frame @13 :Kernel;  # With no parent: what the user's EVOLVE-BLOCK comments protect, if anything.
  inPython @14 :Bool; # With no parent or frame: whether to write Python, not the native language.
  survey @15 :Survey;
  advice @16 :List(Advice);    # The skills to choose from, best first.
  notes @17 :List(Text);       # From whoever steers the search.
  neighbours @18 :List(Text);  # A sentence on each other island's best.
  departure @19 :Departure;
  hole @20 :Span;              # What `infill` rewrites.
  withTools @21 :Bool;
  conversation @22 :Prompt;    # For a repair that answers a tool call, its whole prompt.
  referenceUs @23 :List(Float64);  # Per workload.
  queueLaunches @24 :Bool;         # As in the judge's settings,
  rules @25 :Text = "strict";      # as are these.
  compiled @26 :Measurement;       # Of torch.compile, with its launches.
  session @27 :SessionSettings;    # Present if an agent is to work on it in a workspace,
  library @28 :List(Skill);        # which has these skills. The log leaves them out.
  toolTurns @29 :UInt32;
  buildTimeoutSeconds @30 :Float64 = 300;
}

struct Pair {
  name @0 :Text;
  value @1 :Text;
}

struct Tool {
  name @0 :Text;
  description @1 :Text;
  parameters @2 :List(Pair);  # Each is a string, and has its description as its value.
}

struct ToolCall {
  id @0 :Text;
  name @1 :Text;
  arguments @2 :List(Pair);
}

struct Prompt {
  system @0 :Text;
  user @1 :Text;
  tools @2 :List(Tool);
  turns @3 :List(Turn);
  prefix @4 :Text;  # The same job, for a model that only fills in the middle.
  suffix @5 :Text;

  struct Turn {
    verbatim @0 :Text;       # What the model said, as a Completion has it.
    results @1 :List(Pair);  # By the id of each call.
  }
}

struct Usage {
  inputTokens @0 :UInt64;
  outputTokens @1 :UInt64;
  cacheReadTokens @2 :UInt64;  # Both are among the input tokens.
  cacheWrittenTokens @3 :UInt64;
}

struct Completion {
  text @0 :Text;
  ending @1 :Ending;
  usage @2 :Usage;
  calls @3 :List(ToolCall);
  verbatim @4 :Text;      # With calls, the provider's own JSON, whose signatures must go back whole.
  isMiddle @5 :Bool;      # The text is bare code, between a prompt's prefix and suffix.
  usd @6 :Float64 = nan;  # Where the model says what it cost.
  session @7 :SessionEnd;

  struct SessionEnd {
    ending @0 :Text;  # How it came to an end.
    notes @1 :Text;   # As the agent wrote them.
  }

  enum Ending {
    complete @0;
    truncated @1;
    refused @2;  # The provider turned this one request down. The text says why.
  }
}

enum Outcome {
  child @0;
  noCode @1;
  truncated @2;
  refused @3;
  badEdit @4;   # An edit matched nowhere or twice, or reached outside the marked regions.
  badKnobs @5;
  unchanged @6;
  duplicate @7;
  forbidden @8; # By the rules of the task's leaderboard.
  inspected @9; # It called an instrument, and has yet to answer.
}

struct Proposal {
  outcome @0 :Outcome;
  reason @1 :Text;    # Why there is no child, in words that a model can act on.
  idea @2 :Text;      # The model's own sentence on what it did.
  kernel @3 :Kernel;  # Only with a child.
  skill @4 :Text;     # The one that it says it followed.
  lesson @5 :Skill;   # What `rederive` wrote down.
}

struct Transcript {
  prompt @0 :Prompt;
  completion @1 :Completion;
  model @2 :Text;
  toolResult @3 :Text;  # What the instrument that it called had to say.
}
