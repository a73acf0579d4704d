"""A training job that knows nothing of ringtap. It only prints, and has a bad batch at step 700."""

import math

print("batch size: 64")
for step in range(0, 1000, 10):
    loss = 2 + 4 * math.exp(-step / 200) + 0.02 * math.sin(step) + (1 if step == 700 else 0)
    print(f"step {step}/1000 | loss {loss:.4f} | lr 3e-4 | {5800 + step % 70:,} tok/s")
