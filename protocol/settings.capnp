@0x80b67481fb3e6432;
using Cxx = import "/capnp/c++.capnp";
$Cxx.namespace("cultivar");

# Everything that --config and --set can change. A key is a field's path in snake_case.
# docs/configuration.md explains each one.

struct SearchSettings {
  islands @0 :UInt32 = 4;
  attemptsPerIsland @1 :UInt32 = 1;
  plateau @2 :UInt32 = 5;
  shelter @3 :UInt32 = 3;
  repairs @4 :UInt32 = 2;
  crossoverRate @5 :Float64 = 0.25;
  knobTrials @6 :UInt32 = 24;
  seed @7 :UInt32;
  splice @8 :Bool = true;
  infillRate @9 :Float64 = 0.1;
  toolTurns @10 :UInt32;
  conclusions @11 :Bool = true;
  neighbours @12 :Bool = true;
  memory @13 :Bool = true;
  bandit @14 :Bool = true;
  pool @15 :Bool = true;
  priority @16 :Float64 = 1;
  migration @17 :Bool = true;
  uselessReplies @18 :UInt32 = 12;  # Zero turns each of these three off.
  fruitlessDrafts @19 :UInt32 = 8;
  boundMargin @20 :Float64 = 0.05;
}

struct SkillSettings {
  offered @0 :UInt32 = 3;
  builtIn @1 :Bool = true;
  folders @2 :Text;  # Separated by colons.
  learned @3 :Text;  # A library to share between searches. Empty: none.
  harvest @4 :Bool = true;
  steps @5 :UInt32 = 8;
}

struct JudgeSettings {
  calls @0 :UInt32 = 5;
  callTimeoutSeconds @1 :Float64 = 10;
  buildTimeoutSeconds @2 :Float64 = 300;
  referenceTimeoutSeconds @3 :Float64 = 300;
  torchCompile @4 :Text = "auto";
  sanitize @5 :Bool = true;
  queueLaunches @6 :Bool;  # A new search takes it from its rules.
  rules @7 :Text = "strict";
  shapes @8 :UInt32 = 32;
  testTimeoutSeconds @9 :Float64 = 600;
}

struct ModelSettings {
  maxTokens @0 :UInt32 = 32000;  # A new search has 64,000.
  maxTokensField @1 :Text;  # Empty: chosen from the model's address.
  temperature @2 :Float64 = nan;
  reasoningEffort @3 :Text;
  timeoutSeconds @4 :Float64 = 900;
  inputUsdPerMillion @5 :Float64 = nan;
  outputUsdPerMillion @6 :Float64 = nan;
  exchangeName @7 :Text = "unnamed";
  cachedUsdPerMillion @8 :Float64 = nan;  # Unknown: as other input.
  prices @9 :Text;  # Of single models, in place of those three.
  requestsPerMinute @10 :Float64;  # Zero: no limit.
  contextTokens @11 :UInt32 = 262144;
  own @12 :List(Own);  # It is no key. Each comes from one like model[NAME].max_tokens.

  struct Own {
    model @0 :Text;
    assignment @1 :Text;  # model.KEY=VALUE
  }
}

struct SessionSettings {
  seconds @0 :Float64 = 1800;
  tries @1 :UInt32 = 10;
  usd @2 :Float64 = 5;
}

struct BrokerSettings {
  leaseSeconds @0 :Float64 = 30;
  quarantineAfter @1 :UInt32 = 3;  # Zero: never.
}

struct WorkerSettings {
  builders @0 :UInt32;  # Zero: one for each spare core.
  modelCalls @1 :UInt32 = 8;
  memoryGib @2 :UInt32 = 16;
  cache @3 :Text;       # Empty: cultivar/ in the user's cache folder.
  cacheGib @4 :UInt32 = 4;
  cxx @5 :Text = "g++";
  nvcc @6 :Text = "nvcc";
  python @7 :Text = "python3";
  readable @8 :Text;    # More folders for sandboxes to see, separated by colons.
  include @9 :Text;     # Folders of headers, likewise.
  devices @10 :UInt32;  # Zero: every GPU, or one core.
  deviceMemoryGib @11 :Float64;  # Zero: all that is free.
  llamaServer @12 :Text = "llama-server";
  llamaFlags @13 :Text;
  commandVariables @14 :Text;  # More names that a model's program inherits, separated by commas.
  drainSeconds @15 :Float64 = 20;
  canarySeconds @16 :Float64 = 300;  # Zero: never.
  sandbox @17 :Text = "auto";
  neuronChip @18 :Text;  # Empty: what the host says of itself.
}

struct Settings {
  search @0 :SearchSettings;
  judge @1 :JudgeSettings;
  model @2 :ModelSettings;
  broker @3 :BrokerSettings;
  worker @4 :WorkerSettings;
  skills @5 :SkillSettings;
  session @6 :SessionSettings;
}
