// The constants that tune the verdicts, each with its unit and its reason. A rise is a share of the level.
//
// Halving or doubling any of them fails a test or moves a score: perf/tune_detection.py checks that, in a
// build that reads them from the environment. One that does neither is to be removed.
#pragma once

#include <ringtap/detail/config.hpp>

#if defined(RINGTAP_TUNING)
#include <cstdlib>

namespace ringtap::detect {
inline double tuned(const char* variable, double value) noexcept {
  const char* text = std::getenv(variable);
  return text != nullptr ? std::strtod(text, nullptr) : value;
}
}  // namespace ringtap::detect

#define RINGTAP_PARAMETER(part, name, value)                        \
  namespace part {                                                  \
  inline const double name = tuned("TUNE_" #part "_" #name, value); \
  }
#else
#define RINGTAP_PARAMETER(part, name, value) \
  namespace part {                           \
  inline constexpr double name = value;      \
  }
#endif

namespace ringtap::detect {

// The incident policy.
RINGTAP_PARAMETER(policy, escalation, 4)                 // times the harm told: one severity more
RINGTAP_PARAMETER(policy, escalation_past_critical, 30)  // the same, squared each time that it is used
RINGTAP_PARAMETER(policy, calm_samples, 10)              // that close an incident of a young series
RINGTAP_PARAMETER(policy, age_per_calm, 100)             // an older one takes this share of its age,
RINGTAP_PARAMETER(policy, longest_calm, 100)             // up to so many samples
RINGTAP_PARAMETER(policy, gross_ratio, 30)               // a jump by this factor needs no history

// What matters to each kind of curve. An area is a rise times the samples that it lasts.
RINGTAP_PARAMETER(loss, least_area, 0.25)         // one bad batch moves a healthy loss by up to a fifth
RINGTAP_PARAMETER(loss, least_rise, 0.015)        // late in a long run, that is weeks of progress
RINGTAP_PARAMETER(loss, medium_rise, 0.02)        // so `high` is 8%, and `critical` 32%
RINGTAP_PARAMETER(validation, least_area, 0.75)   // one evaluation in many is off by a third
RINGTAP_PARAMETER(validation, medium_rise, 0.05)  // most runs overfit a little
RINGTAP_PARAMETER(metric, least_area, 0.6)        // of an accuracy, which may be of one small batch
RINGTAP_PARAMETER(metric, least_rise, 0.1)        // and of an error; it is `medium`
RINGTAP_PARAMETER(reward, least_area, 2)          // one episode with no reward is no news
RINGTAP_PARAMETER(reward, least_rise, 0.6)        // healthy agents fall back by a third
RINGTAP_PARAMETER(reward, medium_rise, 0.2)       // so that losing all is `high`
RINGTAP_PARAMETER(auxiliary, least_area, 3)       // such a loss doubles by nature
RINGTAP_PARAMETER(auxiliary, least_rise, 0.5)     // and so does a gradient norm
RINGTAP_PARAMETER(auxiliary, medium_rise, 3)      // of both
RINGTAP_PARAMETER(norm, least_area, 8)            // healthy runs have single norms of 7 times the level

// Forecast.
RINGTAP_PARAMETER(forecast, youngest, 8)         // samples, before which its sigma means nothing
RINGTAP_PARAMETER(forecast, age_per_memory, 6)   // while young, it remembers this share of its age
RINGTAP_PARAMETER(forecast, level_memory, 20)    // samples: a spike must not drag the level along
RINGTAP_PARAMETER(forecast, trend_memory, 1000)  // samples
RINGTAP_PARAMETER(forecast, sigma_memory, 100)   // samples
RINGTAP_PARAMETER(forecast, clip, 3)             // sigmas: the most that one error teaches
RINGTAP_PARAMETER(forecast, doubt, 10)           // samples: noise from so few is taken as twice what it seems
RINGTAP_PARAMETER(forecast, jump_samples, 12)    // clipped errors in a row: the curve is elsewhere now

// SpikeTest, and the tests of a curve's start.
RINGTAP_PARAMETER(spike, lone_sigmas, 12)         // for one value: real noise is far from Gaussian
RINGTAP_PARAMETER(spike, skew, 2)                 // more of them, for each sigma in the level
RINGTAP_PARAMETER(spike, lone_peaks, 2.5)         // times the highest recent rise that was no fault
RINGTAP_PARAMETER(spike, run_peaks, 1.5)          // the same, for a run of values
RINGTAP_PARAMETER(spike, peak_memory, 4000)       // samples
RINGTAP_PARAMETER(spike, age_per_peak_memory, 2)  // or this share of a young curve's age
RINGTAP_PARAMETER(spike, clip, 4)                 // sigmas that one value adds to the CUSUM at most,
RINGTAP_PARAMETER(spike, slack, 1)                // less this,
RINGTAP_PARAMETER(spike, cusum_limit, 16)         // so that it takes six bad values
RINGTAP_PARAMETER(start, gross_rise, 4)           // twice in a row, in a curve's first samples

// DriftTest.
RINGTAP_PARAMETER(drift, points, 5)            // of the trail that must all be high: a bump is no drift
RINGTAP_PARAMETER(drift, longest_stride, 128)  // samples in a point, which bounds the delay
RINGTAP_PARAMETER(drift, sigmas, 3.5)          // of a point
RINGTAP_PARAMETER(drift, brief_rise, 0.2)      // over the root of the samples since the best
RINGTAP_PARAMETER(drift, gain_stretch, 0.2)    // what was gained in this share of the run before the best
RINGTAP_PARAMETER(drift, gain_undone, 0.5)     // may be lost again by this share, as after an epoch's drop

// ProgressTest.
RINGTAP_PARAMETER(progress, steps, 1000)       // a learning rate's warm-up can keep a loss flat for so long
RINGTAP_PARAMETER(progress, samples, 24)       // however many steps apart they are
RINGTAP_PARAMETER(progress, least_fall, 0.02)  // that is progress
RINGTAP_PARAMETER(progress, least_sudden_fall, 0.08)  // the same, within its first few points
RINGTAP_PARAMETER(progress, sigmas, 3.5)              // standard errors that show a fall

// StuckTest, and a loss of exactly zero.
RINGTAP_PARAMETER(stuck, samples, 16)          // of one value
RINGTAP_PARAMETER(stuck, times_longest, 4)     // and this many times its longest run before
RINGTAP_PARAMETER(stuck, least_range, 0.0002)  // of the last points: with less, a loss has converged
RINGTAP_PARAMETER(zero, samples, 3)            // in a row: one is a batch with every token masked
RINGTAP_PARAMETER(zero, least_level, 0.001)    // of its start: from less, it has run out of digits
RINGTAP_PARAMETER(zero, memory, 1000)          // samples for which a loss counts as being about zero

// ResumeTest.
RINGTAP_PARAMETER(resume, least_rise, 0.1)  // a fresh optimiser or data order costs a few percent
RINGTAP_PARAMETER(resume, least_fall, 4)    // times lower: no progress does that within a step
RINGTAP_PARAMETER(resume, sigmas, 6)        // standard errors

// Envelope, and the tests of a Gauge. A reach is from the centre to a block's usual extreme.
RINGTAP_PARAMETER(envelope, longest_period, 64)   // samples between changes of the limits
RINGTAP_PARAMETER(envelope, longest_block, 8192)  // samples: it remembers 16 of them
RINGTAP_PARAMETER(gauge, youngest, 16)            // samples before there are limits
RINGTAP_PARAMETER(gauge, margin, 0.1)             // of the range so far, beyond which a value is novel
RINGTAP_PARAMETER(gauge, youth, 75)               // samples at which that margin is a whole range wider
RINGTAP_PARAMETER(gauge, swing_youth, 150)        // the same for swings, which take longer to explore
RINGTAP_PARAMETER(gauge, mean_memory, 256)        // samples: a swing is a distance from this mean,
RINGTAP_PARAMETER(gauge, swing_memory, 16)        // averaged over so many
RINGTAP_PARAMETER(gauge, reaches, 3)              // for one value
RINGTAP_PARAMETER(gauge, pair_reaches, 1.8)       // for two in a row, upwards
RINGTAP_PARAMETER(gauge, rare_reach, 0.3)         // of the way to its widest block, at least
RINGTAP_PARAMETER(gauge, doubt, 70)               // samples at which reaches count double
RINGTAP_PARAMETER(gauge, keen_samples, 500)       // from then on they grow with the root of its age
RINGTAP_PARAMETER(gauge, least_change, 0.01)      // 5941 becoming 5942 is no news
RINGTAP_PARAMETER(gauge, least_novelty, 0.1)      // the change that it takes, for what is only novel
RINGTAP_PARAMETER(gauge, constant_samples, 100)   // of one value, before which a small step is no news
RINGTAP_PARAMETER(gauge, novelty_gap, 64)         // samples after an incident, likewise
RINGTAP_PARAMETER(gauge, medium_distance, 1.5)    // from the centre, as a multiple of the limit's
RINGTAP_PARAMETER(gauge, stuck_patience, 2)       // times a curve's, as gauges are often coarse
RINGTAP_PARAMETER(gauge, counter_rises, 4)        // with no fall, that make it a counter
RINGTAP_PARAMETER(gauge, warm_up_steps, 20)       // usual steps from the centre, for a fault in the warm-up
RINGTAP_PARAMETER(gauge, creep_ranges, 2)         // beyond the range in which it was steady
RINGTAP_PARAMETER(gauge, least_creep, 0.25)       // the change that it takes, for both of those

// Level, and the tests of a Timing. A spread is the standard deviation of half a log ratio.
RINGTAP_PARAMETER(level, youngest, 8)              // samples in the first block
RINGTAP_PARAMETER(level, clip, 2)                  // spreads: so one slow request counts for little
RINGTAP_PARAMETER(level, least_spread, 0.125)      // so that a move of under 6% adds no evidence
RINGTAP_PARAMETER(level, memory, 512)              // samples: longer than a 20% slowdown takes to show
RINGTAP_PARAMETER(level, trend_memory, 4000)       // samples: it follows a day of samples 10 s apart
RINGTAP_PARAMETER(level, wander_blocks, 32)        // that the wander is averaged over
RINGTAP_PARAMETER(level, wander_clip, 6)           // times the wander so far
RINGTAP_PARAMETER(timing, slack, 0.24)             // spreads: under half of a 20% move of a typical latency
RINGTAP_PARAMETER(timing, slack_for_error, 1.25)   // standard errors of the level
RINGTAP_PARAMETER(timing, cusum_limit, 25)         // independent samples reach it once in ten million
RINGTAP_PARAMETER(timing, wander_by_chance, 1.5)   // its estimate reaches this on independent samples
RINGTAP_PARAMETER(timing, suspect_share, 0.25)     // of the limit, from which nothing is learned
RINGTAP_PARAMETER(timing, medium_rise, 0.125)      // a ninth of the time lost; `high` is a third
RINGTAP_PARAMETER(timing, gross_samples, 3)        // in a row
RINGTAP_PARAMETER(timing, least_creep, 0.5)        // over its lowest level; doubling is `medium`
RINGTAP_PARAMETER(timing, calm_samples, 2048)      // after which a slower level is the new normal
RINGTAP_PARAMETER(timing, recovered_samples, 512)  // back at the old level, that close an incident
RINGTAP_PARAMETER(timing, familiar_memory, 32768)  // samples for which a modest rise is no news again

// ShareTest.
RINGTAP_PARAMETER(tail, spreads, 2.5)        // above the level, from which a value is far
RINGTAP_PARAMETER(tail, least_ratio, 2)      // and at least so many times the level
RINGTAP_PARAMETER(tail, growth, 4)           // of their share, which the CUSUM is tuned to
RINGTAP_PARAMETER(tail, cusum_limit, 18)     // a log-likelihood: it takes 13 far values
RINGTAP_PARAMETER(tail, least_share, 0.005)  // that is taken as usual
RINGTAP_PARAMETER(tail, assumed_count, 3)    // far values besides those seen
RINGTAP_PARAMETER(tail, memory, 4096)        // samples

// StallTest.
RINGTAP_PARAMETER(stall, size_ratio, 8)       // stalls within this factor are of one kind
RINGTAP_PARAMETER(stall, count, 4)            // that show it to recur,
RINGTAP_PARAMETER(stall, samples, 100)        // over at least so many samples
RINGTAP_PARAMETER(stall, share, 0.15)         // of the time
RINGTAP_PARAMETER(stall, planned_period, 50)  // steps, from which a regular pause passes for a checkpoint
RINGTAP_PARAMETER(stall, planned_share, 0.5)  // of the time, from which even that is told

// MemoryClimb.
RINGTAP_PARAMETER(memory, least_use, 0.6)      // of its limit; this is `medium`, and 90% is `high`
RINGTAP_PARAMETER(memory, horizon, 8)          // times the climb's length, in which the limit is reached
RINGTAP_PARAMETER(memory, least_growth, 0.25)  // during the climb, with no limit known; doubling is `medium`
RINGTAP_PARAMETER(memory, samples, 48)  // so that loading a model is no leak; half if slow or near full

// Weighing an alarm by what is known of its series.
RINGTAP_PARAMETER(weight, minor_gauge, 8)          // divides the harm of a training's inner figure
RINGTAP_PARAMETER(weight, least_time_share, 0.01)  // of the program's time,
RINGTAP_PARAMETER(weight, noticed_seconds, 0.001)  // unless each sample loses so much
RINGTAP_PARAMETER(weight, least_seconds, 0.00002)  // for each sample, where that share is not known
RINGTAP_PARAMETER(overfit, least_fall, 0.05)       // of the training loss, since the validation's best
RINGTAP_PARAMETER(overfit, collapse, 0.1)          // of the validation's best: with less, it learns by heart

}  // namespace ringtap::detect
