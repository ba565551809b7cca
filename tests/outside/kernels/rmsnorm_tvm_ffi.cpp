#include <tvm/ffi/container/tensor.h>
#include <tvm/ffi/extra/c_env_api.h>
#include <tvm/ffi/function.h>

#include "rows.h"

using tvm::ffi::TensorView;

static Half* data_of(TensorView tensor) { return static_cast<Half*>(tensor.data_ptr()); }

void rmsnorm(TensorView x, TensorView weight, TensorView y) {
  const int64_t rows = x.size(0);
#ifdef __CUDACC__
  const auto stream = static_cast<cudaStream_t>(TVMFFIEnvGetStream(kDLCUDA, x.device().device_id));
#endif
  EACH_ROW(data_of(x), nullptr, data_of(weight), data_of(y), nullptr);
}

TVM_FFI_DLL_EXPORT_TYPED_FUNC(rmsnorm, rmsnorm);
