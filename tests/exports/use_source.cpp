// A program that uses kernel.cpp, guarded. It prints the mark of each answer.
#include <cstdint>
#include <cstdio>
#include <stdexcept>
#include <thread>

#ifdef __CUDACC__
extern "C" void run(const float*, const float*, int64_t, float*, int64_t, cudaStream_t);
extern "C" void prepare(const float*, const float*, int64_t, float*, int64_t, cudaStream_t);
#else
extern "C" void run(const float*, const float*, int64_t, float*, int64_t);
extern "C" void prepare(const float*, const float*, int64_t, float*, int64_t);
#endif

namespace {

/// The values of x, then w, then y.
constexpr int kW = 192;
constexpr int kY = 256;
constexpr int kValues = 384;

struct Caller {
  explicit Caller(int seed) {
    for (int i = 0; i < kY; ++i) host[i] = static_cast<float>((i + seed) % 7 + 1);
#ifdef __CUDACC__
    cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    cudaMalloc(&memory, sizeof host);
    cudaMemcpyAsync(memory, host, sizeof host, cudaMemcpyHostToDevice, stream);
#endif
  }

  void call(decltype(run) function, int n, int count, int shift = 0) {
#ifdef __CUDACC__
    function(memory + shift, memory + kW, count, memory + kY, n, stream);
#else
    function(memory + shift, memory + kW, count, memory + kY, n);
#endif
  }

  /// 0 for the other code's answer, and -1 for a wrong one.
  int read_mark(int n, int shift = 0) {
#ifdef __CUDACC__
    cudaMemcpyAsync(host, memory, sizeof host, cudaMemcpyDeviceToHost, stream);
    if (cudaStreamSynchronize(stream) != cudaSuccess) return -1;
#endif
    const auto at = [&](int i) { return host[kY + i] - host[shift + 2 * i] * host[kW + i % 4]; };
    for (int i = 0; i < n; ++i) {
      if (at(i) != at(0) || at(i) < 0 || at(i) >= 1) return -1;
    }
    return static_cast<int>(1024 * at(0));
  }

  int mark(int n, int count, int shift = 0) {
    call(run, n, count, shift);
    return read_mark(n, shift);
  }

  alignas(256) float host[kValues] = {};
  float* memory = host;
#ifdef __CUDACC__
  cudaStream_t stream = nullptr;
#endif
};

}  // namespace

int main() try {
  Caller first(0);
  Caller second(3);
  first.call(prepare, 16, 16);
  std::printf("prepared %d", first.mark(16, 16));
  std::printf(" %d;", first.mark(16, 16));
  std::printf(" not %d", second.mark(16, 16));
  std::printf(" %d;", first.mark(16, 16));
  std::printf(" tested %d", first.mark(32, 32));
  std::printf(" %d;", first.mark(63, 63));

  int right[2] = {};
  const auto work = [](Caller* caller, int* count) {
    for (int i = 0; i < 20; ++i) *count += static_cast<int>(caller->mark(16, 16) > 0);
  };
  std::thread other(work, &second, &right[1]);
  work(&first, &right[0]);
  other.join();
  std::printf(" threads %d;", right[0] + right[1]);

  std::printf(" untested %d", first.mark(5, 5));
  std::printf(" %d", first.mark(34, 34));
  std::printf(" %d", first.mark(16, 20));
  std::printf(" %d;", first.mark(16, 16, 1));
#ifdef __CUDACC__
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t replay = nullptr;
  first.call(prepare, 8, 8);
  cudaStreamBeginCapture(first.stream, cudaStreamCaptureModeGlobal);
  first.call(run, 8, 8);
  first.call(run, 8, 8);
  cudaStreamEndCapture(first.stream, &graph);
  cudaGraphInstantiateWithFlags(&replay, graph, 0);
  std::printf(" beside a graph %d;", second.mark(8, 8));
  cudaGraphLaunch(replay, first.stream);
  std::printf(" replayed %d;", first.read_mark(8));
#endif
} catch (const std::invalid_argument& error) {
  std::printf(" threw %s", error.what());
}
