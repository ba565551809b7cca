#include <gmock/gmock.h>

#include <algorithm>

#include "population/store/append_only_file.h"
#include "population/store/private_redis.h"
#include "population/store/store.h"
#include "support/text.h"
#include "tests/support/message_of.h"

namespace cultivar {
namespace {

using testing::AllOf;
using testing::HasSubstr;

/// Like a record, it has zeros within and at its end.
std::string blob_of(std::size_t write) {
  return fmt::format("{}\r\n*{}", write, std::string(20 * write, '\0'));
}

Batch batch_of(std::size_t write) {
  Batch batch{.entries = {Record<Entry>::build([&](auto entry) { entry.setSearch(write); })}};
  // Redis makes a transaction only of a write that has several commands.
  if (write % 2 == 0) batch.blobs = {{content_hash(blob_of(write)), blob_of(write)}};
  return batch;
}

/// A folder in which a real Redis has stored a few writes, of one entry each.
class TornWrite : public testing::Test {
 protected:
  TornWrite() {
    const PrivateRedis redis{folder_.path()};
    Store store{redis.address()};
    store.claim();
    file_ = AppendOnlyFile::all_in(folder_.path() / "store").back();
    for (std::size_t write = 0; write < 6; ++write) {
      store.append(batch_of(write));
      ends_.push_back(fs::file_size(file_));
    }
    whole_ = read_file(file_);
  }

  [[nodiscard]] std::string torn_at(std::size_t offset, bool zero_filled) const {
    std::string bytes = whole_.substr(0, offset);
    if (zero_filled) bytes.resize(whole_.size() + 4096);
    return bytes;
  }

  [[nodiscard]] std::size_t writes_before(std::size_t offset) const {
    return std::ranges::upper_bound(ends_, offset) - ends_.begin();
  }

  static void expect_writes(Archive& archive, std::size_t count) {
    const std::vector<Record<Entry>> entries = archive.entries(0);
    ASSERT_EQ(entries.size(), count);
    for (std::size_t write = 0; write < count; ++write) {
      EXPECT_EQ(entries[write]->getSearch(), write);
      for (const auto& [hash, bytes] : batch_of(write).blobs) EXPECT_EQ(archive.blob(hash), bytes);
    }
  }

  /// What a reader and an owner both say as they refuse the folder.
  [[nodiscard]] std::string refusal() const {
    const std::string said =
        message_of<PermanentlyUnavailable>([&] { PrivateRedis::read(folder_.path()); });
    EXPECT_EQ(message_of<PermanentlyUnavailable>([&] { const PrivateRedis own{folder_.path()}; }),
              said);
    return said;
  }

  TempDir folder_;
  fs::path file_;
  std::string whole_;
  std::vector<std::size_t> ends_;
};

TEST_F(TornWrite, ReaderHasAllBeforeACutAtAnyByteAndChangesNothing) {
  testing::internal::CaptureStderr();
  for (std::size_t offset = 0; offset <= whole_.size() && !HasFailure(); ++offset) {
    for (const bool zero_filled : {false, true}) {
      SCOPED_TRACE(fmt::format("at {}, zero-filled: {}", offset, zero_filled));
      write_file(file_, torn_at(offset, zero_filled));
      expect_writes(*PrivateRedis::read(folder_.path()), writes_before(offset));
      EXPECT_EQ(read_file(file_), torn_at(offset, zero_filled));
    }
  }
  EXPECT_THAT(testing::internal::GetCapturedStderr(), HasSubstr("ends in a torn write of 1 byte"));
}

TEST_F(TornWrite, RedisGoesOnFromEachOf200Cuts) {
  constexpr std::size_t kCuts = 200;
  testing::internal::CaptureStderr();
  for (std::size_t cut = 0; cut < kCuts && !HasFailure(); ++cut) {
    const bool zero_filled = cut % 2 == 0;
    const std::size_t offset = whole_.size() - 1 - cut * whole_.size() / kCuts;
    SCOPED_TRACE(fmt::format("at {}, zero-filled: {}", offset, zero_filled));
    write_file(file_, torn_at(offset, zero_filled));
    const PrivateRedis redis{folder_.path()};
    Store store{redis.address()};
    const std::size_t kept = writes_before(offset);
    expect_writes(store, kept);
    store.claim();
    store.append(batch_of(kept));
    expect_writes(*PrivateRedis::read(folder_.path()), kept + 1);
  }
  EXPECT_THAT(testing::internal::GetCapturedStderr(), HasSubstr("It has been dropped"));
}

TEST_F(TornWrite, DamageElsewhereIsRefusedWithARemedyThatWorks) {
  const std::size_t third = ends_[1];
  const auto spoiled = [&](std::string_view old, const std::string& with) {
    return std::string{whole_}.replace(whole_.find(old, third), old.size(), with);
  };
  for (const std::string& bytes :
       {std::string{whole_}.replace(third, 40, 40, '\0'), spoiled("$64\r\n", "$99999\r\n"),
        spoiled("$64\r\n", "$63\r\n"), spoiled("*4\r\n", "*9\r\n"), spoiled(":log", ":lag"),
        spoiled("EXEC", "EXIT"), spoiled("RPUSH", "RPUSS")}) {
    write_file(file_, bytes);
    EXPECT_THAT(refusal(),
                AllOf(HasSubstr("is damaged"),
                      HasSubstr(fmt::format("`truncate -s {} {}`", third, file_.string()))));
    EXPECT_EQ(read_file(file_), bytes);
  }
  fs::resize_file(file_, third);
  const PrivateRedis redis{folder_.path()};
  Store store{redis.address()};
  expect_writes(store, 2);
}

TEST_F(TornWrite, LostManifestIsRefusedAndTheLogKept) {
  if (!fs::remove(file_.parent_path() / "appendonly.aof.manifest"))
    GTEST_SKIP() << "this Redis keeps no manifest";
  EXPECT_THAT(refusal(), HasSubstr("manifest is missing or damaged"));
  EXPECT_EQ(read_file(file_), whole_);
}

TEST_F(TornWrite, FilesThatRedisHasRewrittenAreReadToo) {
  const PrivateRedis redis{folder_.path()};
  Redis admin{redis.address()};
  admin.command({"BGREWRITEAOF"});
  while (admin.command({"INFO"}).at(0).find("aof_rewrite_in_progress:0") == std::string::npos) {
  }
  Store store{redis.address()};
  store.claim();
  store.append(batch_of(ends_.size()));
  expect_writes(*PrivateRedis::read(folder_.path()), ends_.size() + 1);
}

}  // namespace
}  // namespace cultivar
