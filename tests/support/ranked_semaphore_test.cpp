#include "support/ranked_semaphore.h"

#include <gmock/gmock.h>

#include <thread>
#include <vector>

namespace cultivar {
namespace {

TEST(RankedSemaphore, LowerRankGoesFirstAndEqualsInTurn) {
  RankedSemaphore semaphore{1};
  RankedSemaphore::Place held = semaphore.take(9);
  std::vector<std::size_t> order;
  std::vector<std::jthread> threads;
  for (const unsigned rank : {4, 2, 4, 0}) {
    threads.emplace_back([&, rank, own = threads.size()] {
      const RankedSemaphore::Place place = semaphore.take(rank);
      order.push_back(own);
    });
    while (semaphore.waiting() < threads.size()) std::this_thread::yield();
  }
  held.reset();
  threads.clear();
  EXPECT_THAT(order, testing::ElementsAre(3, 1, 0, 2));
}

}  // namespace
}  // namespace cultivar
