// The page, from the data that page.cpp wrote.

const data = JSON.parse(document.getElementById("data").textContent);
const severities = ["low", "medium", "high", "critical"];
const plots = data.charts.map(seriesPlot);
const closeUps = [];
const hasSeveralRuns = data.runs.length > 1;

const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);
const countOf = (number, one, many) => `${count(number)} ${number === 1 ? one : many}`;
const sizeOf = (list) => list.items.length + list.more;
const words = (key) => key.replaceAll("_", " ");
const runLabel = (run) => element("span", "", swatch(palette[data.runs.indexOf(run) % palette.length]), run.name);
const fromRun = (run) => hasSeveralRuns && element("div", "quiet", runLabel(run));
const andMore = (more) =>
  more > 0 && element("p", "quiet", `… and ${count(more)} more, which ringtap analyze --json lists.`);
const section = (title, ...parts) =>
  parts.flat().some(Boolean) && element("section", "", element("h2", "", title), ...parts);
const grid = (cards) => cards.length > 0 && element("div", "grid", cards);

function table(headings, rows) {
  const row = (tag, cells) => element("tr", "", cells.map((cell) => element(tag, "", cell)));
  const body = element("table", "", row("th", headings), rows.map((cells) => row("td", cells)));
  return rows.length > 0 && element("div", "scroll", body);
}

function header() {
  const all = sum(data.runs.map((run) => sizeOf(run.anomalies)));
  const counts = severities.map((_, i) => sum(data.runs.map((run) => run.anomalies.by_severity[i])));
  const worst = counts.findLastIndex(Boolean);
  const share = counts[worst] === all ? (all === 1 ? "" : "all ") : `${count(counts[worst] ?? 0)} `;
  const verdict = all === 0
    ? [element("span", "good", "No anomalies")]
    : [`${countOf(all, "anomaly", "anomalies")}, `, element("span", severities[worst], share + severities[worst])];
  const facts = (run) => [
    countOf(run.emitted, "event", "events"),
    countOf(sizeOf(run.series), "series", "series") + (run.unjudged ? ` (${count(run.unjudged)} too short to judge)` : ""),
    run.processes > 1 && countOf(run.processes, "process", "processes"),
    hasSeveralRuns && countOf(sizeOf(run.anomalies), "anomaly", "anomalies"),
  ].filter(Boolean).join(" · ");
  const loss = (run) => run.dropped > 0 && element("strong", "loss high", ` · ${countOf(run.dropped, "event", "events")} lost`);
  return element("header", "", element("div", "quiet", "ringtap report"), element("h1", "", verdict),
    data.runs.map((run) => element("p", "", runLabel(run), element("span", "quiet", ` · ${facts(run)}`), loss(run))));
}

function evidenceOf({ evidence = [], extent }) {
  const items = evidence.map(({ kind, text }) => element("li", "", element("span", "quiet", kind), element("span", "", text)));
  return [items.length > 0 && element("ul", "evidence", items), extent && element("p", "extent quiet", extent)];
}

function closeUpsOf({ close_ups: charts = [] }) {
  const own = charts.map(closeUpPlot);
  closeUps.push(...own);
  return own.length > 0 && element("div", "close-ups grid", own.map((plot) => plot.card));
}

// The first few, and a button for the rest.
function findings(listOf, describe, shownAtFirst, compare = () => 0) {
  const items = data.runs.flatMap((run) => listOf(run).items.map((item) => ({ ...item, run }))).sort(compare);
  const rows = items.map((item) => element("div", `finding ${item.severity ?? ""}`,
    element("span", "tag", describe(item)),
    element("div", "", item.message, evidenceOf(item), fromRun(item.run)),
    item.chart !== null && button("show", () => plots[item.chart].show(item.id)),
    closeUpsOf(item)));
  const folded = rows.slice(shownAtFirst);
  for (const row of folded) row.hidden = true;
  const unfold = folded.length > 0 && button(`Show ${count(folded.length)} more`, (node) => {
    for (const row of folded) row.hidden = false;
    for (const plot of closeUps) plot.draw().resize();
    node.remove();
  });
  return rows.length > 0 && element("div", "card", rows, unfold, andMore(sum(data.runs.map((run) => listOf(run).more))));
}

function summaryHeading(title, summary, run) {
  const name = [title, summary.subject, summary.experiment && `in ${summary.experiment}`]
    .filter(Boolean).join(" ");
  return [element("h3", "", name), fromRun(run)];
}

