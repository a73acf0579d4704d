"""Python's stack, for a stall: where the training thread is. It is read on a thread of its own."""

import os
import sys
import sysconfig
import threading
import traceback

MOST_FRAMES = 10

OWN = os.path.dirname(__file__) + os.sep
STANDARD = sysconfig.get_path("stdlib") + os.sep
# Under DDP and FSDP, the backward pass has the collectives in it.
COLLECTIVES = ("/torch/distributed/", "/torch/nn/parallel/distributed.py:", ":_engine_run_backward")


def _is_library(path: str) -> bool:
    return path.startswith((STANDARD, "<frozen")) or "-packages/" in path


def _short(path: str) -> str:
    """A message is sent on, and need not say whose home the file is in."""
    return path.rpartition("-packages/")[2] if "-packages/" in path else os.path.basename(path)


def read_stack(identifier: int) -> tuple[int, bool, str, str] | None:
    """Of that thread, or else the main one: its id, whether it is in a collective, its line and frames."""
    frames = sys._current_frames()
    main = threading.main_thread()
    thread = next((each for each in threading.enumerate() if each.ident == identifier), main)
    innermost = frames.get(identifier) or frames.get(main.ident or 0)
    stack = [
        (frame.f_code.co_filename, number, frame.f_code.co_name)
        for frame, number in (traceback.walk_stack(innermost) if innermost else ())
        if not frame.f_code.co_filename.startswith(OWN)
    ]
    if not stack:
        return None
    texts = [f"{_short(path)}:{number} in {function}" for path, number, function in stack]
    own = [index for index, (path, _, _) in enumerate(stack) if not _is_library(path)] or [0]
    # The innermost few, and then the program's own.
    shown = sorted({*range(min(len(stack), 3)), *own})[:MOST_FRAMES]
    is_in_collective = any(each in f"{stack[0][0]}:{stack[0][2]}" for each in COLLECTIVES)
    return thread.native_id or 0, is_in_collective, texts[own[0]], " < ".join(texts[index] for index in shown)
