"""What the files in build/dist hold, and what they ask of a system."""

import re
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

SOURCE = Path(__file__).parents[2]
DIST = SOURCE / "build" / "dist"
PLATFORM = "manylinux_2_28_x86_64"
ABIS = ["cp310-cp310", "cp311-cp311", "cp312-abi3", "cp314-cp314t"]
RUNTIMES = r"lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+|ringtap)\.so\.\d|ld-linux-x86-64\.so\.2"
# Each of these has state that a process must have once.
OF_THE_SYSTEM = r"__cxa_(throw|get_globals|guard_acquire)|_Unwind_Resume|_Znwm|_ZSt4cerr|_ZNSt6localeC1Ev"
OF_THE_SYSTEM += r"|_ZNSt3_V21[56](generic|system)_categoryEv"


def output(*command):
    return subprocess.check_output(command, text=True)


def wheel_of(abi):
    (wheel,) = DIST.glob(f"ringtap-*-{abi}-{PLATFORM}.whl")
    return wheel


@pytest.fixture(params=ABIS)
def wheel(request):
    return wheel_of(request.param)


@pytest.fixture
def binaries(wheel):
    """The module, the library, the network library and the command."""
    zipfile.ZipFile(wheel).extractall()
    found = [path for path in Path().rglob("*") if path.is_file() and path.read_bytes()[:4] == b"\x7fELF"]
    assert len(found) == 4
    return found


def test_auditwheel_agrees_with_the_tag(wheel):
    shown = " ".join(output(sys.executable, "-m", "auditwheel", "show", wheel).split())
    assert int(re.search(r'platform tag: "manylinux_2_(\d+)_x86_64"', shown)[1]) <= 28


def test_abi3audit_agrees_with_the_tag():
    """Of the module alone: it would take the linker script lib/libringtap.so for one."""
    module = zipfile.ZipFile(wheel_of("cp312-abi3")).extract("ringtap/_native.abi3.so")
    output(sys.executable, "-m", "abi3audit", "--strict", "--assume-minimum-abi3=3.12", module)


def test_it_needs_only_the_c_and_cpp_runtimes_and_looks_only_beside_itself(binaries):
    for binary in binaries:
        dynamic = output("readelf", "--dynamic", binary)
        needed = re.findall(r"\(NEEDED\).*\[(.*)\]", dynamic)
        assert "libstdc++.so.6" in needed
        assert [name for name in needed if not re.fullmatch(RUNTIMES, name)] == []
        for path in re.findall(r"\(R(?:UN)?PATH\).*\[(.*)\]", dynamic):
            assert all(folder.startswith("$ORIGIN") for folder in path.split(":"))


def test_it_has_no_path_of_the_build(binaries):
    files = [path for path in Path().rglob("*") if path.is_file()]
    assert [path for path in files if bytes(SOURCE / "build") in path.read_bytes()] == []


def test_it_has_no_second_cpp_runtime():
    """In the build's own files, which still have their local symbols."""
    work = SOURCE / "build" / "manylinux" / "work" / "3.12"
    for binary in work / "libringtap.so", work / "bin" / "ringtap", *work.glob("libringtap_net*.so"):
        defined = output("nm", "--defined-only", "--format=just-symbols", binary).split()
        assert any("ringtap" in name for name in defined)
        # A program has a copy of each variable that it uses, under a name with a version.
        assert [name for name in defined if re.fullmatch(OF_THE_SYSTEM, name)] == []


def test_it_exports_only_its_own_names(binaries):
    for library in (path for path in binaries if path.parent.name == "lib"):
        names = output("nm", "--dynamic", "--defined-only", "--format=just-symbols", library).split()
        assert names and [name for name in names if "ringtap" not in name] == []


def test_it_has_the_notices_of_what_it_bundles(wheel):
    zipfile.ZipFile(wheel).extractall()
    (notices,) = Path().glob("*.dist-info/licenses/THIRD_PARTY_NOTICES.md")
    for library in ("libcurl", "OpenSSL", "zlib", "zstd", "FTXUI", "libstdc++"):
        assert f"| {library} |" in notices.read_text()


def test_the_source_distribution_has_the_checkouts_files_and_no_others():
    (archive,) = DIST.glob("*.tar.gz")
    with tarfile.open(archive) as opened:
        names = {name.split("/", 1)[1] for name in opened.getnames()}
    listed = output("git", "-C", SOURCE, "ls-files", "--cached", "--others", "--exclude-standard")
    assert "CMakeLists.txt" in names
    assert names - set(listed.splitlines()) == {"PKG-INFO"}
