// Passing a command's standard output and error on, byte for byte, while also reading them.
//
// Where ours is a terminal, the command gets a pseudo-terminal, and so still draws its bars and colours.
// Otherwise it gets a pipe. Where both go to one place they share one channel, which keeps their order.
// Its input and its controlling terminal stay ours, so keys and job control are not our business.
#pragma once

#include <atomic>
#include <chrono>
#include <deque>
#include <functional>
#include <future>
#include <mutex>
#include <string_view>
#include <thread>
#include <vector>

namespace ringtap::cli {

class Relay {
 public:
  // Is called after the bytes were passed on, on the thread of their channel, which is 0 or 1.
  using Tap = std::function<void(std::size_t channel, std::string_view bytes)>;

  // With no tap, or where no channel can be made, the command writes straight to ours.
  explicit Relay(Tap tap);
  ~Relay();  // waits until all that the command wrote has been passed on
  Relay(const Relay&) = delete;
  Relay& operator=(const Relay&) = delete;

  bool has_pipe_for_output() const noexcept;

  // Between fork() and exec(); and in any other child, which must not keep the channels open.
  void connect_command() const noexcept;
  void close_in_child() const noexcept;

  // Once the command has been forked, and the last other child.
  void start();

  // Gives the pseudo-terminals the size of ours. Returns whether there are any.
  bool resize() const noexcept;

  // The command has ended. It waits only so long, as whoever reads our output may have stopped.
  void finish(std::chrono::milliseconds patience);

  // Whether what has gone to standard error ends within a line, as a progress bar does.
  bool is_error_within_line() const noexcept { return is_error_within_line_; }

 private:
  struct Channel {
    std::vector<int> targets;  // our descriptors that it stands for
    int ours = -1;
    int commands = -1;
    bool is_terminal = false;
    std::promise<void> done{};
    std::thread thread{};
  };

  void open(std::vector<int> targets);
  void pass_on(std::size_t index);
  bool pass_on_some(std::size_t index, std::vector<char>& buffer);

  const Tap tap_;
  std::deque<Channel> channels_;
  int end_ = -1;                // an eventfd
  mutable std::mutex closing_;  // of a channel's own end, against resize()
  std::atomic<bool> is_error_within_line_{false};
};

}  // namespace ringtap::cli
