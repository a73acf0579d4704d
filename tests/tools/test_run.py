"""`ringtap run`, and recording where the machine is against it: containers, full disks, no shared memory."""

import os
import signal
import sys
import unittest
from pathlib import Path

from command import HOST, RINGTAP, RecordingCase, execute, ringtap
from exporting import wait_for

CONTAINER = [
    "unshare",
    "--pid",
    "--fork",
    "--mount-proc",
    *([] if os.geteuid() == 0 else ["--map-root-user"]),
]
needs_namespaces = unittest.skipUnless(
    execute(*CONTAINER, "mount", "-t", "tmpfs", "none", "/tmp").returncode == 0,
    "namespaces are not allowed here",
)


class Run(RecordingCase):
    def test_output_and_status_are_the_commands_and_the_summary_covers_this_run_alone(self):
        execute(HOST, "name=earlier")
        done = ringtap(
            "run", "-o", self.directory, "--", HOST, "steps=800", "flush", "exit=3", RINGTAP_DIR=""
        )
        self.assertEqual((done.returncode, done.stdout), (3, "ok\n"))
        self.assertIn("at step 700", done.stderr)
        self.assertNotIn("earlier", done.stderr)

    def test_arguments_reach_the_command_as_they_are(self):
        arguments = ["-o", "--", "[a,b]", "", "--help", "a b"]
        done = ringtap("run", "-q", "--", "printf", "%s\\n", *arguments)
        self.assertEqual((done.stdout.splitlines(), done.stderr), (arguments, ""))

    def test_with_no_directory_each_run_gets_a_new_one(self):
        for _ in range(2):
            execute("env", "-C", self.root, RINGTAP, "run", "--", HOST, "steps=1", RINGTAP_DIR="")
        self.assertEqual(len({path.parent for path in self.root.glob("runs/*/*.ringtap")}), 2)

    def test_a_signal_is_passed_on_and_the_death_recovered(self):
        run = self.start(RINGTAP, "run", "--", HOST, "steps=800", "wait")
        run.send_signal(signal.SIGTERM)
        self.assertEqual(run.wait(), 128 + signal.SIGTERM)
        self.assertIn("died of signal 15", run.stderr.read())
        self.assertEqual(self.steps(), [*range(800)])
        self.assertEqual(list(self.shm.iterdir()), [])

    def test_a_signal_arrives_once_however_it_is_sent(self):
        """Real-time signals queue, so the kernel hides no second one."""
        count = (
            "import signal; s = signal.SIGRTMIN; signal.pthread_sigmask(signal.SIG_BLOCK, [s, s + 1]); "
            "print('ready', flush=True); print(len([*iter(lambda: signal.sigwait([s, s + 1]), s + 1)]))"
        )

        def children_of(pid):
            return [int(each) for each in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]

        def to_each_process(pid, number):
            for each in (pid, *children_of(pid)):
                os.kill(each, number)

        for send in (os.kill, os.killpg, to_each_process):
            run = self.start("setsid", RINGTAP, "run", "-q", "--", sys.executable, "-c", count)
            wait_for(lambda pid=run.pid: len(children_of(pid)) == 2)
            send(run.pid, signal.SIGRTMIN)
            run.send_signal(signal.SIGRTMIN + 1)
            self.assertEqual(run.stdout.read(), "1\n", send)

    def test_a_command_that_cannot_be_run_has_a_shells_status(self):
        self.assertEqual(ringtap("run", "--", self.root / "missing").returncode, 127)
        self.assertEqual(ringtap("run", "--", self.root).returncode, 126)
        self.assert_refused(ringtap("run", HOST), "two dashes")


