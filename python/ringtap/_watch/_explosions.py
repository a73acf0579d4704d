"""What the norms of a model's gradients say of where an explosion or a NaN began."""

import math
from collections.abc import Callable, Sequence

from . import _layers
from ._layers import Found

EXPLOSION = 10.0  # times the usual norm
STEPS_TO_LEARN = 8  # the usual norm; and, after an explosion that lasts, the new one
MEMORY = 0.1  # the weight of each step in that


class ExplosionWatch:
    def __init__(self, tell: Callable[[Found], None]) -> None:
        self._tell = tell
        self._usual: tuple[Sequence[str], Sequence[float]] = (), ()  # the last calm step's
        self._usual_norm = 0.0
        self._steps = self._exploded_steps = 0
        self._is_finite = True

    def is_finite(self) -> bool:
        return self._is_finite

    def is_calm(self) -> bool:
        """It knows what is usual, and the last step was."""
        return self._steps >= STEPS_TO_LEARN and self._is_finite and not self._exploded_steps

    def add(self, names: Sequence[str], norms: Sequence[float], calls: list[_layers.Call] | None) -> float:
        """Tells where it began, for the first step of an explosion or of a NaN. Returns the whole norm."""
        norm = math.sqrt(sum([each * each for each in norms]))
        was_finite, self._is_finite = self._is_finite, math.isfinite(norm)
        if not self._is_finite:
            is_news = was_finite
        elif self._steps < STEPS_TO_LEARN or norm <= EXPLOSION * self._usual_norm:
            self._steps += 1
            self._usual_norm += max(MEMORY, 1 / self._steps) * (norm - self._usual_norm)
            self._usual, self._exploded_steps, is_news = (names, norms), 0, False
        else:
            self._exploded_steps += 1
            self._steps = 0 if self._exploded_steps > STEPS_TO_LEARN else self._steps
            is_news = self._exploded_steps == 1
        if is_news and calls is not None and (found := self._find_layer(names, norms, norm, calls)):
            self._tell(found)
        return norm

    def _find_layer(
        self, names: Sequence[str], norms: Sequence[float], norm: float, calls: list[_layers.Call]
    ) -> Found | None:
        """A gradient flows from the last layer to the first. If the last has it already, it came from the
        forward pass, or from another rank."""
        layers, usual = _by_layer(names, norms), _by_layer(*self._usual)
        if self._is_finite:
            least = math.sqrt(norm / max(self._usual_norm, 1e-300))
            layers = {name: size / usual[name] for name, size in layers.items() if usual.get(name)}
            struck = [Found(name, True, growth) for name, growth in layers.items() if growth > least]
        else:
            struck = [Found(name, True, None) for name, size in layers.items() if not math.isfinite(size)]
        if struck and struck[-1].layer != next(reversed(layers)):
            return struck[-1]
        return _layers.find_explosion(calls) if self._is_finite else None


def _by_layer(names: Sequence[str], norms: Sequence[float]) -> dict[str, float]:
    layers: dict[str, float] = {}
    for name, norm in zip(names, norms, strict=True):
        layer = name.rpartition(".")[0] or name
        layers[layer] = math.hypot(layers.get(layer, 0), norm)
    return layers
