// What each subcommand does with its arguments. They print, and return the exit status or throw.
#pragma once

#include <string>
#include <vector>

namespace ringtap::cli {

inline constexpr int found_anomalies = 1;
inline constexpr int bad_usage_or_input = 2;

// As they were typed. One that was not given is empty.
struct Arguments {
  std::string path;
  std::string output;
  // report and compare
  std::vector<std::string> paths;
  // analyze and report
  std::vector<std::string> presets;
  std::vector<std::string> limits;
  std::string fail_on;
  std::string decimal_mark;
  bool json = false;
  bool with_text = false;
  bool follows = false;
  // top
  bool is_once = false;
  // export
  std::string format = "text";
  std::vector<std::string> names;
  // export, analyze and report
  std::string since;
  std::string until;
  std::string last;
  // predict, and for the table analyze and report
  std::string table;
  std::string device;
  // run and overhead
  std::vector<std::string> command;
  bool lacks_command = false;  // after the dashes, or words came without them
  // run
  bool is_quiet = false;
  bool ignores_output = false;
};

using Command = int (*)(const Arguments& arguments);

int analyze_command(const Arguments& arguments);
int export_command(const Arguments& arguments);
int report_command(const Arguments& arguments);
int compare_command(const Arguments& arguments);
int top_command(const Arguments& arguments);
int recover_command(const Arguments& arguments);
int profile_command(const Arguments& arguments);
int predict_command(const Arguments& arguments);
int events_command(const Arguments& arguments);
int overhead_command(const Arguments& arguments);

// These return the status of the user's command, and throw only before that has started.
int run_command(const Arguments& arguments);
int trial_command(const Arguments& arguments);  // `overhead` with a command

}  // namespace ringtap::cli
