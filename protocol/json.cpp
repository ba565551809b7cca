#include "protocol/json.h"

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include "protocol/fields.h"
#include "protocol/names.h"

namespace cultivar {
namespace {

using Json = nlohmann::ordered_json;
using Value = capnp::DynamicValue;

Json convert(const Value::Reader& value);

Json convert_struct(capnp::DynamicStruct::Reader record) {
  Json object = Json::object();
  const auto add = [&](capnp::StructSchema::Field field) {
    const bool absent = field.getType().isStruct() && !record.has(field);
    object[snake_case(view(field.getProto().getName()))] =
        absent ? Json{} : convert(record.get(field));
  };
  for (const auto field : record.getSchema().getNonUnionFields()) add(field);
  KJ_IF_MAYBE (field, record.which()) {
    add(*field);
  }
  return object;
}

Json convert(const Value::Reader& value) {
  switch (value.getType()) {
    case Value::BOOL:
      return value.as<bool>();
    case Value::INT:
      return value.as<std::int64_t>();
    case Value::UINT:
      return value.as<std::uint64_t>();
    case Value::FLOAT:
      return value.as<double>();
    case Value::TEXT:
      return str(value.as<capnp::Text>());
    case Value::DATA:
      return fmt::format("{:02x}", fmt::join(value.as<capnp::Data>(), ""));
    case Value::ENUM: {
      const auto choice = value.as<capnp::DynamicEnum>();
      return detail::enumerant_name(choice.getSchema(), choice.getRaw());
    }
    case Value::LIST: {
      Json array = Json::array();
      for (const auto& item : value.as<capnp::DynamicList>()) array.push_back(convert(item));
      return array;
    }
    case Value::STRUCT:
      return convert_struct(value.as<capnp::DynamicStruct>());
    default:
      return {};
  }
}

}  // namespace

std::string to_json(capnp::DynamicStruct::Reader record) {
  return convert_struct(record).dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace cultivar
