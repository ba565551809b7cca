#include "population/store/store.h"

#include <gmock/gmock.h>

#include "population/store/private_redis.h"
#include "tests/support/message_of.h"

namespace cultivar {
namespace {

using testing::HasSubstr;

Batch ticks(int count, const std::string& blob = "") {
  Batch batch{.blobs = {{content_hash(blob), blob}}};
  for (int i = 0; i < count; ++i) {
    batch.entries.push_back(
        Record<Entry>::build([&](Entry::Builder entry) { entry.setSeconds(i); }));
  }
  return batch;
}

class StoreInRedis : public testing::Test {
 protected:
  StoreInRedis() { store_.claim(); }

  TempDir folder_;
  PrivateRedis redis_{folder_.path()};
  Store store_{redis_.address()};
};

TEST_F(StoreInRedis, GivesBackEntriesInPagesAndBlobsByHash) {
  const std::string binary{"a\0b", 3};
  store_.append(ticks(2500, binary));

  const std::size_t first_page = store_.entries(0).size();
  EXPECT_LT(first_page, 2500);
  EXPECT_EQ(store_.entries(first_page).back()->getSeconds(), 2499);
  EXPECT_TRUE(store_.entries(2500).empty());
  EXPECT_EQ(store_.blob(content_hash(binary)), binary);
  EXPECT_FALSE(store_.find_blob(content_hash("other")));
}

TEST_F(StoreInRedis, DeposedBrokerCannotWrite) {
  Store successor{redis_.address()};
  successor.claim();
  EXPECT_THROW(store_.append(ticks(1)), PermanentlyUnavailable);
  successor.append(ticks(2));
  EXPECT_EQ(store_.entries(0).size(), 2);
}

TEST_F(StoreInRedis, KeepsWhatItAcknowledgedThroughARestartOfRedis) {
  store_.append(ticks(3));
  EXPECT_THROW(Redis{redis_.address()}.command({"SHUTDOWN", "NOSAVE"}), Unavailable);
  EXPECT_THROW(store_.append(ticks(1)), Unavailable);
  // The old server may take a moment to be gone.
  while (!message_of<Unavailable>([&] { store_.entries(0); }).empty()) redis_.revive();
  store_.append(ticks(1));
  EXPECT_EQ(store_.entries(0).size(), 4);
}

TEST_F(StoreInRedis, BatchThatLandedUnheardIsStoredOnceAndALostTailIsNoticed) {
  Redis other{redis_.address()};
  const Batch batch = ticks(1);
  other.command({"RPUSH", "{cultivar}:log", batch.entries[0].packed()});
  store_.append(batch);
  store_.append(ticks(2));
  EXPECT_EQ(store_.entries(0).size(), 3);

  other.command({"RPOP", "{cultivar}:log"});
  EXPECT_THAT(message_of<PermanentlyUnavailable>([&] { store_.append(ticks(1)); }),
              HasSubstr("appendfsync always"));
}

TEST_F(StoreInRedis, UnsafeSettingsAreNamed) {
  EXPECT_TRUE(store_.hazards().empty());
  Redis{redis_.address()}.command({"CONFIG", "SET", "appendfsync", "everysec"});
  EXPECT_THAT(store_.hazards(), testing::ElementsAre(HasSubstr("appendfsync everysec")));
}

TEST_F(StoreInRedis, WorksForAUserWithOnlyTheDocumentedRights) {
  Redis{redis_.address()}.command({"ACL", "SETUSER", "broker", "on", ">sesame", "~{cultivar}:*",
                                   "+eval", "+get", "+setnx", "+incr", "+llen", "+rpush", "+lrange",
                                   "+hget", "+hsetnx", "+select"});
  RedisAddress address = redis_.address();
  address.user = "broker";
  address.password = "sesame";
  Store confined{address};
  confined.claim();
  EXPECT_TRUE(confined.hazards().empty());
  confined.append(ticks(2, "blob"));
  EXPECT_EQ(confined.entries(0).size(), 2);
  EXPECT_EQ(confined.blob(content_hash("blob")), "blob");
}

TEST_F(StoreInRedis, FolderHasOneOwnerAndAnyNumberOfReaders) {
  store_.append(ticks(3));
  EXPECT_THAT(message_of<InputError>([&] { const PrivateRedis rival{folder_.path()}; }),
              HasSubstr("another broker is using"));
  const std::unique_ptr<Archive> reader = PrivateRedis::read(folder_.path());
  store_.append(ticks(2500, "blob"));
  EXPECT_EQ(reader->entries(0).size(), 3);
  const std::unique_ptr<Archive> later = PrivateRedis::read(folder_.path());
  EXPECT_EQ(later->entries(0), store_.entries(0));
  EXPECT_EQ(later->entries(2400), store_.entries(2400));
  EXPECT_EQ(later->blob(content_hash("blob")), "blob");
  EXPECT_THROW(later->blob(content_hash("other")), PermanentlyUnavailable);
}

TEST_F(StoreInRedis, LaterFormatIsRefused) {
  Redis{redis_.address()}.command({"SET", "{cultivar}:format", "99"});
  EXPECT_THAT(message_of<PermanentlyUnavailable>([&] { const Store later{redis_.address()}; }),
              HasSubstr("format 99"));
  EXPECT_THAT(message_of<PermanentlyUnavailable>([&] { PrivateRedis::read(folder_.path()); }),
              HasSubstr("format 99"));
}

TEST_F(StoreInRedis, PasswordIsSentAndNeverShown) {
  Redis{redis_.address()}.command({"CONFIG", "SET", "requirepass", "sesame"});
  RedisAddress address = redis_.address();
  address.password = "barley";
  EXPECT_THAT(message_of<Unavailable>([&] { const Store locked{address}; }),
              testing::AllOf(HasSubstr("refused AUTH"), testing::Not(HasSubstr("barley"))));
  address.password = "sesame";
  EXPECT_TRUE(Store{address}.entries(0).empty());
}

TEST_F(StoreInRedis, ClusterNodeThatLacksTheKeysNamesTheOneThatHasThem) {
  const auto refusal = [&](std::string_view error) {
    return message_of<Unavailable>(
        [&] { Redis{redis_.address()}.command({"EVAL", "return {err = ARGV[1]}", "0", error}); });
  };
  EXPECT_THAT(refusal("MOVED 3999 db.invalid:7002"),
              testing::AllOf(HasSubstr("node db.invalid:7002 holds"), HasSubstr("point --redis")));
  EXPECT_THAT(refusal("OOM no room"), HasSubstr("memory and disk"));
}

TEST(RedisAddress, ReadsEachPartOfAUrl) {
  const RedisAddress full = RedisAddress::parse("redis://me:p%40s:s@db.invalid:7000/2");
  EXPECT_EQ(full.user, "me");
  EXPECT_EQ(full.password, "p@s:s");
  EXPECT_EQ(full.describe(), "db.invalid:7000");
  EXPECT_EQ(full.database, "2");
  EXPECT_EQ(RedisAddress::parse("redis://:word@[::1]").describe(), "::1:6379");
  EXPECT_EQ(RedisAddress::parse("redis://:a@b/c#d@db.invalid").password, "a@b/c#d");
  EXPECT_EQ(RedisAddress::parse("unix:///run/redis").socket, "/run/redis");
  const RedisAddress apart = RedisAddress::parse("redis://me@db.invalid", "word");
  EXPECT_EQ(apart.user + ":" + apart.password, "me:word");
  for (const char* unusable : {"host:6379", "redis://", "redis://host:port", "rediss://host"}) {
    EXPECT_THROW(RedisAddress::parse(unusable), InputError) << unusable;
  }
}

}  // namespace
}  // namespace cultivar
