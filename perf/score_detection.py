#!/usr/bin/env python3
"""Score `ringtap analyze`, with its shipped defaults, on NAB and on real training runs.

    RINGTAP_TEST_DATA=FOLDER perf/score_detection.py RINGTAP [nab|training]

NAB: every anomaly on the `value` column is a detection; the rule is in nab_score.py.

Training, on the `loss` column:
* A spike is caught within 15 steps of its first step, an injected fault within 6,
  a drift within 2,500.
* A false alarm is any anomaly before a run's first labelled event, or anywhere in a run that
  has none. Grey ranges (10 steps before to 100 after) and a run's first 50 rows are not judged.
On the other columns of runs with no labelled event, every anomaly counts as noise.
"""

import csv
import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

import nab_score

DATA = Path(os.environ.get("RINGTAP_TEST_DATA", ""))
DEADLINES = {"spikes": 15, "faults": 6, "drifts": 2500}
WARM_UP = 50


def anomalies(ringtap: str, path: Path) -> Any:
    done = subprocess.run([ringtap, "analyze", str(path), "--json"], capture_output=True, text=True)
    if done.returncode != 0:
        sys.exit(f"{path.name}: exit {done.returncode}: {done.stderr.strip()}")
    return json.loads(done.stdout)["anomalies"]


def column(path: Path, name: str) -> list[str]:
    with open(path, newline="") as f:
        return [row[name] for row in csv.DictReader(f)]


def score_nab(ringtap: str, folder: Path = DATA / "nab" / "data") -> dict[str, Any]:
    files = []
    for name, windows in json.loads((DATA / "nab" / "combined_windows.json").read_text()).items():
        times = column(folder / name, "timestamp")
        flagged = {a["row"] for a in anomalies(ringtap, folder / name) if a["series"] == "value"}
        scores = [float(row in flagged) for row in range(len(times))]
        files.append((scores, nab_score.window_rows(times, windows)))
    result = nab_score.score(files, threshold=0.5)
    return {"score": round(result.score, 1), "hits": result.hits, "false_positives": result.false_positives}


def score_training(ringtap: str, folder: Path = DATA / "training") -> dict[str, Any]:
    total: dict[str, Any] = {"caught": 0, "events": 0, "false_alarms": 0, "quiet_steps": 0, "missed": []}
    other_alarms = other_steps = 0
    for name, labels in json.loads((folder / "labels.json").read_text()).items():
        path = folder / f"{name}.csv"
        steps = [int(step) for step in column(path, "step")]
        found = anomalies(ringtap, path)
        alarms = [steps[a["row"]] for a in found if a["series"] == "loss"]
        events = [(first, within) for kind, within in DEADLINES.items() for first, _ in labels.get(kind, [])]
        for first, within in events:
            total["events"] += 1
            if any(first - 10 <= alarm <= first + within for alarm in alarms):
                total["caught"] += 1
            else:
                total["missed"].append(f"{name}@{first}")
        end = min((first - 10 for first, _ in events), default=steps[-1] + 1)
        grey = labels.get("grey", [])
        quiet = {s for s in steps[WARM_UP:] if s < end and not any(a - 10 <= s <= b + 100 for a, b in grey)}
        total["quiet_steps"] += len(quiet)
        total["false_alarms"] += sum(alarm in quiet for alarm in alarms)
        if not events and path.read_text().partition("\n")[0] != "step,loss":
            other_alarms += len(found) - len(alarms)
            other_steps += len(steps)
    total["other_columns_per_10k"] = round(1e4 * other_alarms / other_steps, 1)
    total["false_alarms_per_10k"] = round(1e4 * total["false_alarms"] / total["quiet_steps"], 3)
    return total


if __name__ == "__main__":
    suites = {"nab": score_nab, "training": score_training}
    if not (DATA / "training").is_dir() or len(sys.argv) < 2 or not set(sys.argv[2:]) <= set(suites):
        sys.exit(__doc__)
    for suite in sys.argv[2:] or suites:
        print(suite, json.dumps(suites[suite](sys.argv[1])))
