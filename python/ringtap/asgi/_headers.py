"""What a request's headers say: its id, and the values that become tags."""

import re
from collections.abc import Mapping

LONGEST_VALUE = 128  # bytes. A client chooses these texts, and any id in common use is shorter.

# W3C Trace Context: version, trace id, parent id and flags. Only a version after 00 may have more fields.
_TRACEPARENT = re.compile(
    r"(?!ff)(?P<version>[0-9a-f]{2})-(?!0{32})(?P<trace>[0-9a-f]{32})-(?!0{16})[0-9a-f]{16}-[0-9a-f]{2}"
    r"(?:-(?P<more>.*))?"
)


def text_of(headers: Mapping[bytes, bytes], name: bytes) -> str | None:
    """None if the header is missing or empty."""
    return headers.get(name, b"").strip()[:LONGEST_VALUE].decode(errors="backslashreplace") or None


def request_id_of(headers: Mapping[bytes, bytes]) -> str | None:
    parts = _TRACEPARENT.fullmatch(text_of(headers, b"traceparent") or "")
    if parts and (parts["version"] != "00" or parts["more"] is None):
        return parts["trace"]
    return text_of(headers, b"x-request-id")
