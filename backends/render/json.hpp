// What all writers of JSON share.
#pragma once

#include <nlohmann/json.hpp>

#include <ringtap/anomaly.hpp>

namespace ringtap::render {

// It writes NaN and infinity as null, which is what the format asks for.
using Json = nlohmann::ordered_json;

// A visitor of a variant, made of lambdas.
template <class... Visitors>
struct Overloaded : Visitors... {
  using Visitors::operator()...;
};
template <class... Visitors>
Overloaded(Visitors...) -> Overloaded<Visitors...>;

template <class T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json(nullptr);
}

Json json_of(const Anomaly& anomaly);

// On one line. Invalid UTF-8 becomes U+FFFD.
std::string text_of(const Json& json);

}  // namespace ringtap::render
