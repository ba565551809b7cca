#pragma once

#include <cutlass/cutlass.h>
#include <cutlass/epilogue/collective/collective_builder.hpp>
#include <cutlass/gemm/collective/collective_builder.hpp>
#include <cutlass/gemm/device/gemm_universal_adapter.h>
#include <cutlass/gemm/kernel/gemm_universal.hpp>

#include <stdexcept>
#include <type_traits>

/// y[m, n] = x[m, k] * weight[n, k] transposed, in bfloat16. n and k are multiples of 8.
template <int kM, int kN, int kClusterM, int kClusterN, bool kPingPong>
struct HopperGemm {
  using Element = cutlass::bfloat16_t;
  using Rows = cutlass::layout::RowMajor;
  using Columns = cutlass::layout::ColumnMajor;
  using Tile = cute::Shape<cute::Int<kM>, cute::Int<kN>, cute::_64>;
  using Cluster = cute::Shape<cute::Int<kClusterM>, cute::Int<kClusterN>, cute::_1>;

  using Epilogue = typename cutlass::epilogue::collective::CollectiveBuilder<
      cutlass::arch::Sm90, cutlass::arch::OpClassTensorOp, Tile, Cluster,
      cutlass::epilogue::collective::EpilogueTileAuto, float, float, void, Rows, 8, Element, Rows,
      8,
      std::conditional_t<kPingPong, cutlass::epilogue::TmaWarpSpecialized,
                         cutlass::epilogue::TmaWarpSpecializedCooperative>>::CollectiveOp;
  using Mainloop = typename cutlass::gemm::collective::CollectiveBuilder<
      cutlass::arch::Sm90, cutlass::arch::OpClassTensorOp, Element, Rows, 8, Element, Columns, 8,
      float, Tile, Cluster,
      cutlass::gemm::collective::StageCountAutoCarveout<sizeof(typename Epilogue::SharedStorage)>,
      std::conditional_t<kPingPong, cutlass::gemm::KernelTmaWarpSpecializedPingpong,
                         cutlass::gemm::KernelTmaWarpSpecializedCooperative>>::CollectiveOp;
  using Gemm = cutlass::gemm::device::GemmUniversalAdapter<
      cutlass::gemm::kernel::GemmUniversal<cute::Shape<int, int, int>, Mainloop, Epilogue>>;

  static void launch(const void* x, const void* weight, void* y, int m, int n, int k,
                     cudaStream_t stream) {
    const auto rows_of = [](int64_t length) {
      return cute::make_stride(length, cute::_1{}, int64_t{0});
    };
    typename Gemm::Arguments arguments{
        cutlass::gemm::GemmUniversalMode::kGemm,
        {m, n, k},
        {static_cast<const Element*>(x), rows_of(k), static_cast<const Element*>(weight),
         rows_of(k)},
        {{1.0F, 0.0F}, nullptr, rows_of(n), static_cast<Element*>(y), rows_of(n)}};
    static const int units = cutlass::KernelHardwareInfo::query_device_multiprocessor_count();
    arguments.hw_info.sm_count = units;
    if (const auto status = Gemm{}.run(arguments, nullptr, stream);
        status != cutlass::Status::kSuccess) {
      throw std::runtime_error{cutlassGetStatusString(status)};
    }
  }
};
