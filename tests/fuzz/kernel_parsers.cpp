// What reads kernels, the replies that make them, skills and compilers' output.

#include <algorithm>
#include <array>
#include <limits>

#include "fitness/build/diagnostics.h"
#include "mutators/identity.h"
#include "mutators/infill.h"
#include "mutators/regions.h"
#include "mutators/reply/reply.h"
#include "mutators/reply/reply_parts.h"
#include "mutators/skills/file.h"
#include "mutators/skills/lesson.h"
#include "mutators/tuning/knobs.h"
#include "protocol/fields.h"
#include "support/text.h"
#include "tasks/kernel/language.h"
#include "tasks/repository/bundle.h"
#include "tasks/repository/graft.h"
#include "tests/fuzz/target.h"

namespace cultivar::fuzz {
namespace {

const std::string kNative = R"seed(#define UNROLL (4)  // knob: 1, 2, 4 (of the loop)
constexpr int kTile = 0x10;  /* knob: 8 | 16 | 1'024 */
constexpr float kBias = -1.5f;  // knob: [0.5f 1e-3] ; require: kTile * UNROLL <= kMost
constexpr int kMost = 64 * sizeof(float);
extern "C" void run(float* y, int n) {
  // EVOLVE-BLOCK-START
  for (int i = 0; i < n; ++i) {
    y[i] = R"x(")x"[0] + '\'';
  }
  // EVOLVE-BLOCK-END
}
)seed";

const std::string kPython = R"py(BLOCK: int = 8  # knob: 4 8 1_024
FAST = True  # knob: True False  # require: not FAST or BLOCK // 4 > 0
def run(x,
        y):
    """Copies."""
    z = x \
        + 0
    y.copy_(z)
)py";

