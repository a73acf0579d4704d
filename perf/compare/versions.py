"""Each peer's version: from the header that its program was compiled with, or from that header's package."""

import json
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Peer:
    """The first three matches of `pattern` in the header are the version's parts. Some headers have none."""

    name: str
    header: str
    pattern: str = ""


PEERS = {  # by program
    "quill": Peer("Quill", "quill/Backend.h", r"Version(?:Major|Minor|Patch)\{(\d+)\}"),
    "tracy": Peer("Tracy", "tracy/Tracy.hpp"),
    "lttng": Peer("LTTng-UST", "lttng/ust-version.h", r'LTTNG_UST_VERSION "(.+)"'),
    "boost": Peer("Boost", "boost/version.hpp", r'define BOOST_LIB_VERSION "(.+)"'),
    "moodycamel": Peer("moodycamel", "concurrentqueue.h"),
    "prometheus": Peer("prometheus-cpp", "prometheus/histogram.h"),
    "opentelemetry": Peer("OpenTelemetry", "opentelemetry/version.h", r'OPENTELEMETRY_VERSION "(.+)"'),
    "spdlog": Peer("spdlog", "spdlog/version.h", r"define SPDLOG_VER_[A-Z]+ (\d+)"),
}


def find_header(header: str, compiler: list[str]) -> Path:
    told = subprocess.run(
        [*compiler, "-E", "-v", "-x", "c++", "-"], input="", capture_output=True, text=True, check=True
    )
    folders = re.findall(r"^ (.+)$", told.stderr.partition("#include <...>")[2], re.MULTILINE)
    return next(path for folder in folders if (path := Path(folder, header)).exists())


def conda_version(header: Path) -> str:
    for prefix in header.parents:
        for record in prefix.glob("conda-meta/*.json"):
            package = json.loads(record.read_text())
            if str(header.relative_to(prefix)) in package["files"]:
                return str(package["version"])
    return ""


def debian_version(header: Path) -> str:
    def query(*words: str) -> str:
        return subprocess.run(["dpkg-query", *words], capture_output=True, text=True, check=False).stdout

    package = query("--search", str(header)).partition(": ")[0] if shutil.which("dpkg-query") else ""
    return package and query("--show", "--showformat=${source:Upstream-Version}", package).partition("+")[0]


def version_of(peer: Peer, compiler: list[str]) -> str:
    header = find_header(peer.header, compiler)
    parts = re.findall(peer.pattern, header.read_text(encoding="utf-8")) if peer.pattern else []
    stated = ".".join(parts[:3]).replace("_", ".")
    return stated or conda_version(header) or debian_version(header) or "of an unknown version"
