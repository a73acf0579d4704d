"""The inference server, on loopback: with the real model, and with tiny ones that are made here."""

import concurrent.futures
import contextlib
import http.client
import json
import math
import os
import signal
import subprocess
import tempfile
import unittest
from pathlib import Path

SERVER = Path(os.environ["RINGTAP_BUILD"]) / "bin" / "inference_server"
MODEL = "Xenova/all-MiniLM-L6-v2"

# In the model's vocabulary, between [CLS] and [SEP].
THE_CAT_SITS = [101, 1996, 4937, 7719, 102]
A_DOG_SITS = [101, 1037, 3899, 7719, 102]
STOCK_MARKET_FELL = [101, 4518, 3006, 3062, 102]


def adder():
    """An ONNX model of sum = a + b, over vectors of floats. Every message here is under 128 bytes."""

    def number(field, value):
        return bytes([field << 3, value])

    def nested(field, *parts):
        body = b"".join(part.encode() if isinstance(part, str) else part for part in parts)
        return bytes([field << 3 | 2, len(body)]) + body

    def vector(field, name):
        shape = nested(2, nested(1, nested(2, "n")))
        return nested(field, nested(1, name), nested(2, nested(1, number(1, 1), shape)))

    node = nested(1, nested(1, "a"), nested(1, "b"), nested(2, "sum"), nested(4, "Add"))
    graph = nested(7, node, nested(2, "g"), vector(11, "a"), vector(11, "b"), vector(12, "sum"))
    return number(1, 8) + graph + nested(8, number(2, 13))


