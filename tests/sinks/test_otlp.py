"""OTLP/HTTP, decoded with the official protos."""

import gzip
import math
import random
import ssl
import subprocess
import time
import unittest
from collections import Counter
from email.utils import formatdate

from exporting import AWKWARD, HANG_UP, PARENT_ID, SILENCE, TRACE_ID, TRACEPARENT, Answer, ExportCase
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import (
    ExportLogsServiceRequest,
    ExportLogsServiceResponse,
)
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest


def plain(value):
    held = getattr(value, kind := value.WhichOneof("value"))
    if kind == "array_value":
        return [plain(each) for each in held.values]
    return mapping(held.values) if kind == "kvlist_value" else held


def mapping(pairs):
    return {each.key: plain(each.value) for each in pairs}


def attributes(holder):
    return mapping(holder.attributes)


def metrics_in(requests):
    """Metrics by name, of which a repeated one is joined to the first."""
    found = {}
    for request in requests:
        if request.path.endswith("metrics"):
            (resource,) = ExportMetricsServiceRequest.FromString(request.body).resource_metrics
            for metric in resource.scope_metrics[0].metrics:
                found[metric.name].MergeFrom(metric) if metric.name in found else found.update(
                    {metric.name: metric}
                )
    return found


def records_in(request):
    return ExportLogsServiceRequest.FromString(request.body).resource_logs[0].scope_logs[0].log_records


def records_of(receiver, category):
    """Those that have come so far."""
    logs = (request for request in receiver.rest() if request.path.endswith("logs"))
    return [each for request in logs for each in records_in(request) if each.event_name.startswith(category)]


def buckets_of(side):
    return {side.offset + i: count for i, count in enumerate(side.bucket_counts) if count}


