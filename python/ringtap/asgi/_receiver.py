"""Learning that a client has left, also when the application does not ask.

A server may tell of that only through `receive`, which most handlers never call again once they have the
body. So while a request waits, this calls `receive` in their place, and keeps what comes for them, in order.
"""

import asyncio
import collections
from collections.abc import Callable

from ._types import Message, Receive

LISTEN_AFTER = 0.1  # seconds. A quicker request is spared the cost of a task.


def call_later(seconds: float, function: Callable[[], None]) -> asyncio.TimerHandle | None:
    """None under another event loop than asyncio's, such as Trio's."""
    try:
        return asyncio.get_running_loop().call_later(seconds, function)
    except RuntimeError:
        return None


class Receiver:
    """Stands in for a request's `receive`. It holds at most one part of the body and what follows the last,
    so an application that is slow to read still holds its client back."""

    def __init__(self, receive: Receive, on_disconnect: Callable[[], None], expects_continue: bool) -> None:
        self._receive = receive
        self._on_disconnect = on_disconnect
        self._ahead: collections.deque[asyncio.Task[Message]] = collections.deque()
        self._callers = 0
        self._is_listening = True
        self._has_body_ended = False
        # To receive would tell such a client to send its body, which is for the application to decide.
        self._timer = None if expects_continue else call_later(LISTEN_AFTER, self._on_timer)

    async def receive(self) -> Message:
        self._callers += 1
        try:
            while self._ahead:
                if not self._ahead[0].done():
                    await asyncio.wait([self._ahead[0]])  # if this is cancelled, the message is not lost
                elif not (task := self._ahead.popleft()).cancelled():
                    return task.result()
            return await self._next()
        finally:
            self._callers -= 1
            if self._timer is None and self._is_listening:
                self._timer = call_later(LISTEN_AFTER, self._on_timer)

    def close(self) -> None:
        """Call it when the application has returned."""
        self._is_listening = False
        if self._timer is not None:
            self._timer.cancel()
        for task in self._ahead:
            task.cancel()

    async def _next(self) -> Message:
        message = await self._receive()
        is_disconnect = message.get("type") == "http.disconnect"
        if is_disconnect or self._has_body_ended:
            self._is_listening = False
        self._has_body_ended = not message.get("more_body")
        if is_disconnect:
            self._on_disconnect()
        return message

    def _on_timer(self) -> None:
        self._timer = None
        self._read_ahead()

    def _read_ahead(self) -> None:
        has_room = not self._ahead or (self._has_body_ended and self._ahead[-1].done())
        if self._is_listening and self._callers == 0 and has_room:
            self._ahead.append(asyncio.get_running_loop().create_task(self._next()))
            self._ahead[-1].add_done_callback(self._on_read)

    def _on_read(self, task: asyncio.Task[Message]) -> None:
        if task.cancelled() or task.exception() is not None:  # the application gets that, if it asks
            self._is_listening = False
        self._read_ahead()
