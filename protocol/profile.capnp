@0xd3b1a6c27e59f481;
using Cxx = import "/capnp/c++.capnp";
$Cxx.namespace("cultivar");

# Why a kernel takes as long as it does, and how long it would have to.

struct Launch {
  # All the launches of one device function in one call. A figure that is not known is zero.

  name @0 :Text;
  count @1 :UInt32;
  latencyUs @2 :Float64;
  blocks @3 :UInt64;
  threads @4 :UInt32;    # In a block.
  registers @5 :UInt32;  # For a thread.
  spillBytes @6 :UInt32;
  sharedBytes @7 :UInt32;
}

enum Bottleneck {
  unknown @0;
  memory @1;
  compute @2;
  balanced @3;
  latency @4;
  smallGrid @5;
}

struct Profile {
  workload @0 :UInt32;
  launches @1 :List(Launch);  # Longest first.
  bottleneck @2 :Bottleneck;
  evidence @3 :Text;          # The figures behind that class, and where they came from.
  stalls @4 :List(Stall);     # Of the longest launch, where its warps were most often found.
  withStalls @5 :Bool;        # They were asked for. Without Nsight Compute there are still none.
}

struct Stall {
  # One line of source, and what Nsight Compute's samples say of it.

  line @0 :UInt32;    # In the kernel's own file.
  source @1 :Text;
  share @2 :Float32;  # Of all samples.
  reason @3 :Text;    # The commonest there, by Nsight Compute's name.
}

struct Survey {
  # What the judge has learned of one task on one device.

  warnings @0 :List(Text);
  strides @1 :List(Text);  # A sentence on each input that the task's generator lays out otherwise.
  bytesPerSecond @2 :Float64 = nan;  # The device's ceilings, as measured.
  flopsPerSecond @3 :Float64 = nan;  # At the task's precision.
  workloads @4 :List(Work);
  boundUs @5 :Float64 = nan;  # The task's objective, at the speed of light.
  reference @6 :Profile;
  launchUs @7 :Float64 = nan;  # On a GPU, what a kernel that does nothing is timed at.

  struct Work {
    flops @0 :Float64;  # Zero if not known.
    boundUs @1 :Float64 = nan;
    copyUs @2 :Float64 = nan;  # On a GPU, a plain kernel that reads half its bytes and writes half.
  }
}
