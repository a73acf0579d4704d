"""An exception that ends a run, as an event."""

import sys
import traceback

from . import _native

LONGEST_REASON = 900  # bytes; an event holds a little more

_abort = _native.kind_named("training.abort").function("abort", "")
_exception = _native.kind_named("training.exception").function("exception", "")


def reason_for(error: BaseException) -> str:
    """A long one keeps its end too, where a worker's traceback has the cause."""
    if isinstance(error, SystemExit) and isinstance(error.code, int) and error.__context__:
        error = error.__context__  # as PyTorch's workers leave
    text = " ".join("".join(traceback.format_exception_only(error)).split()).encode(errors="replace")
    if len(text) > LONGEST_REASON:
        text = text[: LONGEST_REASON // 2] + " … ".encode() + text[-LONGEST_REASON // 2 :]
    return text.decode(errors="ignore")


def is_normal_end(error: BaseException | None) -> bool:
    if isinstance(error, SystemExit):
        return error.code in (None, 0) and type(error) is SystemExit  # Lightning raises its own for SIGTERM
    return error is None or isinstance(error, GeneratorExit)


def is_interruption(error: BaseException) -> bool:
    """Somebody has asked for this end. Lightning turns Ctrl-C into sys.exit(1)."""
    cause = error.__context__ if isinstance(error, SystemExit) and error.__context__ else error
    names = {kind.__name__ for kind in type(cause).__mro__}
    return bool(names & {"KeyboardInterrupt", "CancelledError", "GreenletExit", "SIGTERMException"})


def emit_abort(error: BaseException) -> None:
    """For the end of the whole run."""
    _abort(reason=reason_for(error), interrupted=is_interruption(error))


def emit_failure(error: BaseException) -> None:
    """For the end of this experiment's training."""
    if is_interruption(error):
        emit_abort(error)
    else:
        _exception(reason=reason_for(error))


def last_unhandled() -> BaseException | None:
    """The last whose traceback the interpreter has printed. At a prompt, that has ended nothing."""
    return None if hasattr(sys, "ps1") else getattr(sys, "last_value", None)


class Witness:
    """Finds an exception that is newer than itself. It keeps none alive, as a traceback holds tensors."""

    def __init__(self) -> None:
        self._earlier = {(id(error), type(error)) for error in (last_unhandled(), sys.exc_info()[1])}

    def _if_new(self, error: BaseException | None) -> BaseException | None:
        return None if (id(error), type(error)) in self._earlier else error

    def passing(self) -> BaseException | None:
        """In a `finally` or an `except` block."""
        error = self._if_new(sys.exc_info()[1])
        return None if isinstance(error, StopIteration | StopAsyncIteration) else error

    def unhandled(self) -> BaseException | None:
        return self._if_new(last_unhandled())
