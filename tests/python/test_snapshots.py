"""A snapshot has the same parts in Python as in C++."""

import math
import re

import ringtap

# Members that the JSON report has always had under another key.
RENAMED = {
    "SeriesSummary.is_too_short": "too_short",
    "InferenceSummary.total_seconds": "total_time",
    "InferenceSummary.mean_seconds": "mean_time",
    "InferenceSummary.is_cached": "cached",
    "StageSummary.name": "stage",
    "StageSummary.seconds": "duration",
}
EXAMPLES = {"integer": 1, "real": 0.5, "duration": 0.5, "flag": False, "text": "a", "label": "a"}
EXAMPLES["tags"] = {"tenant": "a"}


def structs_in_headers():
    """Each one's members, with the last word of their types."""
    headers = "".join(path.read_text() for path in (ringtap.prefix / "include/ringtap").glob("*.hpp"))
    bodies = re.findall(r"^struct (\w+) \{\n(.*?)^\};", re.sub("//.*", "", headers), re.M | re.S)
    member = re.compile(r"^  (?! )[\w:<, ]*?(\w+)>* (\w+)(?:\{\}| = [^;]+)?;", re.M)
    return {name: {key: type_ for type_, key in member.findall(body)} for name, body in bodies}


def emit_one_of_each():
    for name, fields in ringtap.known_events().items():
        category, _, rest = name.partition(".")
        if module := getattr(ringtap, category, None):
            values = {keyword: EXAMPLES[field.type] for keyword, field in fields.items()}
            getattr(module, rest.replace(".", "_"))(**values)
    ringtap.harness.stage_start(stage="unfinished")
    for step in range(100):
        ringtap.value("rising", step if step < 99 else math.nan, step)


def test_every_member_in_the_headers_is_a_key(burst_of_failures):
    for rank in range(2):
        with ringtap.Monitor(directory="run", rank=rank) as monitor:
            emit_one_of_each()
    structs, report = structs_in_headers(), ringtap.analyze("run")
    del structs["Range"]  # a pair
    report.anomalies.extend(ringtap.analyze("events.jsonl").anomalies)  # with evidence

    def check(struct, results):
        assert results and structs[struct], f"the run gave no {struct}"
        keys = [{*dir(each), *each.get("lost", ())} for each in results]  # the latter of a ProcessSummary
        for member, type_ in structs[struct].items():
            key = RENAMED.get(f"{struct}.{member}", member)
            assert all(key in each for each in keys), f"{struct}::{member}"
            if type_ in structs:
                parts = [each[key] for each in results if each[key]]
                check(type_, [one for part in parts for one in (part if isinstance(part, list) else [part])])

    check("Snapshot", [report])
    assert {"events", "worst", "operators", "notes"} <= set(structs["Snapshot"])
    assert set(monitor.snapshot()) == set(ringtap.Analyzer().snapshot()) == set(report)


def test_an_experiment_is_pending_until_it_has_a_stage():
    with ringtap.Monitor(name="baseline") as monitor:
        ringtap.harness.stage_start(stage="train")
        running, pending = map(monitor.snapshot().experiment, ("baseline", "other"))
    assert monitor.snapshot().experiment("baseline").status == "interrupted"
    assert (running.status, [each.stage for each in running.active]) == ("running", ["train"])
    assert (pending.experiment, pending.status, pending.timeline) == ("other", "pending", [])
    assert set(pending) == set(running)
