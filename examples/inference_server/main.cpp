// An HTTP server that runs ONNX models, and has all its statistics and alarms from ringtap.
#include <csignal>
#include <iostream>
#include <thread>

#include <CLI/CLI.hpp>

#include "routes.hpp"

namespace {

struct Arguments {
  server::Config config;
  std::string host = "127.0.0.1";
  int port = 8080;
  double slowdown = 2;
};

void add_options(CLI::App& app, Arguments& arguments) {
  server::Config& config = arguments.config;
  app.option_defaults()->always_capture_default();
  app.add_option("--host", arguments.host, "The address to listen on");
  app.add_option("--port", arguments.port, "0 takes any that is free")->check(CLI::Range(0, 65'535));
  app.add_option("--models", config.folders.models, "A folder of .onnx files")->check(CLI::ExistingDirectory);
  app.add_option("--hub-cache", config.folders.hub, "Hugging Face's cache; \"\" serves none of it");
  app.add_option("--backend", config.backend, "cpu or cuda");
  app.add_option("--device", config.device, "Which GPU")->check(CLI::NonNegativeNumber);
  app.add_flag("--half-precision", config.half_precision, "Take the hub's fp16 variant of a model");
  app.add_flag("!--no-attention-optimisations", config.optimise_attention, "Do not fuse attention");
  app.add_option("--output-device", config.output_device, "Where outputs are left")
      ->check(CLI::IsMember({"cpu", "gpu"}));
  app.add_flag("!--no-cache", config.caches_models, "Load the model for each request");
  app.add_option("--cache-size", config.cache_size, "Models that stay loaded")->check(CLI::Range(1, 1000));
  app.add_option("--threads", config.threads, "For each run")->check(CLI::Range(1, 1024));
  app.add_option("--slowdown", arguments.slowdown, "After SIGUSR1, runs take this many times as long")
      ->check(CLI::Range(1.0, 100.0));
}

// They are blocked in every thread, and taken by one.
sigset_t block_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int each : {SIGINT, SIGTERM, SIGUSR1}) sigaddset(&signals, each);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return signals;
}

int serve(const Arguments& arguments) {
  const sigset_t signals = block_signals();
  ringtap::Monitor monitor;
  const auto alarms = monitor.attach_logger(ringtap::LogLevel::warning);
  server::Session session{arguments.config};

  httplib::Server http;
  server::add_routes(http, session, monitor);
  constexpr std::size_t connections = 64;  // at once: each keeps its thread while it is open
  http.new_task_queue = [] { return new httplib::ThreadPool{connections}; };
  http.set_tcp_nodelay(true);
  http.set_keep_alive_max_count(std::numeric_limits<int>::max());
  // By default it would share a port that another server has.
  http.set_socket_options([](socket_t socket) {
    const int yes = 1;
    setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  });
  const int port = arguments.port == 0                                 ? http.bind_to_any_port(arguments.host)
                   : http.bind_to_port(arguments.host, arguments.port) ? arguments.port
                                                                       : -1;
  if (port < 0)
    throw std::runtime_error{"cannot listen on " + arguments.host + ':' + std::to_string(arguments.port)};

  std::thread listener{[&] { http.listen_after_bind(); }};
  while (!http.is_running()) std::this_thread::yield();
  std::cout << "listening on http://" << arguments.host << ':' << port << std::endl;
  for (int signal = 0; sigwait(&signals, &signal) == 0 && signal == SIGUSR1;)
    session.slow_down(arguments.slowdown);
  http.stop();
  listener.join();
  std::cout << to_string(monitor.snapshot());
  return 0;
}

}  // namespace

int main(int argc, char** argv) try {
  CLI::App app{"Runs ONNX models over HTTP, and watches itself with ringtap."};
  Arguments arguments;
  add_options(app, arguments);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  return serve(arguments);
} catch (const std::exception& error) {
  std::cerr << "inference_server: " << error.what() << '\n';
  return 2;
}
