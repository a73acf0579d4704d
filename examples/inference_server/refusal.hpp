// What is thrown for a request that cannot be served through the client's own fault.
#pragma once

#include <stdexcept>
#include <string>

namespace server {

struct Refusal : std::runtime_error {
  enum Status : int {
    bad_request = 400,
    forbidden = 403,
    not_found = 404,
    too_large = 413,
    unprocessable = 422
  };

  Refusal(Status why, const std::string& reason) : std::runtime_error{reason}, status{why} {}

  Status status;
};

}  // namespace server
