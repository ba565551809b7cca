#include "fitness/runner/program.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <optional>

#include "fitness/neuron/runtime.h"
#include "protocol/fields.h"
#include "support/text.h"

namespace cultivar {
namespace {

using neuron::Status;

constexpr int kOnDevice = 0;
/// A process numbers its own cores from zero.
constexpr std::int32_t kCore = 0;
constexpr std::int32_t kAnyCount = -1;

/// The run finished and made a NaN, which the judge will point to.
constexpr Status kNumericalError = 1003;

/// What the runtime can hold against a NEFF. Any other failure is the device's or ours.
struct Fault {
  Status status;
  std::string_view words;
};

constexpr std::array kFaults{
    Fault{1, "the runtime failed on it (NRT_FAILURE)"},
    Fault{2, "it has a bad instruction or DMA descriptor (NRT_INVALID)"},
    Fault{4, "it needs more of the device's memory than there is (NRT_RESOURCE)"},
    Fault{5, "the core never finished (NRT_TIMEOUT)"},
    Fault{9, "it was built for more cores than it has (NRT_LOAD_NOT_ENOUGH_NC)"},
    Fault{1002, "the runtime refused its inputs (NRT_EXEC_BAD_INPUT)"},
    Fault{1004, "the core reported errors (NRT_EXEC_COMPLETED_WITH_ERR)"},
    Fault{1006, "an indirect access was out of bounds (NRT_EXEC_OOB)"},
    Fault{1203, "a DMA transfer was aborted (NRT_EXEC_HW_ERR_DMA_ABORT)"},
    Fault{1204, "it overflowed a notification queue (NRT_EXEC_SW_NQ_OVERFLOW)"},
};

template <typename... Parameters>
void attempt(const char* name, Parameters... arguments) {
  const Status status = neuron::call(name, arguments...);
  if (status == neuron::kSuccess || status == kNumericalError) return;
  const auto* fault = std::ranges::find(kFaults, status, &Fault::status);
  if (fault != kFaults.end()) throw Error{"in {}, {}", name, fault->words};
  throw Unavailable{"the NeuronCore failed in {} with status {}; check the driver's log with dmesg",
                    name, status};
}

using Handle = std::shared_ptr<void>;

/// For the functions that are given a handle's address.
Handle owning(void* handle, const char* free) {
  auto* release = reinterpret_cast<void (*)(void**)>(neuron::runtime_symbol(free));
  return {handle, [release](void* own) { release(&own); }};
}

Handle new_tensor_set() {
  void* set = nullptr;
  neuron::require("nrt_allocate_tensor_set", &set);
  return owning(set, "nrt_destroy_tensor_set");
}

/// One of a NEFF's tensors.
struct Port {
  std::string name;
  std::size_t bytes;
};

/// One workload's NEFF, on the core.
struct Model {
  explicit Model(capnp::Data::Reader neff) {
    void* loaded = nullptr;
    attempt("nrt_load", neff.begin(), neff.size(), kCore, kAnyCount, &loaded);
    handle = {loaded, reinterpret_cast<Status (*)(void*)>(neuron::runtime_symbol("nrt_unload"))};

    neuron::TensorInfoArray* array = nullptr;
    neuron::require("nrt_get_model_tensor_info", loaded, &array);
    for (const auto& info :
         std::span{reinterpret_cast<neuron::TensorInfo*>(array + 1), array->count}) {
      const std::string name{info.name.data(), strnlen(info.name.data(), info.name.size())};
      (info.usage == 0 ? inputs : outputs).push_back({name, info.size});
    }
    neuron::call("nrt_free_model_tensor_info", array);

    // NKI numbers what a kernel returns, and the runtime need not list those in order.
    const auto is_numbered = [](const Port& port) { return port.name.starts_with("output"); };
    if (std::ranges::all_of(outputs, is_numbered)) {
      std::ranges::sort(outputs, [](const Port& a, const Port& b) {
        return strverscmp(a.name.c_str(), b.name.c_str()) < 0;
      });
    }
  }

