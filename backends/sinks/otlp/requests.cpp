#include "sinks/otlp/requests.hpp"

#include <boost/algorithm/hex.hpp>
#include <protozero/pbf_reader.hpp>

namespace ringtap::sinks {
namespace {

using render::add_message;
using render::FieldNumber;
using render::Message;

namespace envelope {
constexpr FieldNumber by_resource = 1, resource = 1, attributes = 1, by_scope = 2, scope = 1, scope_name = 1;
}

constexpr std::size_t longer_lengths = 8;  // what the two lengths in a full envelope can take more

// `items` are metrics or log records, each with its field number.
std::string in_envelope(const std::string& items, const OtlpSettings& settings) {
  std::string scope;
  Message scope_message{scope};
  add_message(scope_message, envelope::scope,
              [](Message& each) { each.add_string(envelope::scope_name, "ringtap"); });
  std::string body;
  Message request{body};
  add_message(request, envelope::by_resource, [&](Message& all) {
    add_message(all, envelope::resource, [&](Message& resource) {
      add_attributes(resource, envelope::attributes, settings.resource);
    });
    all.add_message(envelope::by_scope, scope + items);
  });
  return body;
}

}  // namespace

Packer::Packer(const OtlpSettings& settings)
    : settings_{settings},
      room_{settings.max_request_bytes -
            std::min(in_envelope("", settings).size() + longer_lengths, settings.max_request_bytes)} {}

void Packer::add(const std::string& item, std::uint64_t count) {
  if (items_.size() + item.size() > room_) end_request();
  items_ += item;
  count_ += count;
}

std::vector<OtlpRequest> Packer::take() {
  end_request();
  return std::exchange(requests_, {});
}

void Packer::end_request() {
  if (count_ != 0) requests_.push_back({in_envelope(items_, settings_), std::exchange(count_, 0)});
  items_.clear();
}

void add_trace_ids(Message& message, FieldNumber trace_id, FieldNumber span_id,
                   const render::TraceContext& context) {
  message.add_bytes(trace_id, boost::algorithm::unhex(context.trace_id));
  if (!context.parent_id.empty()) message.add_bytes(span_id, boost::algorithm::unhex(context.parent_id));
}

PartialSuccess partial_success_in(const std::string& reply) try {
  using protozero::pbf_wire_type;
  using protozero::tag_and_type;
  constexpr FieldNumber partial_success = 1, rejected = 1, error_message = 2;
  PartialSuccess found;
  protozero::pbf_reader response{reply};
  if (!response.next(partial_success, pbf_wire_type::length_delimited)) return found;
  for (protozero::pbf_reader part = response.get_message(); part.next();) {
    switch (part.tag_and_type()) {
      case tag_and_type(rejected, pbf_wire_type::varint): found.rejected = part.get_int64(); break;
      case tag_and_type(error_message, pbf_wire_type::length_delimited):
        found.message = part.get_string();
        break;
      default: part.skip();
    }
  }
  return found;
} catch (const protozero::exception&) {
  return {};
}

}  // namespace ringtap::sinks
