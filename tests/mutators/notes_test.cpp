#include "mutators/reply/notes.h"

#include <gmock/gmock.h>

namespace cultivar {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

TEST(Notes, PointsAreSortedByTheirHeadingsAndAllOthersAndCodeAreLeftOut) {
  const Findings found = findings_in(R"(A paragraph
that is scratch.

# What helped
A paragraph
of two lines.
- Wide loads,
  - by 8%.
2. Fusing.
```
# not a heading
```
#12 won.
## Next round
- Strassen, perhaps.
## What didn't work
* Prefetching.
# Plans, for yourself only
## Round 2
- Try TMA.
)");
  EXPECT_THAT(found.helped, ElementsAre("A paragraph of two lines.", "Wide loads, - by 8%.",
                                        "Fusing.", "#12 won."));
  EXPECT_THAT(found.did_not_help, ElementsAre("Prefetching."));
}

TEST(Notes, BlankOnesSayNothingAndLongOnesAreCut) {
  EXPECT_THAT(findings_in(kBlankNotes).helped, IsEmpty());
  std::string notes = "# What helped\n";
  for (int i = 0; i < 50; ++i) notes += "- " + std::string(2000, 'x') + "\n";
  EXPECT_THAT(findings_in(notes).helped, testing::AllOf(testing::SizeIs(kMostNotesOfAKind),
                                                        testing::Each(testing::SizeIs(500))));
}

}  // namespace
}  // namespace cultivar
