#include "core/encode.hpp"

#include <cstring>

#include "core/text.hpp"

namespace ringtap::core {
namespace {

using detail::LongContents;

// The length to which the longest texts must be cut for all to fit in `room`. Short ones stay whole.
std::size_t longest_text(const LongContents& contents, std::size_t room) noexcept {
  for (std::size_t share = 0;;) {
    std::size_t left = room;
    std::size_t longer = 0;
    for (const auto& text : std::span{contents.texts, contents.text_count}) {
      if (text.size <= share) {
        left -= text.size;
      } else {
        ++longer;
      }
    }
    if (longer == 0 || left / longer == share) return share;
    share = left / longer;
  }
}

}  // namespace

EncodedEvent::EncodedEvent(detail::EventId event, const LongContents& contents) noexcept {
  char* const payload = reinterpret_cast<char*>(records_.data()) + detail::record_header_bytes;
  std::memcpy(payload, contents.slots, contents.fixed_bytes);
  std::size_t size = contents.fixed_bytes;
  const auto append = [&](std::string_view bytes) { size += bytes.copy(payload + size, bytes.size()); };

  const std::size_t longest = longest_text(contents, detail::max_payload_bytes - size);
  for (const auto& pending : std::span{contents.texts, contents.text_count}) {
    const std::string_view text{pending.data, pending.size};
    const std::size_t start = size;
    if (text.size() <= longest) {
      append(text);
    } else {
      append(utf8_prefix(text, longest - ellipsis.size()));
      append(ellipsis);
    }
    const std::array place{static_cast<std::uint16_t>(start), static_cast<std::uint16_t>(size - start)};
    std::memcpy(payload + pending.offset, place.data(), sizeof place);
  }

  const std::size_t count =
      (detail::record_header_bytes + size + sizeof(detail::Record) - 1) / sizeof(detail::Record);
  std::memset(payload + size, 0, count * sizeof(detail::Record) - detail::record_header_bytes - size);
  detail::Record& first = front();
  first.time = 0;
  first.event = event;
  first.experiment = 0;
  first.present = contents.present;
  first.continuations = static_cast<std::uint8_t>(count - 1);
  first.tick_slots = 0;
}

}  // namespace ringtap::core
