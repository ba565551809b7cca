#include "mutators/prompt/nki_text.h"

#include <vector>

#include "mutators/reply/markdown.h"
#include "protocol/fields.h"
#include "support/text.h"
#include "tasks/kernel/nki.h"
#include "tasks/kernel/signature.h"

namespace cultivar {
namespace {

std::vector<std::string> hardware_rules() {
  return {
      "Axis 0 of a tile is its partition axis, which has at most 128. A tile has at least two "
      "axes, so a vector is `(128, 1)` and never `(128,)`.",
      "Instructions work on tiles in SBUF or PSUM, never on HBM. Reductions run along the last "
      "axes, never across partitions.",
      "`nisa.nc_matmul` computes `stationary[K, M].T @ moving[K, N]`, with K and M at most 128. "
      "Its operands are in SBUF, and its result is float32 in PSUM. A float32 operand needs a "
      "float32 partner.",
      "DMA cannot read PSUM, so copy a result to SBUF before storing it."};
}

std::vector<std::string> dialect_rules(NkiDialect dialect) {
  if (dialect == NkiDialect::LEGACY) {
    return {
        "This is the `neuronxcc.nki` dialect, and the newer `nki` package cannot be mixed with it. "
        "Calls return a tile and take no `dst`, as in `t = nisa.activation(op=nl.exp, data=x)`.",
        "Move data with `nl.load(x[...])` and `nl.store(y[...], value=t)`. Index with slices, or "
        "with `nl.arange` or `nl.mgrid` but never with both at once, and cover ragged edges with "
        "`mask=`.",
        "Use `nl.affine_range` where iterations are independent or only accumulate, and "
        "`nl.sequential_range` otherwise. A tile that is made in a loop cannot be used after it: "
        "declare it before, and assign with `t[...] =`.",
        "Accumulate products with `acc += nisa.nc_matmul(...)`, on `nl.zeros` in `nl.psum`."};
  }
  return {
      "This is the `nki` dialect, and the older `neuronxcc.nki` cannot be mixed with it. There is "
      "no `nl.arange`, `nl.mgrid`, `nl.par_dim` or `mask=`: index with slices, and shorten them "
      "with `min` at ragged edges.",
      "Each `nisa` call writes into a `dst` that you have made with `nl.ndarray(shape, dtype=..., "
      "buffer=nl.sbuf)`, and returns nothing. Move data with `nisa.dma_copy(dst=..., src=...)`.",
      "The first product into a PSUM tile must overwrite it. Never accumulate onto a `memset`.",
      "`range` loops are unrolled, so very many iterations make compiling slow. The compiler takes "
      "a subset of Python, with no `is` and no keyword-only parameters. Helper functions have no "
      "decorator."};
}

}  // namespace

std::string nki_text(Task::Reader task, Device::Reader device) {
  std::vector<std::string> outputs = python_names_of(task).outputs;
  for (std::string& name : outputs) name = fmt::format("`{}`", name);
  std::string contract = fmt::format(
      "Its tensors are in HBM and row-major. Their shapes and any scalars are known when it is "
      "compiled, so it may branch on them. It returns {}{}, made by `nl.ndarray(shape, dtype=..., "
      "buffer=nl.shared_hbm)`.",
      outputs.size() > 1 ? "a tuple of " : "", join(outputs, ", "));
  if (device.getUnits() > 1) {
    contract +=
        " It is launched as `run[2]`: both cores run it, each with its own SBUF and PSUM, so "
        "divide the work by `nl.program_id(0)`.";
  }
  if (task.getFlags().size() > 0)
    contract += fmt::format(" The compiler gets `{}`.", join(to_strings(task.getFlags()), " "));

  std::vector<std::string> rules = dialect_rules(task.getNkiDialect());
  for (std::string& rule : hardware_rules()) rules.push_back(std::move(rule));
  return paragraph("One Python file that defines this NKI kernel:") +
         fenced(nki_imports(task.getNkiDialect()) + "\n\n" + signature_of(task, Target::NEURON),
                "python") +
         paragraph(contract) + bullets(rules);
}

}  // namespace cultivar
