// Finding the network library.
#include "sinks/net/transport.hpp"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>

#include <atomic>
#include <filesystem>
#include <stdexcept>
#include <system_error>
#include <thread>

namespace ringtap::net {
namespace {

std::atomic<const Transport*> loaded{nullptr};

// A child that is forked in the middle of loading has half a library, and locks that nobody will release. So
// a fork() waits. But not for long, as the forking thread may hold a lock of the loader's that loading needs.
std::atomic<int> loaders{0};
std::atomic<bool> was_forked_in_loading{false};

void wait_for_loaders() noexcept {
  for (int milliseconds = 0; loaders != 0 && milliseconds != 2000; ++milliseconds)
    std::this_thread::sleep_for(std::chrono::milliseconds{1});
}

__attribute__((constructor)) void watch_forks_in_loading() {
  pthread_atfork(wait_for_loaders, nullptr, [] {
    if (loaders.exchange(0) != 0) was_forked_in_loading = true;
  });
}

#if defined(RINGTAP_NETWORK_FILE)

// From beside the library that this code is in. A program has no name in the loader's list, which leaves
// a bare name for its own search path.
const Transport* load() {
  Dl_info ignored{};
  link_map* own = nullptr;
  dladdr1(&loaded, &ignored, reinterpret_cast<void**>(&own), RTLD_DL_LINKMAP);
  const auto path = std::filesystem::path{own->l_name}.replace_filename(RINGTAP_NETWORK_FILE);
  void* const library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
  void* const entry = library != nullptr ? dlsym(library, "ringtap_transport") : nullptr;
  if (entry == nullptr) {
    // NOLINTNEXTLINE(concurrency-mt-unsafe): glibc keeps it for each thread
    throw std::runtime_error{std::string{"ringtap: the network library cannot be loaded: "} + dlerror()};
  }
  return reinterpret_cast<decltype(&ringtap_transport)>(entry)();
}

#elif defined(RINGTAP_NETWORK_LINKED)

const Transport* load() { return ringtap_transport(); }

#else

const Transport* load() {
  throw std::runtime_error{
      "ringtap: this build has no network library; install libcurl, and build with -DRINGTAP_NETWORK=ON"};
}

#endif

}  // namespace

const Transport& network() {
  if (loaded != nullptr) return *loaded;
  if (was_forked_in_loading)
    throw std::system_error{EDEADLK, std::generic_category(),
                            "ringtap: this process was forked while libcurl loaded"};
  struct Loading {
    Loading() noexcept { ++loaders; }
    ~Loading() { --loaders; }
  } const loading;
  loaded = load();
  if (loaded == nullptr) throw std::runtime_error{"ringtap: libcurl cannot start"};
  return *loaded;
}

}  // namespace ringtap::net
