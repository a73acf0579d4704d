#include "support/recordings.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <sstream>

namespace ringtap::test {
namespace {

namespace fs = std::filesystem;
using Fault = FaultyDisk::Fault;

std::atomic<Fault> disk_fault{Fault::none};

bool is_segment(int descriptor) {
  return fs::read_symlink("/proc/thread-self/fd/" + std::to_string(descriptor)).extension() ==
         recording::segment_extension;
}

void note(const Numbered& event, Sources& sources) {
  Runs& runs = sources[event.source.value()];
  const std::int64_t number = event.number.value();
  if (runs.empty() || runs.back().second != number) runs.emplace_back(number, number);
  ++runs.back().second;
}

}  // namespace

// The linker's --wrap sends the library's calls here.
extern "C" ssize_t __real_pwrite(int descriptor, const void* bytes, std::size_t count, off_t offset);
extern "C" ssize_t __wrap_pwrite(int descriptor, const void* bytes, std::size_t count, off_t offset) {
  if (disk_fault != Fault::none && is_segment(descriptor)) {
    wait_until([] { return disk_fault != Fault::stalled; });
    if (disk_fault == Fault::full && __real_pwrite(descriptor, bytes, count / 2, offset) >= 0) {
      errno = ENOSPC;
      return -1;
    }
  }
  return __real_pwrite(descriptor, bytes, count, offset);
}

FaultyDisk::FaultyDisk(Fault fault) { disk_fault = fault; }
FaultyDisk::~FaultyDisk() { disk_fault = Fault::none; }

void emit_numbered(std::int64_t source, std::int64_t from, std::int64_t to) {
  for (std::int64_t number = from; number != to; ++number) RINGTAP_EMIT(Numbered{source, number});
}

// On a tmpfs where there is one: spools belong there, and hundreds of syncs to a disk would be slow.
Scratch::Scratch() {
  std::string name =
      (access("/dev/shm", W_OK) == 0 ? "/dev/shm" : fs::temp_directory_path()) / "ringtap-test-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) throw std::system_error{errno, std::generic_category()};
  root_ = name;
  fs::create_directory(shm());
}

Scratch::~Scratch() {
  std::error_code ignored;
  fs::remove_all(root_, ignored);
}

Options Scratch::options(Overflow overflow, std::size_t ring_bytes) const {
  return {.directory = directory(), .overflow = overflow, .ring_bytes = ring_bytes, .shm_directory = shm()};
}

std::vector<ReadStream> Scratch::read(const std::function<void(const Event&)>& visit) const {
  std::vector<ReadStream> streams;
  core::Catalogue catalogue;
  recording::BlockDecoder decoder;
  const recording::StoredRun run = recording::open_run(directory(), shm());
  for (const recording::StoredStream& stored : run.streams) {
    recording::StreamReader reader{stored, catalogue, decoder};
    Sources sources;
    for (auto records = reader.next(); !records.empty(); records = reader.next()) {
      core::for_each_event(records, [&](const core::Record& record) {
        if (record.event == detail::tick_event) return;
        const Event event = core::EventAccess::view(record, catalogue);
        if (const auto numbered = event.as<Numbered>()) note(*numbered, sources);
        if (visit) visit(event);
      });
    }
    streams.push_back({stored.properties, reader.account(), std::move(sources)});
  }
  return streams;
}

std::vector<fs::path> files_in(const fs::path& folder) {
  std::vector<fs::path> files{fs::directory_iterator{folder}, {}};
  std::ranges::sort(files);
  return files;
}

std::string contents_of(const fs::path& path) {
  std::ostringstream contents;
  contents << std::ifstream{path, std::ios::binary}.rdbuf();
  return contents.str();
}

void write_file(const fs::path& path, std::string_view contents) {
  std::ofstream{path, std::ios::binary} << contents;
}

Child::Child(const std::function<void()>& work) : pid_{fork()} {
  if (pid_ < 0) throw std::system_error{errno, std::generic_category()};
  if (pid_ != 0) return;
  [&]() noexcept { work(); }();  // NOLINT(bugprone-exception-escape): it must not go on to other tests
  _exit(0);
}

Child::~Child() {
  if (pid_ != 0) kill();
}

int Child::wait() {
  int status = 0;
  waitpid(std::exchange(pid_, 0), &status, 0);
  return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

int Child::kill() {
  ::kill(pid_, SIGKILL);
  return wait();
}

}  // namespace ringtap::test
