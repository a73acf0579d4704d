"""Stand-ins for the places that CMake fetches from, made of Debian's sources and conda-forge's headers.

A repository's one tag is that of the release that it holds. So a new pin fails here until it is tried.
"""

import shutil
import subprocess

from checkout import SOURCE, commit_all

HEADERS = SOURCE / "build" / "pinned-headers"  # tools/dev installs them
FROM_DEBIAN = {
    "ArthurSonzogni/FTXUI": "ftxui/forky",
    "Cyan4973/xxHash": "xxhash/trixie",
    "HowardHinnant/date": "howardhinnant-date/trixie",
    "cameron314/concurrentqueue": "concurrentqueue/trixie",
    "facebook/zstd": "libzstd/trixie",
    "gabime/spdlog": "spdlog/forky",
    "google/benchmark": "benchmark/trixie",
    "google/googletest": "googletest/trixie",
    "madler/zlib": "zlib/trixie",
    "mapbox/protozero": "protozero/trixie",
    "nlohmann/json": "nlohmann-json3/trixie",
}
FROM_CONDA = {"CLIUtils/CLI11": ("cli11", "CLI", "v"), "xtensor-stack/xsimd": ("xsimd", "xsimd", "")}


def debian_source(package):
    """As its authors released it, less what Debian leaves out."""
    command = [SOURCE / "tools" / "debian_source", package, "--skip-patches"]
    return SOURCE / subprocess.check_output(command, text=True).strip()


def upstream_version(folder):
    """As 1.3.1 of 1:1.3.dfsg+really1.3.1-1."""
    version = subprocess.check_output(["dpkg-parsechangelog", "-S", "Version"], cwd=folder, text=True)
    return version.split(":")[-1].split("really")[-1].split("-")[0].split("+")[0]


def make_repositories(root):
    """Returns the variables that send git there, and allow it nothing but files."""
    for name, package in FROM_DEBIAN.items():
        source, folder = debian_source(package), root / f"{name}.git"
        shutil.copytree(source, folder, symlinks=True, ignore=shutil.ignore_patterns("debian"))
        if name == "gabime/spdlog":  # Debian takes out its copy of fmt
            shutil.copytree(HEADERS / "include" / "fmt", folder / "include" / "spdlog" / "fmt" / "bundled")
        commit_all(folder, f"v{upstream_version(source)}")
    for name, (package, headers, prefix) in FROM_CONDA.items():
        folder = root / f"{name}.git"
        shutil.copytree(HEADERS / "include" / headers, folder / "include" / headers)
        (record,) = HEADERS.glob(f"conda-meta/{package}-*.json")
        commit_all(folder, prefix + record.name.split("-")[1])
    return {
        "GIT_ALLOW_PROTOCOL": "file",
        "GIT_CONFIG_COUNT": "1",
        "GIT_CONFIG_KEY_0": f"url.{root.as_uri()}/.insteadOf",
        "GIT_CONFIG_VALUE_0": "https://github.com/",
    }


def unfetched():
    """Options for the two that no stand-in can serve, as each is pinned by a hash."""
    return [
        f"-DFETCHCONTENT_SOURCE_DIR_RINGTAP_BOOST={HEADERS / 'include'}",
        f"-DFETCHCONTENT_SOURCE_DIR_RAPIDCHECK={debian_source('rapidcheck/trixie')}",
    ]
