#pragma once

#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <mutex>
#include <stdexcept>
#include <string>
#include <vector>
#ifdef __CUDACC__
#include <cuda_runtime.h>
#endif

// The kernel is called only on what it was tested on, and one call at a time, since it may keep
// scratch memory.

using Pointers = std::initializer_list<const void*>;

template <typename Scalar>
std::int64_t bits_of(Scalar value) {
  std::int64_t bits = 0;
  std::memcpy(&bits, &value, sizeof value);
  return bits;
}

inline bool are_aligned(Pointers tensors) {
  for (const void* tensor : tensors) {
    if (reinterpret_cast<std::uintptr_t>(tensor) % 256 != 0) return false;
  }
  return true;
}

#ifdef __CUDACC__

/// The GPU that holds the kernel's state, which is that of its first call.
class Device {
 public:
  using Stream = cudaStream_t;

  static bool has_capability(int capability) {
    int major = 0;
    int minor = 0;
    cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, current());
    cudaDeviceGetAttribute(&minor, cudaDevAttrComputeCapabilityMinor, current());
    return (10 * major) + minor == capability;
  }

  const char* obstacle(Pointers tensors) const {
    const int gpu = current();
    if (gpu_ >= 0 && gpu != gpu_) return "the kernel's state is on another GPU";
    for (const void* tensor : tensors) {
      cudaPointerAttributes found{};
      if (tensor == nullptr) continue;
      check(cudaPointerGetAttributes(&found, tensor));
      if (found.type != cudaMemoryTypeDevice || found.device != gpu)
        return "a tensor is not in the current GPU's memory";
    }
    return nullptr;
  }

  /// Makes the stream wait for the latest call. Says whether a CUDA graph is being captured.
  bool enter(Stream stream) {
    cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
    unsigned long long capture = 0;
    check(cudaStreamGetCaptureInfo(stream, &status, &capture));
    const bool captures = status != cudaStreamCaptureStatusNone;
    if (gpu_ < 0) gpu_ = current();
    // Nothing inside a capture can wait for what is outside it, nor the other way round.
    order_ = gpu_ != current() ? nullptr : captures ? &captured_ : &launched_;
    if (order_ == nullptr) return captures;
    if (!captures) capture = 0;
    if (order_->event == nullptr) {
      check(cudaEventCreateWithFlags(&order_->event, cudaEventDisableTiming));
    } else if (order_->capture == capture) {
      check(cudaStreamWaitEvent(stream, order_->event, 0));
    }
    order_->capture = capture;
    return captures;
  }

  /// A launch that has failed is left for the caller to find, as it is with any kernel.
  void leave(Stream stream) {
    if (order_ != nullptr) cudaEventRecord(order_->event, stream);
  }

 private:
  struct Order {
    cudaEvent_t event = nullptr;
    unsigned long long capture = 0;
  };

  static void check(cudaError_t status) {
    if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
  }

  static int current() {
    int gpu = 0;
    check(cudaGetDevice(&gpu));
    return gpu;
  }

  int gpu_ = -1;
  Order launched_;
  Order captured_;
  Order* order_ = nullptr;
};

#else

struct Device {
  using Stream = const void*;

  static bool has_capability(int /*capability*/) { return true; }
  static const char* obstacle(Pointers /*tensors*/) { return nullptr; }
  static bool enter(Stream /*stream*/) { return false; }
  static void leave(Stream /*stream*/) {}
};

#endif

struct Call {
  const char* untested;  ///< Why the kernel may not take it, if its arguments show that.
  Pointers tensors;
  Pointers constants;
  std::initializer_list<std::int64_t> values;  ///< The scalars and the axes.
  Device::Stream stream;
};

/// The kernel, or what runs in its place. Either function may be null.
template <typename Function>
struct Code {
  Function* prepares;
  Function* runs;
  std::vector<std::int64_t> prepared_for;  ///< Empty unless the caller has prepared it.
  bool is_in_graph;                        ///< A CUDA graph relies on what is prepared.
  bool graph_prepares;                     ///< A CUDA graph prepares other weights at any time.
};

template <typename Function>
class Guard {
 public:
  /// `other_is_portable` says whether the other code is built for whichever GPU is there.
  Guard(const char* task, int capability, Code<Function> kernel, Code<Function> other,
        bool other_is_portable)
      : task_(task),
        capability_(capability),
        kernel_(kernel),
        other_(other),
        other_is_portable_(other_is_portable) {}

  /// Null if the kernel would take the call.
  const char* why_untested(const Call& call) {
    const std::lock_guard<std::mutex> lock(mutex_);
    return obstacle(call, call.tensors);
  }

  /// `invoke` calls a function with the caller's arguments.
  template <typename Invoke>
  void serve(const Call& call, bool only_prepares, Invoke invoke) {
    const std::lock_guard<std::mutex> lock(mutex_);
    set_key(call);
    const char* reason = obstacle(call, only_prepares ? call.constants : call.tensors);
    if (reason == nullptr && !only_prepares && kernel_.is_in_graph && !is_prepared(kernel_))
      reason = "a CUDA graph relies on the weights that are prepared";
    Code<Function>& code = reason == nullptr ? kernel_ : other_;
    if (only_prepares) kernel_.prepared_for = other_.prepared_for = {};
    if (code.runs == nullptr || (!other_is_portable_ && !Device::has_capability(capability_))) {
      if (only_prepares) return;
      throw std::invalid_argument(
          std::string(task_) + ": " + reason +
          ". No reference here can take the call. Give it tensors that are aligned to 256 bytes, "
          "in the shapes that evidence.json lists, or widen the task and search again");
    }

    const bool captures = device_.enter(call.stream);
    if (code.prepares != nullptr && (only_prepares || !is_prepared(code))) {
      code.prepared_for.clear();
      invoke(code.prepares);
      code.is_in_graph = false;
      code.graph_prepares |= captures;
      if (only_prepares && !code.graph_prepares) code.prepared_for = key_;
    } else if (code.prepares != nullptr) {
      code.is_in_graph |= captures;
    }
    if (!only_prepares) invoke(code.runs);
    device_.leave(call.stream);
  }

 private:
  const char* obstacle(const Call& call, Pointers tensors) const {
    if (!Device::has_capability(capability_)) return "it was tested on another kind of GPU";
    if (call.untested != nullptr) return call.untested;
    if (!are_aligned(tensors)) return "a tensor is not aligned to 256 bytes";
    return device_.obstacle(tensors);
  }

  /// Define CULTIVAR_CONSTANTS_MOVE if prepared weights come to a later call at another address.
  void set_key(const Call& call) {
    key_.assign(call.values);
    key_.push_back(0);
#ifndef CULTIVAR_CONSTANTS_MOVE
    for (const void* each : call.constants) key_.push_back(reinterpret_cast<std::intptr_t>(each));
#endif
  }

  bool is_prepared(const Code<Function>& code) const { return code.prepared_for == key_; }

  const char* task_;
  int capability_;
  Code<Function> kernel_;
  Code<Function> other_;
  bool other_is_portable_;
  std::mutex mutex_;
  Device device_;
  std::vector<std::int64_t> key_;
};
