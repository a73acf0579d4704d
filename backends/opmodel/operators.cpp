// The names, the work and the axes of each known operator.
#include "opmodel/call.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/text.hpp"

namespace ringtap::opmodel {
namespace {

using op::Shape;
using Inputs = std::span<const Shape>;

// The names that frameworks give operators.
using Names = std::pair<std::string_view, std::string_view>;  // one of theirs, and ours

constexpr auto aliases = std::to_array<Names>({
    {"mm", "matmul"},
    {"bmm", "matmul"},
    {"gemm", "matmul"},
    {"conv", "convolution"},
    {"conv1d", "convolution"},
    {"conv2d", "convolution"},
    {"conv3d", "convolution"},
    {"conv_transpose1d", "conv_transpose"},
    {"conv_transpose2d", "conv_transpose"},
    {"conv_transpose3d", "conv_transpose"},
    {"causal_attention", "attention"},
    {"flash_attention", "attention"},
    {"sdpa", "full_attention"},
    {"scaled_dot_product_attention", "full_attention"},
    {"native_layer_norm", "layer_norm"},
    {"native_group_norm", "group_norm"},
    {"native_batch_norm", "batch_norm"},
    {"_native_batch_norm_legit", "batch_norm"},
    {"cudnn_batch_norm", "batch_norm"},
    {"native_dropout", "dropout"},
    {"_softmax", "softmax"},
    {"_log_softmax", "log_softmax"},
    {"allreduce", "all_reduce"},
    {"allgather", "all_gather"},
    {"all_gather_into_tensor", "all_gather"},
    {"reducescatter", "reduce_scatter"},
    {"reduce_scatter_tensor", "reduce_scatter"},
    {"alltoall", "all_to_all"},
    {"all_to_all_single", "all_to_all"},
});

// They only describe memory anew, or set it aside; also in place, with an underscore at the end.
// clang-format off
constexpr auto views = std::to_array<std::string_view>({
    "_reshape_alias", "_unsafe_view", "alias", "as_strided", "chunk", "detach", "diagonal", "empty",
    "empty_like", "empty_strided", "expand", "expand_as", "flatten", "lift_fresh", "movedim", "narrow",
    "new_empty", "new_empty_strided", "permute", "reshape", "select", "slice", "split",
    "split_with_sizes", "squeeze", "t", "transpose", "unbind", "unflatten", "unfold", "unsafe_split",
    "unsqueeze", "view", "view_as", "view_as_complex", "view_as_real"});
// clang-format on

// As in a ring, with each rank's own input given.
constexpr auto collectives = std::to_array<std::pair<std::string_view, double (*)(double)>>({
    {"all_reduce", [](double ranks) { return 2 * (ranks - 1) / ranks; }},
    {"all_gather", [](double ranks) { return ranks - 1; }},
    {"reduce_scatter", [](double ranks) { return (ranks - 1) / ranks; }},
    {"all_to_all", [](double ranks) { return (ranks - 1) / ranks; }},
    {"broadcast", [](double) { return 1.0; }},
    {"reduce", [](double) { return 1.0; }},
    {"send", [](double) { return 1.0; }},
    {"recv", [](double) { return 1.0; }},
});

// What a model fixes comes first, and what a batch changes last. FlashAttention's blocks have 128 tokens;
// a matmul's tiles vary, and 32 rows is about their least.
constexpr std::array matmul_axes{Axis{"K", 1, true}, Axis{"N", 1, true}, Axis{"M", 32, true}};
constexpr std::array batched_axes{Axis{"K", 1, true}, Axis{"N", 1, true}, Axis{"M", 32, true}, Axis{"batch"}};
constexpr std::array attention_axes{Axis{"head size"}, Axis{"batch x heads"}, Axis{"queries", 128},
                                    Axis{"keys", 128}};
constexpr std::array convolution_axes{Axis{"input channels"}, Axis{"output channels"}, Axis{"pixels"},
                                      Axis{"batch"}};
constexpr std::array size_axes{Axis{"elements moved"}};

double elements(std::span<const std::int64_t> sizes) {
  return std::accumulate(sizes.begin(), sizes.end(), 1.0, [](double product, std::int64_t size) {
    return product * static_cast<double>(size);
  });
}

double elements(Inputs inputs) {
  return std::accumulate(inputs.begin(), inputs.end(), 0.0,
                         [](double sum, const Shape& shape) { return sum + elements(shape); });
}

double from_end(const Shape& shape, std::size_t place) {
  return static_cast<double>(shape[shape.size() - place]);
}

std::span<const std::int64_t> without_last(const Shape& shape, std::size_t count) {
  return std::span{shape}.first(shape.size() - std::min(count, shape.size()));
}

// In these functions `bytes` counts elements.

// It reads its inputs, and writes as much as the largest. Which of them are broadcast is its form.
Work by_size(Inputs inputs) {
  const Shape& largest =
      *std::ranges::max_element(inputs, {}, [](const Shape& shape) { return elements(shape); });
  Work work{.bytes = elements(inputs) + elements(largest)};
  work.place = {{}, size_axes, {work.bytes}};
  for (const Shape& shape : inputs) work.place.form += shape == largest ? 'f' : 'b';
  return work;
}

Work misfit(Inputs inputs, const char* rule) {
  Work work = by_size(inputs);
  work.misfit = rule;
  return work;
}

Work product(Kind kind, Inputs inputs, double m, double k, double n, std::optional<double> batch = {}) {
  const double outputs = batch.value_or(1) * m * n;
  return {
      kind, 2 * outputs * k, elements(inputs) + outputs,
      batch ? Place{"batched", batched_axes, {k, n, m, *batch}} : Place{unbatched, matmul_axes, {k, n, m}}};
}

// As torch.matmul: against a matrix, all leading sizes are rows; otherwise they are broadcast.
Work matmul(Inputs inputs, std::size_t first = 0) {
  const Shape& a = inputs[first];
  const Shape& b = inputs[first + 1];
  const double k = from_end(a, 1);
  if (k != from_end(b, std::min<std::size_t>(2, b.size())))
    return misfit(inputs, "the inner sizes differ: write MxK;KxN");
  const double n = b.size() > 1 ? from_end(b, 1) : 1;
  if (b.size() <= 2) return product(Kind::matmul, inputs, elements(a) / k, k, n);
  double batch = 1;
  for (std::size_t place = 3; place <= std::max(a.size(), b.size()); ++place) {
    const double left = place <= a.size() ? from_end(a, place) : 1;
    const double right = place <= b.size() ? from_end(b, place) : 1;
    if (left != right && std::min(left, right) != 1) return misfit(inputs, "the batch sizes differ");
    batch *= std::max(left, right);
  }
  return product(Kind::matmul, inputs, a.size() > 1 ? from_end(a, 2) : 1, k, n, batch);
}

Work with_bias(Work work) {
  if (work.kind != Kind::matmul) return work;
  work.kind = Kind::linear;
  work.flops += work.flops / 2 / work.place.point[0];
  return work;
}

// The weight is NxK, as PyTorch keeps it, or KxN.
Work linear(Inputs inputs) {
  const Shape& weight = inputs[1];
  const double k = from_end(inputs[0], 1);
  if (weight.size() != 2 || (from_end(weight, 1) != k && from_end(weight, 2) != k))
    return misfit(inputs, "the weight does not fit the input: write MxK;NxK;N");
  return with_bias(product(Kind::matmul, inputs, elements(inputs[0]) / k, k, elements(weight) / k));
}

// Query, key and value. A causal mask, which is over a square, saves half.
Work attention(Inputs inputs, bool is_causal, bool is_backward) {
  const Shape& query = inputs[0];
  const Shape& key = inputs[1];
  const Shape& value = inputs[2];
  if (std::min({query.size(), key.size(), value.size()}) < 2 || query.back() != key.back() ||
      from_end(key, 2) != from_end(value, 2))
    return misfit(inputs, "write the query, the key and the value as BxHxSxD each");
  const double heads = elements(without_last(query, 2));
  const double queries = from_end(query, 2);
  const double keys = from_end(key, 2);
  const double pairs = heads * queries * keys / (is_causal && queries == keys ? 2 : 1);
  const double sharing = heads / elements(without_last(key, 2));
  // The backward pass has five products for the forward's two.
  return {Kind::attention,
          2 * pairs * (from_end(query, 1) + from_end(value, 1)) * (is_backward ? 2.5 : 1),
          (elements(inputs) + heads * queries * from_end(value, 1)) * (is_backward ? 2 : 1),
          {std::to_string(std::lround(sharing)) +
               (query.back() == value.back() ? "" : '/' + std::to_string(value.back())),
           attention_axes,
           {from_end(query, 1), heads, queries, keys}}};
}

// Input and weight, then the bias and the output if they are given. With no output there is no stride.
Work convolution(Inputs inputs, bool is_transposed, double passes) {
  const Shape& input = inputs[0];
  const Shape& weight = inputs[1];
  if (input.size() < 3 || input.size() != weight.size() || input[1] % weight[is_transposed ? 0 : 1] != 0)
    return misfit(inputs, "the weight does not fit the input: write NxCxHxW;OxCxKxK");
  const bool has_output = inputs.size() > 2 && inputs.back().size() == input.size();
  const auto batch = static_cast<double>(input[0]);
  const double pixels = elements(std::span{input}.subspan(2));
  const double output_pixels = has_output ? elements(std::span{inputs.back()}.subspan(2)) : pixels;
  const auto channels = static_cast<double>(has_output ? inputs.back()[1] : weight[is_transposed ? 1 : 0]);
  std::string form = std::to_string(input[1] / weight[1]) + '/' +  // its groups and its stride
                     std::to_string(std::lround(std::log2(pixels / output_pixels)));
  for (const std::int64_t size : std::span{weight}.subspan(2)) form += 'x' + std::to_string(size);
  return {Kind::convolution,
          passes * 2 * batch * (is_transposed ? pixels : output_pixels) * elements(weight),
          passes * (elements(inputs) + (has_output ? 0 : batch * channels * output_pixels)),
          {std::move(form), convolution_axes, {static_cast<double>(input[1]), channels, pixels, batch}}};
}

// It reads only the rows that it is asked for.
Work embedding(Inputs inputs) {
  const double moved = elements(inputs[1]) * (2 * elements(std::span{inputs[0]}.subspan(1)) + 1);
  return {.bytes = moved, .place = {{}, size_axes, {moved}}};
}

struct Known {
  std::string_view name;
  std::size_t least_inputs;
  std::size_t most_inputs;
  const char* inputs;
  Work (*work)(Inputs);
};

constexpr const char* attention_inputs = "it takes a query, a key, a value and perhaps a mask";
constexpr const char* convolution_inputs = "it takes an input, a weight, and perhaps a bias and the output";
constexpr auto known = std::to_array<Known>({
    {"matmul", 2, 2, "it takes two inputs: MxK;KxN", [](Inputs in) { return matmul(in); }},
    {"linear", 2, 3, "it takes an input, a weight and a bias: MxK;NxK;N", linear},
    {"addmm", 3, 3, "it takes three inputs: N;MxK;KxN", [](Inputs in) { return with_bias(matmul(in, 1)); }},
    {"baddbmm", 3, 3, "it takes three inputs: N;BxMxK;BxKxN",
     [](Inputs in) { return with_bias(matmul(in, 1)); }},
    {"attention", 3, 4, attention_inputs, [](Inputs in) { return attention(in, true, false); }},
    {"attention_backward", 3, 4, attention_inputs, [](Inputs in) { return attention(in, true, true); }},
    {"full_attention", 3, 4, attention_inputs, [](Inputs in) { return attention(in, false, false); }},
    {"full_attention_backward", 3, 4, attention_inputs, [](Inputs in) { return attention(in, false, true); }},
    {"convolution", 2, 4, convolution_inputs, [](Inputs in) { return convolution(in, false, 1); }},
    {"convolution_backward", 2, 4, convolution_inputs, [](Inputs in) { return convolution(in, false, 2); }},
    {"conv_transpose", 2, 4, convolution_inputs, [](Inputs in) { return convolution(in, true, 1); }},
    {"conv_transpose_backward", 2, 4, convolution_inputs, [](Inputs in) { return convolution(in, true, 2); }},
    {"embedding", 2, 2, "it takes the table and the indices: VxD;BxS", embedding},
    {"index_select", 2, 2, "it takes the source and the indices: VxD;N", embedding},
});

Work in_elements(std::string_view op, Inputs inputs) {
  if (const auto* found = std::ranges::find(known, op, &Known::name); found != known.end()) {
    const bool has_inputs = inputs.size() >= found->least_inputs && inputs.size() <= found->most_inputs;
    return has_inputs ? found->work(inputs) : misfit(inputs, found->inputs);
  }
  Work work = by_size(inputs);
  if (std::ranges::count(views, op.substr(0, op.find_last_not_of('_') + 1)) != 0)
    return {.kind = Kind::view, .place = std::move(work.place)};
  for (const auto& [name, sent] : collectives) {
    if (name == op) return {Kind::collective, 0, elements(inputs), std::move(work.place), {}, sent};
  }
  return work;
}

}  // namespace

std::string canonical_name(std::string_view op) {
  std::string lower = core::lower_case(core::trim(op));
  std::ranges::replace(lower, ' ', '_');
  std::string_view name = lower;
  if (name.starts_with('\'')) name.remove_prefix(1);  // which keeps it text in a spreadsheet
  for (const std::string_view space :
       {"aten::", "aten.", "torch.ops.aten.", "torch.nn.functional.", "torch."}) {
    if (!name.starts_with(space)) continue;
    name.remove_prefix(space.size());
    name = name.substr(0, name.find('.'));
  }
  const auto* alias = std::ranges::find(aliases, name, &Names::first);
  return std::string{alias != aliases.end() ? alias->second : name};
}

Work work_of(std::string_view op, Inputs inputs, double bytes_per_element) {
  Work work = in_elements(op, inputs);
  work.bytes *= bytes_per_element;
  return work;
}

}  // namespace ringtap::opmodel
