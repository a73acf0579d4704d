// From stored entries and records to those of a catalogue of our own. Nothing that was stored is trusted:
// a record that has come through here is safe for the pipeline and for Event.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "recording/format.hpp"

namespace ringtap::recording {

class Translator {
 public:
  // It lifts the catalogue's limits to the most that a process can have.
  explicit Translator(core::Catalogue& catalogue);

  // Takes in definitions, and puts properties into `properties`. Returns false if any entry is malformed.
  bool read_entries(std::string_view entries, Properties& properties);

  // As an entry does. `number` is a numbered origin.
  void define_thread(core::Origin number, const core::StoredThread& thread);

  // Appends one event or tick to `out`. Returns false, and appends nothing, if it is malformed or uses an
  // id that is not defined. A built-in event that has gained fields since gets its present layout.
  bool translate(std::span<const Record> event, std::vector<Record>& out) const;

  // Ours for a stored one; 0 if that is not defined.
  core::NameId series_id(core::NameId stored) const noexcept { return series_.find(stored).value_or(0); }

 private:
  class Cursor;

  struct StoredSchema {
    core::EventId id = detail::unregistered_event;  // ours
    std::vector<FieldSchema> fields;                // without their texts
    std::size_t fixed_bytes = 0;
    bool has_gained_fields = false;
  };

  struct Thread {
    core::Origin origin = core::unknown_origin;  // ours
    core::StoredThread stored{};
  };

  // Our id for each stored one. 0 stands for itself.
  class IdMap {
   public:
    void define(std::uint32_t stored, std::uint32_t ours);
    std::optional<std::uint32_t> find(std::uint32_t stored) const noexcept;

   private:
    std::vector<std::uint32_t> ours_;  // 0: not defined
  };

  void read_entry(EntryKind kind, Cursor body, Properties& properties);
  void read_schema(Cursor& body);
  void read_series(Cursor& body);
  void translate_origin(std::span<const Record> event, std::size_t first, std::vector<Record>& out) const;
  const IdMap& ids_of(FieldType type) const noexcept;
  bool translate_fields(const StoredSchema& schema, Record& first) const noexcept;
  void repack(const StoredSchema& stored, std::size_t first, std::vector<Record>& out) const;

  core::Catalogue* catalogue_;
  std::vector<StoredSchema> schemas_;
  IdMap labels_;
  IdMap series_;
  IdMap experiments_;
  IdMap tags_;
  std::vector<Thread> threads_;  // by stored number
};

}  // namespace ringtap::recording
