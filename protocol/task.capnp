@0xef02c009255eb2ef;
using Cxx = import "/capnp/c++.capnp";
$Cxx.namespace("cultivar");

# What is to be computed, in the one form that every outside format is read into.

enum Target {
  cpu @0;
  cuda @1;
  neuron @2;
}

enum Language {
  cpp @0;
  cuda @1;
  python @2;
}

enum Dtype {
  float64 @0;
  float32 @1;
  float16 @2;
  bfloat16 @3;
  float8E4m3fn @4;
  float8E5m2 @5;
  float4E2m1 @6;  # An element is one byte that packs two values, the even one in the low nibble.
  int64 @7;
  int32 @8;
  int16 @9;
  int8 @10;
  bool @11;
  uint8 @12;
  uint16 @13;
  uint32 @14;
  uint64 @15;
  float8E4m3fnuz @16;
  float8E5m2fnuz @17;
  float8E8m0fnu @18;  # A power of two, as the scale of a block.
  complex64 @19;      # An element is two values: the real part, then the imaginary one.
  complex128 @20;
}

enum Benchmark {
  solExecBench @0;  # Also a task of the user's own, which has the same form.
  kernelbench @1;
  gpuMode @2;
  nkibench @3;
}

enum NkiDialect {
  current @0;  # The `nki` package.
  legacy @1;   # `neuronxcc.nki`, which Neuron SDK 2.30 dropped.
}

enum Objective {
  geometricMean @0;
  mean @1;
  last @2;
}

struct File {
  path @0 :Text;  # Relative, and free of "..".
  content @1 :Text;
}

struct Kernel {
  language @0 :Language;
  files @1 :List(File);  # The first one defines `run`.
  flags @2 :List(Text);  # Its own, after the task's.
  libraries @3 :List(Text);
}

struct Axis {
  name @0 :Text;
  description @1 :Text;
  union {
    variable @2 :Void;
    constant @3 :Int64;
    expression @4 :Text;
    setting @5 :Void;  # It varies, and only the task's generator is told.
  }
}

struct Argument {
  name @0 :Text;
  description @1 :Text;
  dtype @2 :Dtype;
  shape @3 :List(Text);  # Axis names or digits. Empty for a scalar or a zero-dimensional tensor.
  byValue @4 :Bool;      # A scalar input. An output is always a tensor, if only of one element.
  constant @5 :Bool;     # An input that a kernel may prepare once, untimed.
  overwrites @6 :Text;   # For an output that is written in place, the input whose memory it takes.
  ofModel @7 :Bool;      # An input that the benchmark keeps as a model's parameter or buffer.
  strides @8 :List(Text);  # An expression for each axis, where the task has ranges. Else empty.
}

struct AxisRange {
  # The values of a variable axis at which a kernel must be right. Both ends are multiples.

  axis @0 :Text;
  min @1 :Int64;
  max @2 :Int64;
  multipleOf @3 :Int64 = 1;
}

struct Scalar {
  union {
    real @0 :Float64;
    integer @1 :Int64;
    boolean @2 :Bool;
  }
}

struct Distribution {
  kind @0 :Kind;
  low @1 :Float64 = -inf;
  high @2 :Float64 = inf;

  enum Kind {
    normal @0;      # Standard normal, clamped to [low, high].
    uniform @1;     # On [low, high).
    integers @2;    # Whole numbers on [low, high).
    ones @3;
    zeros @4;
    causalMask @5;  # Zero, with the dtype's minimum above the diagonal of the last two axes.
    cosine @6;      # Of a normal clamped to [low, high].
    sine @7;        # Likewise.
    positive @8;    # abs(normal) + 0.1.
    runningSum @9;  # Of uniforms on [low, high), along the last axis.
    softmax @10;    # Of normals, along the last axis.
    fanIn @11;      # normal / sqrt(the last axis).
  }
}

struct Input {
  dims @0 :List(Int64);  # In stored elements.
  union {
    random @1 :Distribution;
    scalar @2 :Scalar;
    custom @3 :Void;  # Made by the task's `customInputs` function.
    stored @4 :List(Text);  # The hashes of its row-major bytes, a piece at a time.
  }
  strides @5 :List(Int64);  # In elements. Empty for row-major.
}

struct Output {
  dims @0 :List(Int64);
}

struct Tolerance {
  maxAtol @0 :Float64 = 0.01;
  maxRtol @1 :Float64 = 0.01;
  requiredMatchedRatio @2 :Float64 = 0.99;
  maxErrorCap @3 :Float64 = inf;
  allowNegativeInf @4 :Bool;
  byChecker @5 :Bool;  # No such rule can stand in for the task's checker, which sees every call.
  maxRelativeL2 @6 :Float64 = inf;  # Of an output's error, over that output's norm.
  allowNonFinite @7 :Bool;  # Either infinity, and NaN, where the reference has the same.
}

struct Workload {
  id @0 :Text;
  axes @1 :List(Int64);     # The value of each of the task's axes, in their order.
  inputs @2 :List(Input);   # Likewise for inputs and outputs.
  outputs @3 :List(Output);
  tolerance @4 :Tolerance;
  weight @5 :Float64 = 1;   # Zero for a case that only has to be right.
  flops @6 :Float64;        # As the task's author counts them. Zero if not given.
}

struct Policy {
  # What a kernel may do, and what it must stand up to, besides the tolerance.

  lowerPrecision @0 :Bool;
  libraryCalls @1 :Bool = true;
  hardInputs @2 :Bool = true;
}

struct Repository {
  # A function in the user's own code. The task's headers are the files that it needs to build.

  files @0 :List(File);   # Those that may change, byte for byte. The first defines the function.
  sources @1 :List(Text); # What is compiled beside that one.
  call @2 :Text;          # Code that calls the function, given the arguments of `run`.
  test @3 :Text;          # A shell command.
  tree @4 :List(Text);    # The hashes of the Tree that it runs in, a piece at a time.
  alignment @5 :UInt32;   # Of the tensors that callers pass, in bytes.
}

struct Tree {
  files @0 :List(Item);

  struct Item {
    path @0 :Text;
    content @1 :Data;
    executable @2 :Bool;
  }
}

struct Task {
  # Holds no path of the folder that it was read from, so its hash is its identity.

  name @0 :Text;
  description @1 :Text;
  axes @2 :List(Axis);
  inputs @3 :List(Argument);
  outputs @4 :List(Argument);
  workloads @5 :List(Workload);
  reference @6 :Kernel;
  customInputs @7 :Text;  # A function in a Python reference, or empty.
  objective @8 :Objective;
  notes @9 :Text;              # For the model.
  headers @10 :List(File);     # Read-only files that kernels may include.
  flags @11 :List(Text);       # For the compiler.
  libraries @12 :List(Text);   # Names to link, as after -l.
  languages @13 :List(Language);  # Empty: any.
  policy @14 :Policy;
  benchmark @15 :Benchmark;
  checker @16 :Text;  # A function in a Python reference that says what is wrong with outputs.
  glue @17 :Text;     # Python that turns the benchmark's arguments into ours, and back.
  nkiDialect @18 :NkiDialect;
  ranges @19 :List(AxisRange);  # A kernel must serve any workload with these axes changed so.
  repository @20 :Repository;
}

struct Originals {
  # The user's own files, which exports are made against. Workers never need them.

  problem @0 :List(File);  # What the benchmark's harness reads.
  starts @1 :List(File);   # Starting kernels, byte for byte.
  leaderboard @2 :Text;
  level @3 :Text;          # The folder that a KernelBench problem was in.
  root @4 :Text;           # Where the task's repository was, on the host that read it.
}
