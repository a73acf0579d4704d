// Where the certificates are that a client trusts, if its destination names none.
#pragma once

#include <curl/curl.h>
#include <unistd.h>

#include <cstdlib>
#include <string>

namespace ringtap::net {

struct Authorities {
  std::string file{};    // of PEM certificates
  std::string folder{};  // as `openssl rehash` leaves it
};

// A distribution's libcurl knows the place. That of a wheel cannot.
inline bool libcurl_has_authorities() noexcept {
#if CURL_AT_LEAST_VERSION(7, 70, 0)
  const curl_version_info_data& built = *curl_version_info(CURLVERSION_NOW);
  return built.cainfo != nullptr || built.capath != nullptr;
#else
  return true;
#endif
}

inline std::string system_bundle() {
  for (const char* path : {
           "/etc/ssl/certs/ca-certificates.crt",                 // Debian, Ubuntu, Arch, Gentoo
           "/etc/pki/tls/certs/ca-bundle.crt",                   // RHEL, Amazon Linux
           "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",  // Fedora
           "/etc/ssl/ca-bundle.pem",                             // SUSE
           "/etc/ssl/cert.pem",
       }) {
    if (access(path, R_OK) == 0) return path;
  }
  return "";
}

// The variables are those of the curl command, in its order. The result is empty if libcurl knows best.
inline Authorities usual_authorities() {
  const auto variable = [](const char* name) -> std::string {
    const char* const value = secure_getenv(name);
    return value != nullptr ? value : "";
  };
  if (std::string bundle = variable("CURL_CA_BUNDLE"); !bundle.empty()) return {.file = std::move(bundle)};
  Authorities named{.file = variable("SSL_CERT_FILE"), .folder = variable("SSL_CERT_DIR")};
  const bool is_enough = !named.file.empty() || (named.folder.empty() && libcurl_has_authorities());
  if (!is_enough) named.file = system_bundle();
  return named;
}

}  // namespace ringtap::net