class Otlp(ExportCase):
    def sending(self, receiver, **environment):
        return self.host(OTEL_EXPORTER_OTLP_ENDPOINT=receiver.url, **environment)

    def logging(self, *answers, **environment):
        """One anomaly is on its way, and no metrics are."""
        receiver = self.receiver(*answers)
        host = self.sending(receiver, OTEL_METRICS_EXPORTER="none", **environment)
        host.alarm("depth")
        return host, receiver

    def test_deltas_cover_the_time_since_the_last_export_that_arrived(self):
        receiver = self.receiver(Answer(200), Answer(400), Answer(200))
        host = self.sending(receiver, OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE="Delta")
        for values in ([1, 2], [4], [4, 8]):
            host.values("depth", values)
            host.flush()
        first, _, last = (metrics_in([request]) for request in receiver.rest())
        emitted, histogram = last["ringtap.events.emitted"].sum, last["depth.samples"].exponential_histogram
        self.assertEqual([emitted.aggregation_temporality, histogram.aggregation_temporality], [1, 1])
        (point,) = histogram.data_points
        self.assertEqual((emitted.data_points[0].as_int, point.count), (3, 3))
        self.assertEqual(buckets_of(point.positive), {127: 2, 191: 1})
        self.assertAlmostEqual(point.sum, 16)
        self.assertEqual(point.start_time_unix_nano, first["depth"].gauge.data_points[0].time_unix_nano)

    def test_a_count_is_a_monotonic_sum(self):
        for preference, temporality, totals in (
            ("cumulative", 2, [10**9, 10**9, 10**9 + 7]),
            ("delta", 1, [10**9, 0, 7]),
        ):
            receiver = self.receiver()
            host = self.sending(receiver, OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE=preference)
            for amounts in ([1, 1, 10**9 - 2], [0], [1, 2, 4]):
                host.counts("cache_miss", amounts, {"of": "a"})
                host.flush()
            for request, total in zip(receiver.rest(), totals, strict=True):
                metrics = metrics_in([request])
                counter = metrics["cache_miss.count"].sum
                self.assertEqual((counter.is_monotonic, counter.aggregation_temporality), (True, temporality))
                (point,) = counter.data_points
                self.assertEqual((point.as_double, attributes(point)), (total, {"of": "a"}))
                self.assertNotIn("cache_miss.count.samples", metrics)

    def test_requests_keep_their_size_are_gzipped_and_one_that_is_refused_holds_no_other_back(self):
        receiver = self.receiver(Answer(413), Answer(200))
        host = self.sending(
            receiver, OTEL_EXPORTER_OTLP_COMPRESSION="gzip", RINGTAP_OTLP_MAX_REQUEST_BYTES=16384
        )
        for number in range(200):
            host.values("wide", [1, 1000], {"number": str(number)})
        self.assertEqual(host.flush(), "write_failed")
        requests = [each._replace(body=gzip.decompress(each.body)) for each in receiver.rest()]
        self.assertEqual({each.headers["Content-Encoding"] for each in requests}, {"gzip"})
        self.assertLessEqual(max(len(each.body) for each in requests), 16384)
        self.assertEqual(len(metrics_in(requests)["wide.samples"].exponential_histogram.data_points), 200)

    def test_the_ranks_of_one_container_stay_apart(self):
        receiver = self.receiver()
        for rank in range(2):
            host = self.sending(receiver, OTEL_RESOURCE_ATTRIBUTES="service.instance.id=pod", RANK=rank)
            host.values("depth", [1])
            host.end()
            (request,) = receiver.rest()
            resource = ExportMetricsServiceRequest.FromString(request.body).resource_metrics[0].resource
            self.assertEqual(attributes(resource)["service.instance.id"], f"pod:{host.process.pid}")
            self.assertEqual(
                attributes(metrics_in([request])["depth"].gauge.data_points[0]), {"rank": str(rank)}
            )

    def test_values_arrive_intact_at_exit(self):
        noise = random.Random(1)
        narrow = [noise.lognormvariate(0, 0.5) for _ in range(1000)]
        wide = [noise.choice((-1, 1)) * noise.lognormvariate(0, 10) for _ in range(1000)] + [0, 0]
        receiver = self.receiver()
        host = self.sending(receiver)
        host.values("narrow", narrow, {"gpu": "0"})
        host.values("wide", wide)
        host.order("exit")
        metrics = metrics_in(receiver.rest())

        (latest,) = metrics["narrow"].gauge.data_points
        self.assertEqual((latest.as_double, attributes(latest)), (narrow[-1], {"gpu": "0"}))
        for name, values in (("narrow", narrow), ("wide", wide)):
            histogram = metrics[name + ".samples"].exponential_histogram
            (point,) = histogram.data_points
            self.assertEqual(histogram.aggregation_temporality, 2)
            self.assertEqual((point.count, point.min, point.max), (len(values), min(values), max(values)))
            self.assertEqual((point.zero_count, point.scale == 6), (values.count(0), values is narrow))
            for side, sign in ((point.positive, 1), (point.negative, -1)):
                indices = (
                    math.ceil(math.log2(sign * v) * 2**point.scale) - 1 for v in values if sign * v > 0
                )
                self.assertEqual(buckets_of(side), Counter(indices))
            self.assertEqual(point.HasField("sum"), values is narrow)
            self.assertLess(point.start_time_unix_nano, point.time_unix_nano)
        self.assertAlmostEqual(
            metrics["narrow.samples"].exponential_histogram.data_points[0].sum, sum(narrow)
        )
        emitted = metrics["ringtap.events.emitted"].sum
        self.assertEqual((emitted.is_monotonic, emitted.data_points[0].as_int), (True, 2002))

    def test_inference_has_the_gen_ai_names(self):
        receiver = self.receiver()
        host = self.sending(receiver, RINGTAP_GEN_AI_OPERATION="chat")
        host.order("requests", 0.4, 0.8)
        host.order("failure")
        self.assertEqual(host.flush(), "ok")
        metrics = metrics_in(receiver.rest())
        served = {"gen_ai.request.model": "small", "gen_ai.operation.name": "chat"}
        served["gen_ai.provider.name"] = "self_hosted"
        for name, expected in {
            "request.duration": [(served, 2, 1.2), (served | {"error.type": "_OTHER"}, 1, 2)],
            "time_to_first_token": [(served, 2, 0.3)],
            "time_per_output_token": [(served, 2, 0.3)],
        }.items():
            metric = metrics["gen_ai.server." + name]
            points = metric.exponential_histogram.data_points
            self.assertEqual(
                [(attributes(each), each.count, round(each.sum, 9)) for each in points], expected
            )
            self.assertEqual(metric.unit, "s")

    def test_an_anomaly_is_a_log_record_and_is_sent_unasked(self):
        receiver = self.receiver()
        self.sending(receiver).order("steps", 1000)
        request = receiver.next()
        (record,) = records_in(request)
        self.assertEqual(
            (request.path, request.headers["Content-Type"]), ("/v1/logs", "application/x-protobuf")
        )
        self.assertEqual((record.event_name, record.severity_text), ("ringtap.anomaly", "critical"))
        self.assertIn("spiked to 9 at step 700", record.body.string_value)
        found = [attributes(record)["ringtap." + key] for key in ("series", "kind", "step", "value")]
        self.assertEqual(found, ["training.step.loss", "spike", 700, 9])

    def test_an_anomaly_has_its_evidence_and_the_trace_of_its_worst_request(self):
        receiver = self.receiver()
        host = self.sending(receiver, RINGTAP_LIMITS="inference.stop.duration>2s")
        host.request("quick", seconds=1)
        host.request(TRACE_ID, seconds=3)
        host.flush()
        (record,) = records_of(receiver, "ringtap.anomaly")
        self.assertEqual(record.trace_id.hex(), TRACE_ID)
        (evidence,) = attributes(record)["ringtap.evidence"]
        self.assertIn(f"{TRACE_ID} took 3 s", evidence.pop("text"))
        self.assertEqual(
            evidence,
            {"kind": "request", "name": TRACE_ID, "labels": {"tenant": "acme"}, "figures": {"seconds": 3}},
        )

    def test_the_end_of_an_incident_is_a_log_record(self):
        receiver = self.receiver()
        host = self.sending(receiver, OTEL_METRICS_EXPORTER="none", RINGTAP_LIMITS="*:rate>0 over 1s")
        host.values("depth", [1])
        records = []
        while len(records) < 2:
            records += records_in(receiver.next())
        self.assertEqual(
            [(each.event_name, each.severity_number) for each in records],
            [("ringtap.anomaly", 17), ("ringtap.recovery", 9)],
        )
        alarm, end = map(attributes, records)
        self.assertEqual(end.pop("ringtap.ended"), records[1].time_unix_nano)
        self.assertGreater(records[1].time_unix_nano, records[0].time_unix_nano)
        self.assertEqual(end, alarm)

    def test_a_failure_is_sent_unasked_with_the_trace_and_the_tags_of_its_start(self):
        receiver = self.receiver()
        host = self.sending(receiver, OTEL_METRICS_EXPORTER="none")
        host.request("completes")
        host.request(TRACEPARENT, reason="503")
        (record,) = records_in(receiver.next())
        self.assertEqual((record.event_name, record.severity_number), ("inference.exception", 17))
        self.assertEqual(
            (record.trace_id.hex(), record.span_id.hex(), record.flags), (TRACE_ID, PARENT_ID, 1)
        )
        self.assertEqual(record.body.string_value, "request to small failed after 2 s: 503")
        expected = {"model": "small", "reason": "503", "duration": 2, "span": 1}
        expected |= {"request_id": TRACEPARENT, "tag.tenant": "acme"}
        self.assertEqual(attributes(record), {"ringtap." + key: value for key, value in expected.items()})

    def test_the_level_chooses_a_requests_events_and_each_has_its_trace(self):
        receiver = self.receiver()
        for level, names in {"debug": ["start", "first_token", "stop"], "info": ["stop"], "off": []}.items():
            host = self.sending(receiver, RINGTAP_OTLP_LOG=level)
            host.order("stream", TRACE_ID.encode().hex())
            if level == "off":
                host.request(TRACE_ID, reason="unsent")
            self.assertEqual(host.end(), 0)
            self.assertEqual(
                [
                    (each.event_name, each.trace_id.hex(), each.span_id)
                    for each in records_of(receiver, "inference")
                ],
                [("inference." + name, TRACE_ID, b"") for name in names],
            )

    def test_requests_that_overlap_keep_their_own_ids_as_text(self):
        receiver = self.receiver()
        host = self.sending(receiver, RINGTAP_OTLP_LOG="info")
        for span, request_id in enumerate((b"007", AWKWARD, TRACE_ID.encode(), b""), 1):
            host.order("begin", span, request_id.hex(), 1)
        for span in (3, 1, 5, 4, 2, 3):
            host.order("finish", span, 1)
        host.flush()
        records = records_of(receiver, "inference")
        self.assertEqual(
            [attributes(each).get("ringtap.request_id") for each in records],
            [TRACE_ID, "007", None, None, 'a"b\\c\nd\\x01\\xff</script>{x=1}', None],
        )
        self.assertEqual([len(each.trace_id) for each in records], [16, 0, 0, 0, 0, 0])

    def test_of_too_many_open_requests_the_oldest_are_forgotten_and_counted(self):
        receiver = self.receiver()
        host = self.sending(receiver, OTEL_METRICS_EXPORTER="none")
        for first in (1, 16_386):
            host.order("begin", first, b"id".hex(), 16_385)
            host.flush()
        for span in (2, 3, 32_770):
            host.order("fail", span, b"late".hex())
        host.flush()
        found = [attributes(each).get("ringtap.request_id") for each in records_of(receiver, "inference")]
        self.assertEqual((found, self.lost_by(host, "otlp")), ([None, "id", "id"], 2))

    def test_an_exemplar_is_sent_once_and_failures_have_their_reasons(self):
        receiver = self.receiver()
        host = self.sending(receiver)
        host.request(TRACEPARENT, seconds=0.5)
        host.request("other", reason="no memory")
        exports = []
        for _ in range(2):
            host.flush()
            exports.append(metrics_in(receiver.rest()))
        (exemplar,), again = (
            each["gen_ai.server.request.duration"].exponential_histogram.data_points[0].exemplars
            for each in exports
        )
        self.assertEqual((exemplar.as_double, exemplar.trace_id.hex(), len(again)), (0.5, TRACE_ID, 0))
        self.assertEqual(mapping(exemplar.filtered_attributes), {"ringtap.request_id": TRACEPARENT})
        points = exports[1]["ringtap.inference.failure_reasons"].sum.data_points
        self.assertEqual(
            {attributes(each)["reason"]: each.as_int for each in points}, {"no memory": 1, "(other)": 0}
        )

    def test_any_name_decodes(self):
        receiver = self.receiver()
        host = self.sending(receiver)
        host.values(AWKWARD, ["nan"], {AWKWARD: AWKWARD})
        host.flush()
        logs, metrics = sorted(receiver.rest(), key=lambda each: each.path)  # two threads send them
        shown = 'a"b\\c\nd\\x01\\xff</script>{x=1}'
        self.assertEqual(attributes(records_in(logs)[0])["ringtap.label." + shown], shown)
        self.assertTrue(math.isnan(metrics_in([metrics])[shown].gauge.data_points[0].as_double))

    def test_the_standard_variables(self):
        receiver = self.receiver()
        host = self.host(
            OTEL_EXPORTER_OTLP_ENDPOINT=receiver.url + "/base/",
            OTEL_EXPORTER_OTLP_LOGS_ENDPOINT=receiver.url + "/own",
            OTEL_EXPORTER_OTLP_HEADERS="Authorization=Basic%20a2V5==, evil=a%0D%0AInjected: 1",
            OTEL_EXPORTER_OTLP_LOGS_HEADERS="tenant=7",
            OTEL_EXPORTER_OTLP_TIMEOUT="",
            OTEL_SERVICE_NAME="trainer",
            OTEL_RESOURCE_ATTRIBUTES="service.name=other,team=a%2Cb",
            OTEL_METRIC_EXPORT_INTERVAL=50,
        )
        first, second = receiver.next(), receiver.next()
        self.assertEqual([first.path, second.path], ["/base/v1/metrics"] * 2)
        self.assertEqual([first.headers["Authorization"], first.headers["Injected"]], ["Basic a2V5==", None])
        resource = attributes(ExportMetricsServiceRequest.FromString(first.body).resource_metrics[0].resource)
        self.assertEqual([resource["service.name"], resource["team"]], ["trainer", "a,b"])
        host.alarm("depth")
        host.flush()
        (logs,) = (each for each in receiver.rest() if each.path == "/own")
        self.assertEqual([logs.headers["tenant"], logs.headers["Authorization"]], ["7", None])
        self.assertNotIn("a2V5", host.stderr())

    def test_variables_that_rule_it_out_leave_the_program_running(self):
        receiver = self.receiver()
        for environment, warning in (
            ({"OTEL_SDK_DISABLED": "TRUE"}, "^$"),
            ({"RINGTAP_OTLP": "off"}, "^$"),
            ({"OTEL_EXPORTER_OTLP_PROTOCOL": "grpc"}, "is grpc"),
            ({"OTEL_EXPORTER_OTLP_LOGS_ENDPOINT": "file:///dev/null"}, "OTLP stays off"),
        ):
            host = self.sending(receiver, **environment)
            host.flush()
            self.assertEqual((host.end(), receiver.rest()), (0, []))
            self.assertRegex(host.stderr(), warning)

    def test_a_silent_logs_endpoint_does_not_hold_the_metrics_up(self):
        silent, receiver = self.receiver(SILENCE), self.receiver()
        host = self.sending(
            receiver, OTEL_EXPORTER_OTLP_LOGS_ENDPOINT=silent.url, OTEL_EXPORTER_OTLP_TIMEOUT=10**6
        )
        host.alarm("depth")
        silent.next()
        self.assertEqual(host.flush(0.2), "timed_out")
        self.assertIn("depth", metrics_in([receiver.next()]))

    def test_a_signal_with_no_endpoint_is_not_sent(self):
        receiver = self.receiver()
        host = self.host(OTEL_EXPORTER_OTLP_LOGS_ENDPOINT=receiver.url + "/own")
        host.alarm("depth")
        self.assertEqual((host.flush(), host.stderr()), ("ok", ""))
        self.assertEqual([each.path for each in receiver.rest()], ["/own"])

    def test_a_lost_anomaly_fails_one_flush(self):
        host, _ = self.logging(Answer(400))
        self.assertEqual([host.flush(), host.flush()], ["write_failed", "ok"])

    def test_what_may_pass_is_retried_unchanged(self):
        host, receiver = self.logging(Answer(503), HANG_UP, Answer(502), Answer(504), Answer(200))
        self.assertEqual(host.flush(), "ok")
        self.assertEqual(list(Counter(each.body for each in receiver.rest()).values()), [5])
        self.assertEqual((self.lost_by(host, "otlp"), host.stderr()), (0, ""))

    def test_retry_after_is_obeyed_as_seconds_and_as_a_date(self):
        due = math.ceil(time.time()) + 4
        answers = [Answer(429, {"Retry-After": text}) for text in (1, formatdate(due, usegmt=True))]
        host, receiver = self.logging(*answers, Answer(200))
        self.assertEqual(host.flush(), "ok")
        first, second, _ = receiver.rest()
        self.assertGreaterEqual(second.time - first.time, 1)
        self.assertGreaterEqual(time.time(), due)

    def test_retries_are_bounded_and_the_loss_is_told_once_and_counted(self):
        host, receiver = self.logging(Answer(503))
        self.assertEqual((host.flush(), len(receiver.rest())), ("write_failed", 5))
        host.alarm("width")
        self.assertEqual((host.flush(), len(receiver.rest())), ("write_failed", 1))
        self.assertEqual((self.lost_by(host, "otlp"), host.stderr().count("it answered 503")), (2, 1))

    def test_other_answers_are_never_retried(self):
        for answer in (Answer(400), Answer(500), Answer(307, {"Location": "/elsewhere"})):
            host, receiver = self.logging(answer)
            self.assertEqual((host.flush(), len(receiver.rest())), ("write_failed", 1))
            self.assertIn(f"it answered {answer.status}", host.stderr())

    def test_a_partial_success_is_told_and_counted_but_not_retried(self):
        reply = ExportLogsServiceResponse(
            partial_success={"rejected_log_records": 1, "error_message": "too old"}
        )
        host, receiver = self.logging(Answer(200, body=reply.SerializeToString()))
        self.assertEqual((host.flush(), len(receiver.rest()), self.lost_by(host, "otlp")), ("ok", 1, 1))
        self.assertIn('says "too old"', host.stderr())

    def test_a_huge_or_senseless_reply_is_harmless(self):
        for body in (b"\x0a\xff\xff", b"x" * (8 << 20)):
            host, receiver = self.logging(Answer(200, body=body))
            self.assertEqual((host.flush(), len(receiver.rest()), self.lost_by(host, "otlp")), ("ok", 1, 0))

    def test_a_server_that_says_nothing_is_asked_again_after_the_timeout(self):
        _, receiver = self.logging(SILENCE, Answer(200), OTEL_EXPORTER_OTLP_TIMEOUT=500)
        self.assertEqual(receiver.next().body, receiver.next().body)

    def test_a_server_that_says_nothing_delays_nothing(self):
        other = self.receiver()
        host, receiver = self.logging(
            SILENCE, OTEL_EXPORTER_OTLP_TIMEOUT=1_000_000, RINGTAP_WEBHOOK=other.url
        )
        receiver.next()
        other.next()
        self.assert_delays_nothing(host)

    def test_many_series_go_in_several_requests(self):
        receiver = self.receiver()
        host = self.sending(receiver)
        for index in range(1500):
            host.values("depth", [index], {"queue": f"{index:01000}"})
        host.flush()
        requests = receiver.rest()
        self.assertGreater(len(requests), 1)
        self.assertLess(max(len(each.body) for each in requests), 4 << 20)
        self.assertEqual(
            [each.as_double for each in metrics_in(requests)["depth"].gauge.data_points], [*range(1500)]
        )

    def test_tls_trusts_only_the_given_authority_and_can_show_a_certificate(self):
        key, certificate = self.root / "key.pem", self.root / "certificate.pem"
        subprocess.run(
            "openssl req -x509 -newkey ed25519 -nodes -subj /CN=test".split()
            + ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate],
            check=True,
            capture_output=True,
        )
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=certificate)
        context.load_cert_chain(certificate, key)
        context.verify_mode = ssl.CERT_REQUIRED
        receiver = self.receiver(context=context)
        own = {"OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE": certificate, "OTEL_EXPORTER_OTLP_CLIENT_KEY": key}
        wary = self.sending(receiver, **own)
        self.assertEqual((wary.flush(), receiver.rest()), ("write_failed", []))
        self.assertIn("certificate", wary.stderr())
        self.sending(receiver, OTEL_EXPORTER_OTLP_CERTIFICATE=certificate, **own).order("exit")
        self.assertIn("ringtap.anomalies", metrics_in(receiver.rest()))


if __name__ == "__main__":
    unittest.main()
