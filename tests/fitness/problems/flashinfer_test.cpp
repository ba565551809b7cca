#include <gmock/gmock.h>

#include "tasks/export/artefact.h"
#include "tasks/kernel/language.h"
#include "tasks/load.h"
#include "tests/fitness/rig.h"
#include "tests/support/has_torch.h"

namespace cultivar {
namespace {

/// tests/outside/ has these on a GPU too, with FlashInfer itself.
class FlashInferSolutions : public Rig {
 protected:
  void SetUp() override {
    require_python();
    task_ = task_of({.inputs = {tensor("x")},
                     .outputs = {tensor("y")},
                     .python = "def run(x):\n    return x / 2"});
  }

  Record<Measurement> judged(std::string_view json) {
    write_file(folder_.path() / "solution.json", json);
    return audit(task_, load_solution(folder_.path() / "solution.json", *task_));
  }

  Record<Task> task_;
};

TEST_F(FlashInferSolutions, OneThatTvmFfiBindsIsBuiltAndJudged) {
  if (!has_python_package("tvm_ffi")) GTEST_SKIP() << "it needs the package apache-tvm-ffi";
  const std::string source = R"(#include <tvm/ffi/container/tensor.h>
#include <tvm/ffi/function.h>
void half(tvm::ffi::TensorView x, tvm::ffi::TensorView y) {
  for (int64_t i = 0; i < x.numel(); ++i)
    static_cast<float*>(y.data_ptr())[i] = static_cast<float*>(x.data_ptr())[i] / 2;
}
TVM_FFI_DLL_EXPORT_TYPED_FUNC(half, half);
)";
  write_file(folder_.path() / "src/half.cpp", source);
  EXPECT_TRUE(has_verdict(judged(R"({"spec": {"language": "cpp", "entry_point":
      "src/half.cpp::half"}, "sources": [{"path": "src/half.cpp"}]})"),
                          Verdict::PASS));
}

TEST_F(FlashInferSolutions, PythonMayBeAPackageAndReturnItsOutputsUnannounced) {
  EXPECT_TRUE(has_verdict(judged(R"({"spec": {"language": "python", "entry_point": "main.py::run"},
      "sources": [{"path": "parts.py", "content": "HALF = 0.5\n"}, {"path": "main.py", "content":
                   "from .parts import HALF\ndef run(x):\n    return HALF * x\n"}]})"),
                          Verdict::PASS));
}

TEST_F(FlashInferSolutions, ExportIsOneThatPassesTheAudit) {
  const Artefact artefact =
      export_format("flashinfer")
          .write({task_, make_kernel(Language::PYTHON, "def run(x, y):\n    y.copy_(x / 2)\n")});
  EXPECT_TRUE(has_verdict(judged(artefact.files.at(artefact.main)), Verdict::PASS));
}

}  // namespace
}  // namespace cultivar
