"""The system sampler, on this machine and with a stand-in for NVIDIA's library."""

import re
import unittest
from pathlib import Path

from command import RINGTAP, ringtap
from exporting import ExportCase, wait_for

MOCK_NVML = RINGTAP.parents[1] / "tests"


def gauge(text, name):
    found = re.search(f"^ringtap_system_{re.escape(name)} (.*)$", text, re.MULTILINE)
    return found and float(found[1])


class Sampler(ExportCase):
    def sampled(self, times, **environment):
        host = self.host(RINGTAP_SYSTEM_SECONDS=0.005, **environment)
        wait_for(lambda: (gauge(host.order("text"), "process_cpu_cores_samples_count") or 0) >= times)
        return host

    def test_it_agrees_with_proc_and_does_not_complain(self):
        host = self.sampled(20)
        text = host.order("text")
        resident = int(re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{host.process.pid}/status").read_text())[1])
        self.assertAlmostEqual(gauge(text, "process_resident_bytes") / (resident * 1024), 1, delta=0.25)
        self.assertTrue(0 < gauge(text, "process_memory_usage") <= 1)
        self.assertGreater(gauge(text, "process_cpu_cores_samples_sum"), 0)
        self.assertEqual((host.end(), host.stderr()), (0, ""))

    def test_gpus_feed_the_threshold_and_correlation_patterns_live(self):
        host = self.sampled(100, LD_LIBRARY_PATH=MOCK_NVML)
        text = host.order("text")
        self.assertEqual(gauge(text, 'gpu_power_consumption{gpu="0"}'), 0.5)
        self.assertEqual(gauge(text, 'gpu_memory_usage{gpu="1"}'), 0.25)
        self.assertIsNone(gauge(text, 'gpu_gpu_utilization{gpu="1"}'))
        snapshot = host.order("snapshot")
        self.assertRegex(snapshot, r'threshold +system.gpu.gpu_utilization{gpu="0"} is at 9')
        self.assertRegex(snapshot, "correlation +.*another memory layout")
        self.assertRegex(snapshot, "correlation +.*gpu_utilization.*bandwidth_utilization.*r = 1")
        self.assertTrue(snapshot.startswith("No anomalies"), snapshot)

    def test_it_is_off_by_default(self):
        report = self.report(ringtap("analyze", self.record("run", "flush 60"), "--json"))
        self.assertEqual(report["events"]["emitted"], 0)


if __name__ == "__main__":
    unittest.main()
