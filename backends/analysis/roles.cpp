#include "analysis/roles.hpp"

#include <algorithm>
#include <array>
#include <limits>

namespace ringtap::analysis {
namespace {

// Lists are of whole words, or of phrases with '_' between their words.
struct Row {
  SeriesRole role;
  std::string_view words;   // the name has one of these,
  std::string_view with{};  // and, if this is set, one of these too
  Certainty certainty = Certainty::named;
};

constexpr std::string_view losses = "loss losses nll xent cross_entropy crossentropy";
constexpr std::string_view evaluations = "val valid validation eval evaluation test dev heldout holdout";
constexpr std::string_view rates = "per_sec per_second per_s speed";

// The first row that fits decides.
constexpr std::array table{
    Row{SeriesRole::counter, "loss_scale lossscale loss_weight loss_coef loss_lambda"},
    Row{SeriesRole::higher_is_worse, "packet_loss packets_loss frame_loss oom ooms skipped nan_iterations"},
    Row{SeriesRole::duration, "loss_time loss_duration"},
    Row{SeriesRole::gradient_norm,
        "grad_norm gradient_norm gradnorm gnorm grad_norms global_norm total_norm"},
    Row{SeriesRole::auxiliary_loss, "loss losses",
        "aux auxiliary reg regularizer regularization penalty gp z balance balancing router commit "
        "commitment vq codebook kl kld kldiv policy pg actor critic value_loss loss_value vf qf surrogate td "
        "ent alpha adv adversarial gan d g disc discrim discriminator gen generator real fake"},
    Row{SeriesRole::auxiliary_loss, "err_d err_g"},
    Row{SeriesRole::validation_loss, losses, evaluations},
    Row{SeriesRole::loss, "cross_entropy"},
    Row{SeriesRole::auxiliary_loss, "entropy_loss loss_entropy"},
    Row{SeriesRole::loss, losses},
    Row{SeriesRole::gauge, "memory mem ram",
        "free available bandwidth clock clocks temperature temp utilization_memory memory_total",
        Certainty::guessed},
    Row{SeriesRole::memory, "memory mem ram rss vram resident heap"},
    Row{SeriesRole::counter,
        "lr learning_rate learningrate momentum weight_decay epsilon eta uptime time_elapsed accumulated "
        "cumulative progress seen remaining consumed vus user_count"},
    Row{SeriesRole::gauge,
        "kl approxkl entropy clipfrac clip_fraction clip_ratio explained_variance advantage advantages adv "
        "zero_std non_score_reward reward_std logits logps rewards_chosen rewards_rejected rewards_margins "
        "param_norm weight_norm",
        {},
        Certainty::erratic},
    Row{SeriesRole::error,
        "perplexity ppl wer cer rmse mse mae mape bpb bpc fid lpips absolute_error squared_error"},
    Row{SeriesRole::error, "error err", "train training val valid validation eval test top"},
    Row{SeriesRole::accuracy,
        "acc accuracy top f1 auc auroc auprc precision recall prec map m_ap iou io_u miou dice jaccard bleu "
        "rouge meteor psnr ssim ndcg mrr exact_match ap r2 matthews matthews_correlation spearmanr pearson"},
    Row{SeriesRole::accuracy, "success", "rollout train eval test episode"},
    Row{SeriesRole::reward, "reward rewards rew eprew eprewmean ep_ret"},
    Row{SeriesRole::reward, "return returns", "episode episodic ep train eval"},
    Row{SeriesRole::reward, "score scores", "critic objective episode"},
    Row{SeriesRole::throughput, "fps sps wps ups throughput mfu tflops tok_s tokens_s samples_s"},
    Row{SeriesRole::throughput, rates,
        "token tokens tok samples steps it iters images frames words examples batches train"},
    Row{SeriesRole::latency, "latency ttft tpot itl delay rtt time_to_first_token"},
    Row{SeriesRole::latency, "duration time elapsed ms us ns",
        "request requests response inference infer query rpc http api queue hedging"},
    Row{SeriesRole::higher_is_worse,
        "error errors failure failures failed timeouts retries dropped drops backlog lag misses"},
    Row{SeriesRole::lower_is_worse,
        "success availability hit_rate hit_ratio gpu_util gpu_utilization utilization_gpu"},
    Row{SeriesRole::gauge, "per_sec per_second per_s qps rps tps", {}, Certainty::guessed},
    Row{SeriesRole::duration, "duration time runtime elapsed dt"},
};

// They say on which data, how often or by what formula a curve is measured, and leave it what it is. The last
// are settings, which tell apart runs that share a table, as in "loss_lr1e-3".
constexpr std::string_view qualifiers =
    "train training tr main total overall final model step steps iter epoch batch avg average mean running "
    "smooth smoothed ema current raw global reduced metrics metric scalars rollout charts ep episode "
    "episodic token per lm mlm language modeling ce mse l1 l2 top bce ctc sft dpo log score sparse root "
    "categorical binary k at rate "
    "lr e bs wd seed run fold trial rank";

// A counter's word comes last, as "step_ms" is a measurement.
constexpr std::string_view counted =
    "epoch epochs step steps iter iters iteration iterations timestep timesteps episode episodes updates "
    "nupdates total index tokens";

template <class Predicate>
bool any_in(std::string_view list, Predicate holds) {
  while (!list.empty()) {
    const std::string_view phrase = list.substr(0, list.find(' '));
    if (holds(phrase)) return true;
    list.remove_prefix(std::min(list.size(), phrase.size() + 1));
  }
  return false;
}

bool has_any(const SeriesName& name, std::string_view list) {
  return any_in(list, [&](std::string_view phrase) { return name.has(phrase); });
}

const Row* find_row(const SeriesName& part, const SeriesName& whole) {
  const auto* row = std::ranges::find_if(table, [&](const Row& each) {
    return has_any(part, each.words) && (each.with.empty() || has_any(whole, each.with));
  });
  return row != table.end() ? row : nullptr;
}

bool is_curve(const Row* row) noexcept {
  return row != nullptr && row->role >= SeriesRole::loss && row->role <= SeriesRole::reward;
}

bool is_counter(const SeriesName& leaf, const Row* row) {
  if (row != nullptr) return row->role == SeriesRole::duration && leaf.starts_with("total");
  return !leaf.has("per") && (leaf.starts_with("total") ||
                              any_in(counted, [&](std::string_view word) { return leaf.ends_with(word); }));
}

// Whether a curve's name has no word that could make it a part of something, or something else.
bool is_plain(const SeriesName& name, const SeriesName& leaf, const Row& row) {
  if (has_any(name, evaluations) && has_any(leaf, "step batch")) return false;  // of one batch in many
  const SeriesName known{std::string{qualifiers}
                             .append(" ")
                             .append(evaluations)
                             .append(" ")
                             .append(row.words)
                             .append(row.role == SeriesRole::loss ? " loss" : "")};
  return std::ranges::all_of(leaf.words(), [&](std::string_view word) { return known.has(word); });
}

}  // namespace

// The last part of a path says most: "loss/approxkl" is no loss, and "time/fps" no duration.
RoleChoice guess_role(const SeriesName& name, std::string_view unit) {
  if (any_in("timing timings timer timers", [&](std::string_view word) { return name.starts_with(word); }))
    return {SeriesRole::duration, Certainty::named};  // of the phase that the rest names
  const SeriesName leaf = name.leaf();
  const Row* const of_leaf = find_row(leaf, name);
  const Row* const row = of_leaf != nullptr ? of_leaf : find_row(name, name);
  const SeriesRole role = row != nullptr ? row->role : SeriesRole::gauge;
  if (is_counter(leaf, of_leaf) && !is_curve(row) && (of_leaf != nullptr || !name.seconds_per_unit(unit)))
    return {SeriesRole::counter, Certainty::named};
  if (name.seconds_per_unit(unit) && role != SeriesRole::counter)
    return {role == SeriesRole::latency ? role : SeriesRole::duration, Certainty::named};
  if (name.is("norm")) return {SeriesRole::gradient_norm, Certainty::named};
  if (row == nullptr) return {role, Certainty::guessed};
  const bool is_doubtful = is_curve(row) && role != SeriesRole::auxiliary_loss && !is_plain(name, leaf, *row);
  return {role, is_doubtful ? Certainty::guessed : row->certainty};
}

bool is_whole_step(const SeriesName& name) {
  const SeriesName leaf = name.leaf();
  return leaf.is("time") || leaf.is("dt") || has_any(leaf, "step batch iter iteration");
}

bool is_load(const SeriesName& name) {
  return has_any(
      name,
      "queue queued backlog waiting pending running active in_flight inflight concurrency connections batch "
      "requests qps rps tps usage util utilization cpu threads power temperature");
}

bool is_collective(const SeriesName& name) {
  return has_any(
      name,
      "all_reduce allreduce all_gather allgather all_to_all alltoall reduce_scatter broadcast barrier "
      "collective nccl");
}

bool may_wait_for_ranks(const SeriesName& name) { return is_collective(name) || name.has("backward"); }

std::optional<double> best_of(SeriesRole role, Range range) noexcept {
  switch (role) {
    case SeriesRole::loss:
    case SeriesRole::validation_loss:
    case SeriesRole::auxiliary_loss:
    case SeriesRole::error:
    case SeriesRole::duration:
    case SeriesRole::latency:
    case SeriesRole::higher_is_worse: return range.low;
    case SeriesRole::accuracy:
    case SeriesRole::reward:
    case SeriesRole::throughput:
    case SeriesRole::lower_is_worse: return range.high;
    default: return std::nullopt;
  }
}

Preset preset_of(SeriesRole role) noexcept {
  switch (role) {
    case SeriesRole::loss:
    case SeriesRole::validation_loss:
    case SeriesRole::auxiliary_loss:
    case SeriesRole::error: return Preset::loss;
    case SeriesRole::gradient_norm:
    case SeriesRole::duration:
    case SeriesRole::latency: return Preset::latency;
    case SeriesRole::counter: return Preset::none;
    default: return Preset::general;
  }
}

SeriesRole usual_role_of(Preset preset) noexcept {
  return preset == Preset::loss      ? SeriesRole::loss
         : preset == Preset::latency ? SeriesRole::latency
                                     : SeriesRole::gauge;
}

double memory_limit_of(const SeriesName& name, std::string_view unit) {
  if (unit == "%" || has_any(name, "percent percentage pct")) return 100;
  const bool is_share =
      unit == "ratio" || (unit.empty() && has_any(name, "usage util utilization fraction frac ratio share") &&
                          !has_any(name, "gb gi_b gib"));
  return is_share ? 1 : std::numeric_limits<double>::infinity();
}

}  // namespace ringtap::analysis
