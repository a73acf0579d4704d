// The events that say where a process is: its open scopes, and Python's stack. The consumer or recovery makes
// them. They go to the pipeline and the recording, and to no handler.
#pragma once

#include <span>
#include <vector>

#include <ringtap/schema.hpp>

#include "core/catalogue.hpp"

namespace ringtap::core {

// One look at all threads is a run of these, numbered from 0. If none is open, it is one with no scope.
struct OpenScope {
  Int index{};
  Int thread_id{};
  Text thread{};
  Text scope{};
  Duration open_for{};

  static constexpr auto schema() {
    return describe(
        "ringtap.open_scope", field::attribute<&OpenScope::index>("index"),
        field::attribute<&OpenScope::thread_id>("thread_id"), field::attribute<&OpenScope::thread>("thread"),
        field::attribute<&OpenScope::scope>("scope"), field::attribute<&OpenScope::open_for>("open_for"));
  }
};

// Of the thread whose work has stopped coming.
struct Stack {
  Int thread_id{};
  Flag in_collective{};
  Text line{};    // the innermost frame of the program's own code
  Text frames{};  // the innermost first

  static constexpr auto schema() {
    return describe("ringtap.stack", field::attribute<&Stack::thread_id>("thread_id"),
                    field::attribute<&Stack::in_collective>("in_collective"),
                    field::attribute<&Stack::line>("line"), field::attribute<&Stack::frames>("frames"));
  }
};

// A filled slot of a ring's OpenScopes.
struct SeenScope {
  std::uint64_t slot;
  StoredThread thread;
  std::int64_t nanoseconds;  // since its entry

  NameId series() const noexcept { return static_cast<NameId>(slot & detail::OpenScopes::series_mask); }
};

// Appends the scopes that are open at `ticks`, the outermost first.
void read_open_scopes(const detail::OpenScopes& scopes, std::uint64_t ticks, double nanoseconds_per_tick,
                      std::vector<SeenScope>& seen);

// The records of one look, marked as ringtap's own. `event` is OpenScope's id, and the series are those of
// `catalogue`.
std::vector<Record> encode_look(std::span<const SeenScope> seen, const Catalogue& catalogue, EventId event,
                                std::int64_t time);

}  // namespace ringtap::core
