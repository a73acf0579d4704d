"""Programs outside the checkout, built in each way that the docs offer."""

import os
import re
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

BUILD = Path(os.environ["RINGTAP_BUILD"])
SOURCE = Path(os.environ["RINGTAP_SOURCE"])
CXX = os.environ["CXX"] = os.environ.get("RINGTAP_USERS_CXX", os.environ["CXX"])
HERE = Path(__file__).parent
STRICT = ["-Wall", "-Wextra", "-Wshadow", "-Werror"]
IS_SHARED = (BUILD / "libringtap.so").exists()
EXPECTED = """training.step.loss spike at 500
training.step.loss nonfinite at 900
7000 emitted, 7000 delivered, 0 dropped, 1000 requests, threads
"""


class Package(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.folder = Path(tempfile.mkdtemp())
        cls.addClassCleanup(shutil.rmtree, cls.folder)
        for source in HERE.glob("*.cpp"):
            shutil.copy(source, cls.folder)
        subprocess.run(
            ["cmake", "--install", BUILD, "--prefix", cls.folder / "first"], check=True, capture_output=True
        )
        cls.prefix = (cls.folder / "first").rename(cls.folder / "moved")
        (pc_file,) = cls.prefix.glob("**/ringtap.pc")
        cls.lib = pc_file.parent.parent
        cls.environment = os.environ | {
            "PKG_CONFIG_PATH": str(pc_file.parent),
            "LD_LIBRARY_PATH": str(cls.lib),
        }

    def attempt(self, *command):
        return subprocess.run(
            command, cwd=self.folder, env=self.environment, capture_output=True, text=True, check=False
        )

    def output(self, *command):
        done = self.attempt(*command)
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        return done.stdout

    def flags(self, *which):
        return self.output("pkg-config", *(which or ("--cflags", "--libs")), "ringtap").split()

    def program_output(self, *compiler):
        self.output(*compiler, "program.cpp", "-o", "program", *self.flags())
        return self.output("./program")

    def cmake_program_output(self, name, lines, *options):
        project = self.folder / name
        project.mkdir()
        (project / "CMakeLists.txt").write_text(
            f"cmake_minimum_required(VERSION 3.21)\nproject(user CXX)\n{lines}\n"
            "add_executable(program ../program.cpp)\n"
            "target_link_libraries(program PRIVATE ringtap::ringtap)\n"
        )
        self.output("cmake", "-G", "Ninja", "-S", project, "-B", project / "build", *options)
        self.output("cmake", "--build", project / "build", "--parallel", "2")
        return self.output(project / "build" / "program")

    def test_pkg_config_as_cpp20(self):
        self.assertEqual(self.program_output(CXX, "-std=c++20", "-O2", "-Wpedantic", *STRICT), EXPECTED)

    def test_pkg_config_as_cpp17(self):
        self.assertEqual(self.program_output(CXX, "-std=c++17", *STRICT), EXPECTED)

    def test_a_host_with_fast_math_still_hears_of_nan(self):
        self.assertEqual(self.program_output(CXX, "-std=c++17", "-O2", "-ffast-math", *STRICT), EXPECTED)

    @unittest.skipUnless(shutil.which("nvcc"), "nvcc is not installed")
    def test_nvcc(self):
        for standard in ("c++17", "c++20"):
            with self.subTest(standard):
                strict = ("-Werror", "all-warnings", "-Xcompiler", ",".join(STRICT))
                self.assertEqual(
                    self.program_output("nvcc", "-x", "cu", f"-std={standard}", *strict), EXPECTED
                )

    def test_disabled_it_counts_nothing_and_starts_no_thread(self):
        output = self.program_output(CXX, "-std=c++17", "-DRINGTAP_DISABLE", *STRICT)
        self.assertEqual(output, "0 emitted, 0 delivered, 0 dropped, 0 requests, one thread\n")

    def test_disabled_a_file_that_only_emits_needs_no_library(self):
        self.output(CXX, "-std=c++17", "-DRINGTAP_DISABLE", "-c", "plugin.cpp", *self.flags("--cflags"))
        self.assertNotIn("ringtap", self.output("nm", "--undefined-only", "plugin.o"))

    def test_find_package(self):
        found = self.cmake_program_output(
            "found", "find_package(ringtap 0.1 REQUIRED)", f"-DCMAKE_PREFIX_PATH={self.prefix}"
        )
        self.assertEqual(found, EXPECTED)

    def test_a_short_program_prints_the_anomalies_of_four_ranks(self):
        example = SOURCE / "examples" / "read_recording.cpp"
        self.assertLessEqual(len(example.read_text().splitlines()), 20)
        self.output(CXX, "-std=c++17", *STRICT, example, "-o", "reader", *self.flags())
        self.output(CXX, "-std=c++17", "program.cpp", "-o", "program", *self.flags())
        shutil.rmtree(self.folder / "runs", ignore_errors=True)
        for rank in range(4):
            self.output("env", f"RANK={rank}", "./program")
        printed = self.output("./reader", "runs/exp1")
        for rank in range(4):
            self.assertIn(
                f'On rank {rank}, as on all 4 ranks, training.step.loss{{experiment="trial"}} is NaN', printed
            )

    def test_the_command_is_installed(self):
        self.assertRegex(
            self.output(self.prefix / "bin" / "ringtap", "--version"), r"^ringtap \d+\.\d+\.\d+$"
        )

    def test_the_moved_library_and_command_find_the_network_library(self):
        self.output(CXX, "-std=c++17", "program.cpp", "-o", "program", *self.flags())
        self.assertEqual(self.output("env", "RINGTAP_PROMETHEUS=0", "./program"), EXPECTED)
        command = (self.prefix / "bin" / "ringtap", "run", "--", "true")
        done = self.attempt("env", "-u", "LD_LIBRARY_PATH", "RINGTAP_WEBHOOK=nonsense", *command)
        self.assertIn("is no URL", done.stderr)  # which libcurl decides

    @unittest.skipUnless(IS_SHARED, "the library is static")
    def test_the_library_exports_only_its_versioned_namespace_and_the_c_interface(self):
        symbols = self.output(
            "nm",
            "--dynamic",
            "--defined-only",
            "--demangle",
            "--format=just-symbols",
            self.lib / "libringtap.so",
        )
        names = [re.sub(r"^(vtable|typeinfo|typeinfo name) for ", "", name) for name in symbols.splitlines()]
        header = (self.prefix / "include" / "ringtap" / "ringtap.h").read_text()
        of_c = re.findall(r"^(?:int|const char\*) (ringtap_\w+)\(", header, re.M)
        self.assertCountEqual([name for name in names if not name.startswith("ringtap::v1::")], of_c)

    @unittest.skipUnless(IS_SHARED, "the library is static")
    def test_a_plugin_shares_the_runtime_and_its_names_outlive_it(self):
        self.output(
            CXX,
            "-std=c++17",
            "-shared",
            "-fPIC",
            "-fvisibility=hidden",
            *STRICT,
            "plugin.cpp",
            "-o",
            "plugin.so",
            *self.flags(),
        )
        self.output(CXX, "-std=c++17", "plugin_host.cpp", "-o", "host", "-ldl", *self.flags())
        self.assertEqual(self.output("./host"), "plugin.loaded.size 3\nfrom_the_plugin 4\n")

    def test_mistakes_do_not_compile(self):
        def errors(body):
            (self.folder / "mistake.cpp").write_text(f"#include <ringtap/emit.hpp>\n{body}\n")
            done = self.attempt(CXX, "-std=c++17", "-fsyntax-only", "mistake.cpp", *self.flags("--cflags"))
            return done.stderr if done.returncode != 0 else None

        event = """struct E {{ static constexpr auto schema() {{ return ringtap::describe("{}"); }} }};
            void f() {{ RINGTAP_EMIT(E{{}}); }}"""
        self.assertIsNone(errors(event.format("good.name")))
        self.assertIn("dotted words", errors(event.format("no_category")))
        self.assertIn("no field", errors(event.format('a.b").logged(ringtap::LogLevel::info, "{typo}')))
        self.assertIn("1 to 1,024 bytes", errors('void f() { RINGTAP_SCOPE(""); }'))
        self.assertIsNotNone(errors("void f(const char* name) { RINGTAP_VALUE(name, 1); }"))
        self.assertIsNotNone(errors("void f() { RINGTAP_EMIT(ringtap::training::Step{0.5}); }"))


if __name__ == "__main__":
    unittest.main()