const std::string kEdit = R"(<<<<<<< SEARCH
for (int i = 0; i < n; ++i) {
=======
for (int i = n; i-- > 0;) {
>>>>>>> REPLACE
)";

const std::string kLesson = "<skill>\nNAME: Tile\nINTENT: Reuse: rows.\nMETHOD: Block.\n</skill>\n";

bool tokens(std::string_view source) {
  for (const Syntax syntax : {Syntax::c, Syntax::python}) {
    const char* last = source.data();
    for (const Token& token : tokens_of(source, syntax)) {
      require(!token.text.empty() && token.text.data() >= last, "tokens advance");
      const std::string_view gap(last, token.text.begin() - last);
      require(trim(replace_all(gap, "\\\n", "")).empty(), "only spacing is left out");
      last = token.text.data() + token.text.size();
    }
  }
  const auto integer = integer_literal(source);
  require(!integer || integer_literal(std::to_string(*integer)) == integer, "integers read back");
  return number_literal(source) || !tokens_of(source, Syntax::c).empty();
}

/// Knobs that are read, though no compiler takes them cleanly: a value such as 1'.5, or one that
/// touches its name, as in `#define A-1`. A trial of one need not read back.
bool has_malformed_knob(const KnobSpace& space, std::string_view source) {
  const auto opens_quote = [](const std::string& value) {
    return std::ranges::count(tokens_of(value, Syntax::c), Token::Kind::quoted, &Token::kind) > 0;
  };
  for (std::size_t i = 0; i < space.knobs().size(); ++i) {
    const Knob& knob = space.knobs()[i];
    if (std::ranges::any_of(knob.values, opens_quote) ||
        source.find(knob.name + knob.values[space.written()[i]]) != std::string_view::npos)
      return true;
  }
  return false;
}

bool knobs(std::string_view source) {
  const auto space = unless_refused([&] { return KnobSpace{std::string{source}}; });
  if (!space || space->knobs().empty()) return false;
  require(space->render(space->written()) == source, "the written setting renders as the source");
  if (has_malformed_knob(*space, source)) return true;
  for (std::size_t step = 1; step <= 3; ++step) {
    Setting setting = space->written();
    for (std::size_t i = 0; i < setting.size(); ++i)
      setting[i] = (setting[i] + step) % space->knobs()[i].values.size();
    if (!space->allows(setting)) continue;
    const KnobSpace again{space->render(setting)};
    require(again.knobs().size() == setting.size(), "a rendered source has the same knobs");
    for (std::size_t i = 0; i < setting.size(); ++i) {
      require(again.knobs()[i].values[again.written()[i]] == space->knobs()[i].values[setting[i]],
              "a rendered setting reads back");
    }
  }
  return true;
}

bool requirement(std::string_view text) {
  const auto look_up = [&](std::string_view name) -> Meaning {
    if (name == "self") return text;
    if (name.size() > 1) throw InputError{"there is no {}", name};
    return std::size_t{name == "a" ? 0U : 1U};
  };
  const auto expression = unless_refused([&] { return parse_expression(text, look_up); });
  if (!expression) return false;
  using Limits = std::numeric_limits<std::int64_t>;
  using Values = std::array<std::int64_t, 2>;
  return std::ranges::count_if(
             std::array{Values{8, 2}, Values{Limits::min(), -1}, Values{Limits::max(), 0}},
             [&](const Values& values) { return (*expression)(values).has_value(); }) > 0;
}

bool identity(std::string_view source) {
  const auto of = [](Language language, const std::string& text) {
    return identity_of(*make_kernel(language, text));
  };
  const std::string text{source};
  require(of(Language::CPP, text) == of(Language::CPP, " /* remark */\n" + text) &&
              of(Language::PYTHON, text) == of(Language::PYTHON, "# remark\n" + text),
          "a comment leaves the identity alone");
  return of(Language::CPP, text) != of(Language::CPP, "");
}

bool regions(std::string_view input) {
  const auto [parent, child] = halves(input);
  check_regions(parent, parent);
  check_regions(parent, frame_of(parent));
  const std::size_t lines = split(parent, '\n').size();
  for (const Language language : {Language::CPP, Language::PYTHON}) {
    for (const Hole hole : holes_in(*make_kernel(language, std::string{parent}))) {
      require(hole.begin <= hole.end && hole.end <= lines, "a hole is within its source");
      const Thirds parts = cut_lines(parent, hole.begin, hole.end);
      require(parts.prefix.size() + parts.middle.size() + parts.suffix.size() == parent.size(),
              "a source is its three parts");
    }
  }
  return unless_refused([&] { return check_regions(parent, child), true; }).has_value();
}

bool edits(std::string_view input) {
  const auto [source, text] = halves(input);
  const ReplyParts reply_parts = parts_of_reply(text, Syntax::c);
  const auto edited = unless_refused([&] { return apply_edits(source, reply_parts.edits); });
  return edited && edited != source;
}

bool reply(std::string_view input) {
  const auto completion = Record<Completion>::build(
      [&](Completion::Builder said) { said.setText(std::string{input}); });
  bool any = false;
  for (const auto& [operation, language] : {std::pair{Operator::MUTATE, Language::CPP},
                                            {Operator::INFILL, Language::CPP},
                                            {Operator::REDERIVE, Language::PYTHON},
                                            {Operator::DRAFT, Language::CPP}}) {
    const auto job = Record<ProposeJob>::build([&](ProposeJob::Builder asked) {
      asked.setOperator(operation);
      asked.getHole().setBegin(6);
      asked.getHole().setEnd(9);
      if (operation == Operator::DRAFT) return;
      asked.initParents(1)[0].setKernel(
          *make_kernel(language, language == Language::CPP ? kNative : kPython));
    });
    const Record<Proposal> proposal = read_reply(*job, *completion);
    require_storable(proposal);
    if (proposal->getOutcome() != Outcome::CHILD) {
      require(proposal->getReason().size() > 0, "a reply with no child has a reason");
      continue;
    }
    require(proposal->getIdea().size() > 0, "a child has an idea");
    const std::string_view child = source_of(proposal->getKernel());
    if (operation != Operator::DRAFT && language == Language::CPP) check_regions(kNative, child);
    any = true;
  }
  return any;
}

void require_savable(const Record<Skill>& skill) {
  const std::string file = skill_file(*skill);
  const Record<Skill> again = parse_skill(file, str(skill->getName()), "saved");
  require(skill_file(*again) == file, "a saved skill reads back");
}

/// Escapes could take a longer one past the limit on a skill's file.
constexpr std::size_t kMostSavedBytes = 4096;

bool skill(std::string_view text) {
  if (text.find('\0') != std::string_view::npos) return false;  // read_text turns these away.
  const auto read = unless_refused([&] { return parse_skill(text, "name", "origin"); });
  if (read && text.size() <= kMostSavedBytes) require_savable(*read);
  return read.has_value();
}

bool lesson(std::string_view input) {
  std::string text{input};
  std::erase(text, '\0');  // As read_reply has, by now.
  const auto taken = take_lesson(text);
  if (taken && input.size() <= kMostSavedBytes) require_savable(*taken);
  return taken.has_value();
}

const std::string kLibrary = R"(#ifndef LIB_H
#define LIB_H
namespace lib { enum { kOne = 1 }; struct Span { float* data; long size; }; }
#if defined(FAST)
template <class T> static T twice(T x) { static int calls; return x + x; }
#else
API(int) lib::twice(int x = 2) { return 2 * x; }
#endif
void lib::fill(Span out, int value = kOne) { out.data[0] = twice(value); }
#endif
)";

