#include "cli/relay.hpp"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <termios.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <iostream>

#include "core/thread.hpp"

namespace ringtap::cli {
namespace {

constexpr std::size_t relay_bytes = 65'536;

// A pipe holds a mebibyte at most, so what comes after that many reads was not written before the end.
constexpr int most_last_reads = 256;

std::optional<std::pair<dev_t, ino_t>> identity_of(int descriptor) noexcept {
  struct stat status {};
  return fstat(descriptor, &status) == 0 ? std::optional{std::pair{status.st_dev, status.st_ino}}
                                         : std::nullopt;
}

// Its output is raw, so that only the real terminal turns a line feed into two bytes.
bool open_terminal_like(int real, int& ours, int& commands) noexcept {
  constexpr int flags = O_RDWR | O_NOCTTY | O_CLOEXEC;
  std::array<char, 64> name{};
  termios modes{};
  ours = posix_openpt(flags);
  if (ours < 0 || unlockpt(ours) != 0 || ptsname_r(ours, name.data(), name.size()) != 0 ||
      tcgetattr(real, &modes) != 0)
    return false;
  modes.c_oflag &= ~tcflag_t{OPOST};
  commands = ::open(name.data(), flags);
  return commands >= 0 && tcsetattr(commands, TCSANOW, &modes) == 0;
}

bool open_pipe(int& ours, int& commands) noexcept {
  std::array<int, 2> ends{-1, -1};
  const bool is_open = pipe2(ends.data(), O_CLOEXEC) == 0;
  ours = ends[0];
  commands = ends[1];
  return is_open;
}

bool write_all(int target, std::string_view bytes) noexcept {
  while (!bytes.empty()) {
    const ssize_t written = write(target, bytes.data(), bytes.size());
    if (written >= 0) {
      bytes.remove_prefix(static_cast<std::size_t>(written));
    } else if (pollfd room{target, POLLOUT, 0}; errno == EAGAIN) {
      poll(&room, 1, -1);
    } else if (errno != EINTR) {
      return false;
    }
  }
  return true;
}

// A process that the command left running still writes to the channel, and must not die of a broken pipe.
void leave_to_cat(int source, int target) noexcept {
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, source, STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&files, target, STDOUT_FILENO);
  posix_spawn_file_actions_addopen(&files, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSID);
  std::string cat = "cat";
  const std::array<char*, 2> arguments{cat.data(), nullptr};
  pid_t ignored = 0;
  posix_spawnp(&ignored, cat.c_str(), &files, &attributes, arguments.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
}

}  // namespace

Relay::Relay(Tap tap) : tap_{std::move(tap)} {
  const auto output = identity_of(STDOUT_FILENO);
  const auto error = identity_of(STDERR_FILENO);
  if (!tap_ || !output || !error || (end_ = eventfd(0, EFD_CLOEXEC)) < 0) return;
  if (output == error) {
    open({STDOUT_FILENO, STDERR_FILENO});
  } else {
    open({STDOUT_FILENO});
    open({STDERR_FILENO});
  }
  resize();
}

Relay::~Relay() {
  if (end_ < 0) return;
  eventfd_write(end_, 1);
  for (Channel& channel : channels_) {
    if (channel.thread.joinable()) channel.thread.join();
  }
  close(end_);
}

void Relay::open(std::vector<int> targets) {
  Channel channel{std::move(targets)};
  const int target = channel.targets.front();
  channel.is_terminal = isatty(target) != 0;
  if (channel.is_terminal ? open_terminal_like(target, channel.ours, channel.commands)
                          : open_pipe(channel.ours, channel.commands))
    return static_cast<void>(channels_.push_back(std::move(channel)));
  close(channel.ours);
  close(channel.commands);
}

bool Relay::has_pipe_for_output() const noexcept {
  return !channels_.empty() && channels_.front().targets.front() == STDOUT_FILENO &&
         !channels_.front().is_terminal;
}

void Relay::connect_command() const noexcept {
  for (const Channel& channel : channels_) {
    for (const int target : channel.targets) dup2(channel.commands, target);
  }
}

void Relay::close_in_child() const noexcept {
  for (const Channel& channel : channels_) {
    close(channel.ours);
    close(channel.commands);
  }
}

void Relay::start() {
  for (std::size_t index = 0; index != channels_.size(); ++index) {
    Channel& channel = channels_[index];
    close(channel.commands);
    try {
      channel.thread = core::start_thread("ringtap-relay", [this, index] { pass_on(index); });
    } catch (const std::system_error&) {
      leave_to_cat(channel.ours, channel.targets.front());
    }
  }
}

bool Relay::resize() const noexcept {
  const std::lock_guard lock{closing_};
  bool has_terminal = false;
  for (const Channel& channel : channels_) {
    winsize size{};
    if (channel.is_terminal && ioctl(channel.targets.front(), TIOCGWINSZ, &size) == 0)
      has_terminal = ioctl(channel.ours, TIOCSWINSZ, &size) == 0 || has_terminal;
  }
  return has_terminal;
}

void Relay::finish(std::chrono::milliseconds patience) {
  if (end_ < 0) return;
  eventfd_write(end_, 1);
  for (Channel& channel : channels_) {
    if (channel.thread.joinable()) channel.done.get_future().wait_for(patience);
  }
}

// If our output fails, closing the channel makes the command's next write fail too, as it would without us.
void Relay::pass_on(std::size_t index) {
  Channel& channel = channels_[index];
  std::vector<char> buffer(relay_bytes);
  std::array<pollfd, 3> waits{
      {{channel.ours, POLLIN, 0}, {channel.targets.front(), 0, 0}, {end_, POLLIN, 0}}};
  auto& [source, target, end] = waits;
  for (int last_reads = 0;; last_reads += end.revents != 0 ? 1 : 0) {
    if (poll(waits.data(), waits.size(), -1) < 0) continue;
    if (target.revents != 0) break;
    if (end.revents != 0 && (poll(&source, 1, 0) == 0 || last_reads == most_last_reads)) {
      leave_to_cat(channel.ours, target.fd);
      break;
    }
    if (source.revents != 0 && !pass_on_some(index, buffer)) break;
  }
  const std::lock_guard lock{closing_};
  close(std::exchange(channel.ours, -1));
  channel.done.set_value();
}

// Returns false at the channel's end, which a pseudo-terminal tells by an error.
bool Relay::pass_on_some(std::size_t index, std::vector<char>& buffer) {
  const Channel& channel = channels_[index];
  const ssize_t size = ::read(channel.ours, buffer.data(), buffer.size());
  if (size <= 0) return size < 0 && errno == EINTR;
  const std::string_view bytes{buffer.data(), static_cast<std::size_t>(size)};
  if (!write_all(channel.targets.front(), bytes)) {
    if (errno != EPIPE)
      std::cerr << "ringtap: the command's output cannot be written: " +
                       std::generic_category().message(errno) + '\n';
    return false;
  }
  if (channel.targets.back() == STDERR_FILENO) is_error_within_line_ = bytes.back() != '\n';
  tap_(index, bytes);
  return true;
}

}  // namespace ringtap::cli
