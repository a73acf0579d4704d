// Reading a call's dtype and shapes.
#include "opmodel/call.hpp"

#include <algorithm>
#include <charconv>
#include <stdexcept>

#include <xxhash.h>
#include <boost/algorithm/string/replace.hpp>

#include "core/text.hpp"

namespace ringtap::opmodel {
namespace {

constexpr std::size_t max_text_bytes = 1024;  // as much as an event carries
constexpr double max_elements = 1e18;         // of one input: products of sizes then fit an int64_t

constexpr auto dtypes = std::to_array<Dtype>({
    {"fp64", 8},
    {"fp32", 4},
    {"tf32", 4},
    {"fp16", 2},
    {"bf16", 2},
    {"fp8", 1},
    {"fp4", 0.5},
    {"int64", 8},
    {"int32", 4},
    {"int16", 2},
    {"int8", 1},
    {"int4", 0.5},
    {"bool", 1},
    {"complex32", 4},
    {"complex64", 8},
    {"complex128", 16},
});

// A spelling's start, and what stands for it. Signs and kinds of fp8 make no difference to speed.
constexpr auto dtype_prefixes = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"bfloat", "bf"},
    {"float", "fp"},
    {"f", "fp"},
    {"uint", "int"},
    {"qint", "int"},
    {"quint", "int"},
    {"i", "int"},
    {"u", "int"},
    {"half", "fp16"},
    {"float", "fp32"},
    {"double", "fp64"},
    {"long", "int64"},
    {"int", "int32"},
    {"e4m3", "fp8"},
    {"e5m2", "fp8"},
    {"", ""},
});

[[noreturn]] void refuse_shapes(std::string_view text, const char* cause) {
  throw std::invalid_argument{"the shapes " + core::quote(text) + ' ' + cause};
}

// "[[2, 3], [3, 4]]" and "(2, 3); (3, 4)" become "2x3;3x4". Outside brackets a comma could mean too much.
std::string without_brackets(std::string_view text) {
  std::string plain;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const std::size_t end = text.find_first_of("[(])", at + 1);
    if (text[at] != '[' && text[at] != '(') {
      if (std::string_view{"]),; "}.find(text[at]) == std::string_view::npos) return {};
    } else if (end == std::string_view::npos) {
      return {};
    } else if (text[end] == ']' || text[end] == ')') {
      std::string sizes{core::trim(text.substr(at + 1, end - at - 1))};
      if (sizes.ends_with(',')) sizes.pop_back();
      std::ranges::replace(sizes, ',', 'x');
      plain += sizes + ';';  // PyTorch's profiler has [] for an argument that is no tensor
      at = end;
    }
  }
  return plain;
}

std::vector<op::Shape> parse_shapes(std::string_view text) {
  constexpr const char* how = "cannot be read: write sizes over 0, as in 128x4096;4096x1024";
  if (text.size() > max_text_bytes) refuse_shapes(text, "are longer than the limit of 1,024 bytes");
  std::string plain = core::lower_case(core::trim(text));
  boost::replace_all(plain, "×", "x");
  std::ranges::replace(plain, '*', 'x');
  std::ranges::replace(plain, '|', ';');
  if (plain.starts_with('[') || plain.starts_with('(')) plain = without_brackets(plain);

  std::vector<op::Shape> inputs;
  for (const std::string& input : core::split_list(plain, ';')) {
    op::Shape& shape = inputs.emplace_back();
    double elements = 1;
    for (std::size_t at = 0; at <= input.size();) {
      const std::size_t end = std::min(input.find('x', at), input.size());
      const std::string_view digits = core::trim(std::string_view{input}.substr(at, end - at));
      const auto [stop, error] = std::from_chars(digits.begin(), digits.end(), shape.emplace_back());
      if (error != std::errc{} || stop != digits.end() || shape.back() <= 0) refuse_shapes(text, how);
      elements *= static_cast<double>(shape.back());
      at = end + 1;
    }
    if (elements > max_elements) refuse_shapes(text, "have more elements than the limit of 1e18");
  }
  if (inputs.empty()) refuse_shapes(text, how);
  return inputs;
}