/// A broker splices what models have written.
bool grafting(std::string_view source) {
  static const auto task = Record<Task>::build([](Task::Builder built) {
    built.initLanguages(1);
    built.initOutputs(1)[0].setName("y");
    built.initAxes(1)[0].setName("n");
    built.getRepository().setCall("lib::fill({y, n}, 1)");
    built.getRepository().initFiles(1).setWithCaveats(0, *make_file("lib.h", kLibrary));
  });
  const Record<Kernel> kernel = make_kernel(Language::CPP, std::string{source});
  if (!can_graft(*task, *kernel)) return false;
  const TextFiles own = unbundled(*task, *kernel);
  const auto always = [](auto&&... /*unused*/) { return Detour{.condition = "1"}; };
  for (const auto& [base, variant] :
       {std::pair{own, untouched_files(*task)}, std::pair{untouched_files(*task), own}}) {
    const auto both = unless_refused([&] { return graft(*task, base, variant, "_new", always); });
    require(!both || both->at("lib.h").size() > base.at("lib.h").size(), "a graft only adds");
  }
  return true;
}

bool diagnostics(std::string_view output) {
  const std::string errors = errors_in(output);
  require(errors.size() <= 4000 && errors == printable(errors), "errors are short and printable");
  return !functions_in(output).empty() || errors.find("error") != std::string::npos;
}

}  // namespace

std::vector<Parser> kernel_parsers() {
  return {
      {"tokens", tokens, {kNative, kPython, "-0x7fff'ffffUL", "+1.5e-3f"}, {" \\\n"}},
      {"knobs", knobs, {kNative, kPython}, {"int a = b;  // knob: 1 2"}},
      {"requirement",
       requirement,
       {"a * b <= 512 && (a % b == 0 || !(a << 2 > ~b)) (a remark)",
        "not a // 2 and b ? -a / b : sizeof(half) >> 1"},
       {"self + 1", "1 < a < 3"}},
      {"identity", identity, {kNative, kPython, "#define F(x) x\n"}, {"// Only this.\n"}},
      {"regions",
       regions,
       {kNative + "\n%%\n" + kNative, kPython,
        "# EVOLVE-BLOCK-START \nx\n%%\n# EVOLVE-BLOCK-START \ny",
        "void f() {\nfor (;;) {\n1;\n2;\n3;\n}\n}"},
       {kNative + "\n%%\nint a;"}},
      {"edits", edits, {kNative + "\n%%\n" + kEdit}, {kPython + "\n%%\n" + kEdit}},
      {"reply",
       reply,
       {"<think>Hm.</think>\r\nIDEA: Count down.\nSKILL: `tile`\n```diff\n" + kEdit + "```\n",
        "**IDEA:** Again.\n```cpp\n" + kNative + "```\n",
        "So: ```cpp\n" + kNative + "auto a = R\"(\n)\";```\nDone.",
        kLesson + "A copy.\n~~~python\n" + kPython + "    return y\n~~~\n"},
       {"```cpp\n" + kNative + "void f("}},
      {"skill",
       skill,
       {"---\nintent: >-\n  Load more\n  at once.\ntargets: [cpu, cuda]\nlanguages: cuda\n"
        "bottlenecks: [memory]\nunless: [.v8., 'a: b']\nrisks: \"One\\nTwo\"\nverified:\n- a b\n"
        "---\nWiden the loads.\n"},
       {"---\nintent: [\n---\n"}},
      {"grafting", grafting, {kLibrary}, {kNative}},
      {"lesson", lesson, {kLesson}, {"<skill>INTENT: None.</skill>"}},
      {"diagnostics",
       diagnostics,
       {"k.cpp:9:2:   required from here\nk.cpp:3:5: error: no 'x'\n    3 | x;\nk.h:1: note: y\n",
        "a.h(4): error #20: no\n  instantiation of \"f\" at line 7 of kernel.cu\n",
        "ptxas info    : Compiling entry function '_Z4tileILi8EEvPf' for 'sm_90'\n"
        "    8 bytes stack frame, 4 bytes spill stores\n"
        "ptxas info    : Used 32 registers, 1024 bytes smem\n"},
       {"All is well.", "-1 bytes spill stores"}},
  };
}

}  // namespace cultivar::fuzz
