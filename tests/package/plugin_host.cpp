// Loads a plugin, lets it emit, and unloads it before its events are read.
#include <dlfcn.h>

#include <cstdio>

#include <ringtap/ringtap.hpp>

int main() {
  ringtap::Monitor monitor;
  void* plugin = dlopen("./plugin.so", RTLD_NOW | RTLD_LOCAL);
  if (plugin == nullptr) return 1;
  reinterpret_cast<void (*)()>(dlsym(plugin, "work"))();
  dlclose(plugin);
  if (dlopen("./plugin.so", RTLD_NOW | RTLD_NOLOAD) != nullptr) return 2;
  for (const ringtap::SeriesSummary& series : monitor.snapshot().series)
    std::printf("%s %g\n", series.name.c_str(), series.total.max);
}
