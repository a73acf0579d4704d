// Tags: equal sets are one, and too many give way by their widest key.
#include <thread>
#include <unordered_map>

#include "render/printers.hpp"
#include "support/support.hpp"

namespace ringtap {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

const Labels& add_tags_to(core::Catalogue& catalogue, std::initializer_list<detail::LabelText> pairs) {
  return catalogue.tags(catalogue.add_tags({pairs.begin(), pairs.size()}));
}

TEST(Tags, EqualSetsAreEqualInAnyOrderAndFromAnyContainer) {
  const std::string tenant = "acme";
  const Tags tags{{"tenant", tenant}, {"worker", "3"}};
  using Pairs = std::vector<std::pair<const char*, std::string_view>>;
  EXPECT_EQ(tags, (Tags{{"worker", "3"}, {"tenant", "acme"}}));
  EXPECT_EQ(tags, (Tags{Pairs{{"worker", "3"}, {"tenant", "acme"}}}));
  EXPECT_EQ(tags, (Tags{std::unordered_map<std::string, std::string>{{"worker", "3"}, {"tenant", "acme"}}}));
  EXPECT_NE(tags, (Tags{{"tenant", "3"}, {"worker", "acme"}}));
  EXPECT_NE(tags, (Tags{{"tenant", tenant}}));
  EXPECT_EQ((Tags{{"tenant", "acme"}}.value_of("tenant")), "acme");
  EXPECT_EQ(tags.value_of("route"), "");
  EXPECT_FALSE(Tags{Labels{}}.has_value());
}

TEST(Tags, ABadSetIsRefusedWithItsCause) {
  Labels nine;
  for (int key = 0; key != 9; ++key) nine[std::to_string(key)] = "x";
  EXPECT_THAT([&] { return Tags{nine}; }, ThrowsMessage<std::invalid_argument>(HasSubstr("8 keys")));
  EXPECT_THAT(([] {
                return Tags{{"", "x"}};
              }),
              ThrowsMessage<std::invalid_argument>(HasSubstr("needs a key")));
  EXPECT_THAT(([] {
                return Tags{{"a", "x"}, {"a", "x"}};
              }),
              ThrowsMessage<std::invalid_argument>(HasSubstr("twice")));
  EXPECT_EQ((Tags{{"long", std::string(999, 'v')}}.value_of("long")), std::string(253, 'v') + "…");
}

TEST(Tags, ReachHandlersAndTheLogAsTextAndMakeNoSeries) {
  Monitor monitor;
  const Capture capture{monitor, {"inference"}};
  const Labels awkward{{"tenant", "{model}\n"}, {"worker", "007"}};
  inference::Span{{.request_id = "[id]\x1b", .tags = Tags{awkward}}}.stop();

  const std::vector<Event> events = capture.events();
  EXPECT_EQ(events.at(0).tags(), awkward);
  EXPECT_EQ(std::get<std::string_view>(events[0].field("tags")), "tenant={model}\n, worker=007");
  EXPECT_EQ(render::log_line(events[0]),
            R"(request [id]\x1b started with {tenant="{model}\x0a", worker="007"})");
  EXPECT_TRUE(events[0].labels().empty() && events.at(1).tags().empty());
}

TEST(Tags, ThreadsThatMakeTheSameSetsAtOnceAgree) {
  std::array<std::vector<Tags>, 4> made;
  std::vector<std::jthread> threads;
  threads.reserve(made.size());
  for (std::vector<Tags>& own : made) {
    threads.emplace_back([&own] {
      for (int i = 0; i != 1000; ++i) own.push_back(Tags{{"shared", std::to_string(i % 100)}});
    });
  }
  threads.clear();
  for (const std::vector<Tags>& own : made) EXPECT_EQ(own, made[0]);
  EXPECT_EQ(made[0].at(242).value_of("shared"), "42");
}

TEST(Tags, AMillionUsersCostNeitherMemoryNorTheWorkersNames) {
  constexpr int users = test::is_sanitized ? 50'000 : 1'000'000;
  core::Catalogue catalogue;
  for (int user = 0; user != users; ++user) {
    const std::string name = std::to_string(user);
    const std::string worker = std::to_string(user % 7);
    const Labels& kept = add_tags_to(catalogue, {{"user", name}, {"worker", worker}});
    if (kept.at("worker") != worker || kept.at("user") != (user < 1024 ? name : "(other)")) FAIL() << user;
  }
  EXPECT_EQ(catalogue.tags_count(), 2 + 1024 + 7);
  EXPECT_EQ(add_tags_to(catalogue, {{"user", "5"}, {"worker", "new"}}),
            (Labels{{"user", "5"}, {"worker", "new"}}));
  EXPECT_EQ(catalogue.label_count(), core::Catalogue{}.label_count());
  EXPECT_THAT(catalogue.take_warnings(), ElementsAre(HasSubstr("user")));
}

TEST(Tags, WhenKeysCombineInTooManyWaysTheWidestGivesWay) {
  core::Catalogue catalogue;
  for (int worker = 0; worker != 40; ++worker) {
    for (int tenant = 0; tenant != 1000; ++tenant) {
      const std::string name = std::to_string(worker);
      ASSERT_EQ(add_tags_to(catalogue, {{"worker", name}, {"tenant", std::to_string(tenant)}}).at("worker"),
                name);
    }
  }
  EXPECT_EQ(add_tags_to(catalogue, {{"worker", "0"}, {"tenant", "9"}}).at("tenant"), "9");
  EXPECT_EQ(add_tags_to(catalogue, {{"worker", "39"}, {"tenant", "9"}}).at("tenant"), "(other)");
  EXPECT_EQ(add_tags_to(catalogue, {{"route", "/late"}}).at("route"), "/late");
  EXPECT_LT(catalogue.tags_count(), 8300);
  EXPECT_THAT(catalogue.take_warnings(), ElementsAre(HasSubstr("tenant")));
}

TEST(Tags, KeysAndSetsAreBoundedToo) {
  core::Catalogue catalogue;
  catalogue.set_limits({.tags = {.keys = 2, .values_per_key = 2, .sets = 8}});
  add_tags_to(catalogue, {{"a", "1"}, {"b", "1"}});
  EXPECT_EQ(add_tags_to(catalogue, {{"c", "1"}, {"a", "1"}, {"d", "1"}}),
            (Labels{{"a", "1"}, {"(other)", "(other)"}}));
  for (int i = 0; i != 500; ++i) {
    add_tags_to(catalogue, {{std::string(1, "abc"[i % 3]), std::to_string(i % 5)}});
    add_tags_to(catalogue, {{"a", std::to_string(i % 7)}, {"b", std::to_string(i % 11)}});
  }
  EXPECT_EQ(catalogue.tags_count(), 2 + 8);
}

}  // namespace
}  // namespace ringtap
