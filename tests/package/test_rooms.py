"""The rooms of backends/: each uses only those that it names, so there is no cycle."""

import functools
import json
import os
import shlex
import subprocess
import unittest
from pathlib import Path

BUILD = Path(os.environ["RINGTAP_BUILD"])
SOURCE = Path(os.environ["RINGTAP_SOURCE"])
COMMANDS = json.loads((BUILD / "compile_commands.json").read_text())
USES = {view.name: set((view / "uses").read_text().split(";")) - {""} for view in (BUILD / "rooms").iterdir()}
USES |= {"sdk": set(), "simd": set()}


def commands_of(room):
    return [each for each in COMMANDS if f"/ringtap_{room}.dir/" in each["command"]]


@functools.cache
def symbols_of(room, kinds):
    objects = [each["command"].split(" -o ")[1].split()[0] for each in commands_of(room)]
    listed = subprocess.run(
        ["nm", "--portability", *objects], cwd=BUILD, check=True, capture_output=True, text=True
    )
    rows = [line.split() for line in listed.stdout.splitlines()]
    return {row[0] for row in rows if len(row) > 1 and row[1] in kinds}


class Rooms(unittest.TestCase):
    def test_every_folder_with_sources_is_a_room(self):
        backends = SOURCE / "backends"
        folders = {"_".join(path.parent.relative_to(backends).parts) for path in backends.rglob("*.cpp")}
        self.assertEqual(folders - {"sinks_net_module"}, set(USES) - {"sdk", "simd"})

    def test_a_room_calls_into_no_room_that_it_does_not_name(self):
        """The public headers are open to all, so the compiler cannot see to this."""
        calls = {
            (room, other)
            for room in USES
            for other in USES
            if other != room and symbols_of(room, "U") & symbols_of(other, "TDBR")
        }
        self.assertIn(("monitor", "pipeline"), calls)
        allowed = {(room, other) for room in USES for other in USES[room] | {"sdk"}}
        self.assertEqual(calls - allowed, set())

    def test_a_header_of_a_room_that_is_not_named_is_not_found(self):
        entry = commands_of("analysis")[0]
        compiler, *words = shlex.split(entry["command"])

        def finds(header):
            command = [
                compiler,
                *(word for word in words if word.startswith(("-I", "-std"))),
                "-xc++",
                "-E",
                "-P",
                "-",
            ]
            source = f'#if __has_include("{header}")\nfound\n#endif\n'
            return (
                "found"
                in subprocess.run(command, input=source, check=True, capture_output=True, text=True).stdout
            )

        self.assertTrue(finds("detect/detector.hpp"))
        self.assertFalse(finds("pipeline/pipeline.hpp"))


if __name__ == "__main__":
    unittest.main()
