@0xb7c41e0a93d25f68;
using Cxx = import "/capnp/c++.capnp";
$Cxx.namespace("cultivar");

using import "profile.capnp".Bottleneck;
using import "task.capnp".Language;

# What is known of making kernels faster. docs/skills.md explains each field.

enum Headroom {
  high @0;
  medium @1;
  low @2;
}

enum Fact {
  products @0;
  narrowFloats @1;
  severalWorkloads @2;
  smallWorkloads @3;
  severalLaunches @4;
  spills @5;
  constants @6;
  libraries @7;
  lowerPrecision @8;
  onlyWideFloats @9;
  reductions @10;
  softmax @11;
  attention @12;
  transcendentals @13;
  computeBound @14;
  memoryBound @15;
}

struct Skill {
  name @0 :Text;
  intent @1 :Text;

  # Where it applies. An empty list sets no condition.
  targets @2 :List(Text);
  languages @3 :List(Language);
  architectures @4 :List(Text);
  strategy @5 :Text;
  bottlenecks @6 :List(Bottleneck);
  headroom @7 :List(Headroom);
  facts @8 :List(Fact);
  when @9 :List(Text);
  unless @10 :List(Text);
  after @11 :List(Text);

  anchor @12 :Text;
  preconditions @13 :Text;
  effect @14 :Text;
  risks @15 :Text;
  method @16 :Text;

  evidence @17 :Text;        # Where a learned one came from.
  verified @18 :List(Text);  # Where it has since reproduced. With none, it is only a candidate.
}

struct Library {
  skills @0 :List(Skill);
}

struct Advice {
  skill @0 :Skill;
  why @1 :Text;
}
