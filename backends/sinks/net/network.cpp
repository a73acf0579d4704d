// Finding the network library.
#include "sinks/net/transport.hpp"

#include <dlfcn.h>
#include <link.h>

#include <atomic>
#include <filesystem>
#include <stdexcept>

namespace ringtap::net {
namespace {

std::atomic<const Transport*> loaded{nullptr};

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
  if (loaded == nullptr) loaded = load();
  if (loaded == nullptr) throw std::runtime_error{"ringtap: libcurl cannot start"};
  return *loaded;
}

}  // namespace ringtap::net
