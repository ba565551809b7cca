#include "fitness/runner/serve.h"

#include <cstdio>

#include "fitness/runner/session.h"

namespace cultivar {
namespace {

void serve(CultivarHost host) {
  Channel judge{Descriptor{Channel::kChildDescriptor}};
  judge.accept_descriptors();
  RunnerSession session{judge, host};
  while (const auto request = judge.next<ToRunner>()) {
    const auto answer = Record<FromRunner>::build([&](FromRunner::Builder reply) {
      try {
        session.answer(**request, reply);
      } catch (const std::exception& error) {
        static_cast<void>(std::fflush(nullptr));
        reply.setFailure(error.what());
        reply.setCheat(dynamic_cast<const Cheated*>(&error) != nullptr);
        reply.setUnavailable(dynamic_cast<const Unavailable*>(&error) != nullptr);
      }
    });
    judge.send(answer, session.take_descriptors());
  }
}

}  // namespace
}  // namespace cultivar

int cultivar_serve(CultivarHost host) {
  try {
    cultivar::serve(host);
    return 0;
  } catch (const std::exception& error) {
    static_cast<void>(std::fputs(error.what(), stderr));
    return 1;
  }
}
