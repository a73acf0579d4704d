// All of ringtap. A file that only emits needs just <ringtap/emit.hpp>, which compiles much faster.
#pragma once

#include <ringtap/analyzer.hpp>
#include <ringtap/capture.hpp>
#include <ringtap/emit.hpp>
#include <ringtap/events/self.hpp>
#include <ringtap/hedger.hpp>
#include <ringtap/loss_guard.hpp>
#include <ringtap/monitor.hpp>
#include <ringtap/operator_model.hpp>
#include <ringtap/reader.hpp>
