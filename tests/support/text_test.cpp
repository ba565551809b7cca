#include "support/text.h"

#include <gmock/gmock.h>

#include <cmath>

#include "support/error.h"
#include "support/files.h"
#include "tests/support/message_of.h"

namespace cultivar {
namespace {

using testing::HasSubstr;

TEST(Text, DurationsReadAsPeopleWriteThem) {
  EXPECT_EQ(parse_duration("90").count(), 90);
  EXPECT_EQ(parse_duration("1.5m").count(), 90);
  EXPECT_EQ(parse_duration("1h 30m").count(), 5400);
  EXPECT_EQ(parse_duration(format_duration(Seconds{185})).count(), 185);
  for (const char* unclear : {"", "h", "-1s", "1h30", "5ms", "nan", "8 hours"}) {
    EXPECT_THROW(parse_duration(unclear), InputError) << unclear;
  }
}

TEST(Text, LatencyKeepsFourDigits) {
  EXPECT_EQ(format_latency(2), "2.000 us");
  EXPECT_EQ(format_latency(999.99), "1.000 ms");
  EXPECT_EQ(format_latency(NAN), "-");
}

TEST(Text, NothingPrintableCanDriveATerminal) {
  EXPECT_EQ(printable("a\x1b[2J\r\xC2\x9B"
                      "é\n"),
            "a?[2J??é\n");
  EXPECT_EQ(one_line(" a\nb\t", 80), "a b");
}

TEST(Text, ClipKeepsCharactersWhole) {
  EXPECT_EQ(clip("ééééé", 8), "éé...");
  EXPECT_EQ(clip("short", 5), "short");
}

TEST(Text, SuggestionNamesANearMissOrListsAll) {
  EXPECT_EQ(suggestion("stauts", {"run", "status"}), "did you mean 'status'?");
  EXPECT_EQ(suggestion("zebra", {"run", "status"}), "use one of: run, status");
}

TEST(Files, TextLosesItsByteOrderMarkAndCarriageReturns) {
  const TempDir folder;
  write_file(folder.path() / "new/a.txt", "\xEF\xBB\xBFone\r\ntwo");
  EXPECT_EQ(read_text(folder.path() / "new/a.txt"), "one\ntwo");
  EXPECT_THAT(message_of<InputError>([&] { read_file(folder.path() / "new/a.txt", 4); }),
              HasSubstr("over the limit"));
  EXPECT_THAT(message_of<InputError>([&] { read_text(folder.path() / "b.txt"); }),
              HasSubstr("b.txt: No such file"));
}

TEST(Files, AnyNameBecomesOneFileName) {
  EXPECT_EQ(safe_file_name("../a b/$(c).cu"), "_.._a_b___c_.cu");
  EXPECT_EQ(safe_file_name("rmsnorm_h4096"), "rmsnorm_h4096");
}

}  // namespace
}  // namespace cultivar
