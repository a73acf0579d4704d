"""Reading /metrics: directly, or through a real Prometheus."""

import contextlib
import json
import os
import socket
import subprocess
import urllib.error
import urllib.parse
import urllib.request
from pathlib import Path

from exporting import PATIENCE

EXAMPLES = Path(os.environ["RINGTAP_SOURCE"]) / "examples" / "prometheus"
RULES = EXAMPLES / "alerts.yml"


def fetch(port, path="/metrics", headers=None):
    """Returns the reply's headers and its bytes."""
    request = urllib.request.Request(f"http://127.0.0.1:{port}{path}", headers=headers or {})
    with urllib.request.urlopen(request, timeout=PATIENCE) as reply:
        return reply.headers, reply.read()


def get(port, path="/metrics"):
    return fetch(port, path)[1].decode()


def get_if_served(port):
    with contextlib.suppress(OSError):
        return get(port)


def samples(text):
    return dict(line.rsplit(" ", 1) for line in text.split("\n")[:-1] if not line.startswith("#"))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        return taken.getsockname()[1]


def job(name, ports, **settings):
    return {
        "job_name": name,
        "static_configs": [{"targets": [f"127.0.0.1:{port}" for port in ports]}],
    } | settings


class Scraper:
    """A Prometheus with the example's rules."""

    def __init__(self, folder, jobs, features=()):
        configuration = {
            "global": {"scrape_interval": "250ms", "evaluation_interval": "250ms"},
            "rule_files": [str(RULES)],
            "scrape_configs": jobs,
        }
        folder.mkdir()
        (folder / "prometheus.yml").write_text(json.dumps(configuration))
        self.port = free_port()
        self.log = folder / "log"
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                ["prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=data"]
                + [f"--web.listen-address=127.0.0.1:{self.port}"]
                + [f"--enable-feature={feature}" for feature in features],
                cwd=folder,
                stderr=log,
            )

    def call(self, endpoint, **arguments):
        return json.loads(get(self.port, f"/api/v1/{endpoint}?{urllib.parse.urlencode(arguments)}"))["data"]

    def ask(self, query):
        """Labels and values. There are none while it starts."""
        try:
            found = self.call("query", query=query)["result"]
        except urllib.error.URLError as error:
            if getattr(error, "code", 503) != 503:
                raise
            return []
        return [(each["metric"], float(each["value"][1])) for each in found]

    def kill(self):
        self.process.kill()
        self.process.wait()
