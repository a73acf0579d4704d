// What every public header needs from the build: symbol visibility and the ABI's name.
#pragma once

// The inline namespace of all that is public. It changes with the SONAME, so a program compiled
// against one binary interface fails to link against another.
#define RINGTAP_ABI v1

#define RINGTAP_API __attribute__((visibility("default")))
#define RINGTAP_LOCAL __attribute__((visibility("hidden")))

// For the hot path, and for every function whose body depends on RINGTAP_DISABLE: never having a
// symbol is what lets files compiled with and without it share a program.
#define RINGTAP_INLINE inline __attribute__((always_inline))

#define RINGTAP_LIKELY(condition) __builtin_expect(static_cast<bool>(condition), true)
#define RINGTAP_UNLIKELY(condition) __builtin_expect(static_cast<bool>(condition), false)

#ifdef RINGTAP_DISABLE
#define RINGTAP_ENABLED false
// Tags a class whose inline code differs under RINGTAP_DISABLE, so that std::optional<Span> and its like get
// other symbols too.
#define RINGTAP_SWITCHED __attribute__((abi_tag("disabled")))
#else
#define RINGTAP_ENABLED true
#define RINGTAP_SWITCHED
#endif
