// Writing streams and reading them back: whole, cut, damaged, rotated, and from other releases.
#include <cstring>
#include <random>

#include <rapidcheck.h>

#include "recording/format.hpp"
#include "recording/stream_writer.hpp"
#include "simd/kernels.hpp"
#include "support/recordings.hpp"

namespace ringtap::recording {
namespace {

namespace fs = std::filesystem;
using test::Numbered;
using test::Runs;
using testing::ElementsAre;
using testing::HasSubstr;

struct Mixed {
  Flag flag{};
  Text text{};
  Label label{};
  Real real{};
  Series series{};
  Duration duration{};
  Int number{};
  Tags tags{};

  static constexpr auto schema() {
    return describe("test.mixed", field::attribute<&Mixed::flag>("flag"),
                    field::attribute<&Mixed::text>("text"), field::label<&Mixed::label>("label"),
                    field::measurement<&Mixed::real>("real"), field::label<&Mixed::series>("series"),
                    field::attribute<&Mixed::duration>("duration"), field::step<&Mixed::number>("number"),
                    field::attribute<&Mixed::tags>("tags"));
  }
};

// All that a program can learn from an event.
std::string spell_out(const Event& event) {
  std::string text = testing::PrintToString(
      std::tuple{event.time().time_since_epoch().count(), std::string{event.name()}, event.labels(),
                 event.tags(), event.thread().id, std::string{event.thread().name}});
  for (const FieldSchema& field : event.schema()) {
    std::visit(
        [&]<class Value>(const Value& value) {
          if constexpr (std::is_same_v<Value, std::string_view>) {
            text.append("|").append(value);
          } else {
            text.append("|").append(std::is_empty_v<Value> ? "absent" : bytes_of(value));
          }
        },
        event.field(field.name));
  }
  return text;
}

// A stream that is written by hand.
class Stream {
 public:
  explicit Stream(std::uint64_t max_bytes = 0)
      : writer_{scratch.directory(), {{key::stream, "s-1"}, {key::id, "1"}}, catalogue_, max_bytes} {}

  template <class E>
  void add(const E& event, std::uint64_t time = 1, std::string_view experiment = {}) {
    auto encoded = core::EncodedEvent::of(catalogue_.add_event(detail::EventType<E>::schema), event);
    encoded.front().time = time;
    encoded.front().experiment = catalogue_.add_experiment(experiment);
    // More threads than there are numbers for, and some events with none.
    const auto thread = static_cast<std::uint32_t>(written.size() * 7 % 400);
    if (thread != 0) encoded.set_thread(catalogue_.threads(), {thread, "thread " + std::to_string(thread)});
    block_.insert(block_.end(), encoded.records().begin(), encoded.records().end());
    written.push_back(spell_out(core::EventAccess::view(encoded.front(), catalogue_)));
  }

  void add_mixed(std::mt19937_64& random, std::size_t longest_text) {
    const auto name = [&](const char* stem) { return stem + std::to_string(random() % 5); };
    const auto maybe = [&]<class Field>(Field field) { return random() % 4 != 0 ? field : Field{}; };
    std::string text(random() % longest_text, '\0');
    std::ranges::generate(text, [&] { return static_cast<char>(random()); });
    const std::string rank = name("");
    const std::array labels{detail::LabelText{"rank", rank}};
    add(Mixed{maybe(Flag{random() % 2 == 0}), maybe(Text{text}),
              maybe(detail::Codec<Label>::from_id(catalogue_.add_label(name("label")))),
              maybe(Real{std::bit_cast<double>(random())}),
              detail::Codec<Series>::from_id(catalogue_.add_series(name("series"), labels)),
              maybe(Duration{std::chrono::nanoseconds{random() >> 1U}}),
              maybe(Int{static_cast<std::int64_t>(random())}),
              maybe(detail::Codec<Tags>::from_id(catalogue_.add_tags(labels)))},
        random() % number_limit, name("experiment"));
  }

  void end_block() {
    writer_.write(block_);
    block_.clear();
  }

  void end() { writer_.end({{key::end, config::ended_closed}}); }

  // The application's events.
  std::pair<std::vector<std::string>, StreamAccount> read() const {
    std::vector<std::string> events;
    const auto streams = scratch.read([&](const Event& event) {
      if (!event.as<Gap>()) events.push_back(spell_out(event));
    });
    return {events, streams.at(0).account};
  }

