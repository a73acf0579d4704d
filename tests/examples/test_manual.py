"""The manual's C++ compiles, its sessions print what it shows, and its links lead somewhere."""

import os
import re
import subprocess
import tempfile
import unittest
from pathlib import Path

import manual

BIN = Path(os.environ["RINGTAP_BUILD"]).absolute() / "bin"

# What the fragments take for granted. Each becomes the body of a function, and may declare these anew.
PREAMBLE = """
#include <iostream>
#include <thread>
#include <ringtap/ringtap.hpp>

extern ringtap::Monitor monitor;
extern const ringtap::Label model;
extern const std::string name, prompt, primary, backup;
extern const std::vector<int> queue;
extern const std::chrono::nanoseconds elapsed;
extern const int step, steps, index_of_winner;
extern const double loss;
extern const bool client_has_left;

std::vector<std::string> generate(const std::string&);
void send(const std::string&);
bool answered_within(std::chrono::nanoseconds);
double forward_and_backward();
bool all_reduce_or(bool);
void update_weights();
void train_one_epoch();
"""

C_PREAMBLE = """
#include <ringtap/ringtap.h>

extern const char *request_id, *tenant;
extern const int prompt_length;

void load_batch(void);
int send_next_token(void);
"""


def prose_of(page):
    return manual.BLOCK.sub("", page.read_text())


def anchors_of(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links_of(page):
    return [link for link in re.findall(r"\]\(([^)\s]+)\)", prose_of(page)) if "://" not in link]


class Manual(unittest.TestCase):
    def test_each_block_says_how_it_is_tested(self):
        for block in manual.blocks(".*"):
            self.assertRegex(block.fence, f"^({manual.KNOWN_FENCES})$", f"{block}: see support/manual.py")
        for block in manual.blocks("sh|text"):
            self.assertNotRegex(block.text, r"ringtap::\w|import ringtap|#include", f"{block} is code")
        for block in manual.blocks("console (server|client)"):
            self.assertEqual(block.page.name, "guide-server.md", f"nothing runs {block}")

    def test_quoted_examples_equal_their_files_and_are_run(self):
        for block in manual.blocks(r"\w+ file=.*"):
            with self.subTest(str(block)):
                example = manual.SOURCE / block.fence.partition("=")[2]
                self.assertEqual(block.text, example.read_text())
                sessions = manual.blocks("console.*", [block.page])
                commands = [command for each in sessions for command, _ in manual.commands_of(each)]
                self.assertIn(example.stem, " ".join(commands))

    def check_fragments(self, fence, source, *language):
        for number, block in enumerate(manual.blocks(fence)):
            source += f'void fragment_{number}(void) {{\n#line {block.line} "{block.page}"\n{block.text}}}\n'
        includes = [f"-I{manual.SOURCE}/{layer}/include" for layer in ("sdk", "backends")]
        warnings = ["-Wall", "-Wextra", "-Werror", "-Wno-unused"]
        done = subprocess.run(
            [os.environ["CXX"], "-fsyntax-only", *warnings, *includes, *language, "-"],
            input=source,
            capture_output=True,
            text=True,
        )
        self.assertEqual(done.returncode, 0, done.stderr)

    def test_the_fragments_compile(self):
        self.check_fragments("cpp", PREAMBLE, "-xc++", "-std=c++20")

    def test_the_c_fragments_compile(self):
        self.check_fragments("c", C_PREAMBLE, "-xc", "-std=c99", "-pedantic")

    def test_the_sessions_print_what_is_shown(self):
        for page in manual.pages_with_sessions(of_python=False):
            with self.subTest(page.name), tempfile.TemporaryDirectory() as name:
                directory = Path(name)
                for program in BIN.iterdir():
                    (directory / program.name).symlink_to(program)
                for session in manual.blocks("console( varies)?", [page]):
                    manual.check_session(session, directory, manual.user_environment(directory, BIN))

    def test_output_that_differs_is_noticed(self):
        shown = "loss 2.5 at step 30 ...\n...\nend\n"
        for printed, is_exact, has_its_form in (
            ("loss 2.5 at step 30 or so\nend\n", True, True),
            ("loss 12.75 at step 30 or so\nmore\nend\n", False, True),
            ("loss 2.5 at step 31 or so\nend\n", False, False),
            ("loss 2.5 at step 30 or so\nend\nmore\n", False, False),
        ):
            fits = [bool(re.fullmatch(manual.pattern_of(shown, vary), printed)) for vary in (False, True)]
            self.assertEqual(fits, [is_exact, has_its_form], printed)

    def test_the_links_resolve(self):
        broken = []
        for page in [*manual.PAGES, manual.SOURCE / "THIRD_PARTY_NOTICES.md"]:
            for link in links_of(page):
                path, _, anchor = link.partition("#")
                target = page.parent / path if path else page
                if not target.exists() or (anchor and anchor not in anchors_of(target)):
                    broken.append(f"{page.name}: {link}")
        self.assertEqual(broken, [])

    def test_the_readme_lists_every_page(self):
        listed = {manual.SOURCE / link for link in links_of(manual.SOURCE / "README.md")}
        self.assertEqual(set(manual.PAGES) - listed, {manual.SOURCE / "README.md"})


if __name__ == "__main__":
    unittest.main()
