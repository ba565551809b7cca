#include <gmock/gmock.h>

#include "protocol/channel.h"
#include "protocol/socket.h"
#include "protocol/task.capnp.h"
#include "support/url.h"
#include "tests/support/message_of.h"

namespace cultivar {
namespace {

using testing::HasSubstr;

TEST(Channel, KeepsHalfAMessageForLaterAndNoticesTheEnd) {
  auto [ours, theirs] = Channel::make_pair();
  Channel channel{std::move(ours)};
  const auto file = Record<File>::build([](File::Builder named) { named.setPath("a.h"); });
  const std::string bytes = file.bytes();
  const std::uint64_t length = bytes.size();

  ASSERT_EQ(write(theirs.get(), &length, sizeof length), sizeof length);
  EXPECT_FALSE(channel.receive<File>(Seconds{0.01}));
  ASSERT_EQ(write(theirs.get(), bytes.data(), length), length);
  theirs = {};
  EXPECT_EQ(channel.next<File>(), file);
  EXPECT_FALSE(channel.next<File>());
}

TEST(Channel, RefusesAMessageOverItsLimit) {
  auto [ours, theirs] = Channel::make_pair();
  Channel sender{std::move(theirs)};
  sender.send(Record<File>::build([](File::Builder large) { large.initContent(1000); }));
  EXPECT_THROW(Channel(std::move(ours), 100).receive<File>(Seconds{10}), Malformed);
}

/// Whether a message gets from the client to the router within the patience.
bool gets_through(Socket& router, const Endpoint& client, Seconds patience) {
  Socket dealer = Socket::connect(client);
  for (const Instant deadline = now() + patience; now() < deadline;) {
    dealer.send({.bytes = "hello"});
    if (const auto frame = router.receive(Seconds{0.02})) return frame->bytes == "hello";
  }
  return false;
}

TEST(Socket, KeyAdmitsItsHoldersAlone) {
  Socket router = Socket::router();
  const std::string key = make_key();
  const std::string address = router.listen({"tcp://127.0.0.1:0", key});

  EXPECT_FALSE(gets_through(router, {address}, Seconds{0.5}));
  EXPECT_FALSE(gets_through(router, {address, make_key()}, Seconds{0.5}));
  EXPECT_TRUE(gets_through(router, {address, key}, Seconds{60}));
}

TEST(Socket, KeyStillGuardsOneAddressWhenAnotherNeedsNone) {
  const TempDir folder = TempDir::for_sockets();
  Socket router = Socket::router();
  const std::string guarded = router.listen({"tcp://127.0.0.1:0", make_key()});
  const std::string local = router.listen({"ipc://" + (folder.path() / "s").string()});

  EXPECT_FALSE(gets_through(router, {guarded}, Seconds{0.5}));
  EXPECT_TRUE(gets_through(router, {local}, Seconds{60}));
}

TEST(Socket, RefusesToListenOnAPortWithoutAKey) {
  const auto refusal = [](const char* address) {
    return message_of<InputError>([&] { Socket::router().listen({address}); });
  };
  EXPECT_THAT(refusal("tcp://0.0.0.0:0"), HasSubstr("cultivar keygen"));
  EXPECT_THAT(refusal("tcp://127.0.0.1:0"), HasSubstr("cultivar keygen"));
  EXPECT_THAT(refusal("127.0.0.1:7470"), HasSubstr("write it like tcp://"));
  EXPECT_FALSE(is_loopback("127.0.0.1.invalid"));
}

}  // namespace
}  // namespace cultivar
