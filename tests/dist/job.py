"""A user's program. It logs a loss with a spike, records it, and prints its alarms and its own /metrics."""

import json
import math
import socket
import urllib.request
from pathlib import Path

import ringtap

with socket.create_server(("127.0.0.1", 0)) as free:
    port = free.getsockname()[1]

anomalies = []
with ringtap.Monitor(directory="run", prometheus_host="127.0.0.1", prometheus_port=port) as monitor:
    monitor.on_anomaly(anomalies.append)
    for step in range(1000):
        ringtap.log({"loss": 2 + 0.02 * math.sin(step) + (step == 700)}, step=step)
    monitor.flush()
    metrics = urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics").read().decode()

libraries = sorted({line.split("/")[-1] for line in Path("/proc/self/maps").read_text().splitlines()})
print(json.dumps({"anomalies": anomalies, "metrics": metrics, "libraries": libraries}))