class Server(unittest.TestCase):
    def start(self, *arguments):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.root = Path(folder.name)
        self.models = self.root / "models"
        self.models.mkdir()
        for path in [self.root / "outside.onnx", *(self.models / f"{name}.onnx" for name in "abc")]:
            path.write_bytes(adder())
        command = [SERVER, "--port", "0", "--models", self.models, *arguments]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)
        self.addCleanup(self.process.communicate)
        self.addCleanup(self.process.terminate)
        self.address = self.process.stdout.readline().strip().removeprefix("listening on http://")
        self.assertRegex(self.address, r"^127\.0\.0\.1:\d+$")

    def ask(self, method, path, body=None):
        with contextlib.closing(http.client.HTTPConnection(self.address)) as connection:
            text = json.dumps(body) if isinstance(body, dict) else body
            connection.request(method, path, text, {"Content-Type": "application/json"})
            response = connection.getresponse()
            return response.status, json.loads(response.read())

    def infer(self, model, inputs):
        status, answer = self.ask("POST", "/infer", {"model": model, "inputs": inputs})
        self.assertEqual(status, 200, answer)
        return answer["outputs"]

    def add(self, model):
        self.assertEqual(
            self.infer(model, {"a": [1, 2], "b": [0.5, 1]}), {"sum": {"shape": [2], "data": [1.5, 3]}}
        )

    def stats(self):
        return self.ask("GET", "/stats")[1]

    def embedding(self, inputs):
        output = self.infer(MODEL, inputs)["last_hidden_state"]
        self.assertEqual(output["shape"], [1, 5, 384])
        pooled = [sum(output["data"][i::384]) for i in range(384)]
        return [value / math.hypot(*pooled) for value in pooled]

    def test_the_real_model_finds_like_sentences_alike_and_ringtap_has_the_statistics(self):
        self.start()
        cat, dog, stock = (self.embedding([ids]) for ids in [THE_CAT_SITS, A_DOG_SITS, STOCK_MARKET_FELL])
        named = {"input_ids": [THE_CAT_SITS], "attention_mask": [[1] * 5], "token_type_ids": [[0] * 5]}
        self.assertEqual(self.embedding(named), cat)
        alike, unlike = (sum(a * b for a, b in zip(cat, other, strict=True)) for other in [dog, stock])
        self.assertGreater(alike, 0.4)
        self.assertLess(unlike, 0.2)

        stats = self.stats()
        model = stats["models"][MODEL]
        self.assertEqual((model["inferences"], model["tokens"], stats["cached_models"]), (4, 20, 1))
        self.assertAlmostEqual(model["mean_seconds"] * 4, model["total_seconds"])
        self.assertAlmostEqual(model["tokens_per_second"] * model["total_seconds"], 20)
        self.process.send_signal(signal.SIGINT)
        self.assertIn(f'Inference "{MODEL}"\n  requests 4', self.process.stdout.read())
        self.assertEqual(self.process.wait(), 0)

    def test_a_model_that_slows_is_named_with_the_ids_of_its_worst_requests(self):
        self.start("--slowdown", "40")
        body = {"model": MODEL, "inputs": [THE_CAT_SITS]}
        for _ in range(100):
            self.ask("POST", "/infer", body)
        earlier = len(self.stats()["anomalies"])
        self.process.send_signal(signal.SIGUSR1)
        slow_ids = []
        while len(self.stats()["anomalies"]) == earlier and len(slow_ids) < 100:
            slow_ids.append(self.ask("POST", "/infer", body)[1]["id"])
        anomaly = self.stats()["anomalies"][earlier]
        self.assertIn(f'{{model="{MODEL}"}} has slowed', anomaly["message"])
        named = [text.split()[1] for text in anomaly["evidence"] if text.startswith("request ")]
        self.assertTrue(named and set(named) <= set(slow_ids), anomaly)

    def test_the_least_recently_used_model_is_evicted_and_the_cache_can_be_cleared(self):
        self.start("--cache-size", "2")
        for name in ["a", "b", "./a", "c"]:
            self.add(f"{name}.onnx")
        stats = self.stats()
        cached = {name: model["cached"] for name, model in stats["models"].items()}
        self.assertEqual(cached, {"a.onnx": True, "b.onnx": False, "c.onnx": True})
        self.assertEqual((stats["cached_models"], stats["cache_hit_rate"]), (2, 0.25))
        self.assertEqual(self.ask("DELETE", "/cache")[1]["cached_models"], 0)

    def test_with_no_cache_each_request_loads_its_model(self):
        self.start("--no-cache", "--no-attention-optimisations")
        for _ in range(2):
            self.add("a.onnx")
        self.assertEqual((self.stats()["cached_models"], self.stats()["cache_hit_rate"]), (0, 0))
        self.assertFalse(self.ask("GET", "/config")[1]["optimise_attention"])

    def test_requests_at_once_are_all_counted_while_models_come_and_go(self):
        self.start("--cache-size", "1")
        with concurrent.futures.ThreadPoolExecutor(4) as pool:
            list(pool.map(self.add, ["a.onnx", "b.onnx", "c.onnx"] * 40))
        stats = self.stats()
        self.assertEqual([(m["inferences"], m["in_flight"]) for m in stats["models"].values()], [(40, 0)] * 3)
        self.assertEqual((stats["cached_models"], stats["events"]["dropped"]), (1, 0))

    def test_a_bad_request_gets_a_reason_and_the_server_stays_up(self):
        self.start()
        (self.models / "link.onnx").symlink_to(self.root / "outside.onnx")
        (self.models / "broken.onnx").write_text("not a model")
        good = {"a": [1], "b": [1]}
        for model, inputs, status, reason in [
            ("../outside.onnx", good, 403, "outside"),
            (str(self.root / "outside.onnx"), good, 403, "outside"),
            ("link.onnx", good, 403, "outside"),
            ("missing.onnx", good, 404, "no such model"),
            ("nobody/nothing", good, 404, "no such model"),
            ("a.onnx\0", good, 400, "name"),
            (7, good, 400, "send JSON"),
            ("broken.onnx", good, 422, "no model"),
            ("a.onnx", [1], 400, "b is missing"),
            ("a.onnx", good | {"c": [1]}, 400, "no input c"),
            ("a.onnx", {"a": [1, "x"], "b": [1]}, 400, "no number"),
            ("a.onnx", {"a": [1, 2], "b": [1, 2, 3]}, 422, "broadcast"),
            ("a.onnx", {"a": [1] * 300_000, "b": [1]}, 413, "200,000"),
            (MODEL, [[1, 2], [3]], 400, "differ in length"),
            (MODEL, {"input_ids": [[1]], "token_type_ids": [[0]] * 99}, 400, "shape of input_ids"),
            (MODEL, [{}] * 100_000, 400, "too many"),
            (MODEL, [[]], 400, "empty"),
            (MODEL, [[1.5]], 400, "integers"),
            (MODEL, [[10**9]], 422, "bounds"),
            (MODEL, [[1] * 9000], 413, "8,192"),
        ]:
            with self.subTest(reason):
                answer = self.ask("POST", "/infer", {"model": model, "inputs": inputs})
                self.assertEqual(answer[0], status)
                self.assertIn(reason, answer[1]["error"])
        for body, status in [(b"{", 400), (b"\xff", 400), (b"[" * 100_000, 400), (b" " * 5_000_000, 413)]:
            self.assertEqual(self.ask("POST", "/infer", body)[0], status)
        self.assertEqual(self.ask("POST", "/infer", iter([b" " * 1_000_000] * 5))[0], 413)  # chunked
        self.assertEqual(self.ask("GET", "/elsewhere")[0], 404)
        self.add("a.onnx")
        self.assertEqual(self.stats()["models"]["a.onnx"]["failures"], 1)

    def test_the_defaults_are_reported_and_what_the_runtime_cannot_do_is_refused_by_name(self):
        self.start()
        expected = {"backend": "cpu", "is_gpu": False, "device": 0, "half_precision": False}
        expected |= {
            "optimise_attention": True,
            "output_device": "cpu",
            "caches_models": True,
            "cache_size": 10,
        }
        self.assertEqual(self.ask("GET", "/config")[1], expected)
        for arguments in [
            "--backend tpu",
            "--device 1",
            "--half-precision",
            "--output-device gpu",
            "--cache-size 0",
        ]:
            done = subprocess.run([SERVER, *arguments.split()], capture_output=True, text=True, check=False)
            self.assertEqual(done.returncode, 2)
            self.assertIn(arguments.split()[0], done.stderr)
        taken = subprocess.run(
            [SERVER, "--port", self.address.partition(":")[2]], capture_output=True, text=True, check=False
        )
        self.assertIn("cannot listen", taken.stderr)


if __name__ == "__main__":
    unittest.main()
