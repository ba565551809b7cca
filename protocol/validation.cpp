#include "protocol/validation.h"

#include <capnp/dynamic.h>

#include <unordered_map>
#include <vector>

#include "protocol/fields.h"
#include "protocol/socket.h"

namespace cultivar {
namespace {

using Field = capnp::StructSchema::Field;
using Value = capnp::DynamicValue;

constexpr std::size_t kMebibyte = std::size_t{1} << 20;

/// Any bits are a number, so only the other types can be wrong.
bool can_be_wrong(capnp::Type type) {
  return type.isText() || type.isData() || type.isList() || type.isStruct() || type.isEnum();
}

const std::vector<Field>& fields_to_check(capnp::StructSchema schema) {
  thread_local std::unordered_map<std::uint64_t, std::vector<Field>> known;
  const auto [entry, is_new] = known.try_emplace(schema.getProto().getId());
  if (!is_new) return entry->second;
  for (const Field field : schema.getNonUnionFields()) {
    if (can_be_wrong(field.getType())) entry->second.push_back(field);
  }
  return entry->second;
}

void walk(const Value::Reader& value);

void walk_struct(capnp::DynamicStruct::Reader record) {
  for (const Field& field : fields_to_check(record.getSchema())) {
    if (record.has(field)) walk(record.get(field));
  }
  KJ_IF_MAYBE (field, record.which()) {
    walk(record.get(*field));
  }
}

void walk(const Value::Reader& value) {
  if (value.getType() == Value::STRUCT) return walk_struct(value.as<capnp::DynamicStruct>());
  if (value.getType() == Value::LIST) {
    const auto list = value.as<capnp::DynamicList>();
    if (!can_be_wrong(list.getSchema().getElementType())) return;
    for (const auto& item : list) walk(item);
  } else if (value.getType() == Value::ENUM) {
    const auto choice = value.as<capnp::DynamicEnum>();
    if (choice.getRaw() < choice.getSchema().getEnumerants().size()) return;
    throw Malformed{"a message has a {} that this version does not know; upgrade this side",
                    choice.getSchema().getShortDisplayName().cStr()};
  }
}

template <typename T>
Record<T> validated(Record<T> message) {
  try {
    walk_struct(capnp::toDynamic(*message));
  } catch (const kj::Exception& error) {
    throw Malformed{"a message is damaged: {}", error.getDescription().cStr()};
  }
  return message;
}

std::pair<const char*, std::size_t> limit_for(ToBroker::Reader message) {
  if (message.isSubmit()) return {"a task with its kernels and skills", kMostBytesToBroker};
  if (message.isKeep()) return {"a piece of a stored input", 8 * kMebibyte};
  if (message.isSteer() || message.isAdhocCheck() || message.isTryKernel())
    return {"a kernel", 16 * kMebibyte};
  if (!message.isResult()) return {"a request", kMebibyte};
  return message.getResult().isProposed() ? std::pair{"a model's reply", 32 * kMebibyte}
                                          : std::pair{"a result", 4 * kMebibyte};
}

}  // namespace

Record<ToBroker> message_to_broker(const std::function<void(ToBroker::Builder)>& fill) {
  return Record<ToBroker>::build([&](ToBroker::Builder message) {
    message.setProtocol(kProtocolVersion);
    fill(message);
  });
}

void check_size(ToBroker::Reader message, std::size_t bytes) {
  const auto [what, most] = limit_for(message);
  if (bytes <= most) return;
  throw InputError{"{} takes {} bytes, and a broker takes at most {} MiB; make it smaller", what,
                   bytes, most / kMebibyte};
}

Record<ToBroker> read_to_broker(std::string_view bytes) {
  auto message = Record<ToBroker>::parse(bytes);
  if (message->getProtocol() != kProtocolVersion) {
    throw InputError{
        "this broker speaks protocol {}, and this worker or command speaks {}; install the same "
        "version of Cultivar on both",
        kProtocolVersion, message->getProtocol()};
  }
  check_size(*validated(message), bytes.size());
  return message;
}

Record<FromBroker> read_from_broker(std::string_view bytes) {
  return validated(Record<FromBroker>::parse(bytes));
}

}  // namespace cultivar