std::string spell(const std::vector<op::Shape>& inputs) {
  std::string text;
  for (const op::Shape& shape : inputs) {
    for (const std::int64_t size : shape) text.append(std::to_string(size)) += 'x';
    text.back() = ';';
  }
  text.pop_back();
  return text;
}

// NOLINTNEXTLINE(misc-no-recursion): a kernel has none of its own
std::vector<op::Call> kernels_of(const Facts& linear) {
  const Place& place = linear.work.place;
  const auto size = [&](std::size_t axis) {
    return std::to_string(static_cast<std::int64_t>(std::min(place.point[axis], 2 * max_elements)));
  };
  const std::string batch = place.axes.size() == max_axes ? size(3) + 'x' : "";
  const std::string k = size(0);
  const std::string n = size(1);
  const std::string output = batch + size(2) + 'x' + n;
  return {{"matmul", linear.dtype, batch + size(2) + 'x' + k + ';' + batch + k + 'x' + n},
          {"add", linear.dtype, output + ';' + n},
          {"add", linear.dtype, output + ';' + output}};
}

}  // namespace

Dtype parse_dtype(std::string_view text) {
  const std::string lower = core::lower_case(core::trim(text));
  std::string_view name = lower;
  name = name.substr(name.find_last_of(".:") + 1);  // torch.float8_e4m3fn
  name = name.substr(0, name.find('_'));
  for (const auto& [prefix, meaning] : dtype_prefixes) {
    if (!name.starts_with(prefix)) continue;
    const auto* found =
        std::ranges::find(dtypes, std::string{meaning}.append(name.substr(prefix.size())), &Dtype::name);
    if (found != dtypes.end()) return *found;
  }
  std::string message = core::quote(text) + " is no dtype; use one of ";
  for (const Dtype& dtype : dtypes) message.append(dtype.name).append(&dtype != &dtypes.back() ? ", " : "");
  throw std::invalid_argument{message};
}

std::string describe(const op::Call& call) {
  return core::printable(call.op()) + ' ' + call.dtype() + ' ' + call.shapes();
}

}  // namespace ringtap::opmodel

namespace ringtap::inline RINGTAP_ABI::op {

// NOLINTNEXTLINE(misc-no-recursion): see kernels_of()
Call::Call(std::string_view op, std::string_view dtype, std::string_view shapes) {
  using namespace opmodel;
  auto facts = std::make_shared<Facts>();
  facts->op = canonical_name(core::utf8_prefix(op, max_text_bytes));
  if (facts->op.empty()) throw std::invalid_argument{"the operator has no name"};
  const Dtype type = parse_dtype(dtype);
  facts->dtype = type.name;
  facts->inputs = parse_shapes(shapes);
  facts->shapes = spell(facts->inputs);
  facts->work = work_of(facts->op, facts->inputs, type.bytes);
  facts->key = facts->op + ' ' + facts->dtype + ' ' + facts->shapes;
  facts->op_hash = XXH64(facts->op.data(), facts->op.size(), 0);
  facts->shapes_hash = XXH64(facts->shapes.data(), facts->shapes.size(), facts->op_hash);
  if (facts->work.kind == Kind::linear) facts->kernels = kernels_of(*facts);
  facts_ = std::move(facts);
}

const std::string& Call::op() const noexcept { return facts_->op; }
const std::string& Call::dtype() const noexcept { return facts_->dtype; }
const std::string& Call::shapes() const noexcept { return facts_->shapes; }
const std::vector<Shape>& Call::inputs() const noexcept { return facts_->inputs; }
double Call::flops() const noexcept { return facts_->work.flops; }
double Call::bytes() const noexcept { return facts_->work.bytes; }

}  // namespace ringtap::inline RINGTAP_ABI::op