@needs_namespaces
class Containers(RecordingCase):
    def test_as_the_first_process_it_passes_sigterm_on(self):
        container = self.start(*CONTAINER, RINGTAP, "run", "--", HOST, "steps=9", "wait")
        first = int(Path(f"/proc/{container.pid}/task/{container.pid}/children").read_text())
        os.kill(first, signal.SIGTERM)
        self.assertEqual(container.wait(), 128 + signal.SIGTERM)
        self.assertEqual(self.steps(), [*range(9)])

    def test_as_the_first_process_it_recovers_the_workers_that_die_with_the_container(self):
        out = self.root / "out"
        script = f"mkfifo {out}; sleep 600 | {HOST} steps=9 wait > {out} & read _ < {out}"
        self.assertEqual(execute(*CONTAINER, RINGTAP, "run", "--", "sh", "-c", script).returncode, 0)
        self.assertEqual(self.analyze()["processes"][0]["ending"], "recovered")
        self.assertEqual(self.steps(), [*range(9)])

    def test_processes_with_one_pid_share_a_directory_and_only_the_dead_are_recovered(self):
        alive = self.start(*CONTAINER, "sh", "-c", f"{HOST} steps=2 flush wait; true")
        execute(*CONTAINER, "sh", "-c", f"{HOST} steps=3 abort; true")
        execute(*CONTAINER, RINGTAP, "recover", self.directory)
        processes = self.analyze()["processes"]
        self.assertEqual([(p["ending"], p["read"]) for p in processes], [("running", 2), ("recovered", 3)])
        self.assertEqual({p["properties"]["pid"] for p in processes}, {"2"})
        alive.communicate()


class Trouble(RecordingCase):
    def assert_carries_on(self, done, status, cause):
        self.assertEqual((done.returncode, done.stdout), (0, f"{status}\n"), done.stderr)
        self.assertEqual(done.stderr.count("\n") - done.stderr.count("spiked to 9"), 1, done.stderr)
        self.assertIn(cause, done.stderr)

    def with_tmpfs(self, folder, options, script):
        folder.mkdir(exist_ok=True)
        return execute(*CONTAINER, "sh", "-c", f"mount -t tmpfs -o {options} none {folder} && {script}")

    @needs_namespaces
    def test_a_full_disk_keeps_what_was_written(self):
        script = f"{HOST} steps=300000 flush && cp -r {self.directory} {self.root}/copy"
        done = self.with_tmpfs(self.directory, "size=64k", script)
        self.assert_carries_on(done, "write_failed", "No space left on device")
        self.directory = self.root / "copy"
        written = self.steps()
        self.assertEqual(written, [*range(max(len(written), 1))])
        ringtap("recover", self.directory)
        self.assertEqual(self.analyze()["events"]["emitted"], 300000)

    @needs_namespaces
    def test_a_read_only_disk(self):
        done = self.with_tmpfs(self.directory, "ro", f"{HOST} steps=100000 flush")
        self.assert_carries_on(done, "write_failed", "Read-only file system")
        self.assertEqual(list(self.shm.iterdir()), [])

    def test_a_directory_that_is_a_file(self):
        self.directory.touch()
        self.assert_carries_on(execute(HOST, "steps=100000", "flush"), "write_failed", str(self.directory))

    def test_a_limit_on_the_size_of_files_raises_no_signal(self):
        done = execute("sh", "-c", f"ulimit -f 16 && exec {HOST} steps=100000 flush")
        self.assertEqual((done.returncode, done.stdout), (0, "write_failed\n"))

    @needs_namespaces
    def test_64_mib_of_shared_memory_for_a_hundred_threads(self):
        done = self.with_tmpfs(self.shm, "size=64m", f"{HOST} threads=100 flush")
        self.assert_carries_on(done, "ok", "is too small")
        self.assertEqual(self.analyze()["events"]["delivered"], 100 * 100)

    @needs_namespaces
    def test_shared_memory_that_others_fill_meanwhile(self):
        out = self.root / "out"
        fill = f"read _ < {out}; cat /dev/zero > {self.shm}/hog 2> /dev/null; echo"
        script = f"mkfifo {out} && ({fill}) | {HOST} steps=1 wait steps=99999 threads=3 > {out}"
        done = self.with_tmpfs(self.shm, "size=64m", f"{script} && echo ok")
        self.assert_carries_on(done, "ok", "is too small")
        self.assertEqual(self.analyze()["events"]["delivered"], 100300)

    def test_no_shared_memory(self):
        self.shm.rmdir()
        self.assert_carries_on(execute(HOST, "threads=3", "flush"), "ok", "RINGTAP_SHM_DIR")
        self.assertEqual(self.analyze()["events"]["delivered"], 300)


if __name__ == "__main__":
    unittest.main()
