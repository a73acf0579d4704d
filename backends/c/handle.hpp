// Keeps a C++ object in the room that a C caller provides: a ringtap_scope or a ringtap_request.
#pragma once

#include <cstdint>
#include <memory>
#include <new>
#include <utility>

#include "c/errors.hpp"

namespace ringtap::c {

// The room's first word says whether an Object follows it. The caller may move the bytes, so an Object must
// not point into itself, and nothing may point to it.
template <class Room, class Object>
class Handle {
 public:
  static void clear(Room& room) noexcept { room.opaque[0] = ended; }

  template <class... Arguments>
  static void begin(Room& room, Arguments&&... arguments) noexcept {
    static_assert(sizeof(Object) <= sizeof(Room) - sizeof room.opaque[0] && alignof(Object) <= alignof(Room));
    room.opaque[0] = open;
    new (&room.opaque[1]) Object{std::forward<Arguments>(arguments)...};
  }

  // Calls `call` with the object, unless it has ended.
  template <class Call>
  static int use(Room* room, Call call) noexcept {
    if (room == nullptr) return refuse("ringtap: the scope or request is null");
    if (room->opaque[0] == ended) return RINGTAP_OK;
    if (room->opaque[0] != open) return refuse("ringtap: the scope or request was never begun");
    call(*std::launder(reinterpret_cast<Object*>(&room->opaque[1])));
    return RINGTAP_OK;
  }

  // The same, and then destroys the object.
  template <class Call>
  static int end(Room* room, Call call) noexcept {
    return use(room, [&](Object& object) {
      call(object);
      std::destroy_at(&object);
      clear(*room);
    });
  }

 private:
  static constexpr std::uint64_t ended = 0;
  // Unlikely in memory that was never begun, and another for each kind of room.
  static constexpr std::uint64_t open = 0xb7e1'5162'8aed'0000 + sizeof(Room);
};

}  // namespace ringtap::c
