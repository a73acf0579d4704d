#include "recording/stream_reader.hpp"

#include <fcntl.h>

#include <numeric>

#include "core/encode.hpp"
#include "core/format.hpp"
#include "core/text.hpp"
#include "core/whereabouts.hpp"
#include "recording/format.hpp"
#include "recording/leftover.hpp"

namespace ringtap::recording {
namespace {

constexpr std::uint64_t most_damage_notes = 10;

// By Loss.
constexpr std::array loss_wordings{
    "dropped before delivery, as a ring was full",
    "left out, as the recording could not keep up or be written",
    "lost in blocks that are damaged or torn",
    "in segments that are not here (the size cap deletes the oldest)",
};

}  // namespace

std::uint64_t StreamAccount::all_lost() const noexcept {
  return std::accumulate(lost.begin(), lost.end(), std::uint64_t{0});
}

StreamReader::StreamReader(const StoredStream& stream, core::Catalogue& catalogue, BlockDecoder& decoder)
    : stream_{stream},
      catalogue_{catalogue},
      decoder_{decoder},
      time_{number_of(stream.properties, key::started).value_or(0)} {}

std::span<const Record> StreamReader::next() {
  out_.clear();
  while (out_.empty() && !is_finished_) {
    // What follows the end is its second copy, which may not be whole yet.
    if (has_read_its_end() && is_growing_) {
      finish();
      break;
    }
    const std::optional<Piece> piece = next_piece();
    if (is_growing_ && (!piece || (piece->is_cut && segment_ + 1 == stream_.segments.size()))) {
      if (piece) scanner_->go_back_to(*piece);
      break;
    }
    if (!piece) {
      finish();
    } else if (piece->is_cut && segment_ + 1 == stream_.segments.size() &&
               stream_.spool != SpoolState::none) {
      continue;  // being written, or still in the spool
    } else if (!piece->header || !read_block(*piece->header, piece->frame)) {
      note_damage(*piece);
    }
  }
  return out_;
}

std::optional<Piece> StreamReader::next_piece() {
  for (; segment_ != stream_.segments.size(); ++segment_, scanner_.reset()) {
    const StoredSegment& segment = stream_.segments[segment_];
    if (!scanner_) {
      scanner_.emplace(segment.size);
      translator_.emplace(catalogue_);
      if (segment.number != (segment_ != 0 ? stream_.segments[segment_ - 1].number + 1 : 0))
        cause_of_next_gap_ = Loss::deleted;
    }
    scanner_->grow_to(segment.size);
    const bool may_grow = is_growing_ && segment_ + 1 == stream_.segments.size();
    if (may_grow && scanner_->is_at_end()) break;
    const auto file = File::if_exists(segment.path, O_RDONLY);
    if (may_grow) return file ? scanner_->next(*file) : std::nullopt;
    if (!file) {
      cause_of_next_gap_ = Loss::deleted;
      was_overtaken_ = segment_ + 1 == stream_.segments.size();
    } else if (auto piece = scanner_->next(*file)) {
      return piece;
    }
  }
  return std::nullopt;
}

// Returns false if it is damaged.
bool StreamReader::read_block(const BlockHeader& header, std::string_view frame) {
  events_claimed_ = std::max(events_claimed_, header.events_before + header.events);
  if (header.kind == BlockKind::entries) {
    const auto entries = decoder_.content(header, frame);
    return entries && translator_->read_entries(*entries, properties_);
  }
  if (header.kind != BlockKind::records) return true;  // a later release's, which we can do without
  const auto records = decoder_.records(header, frame);
  if (!records || records->empty() || header.events_before < events_passed_) {
    skip_to(header.events_before);
    return false;
  }
  read_records(header, *records);
  return true;
}

void StreamReader::read_records(const BlockHeader& header, std::span<const Record> records) {
  time_ = std::min(records.front().time, number_limit);
  skip_to(header.events_before);
  std::uint64_t unreadable = 0;
  core::for_each_event(records, [&](const Record& record) {
    const bool is_read = translator_->translate({&record, record.continuations + std::size_t{1}}, out_);
    if (is_read) time_ = record.time;
    if (is_applications(record)) {
      ++events_passed_;
      ++(is_read ? account_.read : unreadable);
    } else if (is_read && record.event == detail::tick_event) {
      reach(Shortfall::at(record));
    }
  });
  add_gap(Loss::damaged, unreadable);
}

void StreamReader::note_damage(const Piece& piece) {
  if (++damaged_pieces_ > most_damage_notes) return;
  account_.notes.push_back(core::printable(stream_.segments[segment_].path.filename().native()) +
                           ": the block at byte " + core::format_count(piece.offset) +
                           (piece.is_cut ? " is torn" : " is damaged") + ", and was skipped");
}

void StreamReader::skip_to(std::uint64_t events) {
  const Loss cause = std::exchange(cause_of_next_gap_, Loss::damaged);
  if (events <= events_passed_) return;
  add_gap(cause, events - events_passed_);
  events_passed_ = events;
}

void StreamReader::reach(const Shortfall& shortfall) {
  for (const auto& [loss, total] :
       {std::pair{Loss::dropped, shortfall.dropped}, std::pair{Loss::unrecorded, shortfall.unrecorded}})
    add_gap(loss, total - std::min(total, account_.lost[static_cast<std::size_t>(loss)]));
}

void StreamReader::add_gap(Loss loss, std::uint64_t events) {
  if (events == 0) return;
  account_.lost[static_cast<std::size_t>(loss)] += events;
  auto gap = core::EncodedEvent::of(catalogue_.add_event(detail::EventType<Gap>::schema),
                                    Gap{events, loss_names[static_cast<std::size_t>(loss)]});
  gap.front().time = time_;
  mark_as_own(gap.front());
  out_.insert(out_.end(), gap.records().begin(), gap.records().end());
}

void StreamReader::finish() {
  is_finished_ = true;
  skip_to(events_claimed_);
  reach({number_of(properties_, key::dropped).value_or(0),
         number_of(properties_, key::unrecorded).value_or(0)});
  if (properties_.contains(key::end)) {
    account_.ending =
        text_of(properties_, key::end) == config::ended_recovered ? Ending::recovered : Ending::closed;
  } else if (stream_.spool != SpoolState::none) {
    account_.ending = stream_.spool == SpoolState::alive ? Ending::running : Ending::recoverable;
  }
  if (account_.ending == Ending::recoverable) add_last_look();
  add_notes();
}

// Where the process died is worth knowing before anybody has recovered it.
void StreamReader::add_last_look() try {
  const core::EventId event = catalogue_.add_event(detail::EventType<core::OpenScope>::schema);
  if (const auto leftover = Leftover::open(stream_.spool_path))
    std::ranges::copy(leftover->reader().last_look(event, static_cast<std::int64_t>(time_)),
                      std::back_inserter(out_));
} catch (const std::runtime_error&) {  // `ringtap recover` says what is wrong with it
}

void StreamReader::add_notes() {
  const auto note = [&](const std::string& text) {
    account_.notes.push_back(config::process_name(stream_.properties) + ": " + text);
  };
  if (damaged_pieces_ > most_damage_notes)
    note(core::count_of(damaged_pieces_ - most_damage_notes, "more damaged block was",
                        "more damaged blocks were") +
         " skipped");
  for (std::size_t loss = 0; loss != loss_wordings.size(); ++loss) {
    if (account_.lost[loss] != 0)
      note(core::count_of(account_.lost[loss], "event was ", "events were ") + loss_wordings[loss]);
  }
  if (properties_.contains(key::incomplete))
    note("not all of its memory outlived it, so some of its last events may be missing");
  if (was_overtaken_) {
    note("its segments were deleted while they were read, so the rest of their events is missing here");
  } else if (account_.ending == Ending::unknown) {
    note(
        "its recording has no end, so later events may be missing: it runs elsewhere, or its shared memory "
        "died with it, or a file is cut or missing");
  }
}

}  // namespace ringtap::recording