  fs::path file() const { return test::files_in(scratch.directory()).at(0); }

  test::Scratch scratch;
  std::vector<std::string> written;

 private:
  core::Catalogue catalogue_;
  StreamWriter writer_;
  std::vector<Record> block_;
};

TEST(Format, TransposingEqualsItsDefinition) {
  EXPECT_TRUE(rc::check([](std::uint64_t seed) {
    std::mt19937_64 random{seed};
    const std::size_t rows = random() % 100;
    const std::size_t columns = random() % 100;
    std::string from(rows * columns, '\0');
    std::ranges::generate(from, [&] { return static_cast<char>(random()); });
    std::string expected;
    for (std::size_t i = 0; i != from.size(); ++i) expected += from[i % rows * columns + i / rows];
    std::string to(from.size(), '\0');
    simd::transpose(from.data(), rows, columns, to.data());
    RC_ASSERT(to == expected);
  }));
}

TEST(Format, AnyEventsReadBackBitForBit) {
  EXPECT_TRUE(rc::check([](std::uint64_t seed) {
    std::mt19937_64 random{seed};
    Stream stream;
    for (std::uint64_t events = random() % 40; events != 0; --events) {
      stream.add_mixed(random, 1500);
      if (random() % 10 == 0) stream.end_block();
    }
    stream.end_block();
    stream.end();
    const auto [events, account] = stream.read();
    RC_ASSERT(events == stream.written);
    RC_ASSERT(account.notes.empty());
  }));
}

class Damage : public testing::Test {
 protected:
  static constexpr std::size_t blocks = 3;
  static constexpr std::size_t block_events = 2;

  void SetUp() override {
    std::mt19937_64 random{1};
    for (std::size_t block = 0; block != blocks; ++block) {
      for (std::size_t event = 0; event != block_events; ++event) stream_.add_mixed(random, 60);
      stream_.end_block();
      block_ends_.push_back(fs::file_size(stream_.file()));
    }
    stream_.end();
    whole_ = test::contents_of(stream_.file());
  }