  Handle handle;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
};

/// Mirrors a call's whole part of the arena on the device, guard zones and all, so that the judge
/// sees whatever the core has written there.
class NeuronProgram final : public Program {
 public:
  NeuronProgram(Built::Reader built, const Memory& arena) : built_{built}, arena_{arena} {}

  void bind(Call::Reader call) override {
    inputs_ = new_tensor_set();
    outputs_ = new_tensor_set();
    slices_.clear();
    used_ = {arena_.get() + call.getBegin(), call.getEnd() - call.getBegin()};
    const Built::Neff::Reader neff = built_->getNeffs()[call.getWorkload()];
    if (!model_ || workload_ != call.getWorkload()) load(call.getWorkload());
    const Model& model = model_.value();

    const auto arguments = call.getArguments();
    const unsigned first_output = arguments.size() - call.getOutputs().size();
    const std::vector<std::string> parameters = to_strings(neff.getParameters());
    for (const Port& port : model.inputs) {
      const auto i = std::ranges::find(parameters, port.name) - parameters.begin();
      if (i >= std::ssize(parameters) || i >= first_output || !arguments[i].isTensor()) {
        throw Error{"its NEFF takes '{}', which is no tensor among the parameters of `run`: {}",
                    port.name, join(parameters, ", ")};
      }
      connect(inputs_, port, arguments[i].getTensor(), port.name);
    }
    if (model.outputs.size() != call.getOutputs().size()) {
      throw Error{"it returns {}, and the task has {}", counted(model.outputs.size(), "tensor"),
                  counted(call.getOutputs().size(), "output")};
    }
    for (unsigned i = 0; i < model.outputs.size(); ++i) {
      connect(outputs_, model.outputs[i], arguments[first_output + i].getTensor(),
              view(call.getOutputs()[i]));
    }
  }

  void invoke() override {
    neuron::require("nrt_tensor_write", mirror_.get(), used_.data(), std::size_t{0}, used_.size());
    attempt("nrt_execute", model_.value().handle.get(), inputs_.get(), outputs_.get());
    neuron::require("nrt_tensor_read", mirror_.get(), used_.data(), std::size_t{0}, used_.size());
  }

 private:
  void load(unsigned workload) {
    model_.reset();
    mirror_.reset();
    void* tensor = nullptr;
    neuron::require("nrt_tensor_allocate", kOnDevice, kCore, used_.size(), "arena", &tensor);
    mirror_ = owning(tensor, "nrt_tensor_free");
    model_.emplace(built_->getNeffs()[workload].getCode());
    workload_ = workload;
  }

  void connect(const Handle& set, const Port& port, Call::Tensor::Reader tensor,
               std::string_view name) {
    if (tensor.getStrides().size() > 0) {
      throw Unavailable{
          "the task's generator gives '{}' strides, which NKI cannot take; have it "
          "return contiguous tensors",
          name};
    }
    if (port.bytes != tensor.getBytes()) {
      throw Error{"its '{}' has {} bytes and must have {}; check that tensor's shape and dtype",
                  name, port.bytes, tensor.getBytes()};
    }
    const std::size_t offset = tensor.getOffset() - reinterpret_cast<std::uintptr_t>(used_.data());
    void* slice = nullptr;
    neuron::require("nrt_tensor_allocate_slice", mirror_.get(), offset, port.bytes,
                    port.name.c_str(), &slice);
    slices_.push_back(owning(slice, "nrt_tensor_free"));
    neuron::require("nrt_add_tensor_to_tensor_set", set.get(), port.name.c_str(), slice);
  }

  Record<Built> built_;
  const Memory& arena_;
  std::span<std::byte> used_;
  unsigned workload_ = 0;
  // Each goes before those above it.
  Handle mirror_;
  std::optional<Model> model_;
  std::vector<Handle> slices_;
  Handle inputs_;
  Handle outputs_;
};

}  // namespace

std::unique_ptr<Program> load_neffs(Built::Reader built, const Memory& arena) {
  return std::make_unique<NeuronProgram>(built, arena);
}

}  // namespace cultivar
