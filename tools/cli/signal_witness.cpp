#include "cli/signal_witness.hpp"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <fstream>

namespace ringtap::cli {
namespace {

struct Question {
  unsigned number;
  int signal;
  timespec wait;
  bool has_seen;  // the answer
};

void look_like(const std::vector<std::string>& command) {
  prctl(PR_SET_NAME, std::filesystem::path{command.front()}.filename().c_str());
  std::ifstream file{"/proc/self/cmdline"};
  std::size_t ours = std::string{std::istreambuf_iterator<char>{file}, {}}.size();
  for (const std::string& word : command) ours -= std::min(ours, word.size() + 1);
  std::memset(program_invocation_name, ' ', ours);
}

[[noreturn]] void answer_questions(int socket) {
  for (Question question{}; recv(socket, &question, sizeof question, 0) > 0;) {
    question.has_seen = take_signal(question.signal, question.wait);
    send(socket, &question, sizeof question, MSG_NOSIGNAL);
  }
  _exit(0);
}

}  // namespace

bool take_signal(int signal, timespec wait) noexcept {
  sigset_t one;
  sigemptyset(&one);
  sigaddset(&one, signal);
  return sigtimedwait(&one, nullptr, &wait) > 0;
}

SignalWitness::SignalWitness(const std::vector<std::string>& command,
                             const std::function<void()>& close_descriptors) noexcept {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) return;
  pid_ = fork();
  if (pid_ == 0) {
    close(ends[0]);
    close_descriptors();
    look_like(command);
    answer_questions(ends[1]);
  }
  close(ends[1]);
  socket_ = ends[0];
}

// It may have been reaped with the orphans, and its pid be another's by now.
SignalWitness::~SignalWitness() {
  close(socket_);
  if (pid_ < 0 || waitpid(pid_, nullptr, WNOHANG) != 0) return;
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

bool SignalWitness::has_seen(int signal, std::chrono::milliseconds wait) noexcept {
  constexpr int patience_milliseconds = 2000;  // it may have been stopped
  Question question{++questions_, signal, {0, std::chrono::nanoseconds{wait}.count()}, false};
  if (send(socket_, &question, sizeof question, MSG_NOSIGNAL | MSG_DONTWAIT) <= 0) return false;
  pollfd answer{socket_, POLLIN, 0};
  while (poll(&answer, 1, patience_milliseconds) > 0 && recv(socket_, &question, sizeof question, 0) > 0) {
    if (question.number == questions_) return question.has_seen;
  }
  return false;
}

}  // namespace ringtap::cli