  Stream stream_;
  std::vector<std::size_t> block_ends_;
  std::string whole_;
};

TEST_F(Damage, ACutAtAnyLengthKeepsTheBlocksBeforeItAndIsNoticed) {
  const std::size_t first_end_copy = (block_ends_.back() + whole_.size()) / 2;
  for (std::size_t length = 0; length != whole_.size(); ++length) {
    test::write_file(stream_.file(), whole_.substr(0, length));
    const auto [events, account] = stream_.read();
    std::vector<std::string> expected = stream_.written;
    expected.resize(block_events * static_cast<std::size_t>(std::ranges::count_if(
                                       block_ends_, [&](std::size_t end) { return end <= length; })));
    ASSERT_EQ(events, expected) << length;
    // Between the two copies of the last block nothing is lost, and nothing shows.
    ASSERT_EQ(account.notes.empty(), length == first_end_copy) << length;
  }
}

TEST_F(Damage, AnyOneChangedByteCostsOneBlockAtMostAndIsReported) {
  std::mt19937_64 random{1};
  std::size_t costly = 0;
  for (std::size_t at = 0; at != whole_.size(); ++at) {
    std::string changed = whole_;
    changed[at] = static_cast<char>(changed[at] ^ static_cast<char>(1 + random() % 255));
    test::write_file(stream_.file(), changed);
    if (at >= offsetof(Preamble, version) && at < sizeof(Preamble) && changed[at] != 0) {
      ASSERT_THROW(stream_.read(), FormatError) << at;
      continue;
    }
    const auto [events, account] = stream_.read();
    std::vector<std::string> expected = stream_.written;
    if (events != expected) {
      const auto lost =
          expected.begin() + static_cast<std::ptrdiff_t>(block_events) *
                                 (std::ranges::upper_bound(block_ends_, at) - block_ends_.begin());
      ASSERT_NE(lost, expected.end()) << at;
      expected.erase(lost, lost + block_events);
      ++costly;
    }
    ASSERT_EQ(events, expected) << at;
    ASSERT_EQ(account.all_lost(), stream_.written.size() - events.size()) << at;
    ASSERT_THAT(account.notes, testing::Contains(HasSubstr("was skipped"))) << at;
    ASSERT_EQ(account.ending, Ending::closed) << at;
  }
  EXPECT_GT(costly, blocks * sizeof(BlockHeader));
}

TEST_F(Damage, ANewerFormatIsRefusedByName) {
  whole_[offsetof(Preamble, version)] = format_version + 1;
  test::write_file(stream_.file(), whole_);
  EXPECT_THAT([&] { stream_.read(); }, testing::ThrowsMessage<FormatError>(
                                           HasSubstr("format version 3, and this ringtap reads up to")));
}

TEST_F(Damage, KindsOfBlockAndOfEntryThatALaterReleaseAddsArePassedOver) {
  std::string added;
  BlockEncoder encoder;
  encoder.add({.kind = BlockKind{9}, .events_before = block_events}, "anything", added);
  encoder.add({.kind = BlockKind::entries, .events_before = block_events},
              std::string_view{"\x63\x02\0\0\0ab", 7}, added);
  test::write_file(stream_.file(), whole_.insert(block_ends_.front(), added));
  const auto [events, account] = stream_.read();
  EXPECT_EQ(events, stream_.written);
  EXPECT_THAT(account.notes, testing::IsEmpty());
}

TEST(Format, PastTheCapTheOldestSegmentsGoAndEachOneOpensAlone) {
  constexpr std::uint64_t cap = 16'000;
  constexpr std::int64_t events = 3000;
  Stream stream{cap};
  for (std::int64_t number = 0; number != events; ++number) {
    stream.add(Numbered{0, number}, 1, "named in every segment");
    if (number % 10 != 9) continue;
    stream.end_block();
    std::uint64_t bytes = 0;
    for (const fs::path& file : test::files_in(stream.scratch.directory())) bytes += fs::file_size(file);
    ASSERT_LE(bytes, cap);
  }
  stream.end();

  const test::ReadStream all = stream.scratch.read().at(0);
  auto next = static_cast<std::int64_t>(all.lost(Loss::deleted));
  EXPECT_GT(next, 0);
  EXPECT_EQ(all.sources.at(0), (Runs{{next, events}}));
  EXPECT_THAT(all.account.notes, ElementsAre(HasSubstr("size cap")));

  for (const fs::path& file : test::files_in(stream.scratch.directory())) {
    const test::Scratch alone;
    fs::create_directory(alone.directory());
    fs::copy(file, alone.directory() / "renamed.ringtap");
    alone.read([&](const Event& event) {
      if (event.as<Gap>()) return;
      EXPECT_EQ(spell_out(event), stream.written.at(static_cast<std::size_t>(next++)));
    });
  }
  EXPECT_EQ(next, events);
}

TEST(Format, AReaderWhoseSegmentsAreDeletedSaysSo) {
  Stream stream;
  for (const int number : {0, 1}) {
    stream.add(Numbered{0, number});
    stream.end_block();
  }
  const auto streams = stream.scratch.read([&](const Event&) { fs::remove(stream.file()); });
  EXPECT_THAT(streams.at(0).account.notes, ElementsAre(HasSubstr("deleted while they were read")));
}

// ringtap.anomaly, as if an earlier release had given it only its first four fields.
struct EarlierAnomaly {
  Text series{};
  Text kind{};
  Text severity{};
  Int step{};

  static constexpr auto schema() {
    return describe("ringtap.anomaly", field::attribute<&EarlierAnomaly::series>("series"),
                    field::attribute<&EarlierAnomaly::kind>("kind"),
                    field::attribute<&EarlierAnomaly::severity>("severity"),
                    field::step<&EarlierAnomaly::step>());
  }
};

TEST(Format, ABuiltInEventThatHasGainedFieldsReadsAsTodays) {
  Stream stream;
  stream.add(EarlierAnomaly{"loss", "spike", "critical", 7});
  stream.add(EarlierAnomaly{"loss", "spike", "critical", 7});
  stream.end_block();
  std::vector<std::string> read;
  stream.scratch.read([&](const Event& event) {
    const self::AnomalyRaised anomaly = event.as<self::AnomalyRaised>().value();
    EXPECT_EQ(anomaly.step.value(), 7);
    EXPECT_EQ(event.thread().name, read.empty() ? "" : "thread 7");
    EXPECT_FALSE(anomaly.value.has_value() || anomaly.message.has_value());
    for (const Text& text : {anomaly.series, anomaly.kind, anomaly.severity}) read.emplace_back(text.value());
  });
  EXPECT_THAT(read, ElementsAre("loss", "spike", "critical", "loss", "spike", "critical"));
}

}  // namespace
}  // namespace ringtap::recording
