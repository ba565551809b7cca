set(CAPNPC_SRC_PREFIX ${PROJECT_SOURCE_DIR})
set(CAPNPC_OUTPUT_DIR ${CULTIVAR_GENERATED})
file(MAKE_DIRECTORY ${CULTIVAR_GENERATED})
capnp_generate_cpp(generated_sources generated_headers
  task.capnp settings.capnp evaluate.capnp propose.capnp log.capnp wire.capnp judge.capnp
  doctor.capnp export.capnp profile.capnp report.capnp session.capnp skill.capnp)

cultivar_library(protocol
  APART personal_key.cpp socket.cpp
  GENERATED ${generated_sources}
  USES cultivar_support CapnProto::capnp
  PRIVATE cppzmq nlohmann_json::nlohmann_json)
target_include_directories(cultivar_protocol SYSTEM PUBLIC ${CULTIVAR_GENERATED})
# Every library after this one reuses them.
target_precompile_headers(cultivar_protocol PRIVATE
  <algorithm> <array> <chrono> <cmath> <deque> <filesystem> <functional> <map> <memory> <mutex>
  <optional> <random> <ranges> <set> <string> <thread> <unordered_map> <variant> <vector>
  <fmt/format.h> <fmt/ranges.h> <capnp/generated-header-support.h> <capnp/message.h>)
