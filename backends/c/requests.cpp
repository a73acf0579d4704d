// Requests: an inference::Span in the caller's memory.
#include <array>
#include <chrono>
#include <cmath>

#include <ringtap/emit.hpp>

#include "c/errors.hpp"
#include "c/handle.hpp"
#include "c/name_cache.hpp"

namespace ringtap::c {
namespace {

using RequestHandle = Handle<ringtap_request, inference::Span>;

constinit NameCache model_names{detail::intern_label, detail::label_text};

Label label_of(std::string_view model) {
  if (model.empty()) return {};
  const detail::NameId known = model_names.find(model);
  return detail::Codec<Label>::from_id(known != 0 ? known : model_names.add(model));
}

// Throws std::invalid_argument for a bad set.
Tags tags_of(const ringtap_pair* tags, std::size_t count) {
  if (count == 0) return {};
  if (tags == nullptr) throw std::invalid_argument{"ringtap: the tags are null, but their count is not 0"};
  if (count > detail::max_tags) throw std::invalid_argument{"ringtap: a request can have 8 tags"};
  std::array<detail::LabelText, detail::max_tags> texts;
  for (std::size_t i = 0; i != count; ++i) {
    if (tags[i].key == nullptr || tags[i].value == nullptr)
      throw std::invalid_argument{"ringtap: a tag's key or value is null"};
    texts[i] = {tags[i].key, tags[i].value};
  }
  return detail::Codec<Tags>::from_id(detail::intern_tags(texts.data(), count));
}

}  // namespace
}  // namespace ringtap::c

using namespace ringtap;
using namespace ringtap::c;

int ringtap_request_begin(ringtap_request* request, const char* model, const char* id,
                          const ringtap_pair* tags, std::size_t tag_count) {
  if (request == nullptr) return refuse("ringtap: the request is null");
  RequestHandle::clear(*request);
  if (model == nullptr || id == nullptr) return refuse("ringtap: the model or the id is null; \"\" is none");
  const std::string_view model_name{model};
  if (model_name.size() > detail::max_name_bytes) return refuse("ringtap: a model has up to 1,024 bytes");
  if (detail::is_busy()) {  // a signal handler has interrupted ringtap, which may hold its lock
    detail::count_stray_drop();
    return RINGTAP_OK;
  }
  return guarded([&] {
    RequestHandle::begin(*request, inference::Start{.model = label_of(model_name),
                                                    .request_id = *id != '\0' ? id : nullptr,
                                                    .tags = tags_of(tags, tag_count)});
    return RINGTAP_OK;
  });
}

int ringtap_request_set_input_tokens(ringtap_request* request, std::int64_t count) {
  if (count < 0) return refuse("ringtap: the count of input tokens is negative");
  return RequestHandle::use(request, [count](inference::Span& span) { span->input_tokens = count; });
}

int ringtap_request_set_queue_time(ringtap_request* request, double seconds) {
  if (!std::isfinite(seconds) || seconds < 0)
    return refuse("ringtap: the queue time is negative or not finite");
  return RequestHandle::use(request, [seconds](inference::Span& span) {
    span->queue_time = std::chrono::duration<double>{seconds};
  });
}

int ringtap_request_first_token(ringtap_request* request) {
  return RequestHandle::use(request, [](inference::Span& span) { span.first_token(); });
}

int ringtap_request_add_tokens(ringtap_request* request, std::int64_t count) {
  if (count < 0) return refuse("ringtap: the count of tokens is negative");
  return RequestHandle::use(request, [count](inference::Span& span) { span.add_tokens(count); });
}

int ringtap_request_end(ringtap_request* request) {
  return RequestHandle::end(request, [](inference::Span& span) { span.stop(); });
}

int ringtap_request_fail(ringtap_request* request, const char* reason) {
  if (reason == nullptr) return refuse("ringtap: the reason is null");
  return RequestHandle::end(request, [reason](inference::Span& span) { span.fail(reason); });
}

int ringtap_request_cancel(ringtap_request* request) {
  return RequestHandle::end(request, [](inference::Span& span) { span.cancel(); });
}