function summaryCard(title, summary, run) {
  const figures = Object.entries(summary.figures);
  const single = figures.filter(([, value]) => typeof value === "string" && value !== "0");
  const spread = figures.filter(([, value]) => Array.isArray(value));
  return element("div", "card", summaryHeading(title, summary, run),
    element("dl", "", single.map(([key, value]) => element("div", "", element("dt", "", words(key)), element("dd", "", value)))),
    table(["", "mean", "p50", "p95", "p99", "p99.9", "max"], spread.map(([key, values]) => [words(key), ...values])),
    table(["reason for failing", "requests"], summary.reasons.items.map(({ reason, count: requests }) => [reason ?? "none given", requests])),
    andMore(summary.reasons.more));
}

function timelineCard(title, summary, run) {
  const stages = [...summary.stages.items].sort((a, b) => (a.started ?? a.ended) - (b.started ?? b.ended));
  const times = stages.flatMap((stage) => [stage.started, stage.ended]).filter((time) => time !== null);
  const [first, last] = [Math.min(...times), Math.max(...times)];
  const share = (seconds) => `${(99 * seconds) / (last - first || 1)}%`;
  const rows = stages.map((stage) => {
    const start = stage.started ?? stage.ended ?? first;
    const bar = element("div", "bar");
    Object.assign(bar.style, { marginLeft: share(start - first), width: share((stage.ended ?? last) - start) });
    const outcome = [stage.duration, stage.status !== "completed" && stage.status, stage.result].filter(Boolean).join(" · ");
    return element("div", `stage ${stage.status}`, element("span", "", stage.stage), element("div", "", bar), element("span", "quiet", outcome));
  });
  return element("div", "card", summaryHeading(title, summary, run), rows, andMore(summary.stages.more));
}

function summaryCards(hasStages, card) {
  return data.runs[0].summaries.flatMap((_, kind) => data.runs.flatMap((run) => {
    const { title, items } = run.summaries[kind];
    return items.filter((summary) => summary.stages.items.length > 0 === hasStages)
      .map((summary) => card(title, summary, run));
  }));
}

function seriesCard(run) {
  const rows = run.series.items.map((series) =>
    [series.chart === null ? series.name : button(series.name, () => plots[series.chart].show()), ...series.cells, series.lately]);
  return rows.length > 0 && element("div", "card", fromRun(run),
    table(["name", "count", "min", "mean", "p50", "p99", "max", "lately"], rows), andMore(run.series.more));
}

function comparisonCard({ rows: [headings, ...rows], more }) {
  return rows.length > 0 && element("div", "card", table(headings, rows),
    element("p", "quiet", "The settings that differ, and each series' last value, with its best in brackets."),
    more > 0 && element("p", "quiet", `… and ${count(more)} more, which ringtap compare lists.`));
}

function lossCard(run) {
  const account = run.dropped > 0
    ? element("p", "loss high", `${count(run.dropped)} of ${countOf(run.emitted, "event", "events")} were lost, and are in none of these figures.`)
    : element("p", "", "No event was lost.");
  return element("div", "card", fromRun(run), account, run.notes.items.map((note) => element("p", "quiet", note)), andMore(run.notes.more));
}

const bySeverity = (a, b) => severities.indexOf(b.severity) - severities.indexOf(a.severity);
const timings = data.charts.filter((chart) => chart.lines.some((line) => line.quantiles.length > 10));
const hint = `Drag across a chart to zoom, and double-click to go back. Rings mark anomalies, and shading how long they lasted.${
  data.charts_left_out > 0 ? ` ${countOf(data.charts_left_out, "further series has", "further series have")} no chart.` : ""}`;

document.title = `ringtap: ${data.runs.map((run) => run.name).join(", ")}`;
document.body.append(element("main", "",
  header(),
  section("Runs", comparisonCard(data.comparison)),
  section("What went wrong", findings((run) => run.anomalies, (item) => `${item.severity} ${item.kind}`, 6, bySeverity)),
  section("Charts", plots.length > 0 && element("p", "quiet", hint), grid(plots.map((plot) => plot.card))),
  section("Where a step's time goes", grid(data.parts.map((chart) => partsPlot(chart).card))),
  section("Latency distributions", grid(timings.map((chart) => distributionPlot(chart).card))),
  section("Summaries", grid(summaryCards(false, summaryCard)),
    andMore(sum(data.runs.flatMap((run) => run.summaries.map((group) => group.more))))),
  section("Stages", summaryCards(true, timelineCard)),
  section("Patterns in the latest samples", findings((run) => run.patterns, (item) => item.type, 8)),
  section("Series", data.runs.map(seriesCard)),
  section("What is missing", data.runs.map(lossCard)),
  element("footer", "", "Made by ringtap. The charts are drawn by dygraphs, under the MIT licence.")));
