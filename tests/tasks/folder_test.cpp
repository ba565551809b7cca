#include "protocol/fields.h"
#include "tasks/kernel/language.h"
#include "tasks/kernel/signature.h"
#include "tasks/scaffold.h"
#include "tests/tasks/task_folder.h"

namespace cultivar {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;
using testing::StartsWith;
using testing::ThrowsMessage;

auto named(const char* name) { return testing::Field(&StartingKernel::name, name); }

std::string without_spacing(std::string_view text) {
  return replace_all(replace_all(text, " ", ""), "\n", "");
}

/// A signature that differs from the task's would still link, and then misread its arguments.
void expect_ready_to_run(const fs::path& folder) {
  SCOPED_TRACE(folder.string());
  const LoadedTask loaded = load_task(folder);
  EXPECT_THAT(loaded.warnings, IsEmpty());
  ASSERT_THAT(loaded.starts, SizeIs(1));

  if (loaded.starts[0].kernel->getLanguage() == Language::PYTHON) return;
  const auto declares_run =
      HasSubstr(without_spacing(signature_of(*loaded.task, implied_target(loaded).value())));
  EXPECT_THAT(without_spacing(source_of(*loaded.starts[0].kernel)), declares_run);
  if (loaded.task->getReference().getLanguage() != Language::PYTHON) {
    EXPECT_THAT(without_spacing(source_of(loaded.task->getReference())), declares_run);
  }
}

TEST(Examples, AreAllReadyToRun) {
  for (const fs::directory_entry& entry : fs::directory_iterator{"examples"}) {
    if (fs::exists(entry.path() / "definition.json")) expect_ready_to_run(entry.path());
  }
}

TEST(NewTask, IsReadyToRunAndNamedAfterItsFolder) {
  for (const Target target : {Target::CPU, Target::CUDA}) {
    const TempDir parent;
    const fs::path folder = parent.path() / "my \"task\"/";
    EXPECT_THAT(write_new_task(folder, target), SizeIs(5));

    expect_ready_to_run(folder);
    EXPECT_EQ(implied_target(load_task(folder)), target);
    EXPECT_EQ(str(load_task(folder).task->getName()), "my__task_");
  }
}

TEST(NewTask, WritesNothingWhereItWouldOverwrite) {
  const TempDir folder;
  write_file(folder.path() / "cultivar.yaml", "notes: mine");

  EXPECT_THROW(write_new_task(folder.path(), Target::CPU), InputError);
  EXPECT_FALSE(fs::exists(folder.path() / "definition.json"));
}

TEST_F(TaskFolder, MayBeNamedByItsDefinition) {
  EXPECT_EQ(load_task(folder() / "definition.json").task, load().task);
  EXPECT_THAT([&] { load_task(folder() / "reference.cpp"); },
              ThrowsMessage<InputError>(HasSubstr("is not a task")));
  EXPECT_THAT([&] { load_task(folder() / "nothing"); },
              ThrowsMessage<InputError>(HasSubstr("does not exist")));
}

TEST_F(TaskFolder, IsTheSameTaskWhereverItLies) {
  const TempDir elsewhere;
  fs::copy(folder(), elsewhere.path());
  EXPECT_EQ(load_task(elsewhere.path()).task.bytes(), load().task.bytes());
}

TEST_F(TaskFolder, NeedsExactlyOneReference) {
  write("reference.cu", "// another");
  EXPECT_THAT(refusal(), HasSubstr("keep one"));
  fs::remove(folder() / "reference.cu");
  fs::remove(folder() / "reference.cpp");
  EXPECT_THAT(refusal(), HasSubstr("there is no reference"));
}

TEST_F(TaskFolder, ListsStartingKernelsByName) {
  for (const char* name : {"start_b.cpp", "start.cpp", "start.py", "start.cpp~", "other.cpp"}) {
    write(name, "// a kernel");
  }
  const LoadedTask loaded = load();

  EXPECT_THAT(loaded.starts,
              ElementsAre(named("start.cpp"), named("start.py"), named("start_b.cpp")));
}

TEST_F(TaskFolder, PythonReferenceIsAStartWhereTheTaskAsksForPython) {
  fs::remove(folder() / "reference.cpp");
  edit("definition.json", R"("axes")",
       R"("reference": "def run(x, gain):\n    return gain * x", "axes")");
  EXPECT_THAT(load().starts, IsEmpty());
  write("cultivar.yaml", "languages: [cuda, python]");
  EXPECT_THAT(load().starts, ElementsAre(named("the reference")));
  write("cultivar.yaml", "languages: [python]\npolicy: {library_calls: false}");
  EXPECT_THAT(load().starts, IsEmpty());
}

TEST_F(TaskFolder, KernelsFolderComesBackAsItWasSaved) {
  write("start/kernel.cpp", "#include \"parts/tile.h\"\n");
  write("start/parts/tile.h", "// tile\n");
  write("start/cultivar.yaml", "flags: ['-DNAME=\"a: b\"']\nlibraries: [m]");
  const Record<Kernel> kernel = load().starts.at(0).kernel;
  EXPECT_EQ(kernel->getFiles().size(), 2);
  save_kernel(folder() / "saved", *kernel);
  EXPECT_EQ(load_kernel(folder() / "saved"), kernel);

  fs::create_symlink("../workload.jsonl", folder() / "start/link.h");
  EXPECT_THAT(refusal(), HasSubstr("link.h is a link"));
}

TEST_F(TaskFolder, ItsKernelsMustAgreeOnATarget) {
  EXPECT_EQ(implied_target(load()), Target::CPU);
  write("start.cu", "// a kernel");
  EXPECT_THAT([&] { implied_target(load()); },
              ThrowsMessage<InputError>(HasSubstr("is for cpu but start.cu is for cuda")));
}

TEST_F(TaskFolder, AKernelNeedsAKnownSuffixAndSomeText) {
  write("kernel.txt", "// a kernel");
  write("empty.cpp", "\n");
  EXPECT_THROW(load_kernel(folder() / "kernel.txt"), InputError);
  EXPECT_THROW(load_kernel(folder() / "empty.cpp"), InputError);
  EXPECT_THROW(load_kernel(folder() / "missing.cpp"), InputError);
}

class Options : public TaskFolder {
 protected:
  [[nodiscard]] std::string refusal_of(std::string_view yaml) const {
    write("cultivar.yaml", yaml);
    return refusal();
  }
};

TEST_F(Options, ChangeTheTask) {
  write("include/tile.h", "// shared");
  write("cultivar.yaml", R"(
objective: mean
weights: {b: 2.5}
notes: |
  Rows are short.
headers: [./include/tile.h]
flags: [-DFAST]
libraries: [m]
)");
  const Record<Task> task = load().task;

  EXPECT_EQ(task->getObjective(), Objective::MEAN);
  EXPECT_EQ(task->getWorkloads()[0].getWeight(), 1);
  EXPECT_EQ(task->getWorkloads()[1].getWeight(), 2.5);
  EXPECT_EQ(view(task->getNotes()), "Rows are short.");
  EXPECT_EQ(view(task->getHeaders()[0].getPath()), "include/tile.h");
  EXPECT_EQ(view(task->getHeaders()[0].getContent()), "// shared");
  EXPECT_THAT(to_strings(task->getFlags()), ElementsAre("-DFAST"));
  EXPECT_THAT(to_strings(task->getLibraries()), ElementsAre("m"));
}

TEST_F(Options, MayBeEmpty) {
  const Record<Task> plain = load().task;
  for (const char* yaml : {"", "# nothing\n", "---\nflags:\n"}) {
    write("cultivar.yaml", yaml);
    EXPECT_EQ(load().task, plain);
  }
}

TEST_F(Options, ErrorsNameTheLineAndTheRemedy) {
  EXPECT_EQ(refusal_of("notes: a\nwieghts: {}"),
            "cultivar.yaml:2: wieghts: unknown key; did you mean 'weights'?");
  EXPECT_THAT(refusal_of("objective: means"), HasSubstr("did you mean 'mean'?"));
  EXPECT_THAT(refusal_of("weights:\n  zzz: 1"), HasSubstr("use one of: a, b"));
  EXPECT_THAT(refusal_of("weights: {a: -1}"), HasSubstr("write a number from 0"));
  EXPECT_THAT(refusal_of("weights: {a: 0, b: 0}"), HasSubstr("nothing would be ranked"));
  EXPECT_THAT(refusal_of("weights: {b: 0}\nobjective: last"), HasSubstr("its weight is 0"));
  EXPECT_THAT(refusal_of("notes: a\nnotes: b"), HasSubstr("appears twice"));
  EXPECT_THAT(refusal_of("flags: -O2 -g"), HasSubstr("not a list"));
  EXPECT_THAT(refusal_of("libraries: [-lm]"), HasSubstr("what follows -l"));
  EXPECT_THAT(refusal_of("flags: [a"), StartsWith("cultivar.yaml:1: "));
  EXPECT_THAT(refusal_of(std::string(100'000, '[')), StartsWith("cultivar.yaml:"));
}

TEST_F(Options, MemoryAndPolicyMistakesAreRefused) {
  EXPECT_THAT(refusal_of("constants: [gain]"), HasSubstr("is a scalar"));
  EXPECT_THAT(refusal_of("strides: {x: [1, 1]}"), HasSubstr("one stride for each of its 1 axes"));
  EXPECT_THAT(refusal_of("strides: {x: [9 - n]}"), HasSubstr("is -55 on n=64"));
  EXPECT_THAT(refusal_of("in_place: {y: x}\nconstants: [x]"), HasSubstr("'x' is overwritten"));
  EXPECT_THAT(refusal_of("policy: {hard_input: false}"), HasSubstr("did you mean 'hard_inputs'?"));
  EXPECT_THAT(refusal_of("languages: [triton]"), HasSubstr("python"));
}

TEST_F(Options, HeadersStayInsideTheFolder) {
  const TempDir elsewhere;
  write_file(elsewhere.path() / "other.h", "// not the task's");
  fs::create_symlink(elsewhere.path() / "other.h", folder() / "link.h");
  const fs::path upwards = fs::relative(elsewhere.path() / "other.h", folder());

  EXPECT_THAT(refusal_of("headers: [link.h]"), HasSubstr("not a path inside"));
  EXPECT_THAT(refusal_of("headers: [" + upwards.string() + "]"), HasSubstr("not a path inside"));
  EXPECT_THAT(refusal_of("headers: [missing.h]"), HasSubstr("no file 'missing.h'"));
}

}  // namespace
}  // namespace cultivar
