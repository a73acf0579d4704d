// Charts. dygraphs writes its labels as HTML, so it is given none of a user's text: the legend is ours.

const palette = ["#2f74d0", "#12a08a", "#9558d6", "#d6539b", "#7c9a1e", "#1ba3d1", "#a8763e", "#6f7c91"];

// Strings among the children become text, never markup.
function element(tag, classes, ...children) {
  const node = document.createElement(tag);
  if (classes) node.className = classes;
  node.append(...children.flat().filter((child) => child || child === 0));
  return node;
}

function button(text, action) {
  const node = element("button", "", text);
  node.addEventListener("click", () => action(node));
  return node;
}

function swatch(colour) {
  const node = element("span", "swatch");
  node.style.background = colour;
  return node;
}

const themed = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`);
const count = (number) => number.toLocaleString("en-US", { maximumFractionDigits: 6 });

function formatNumber(value, digits) {
  const size = Math.abs(value);
  const rounded = Number(value.toPrecision(digits));
  if (size !== 0 && (size < 1e-3 || size >= 1e15)) return rounded.toExponential();
  const [scale, suffix] = [[1e12, "T"], [1e9, "G"], [1e6, "M"], [1e4, "k"]].find(([least]) => size >= least) ?? [1, ""];
  return Number((rounded / (suffix === "k" ? 1e3 : scale)).toPrecision(digits)) + suffix;
}

function formatSeconds(value, digits) {
  const units = [[7200, 3600, "h"], [300, 60, "min"], [1, 1, "s"], [1e-3, 1e-3, "ms"], [1e-6, 1e-6, "µs"]];
  const [, scale, unit] = units.find(([least]) => Math.abs(value) >= least) ?? [0, 1e-9, "ns"];
  return value === 0 ? "0" : `${formatNumber(value / scale, digits)} ${unit}`;
}

function formatValue(value, unit, digits) {
  if (!Number.isFinite(value)) return "not finite";
  if (unit === "ratio") return `${formatNumber(value * 100, digits)}%`;
  return unit === "s" ? formatSeconds(value, digits) : formatNumber(value, digits);
}

// A line whose steps go back was rolled back: each attempt is a stroke, and all but the last are faint. If
// that happens often, the steps are of threads that take turns, or start again with each epoch.
function strokesOf(line, index) {
  const starts = line.x.flatMap((x, i) => (i === 0 || x < line.x[i - 1] ? [i] : []));
  const points = line.x.map((x, i) => [x, line.y[i] ?? NaN]);
  if (starts.length <= 1 || starts.length > 12) return [{ index, points }];
  return starts.flatMap((start, i) => {
    const attempt = points.slice(start, starts[i + 1]);
    const undoneFrom = Math.min(...starts.slice(i + 1).map((later) => line.x[later]));
    const kept = attempt.filter(([x]) => x < undoneFrom);
    const undone = attempt.slice(Math.max(kept.length - 1, 0));
    return [{ index, points: kept }, { index, points: kept.length < attempt.length ? undone : [], isUndone: true }];
  }).filter((stroke) => stroke.points.length > 0);
}

// dygraphs wants rows by rising x, with a column for each stroke.
function rowsOf(strokes) {
  const cells = strokes.flatMap((stroke, column) => stroke.points.map(([x, y]) => [x, column + 1, y]));
  const rows = [];
  for (const [x, column, y] of cells.sort((a, b) => a[0] - b[0])) {
    if (rows.at(-1)?.[0] !== x || rows.at(-1)[column] !== null) rows.push([x, ...strokes.map(() => null)]);
    rows.at(-1)[column] = y;
  }
  return rows;
}

// A moving mean over a fortieth of the line, centred so that it does not lag. Lows and highs would give
// the middle of the range, so a thinned line has its means too.
function smoothed(line) {
  const { x, y } = line.means ?? line;
  const reach = Math.ceil(x.length / 80);
  return { x, y: y.map((_, i) => {
    const own = Math.min(reach, i, y.length - 1 - i + reach);
    const near = y.slice(i - own, i + own + 1).filter((value) => value !== null);
    return near.reduce((mean, value) => mean + value / near.length, 0);
  }).map((mean, i) => (y[i] === null ? null : mean)) };
}

function drawMarks(context, graph, marks) {
  const area = graph.getArea();
  context.save();
  for (const mark of [...marks].reverse()) {
    const x = graph.toDomXCoord(mark.x);
    context.strokeStyle = context.fillStyle = themed(mark.severity);
    if (mark.extent) {
      const [from, to] = mark.extent.map((each) => Math.min(Math.max(graph.toDomXCoord(each), area.x), area.x + area.w));
      context.globalAlpha = 0.09;
      context.fillRect(from, area.y, to - from, area.h);
    }
    context.globalAlpha = mark.y === undefined ? 0.6 : 0.2;
    context.fillRect(x - 0.75, area.y, 1.5, area.h);
    if (mark.y === undefined) continue;
    context.globalAlpha = 1;
    context.lineWidth = 2;
    context.beginPath();
    context.arc(x, Math.max(mark.y === null ? 0 : graph.toDomYCoord(mark.y), area.y + 6), 4.5, 0, 2 * Math.PI);
    context.stroke();
  }
  context.restore();
}

// A card with a plot. Each is drawn in a task of its own, as a page may have a hundred. One with a fixed
// `stretch` of x does not zoom, so that it stays in line with those beside it.
class Plot {
  constructor({ chart, strokes, describeX, xAxis, marks = [], remark = "", isLogarithmic = false, stretch, canSmooth, isStacked = false }) {
    Object.assign(this, { chart, strokes, describeX, xAxis, marks, isLogarithmic, stretch, isStacked });
    const isByRun = !stretch && !isStacked && new Set(chart.lines.map((line) => line.run)).size === chart.lines.length;
    this.colours = chart.lines.map((line, index) => palette[(isByRun ? line.run : index) % palette.length]);
    this.area = element("div", "plot");
    this.legend = element("div", "legend");
    this.remark = remark;
    this.reset = button("reset zoom", () => this.zoom(null));
    this.reset.hidden = true;
    const canBeLogarithmic = !isStacked && strokes.every((stroke) => stroke.points.every(([, y]) => !(y <= 0)));
    this.isLogarithmic &&= canBeLogarithmic;
    const scale = button(this.isLogarithmic ? "linear" : "log", (node) => {
      this.isLogarithmic = !this.isLogarithmic;
      node.textContent = this.isLogarithmic ? "linear" : "log";
      this.draw().updateOptions({ logscale: this.isLogarithmic });
    });
    const smooth = button("smooth", (node) => {
      const isRaw = node.textContent === "smooth";
      node.textContent = isRaw ? "raw" : "smooth";
      this.redraw(isRaw ? chart.lines.map(smoothed).flatMap(strokesOf) : strokes);
    });
    const heading = element("div", "heading", element("h3", "", chart.name), this.reset, canSmooth && smooth, canBeLogarithmic && scale);
    this.card = element("div", "card", heading, this.area, this.legend);
    this.describe();
    addEventListener("beforeprint", () => this.draw());
    setTimeout(() => this.draw());
  }

  describe(x, points = []) {
    const entries = this.chart.lines.map((line, index) => {
      const point = points.findLast((each) => this.strokes[Number(each.name)].index === index && each.yval !== null);
      const text = [line.name, point && formatValue(point.yval, this.chart.unit, 6)].filter(Boolean).join(": ");
      return text && element("span", "", swatch(this.colours[index]), text);
    });
    this.legend.replaceChildren(element("span", "", x === undefined ? this.remark : this.describeX(x)), ...entries);
  }

  draw() {
    const hasFewPoints = this.strokes.every((stroke) => stroke.points.length <= 30);
    this.graph ??= new Dygraph(this.area, rowsOf(this.strokes), {
      labels: ["x", ...this.strokes.keys()].map(String),
      colors: this.strokes.map((stroke) => this.colours[stroke.index] + (stroke.isUndone ? "55" : "")),
      legend: "never",
      showLabelsOnHighlight: false,
      connectSeparatedPoints: true,
      drawPoints: hasFewPoints,
      pointSize: 2,
      strokeWidth: 1.25,
      stackedGraph: this.isStacked,
      fillAlpha: 0.7,
      includeZero: this.isStacked,
      logscale: this.isLogarithmic,
      xRangePad: 6,
      yRangePad: 10,
      gridLineColor: themed("rule"),
      gridLineWidth: 1,
      axisLineColor: themed("rule"),
      axes: {
        x: { drawGrid: false, pixelsPerLabel: 80, axisLabelWidth: 80, ...this.xAxis },
        y: { axisLabelWidth: 54, axisLabelFormatter: (y) => formatValue(y, this.chart.unit, 5) },
      },
      plugins: [{ activate: () => ({ didDrawChart: (event) => drawMarks(event.drawingContext, event.dygraph, this.marks) }) }],
      highlightCallback: (event, x, points) => this.describe(x, points),
      unhighlightCallback: () => this.describe(),
      drawCallback: (graph) => { this.reset.hidden = Boolean(this.stretch) || !graph.isZoomed(); },
      ...(this.stretch && { dateWindow: this.stretch, interactionModel: {} }),
    });
    return this.graph;
  }

  redraw(strokes) {
    const range = this.draw().isZoomed("x") ? this.graph.xAxisRange() : null;
    this.graph.destroy();
    Object.assign(this, { graph: undefined, strokes });
    this.zoom(range);
  }

  zoom(range) {
    this.draw().updateOptions({ dateWindow: range, valueRange: null });
  }

  // Brings it into view, and closes in on the mark of an anomaly.
  show(id) {
    const mark = this.marks.find((each) => each.id === id);
    const [low, high] = this.draw().xAxisExtremes();
    const reach = Math.max((high - low) / 25, this.chart.axis === "time" ? 0 : 20);
    const [from, to] = mark?.extent ?? [mark?.x, mark?.x];
    const margin = Math.max(reach, (to - from) / 2);
    if (mark) this.zoom([Math.max(low, from - margin), Math.min(high, to + margin)]);
    this.card.scrollIntoView({ behavior: "smooth", block: "center" });
  }
}

// At round numbers of minutes or hours, where those are the unit.
function timeTicks(low, high, pixels, options, graph) {
  const least = ((high - low) * options("pixelsPerLabel")) / pixels;
  const step = [60, 120, 300, 600, 1200, 1800, 3600, 7200, 21600, 43200, 86400].find((each) => each >= least);
  if (least < 20 || step === undefined) return Dygraph.numericTicks(low, high, pixels, options, graph);
  const [scale, unit] = step < 3600 ? [60, "min"] : [3600, "h"];
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, i) => (first + i) * step)
    .map((v) => ({ v, label: v === 0 ? "0" : `${v / scale} ${unit}` }));
}

function axisOf(chart) {
  const isTime = chart.axis === "time";
  return {
    describeX: (x) => (isTime ? `at ${formatSeconds(x, 6)}` : `${chart.axis} ${count(x)}`),
    xAxis: isTime
      ? { axisLabelFormatter: (x) => formatSeconds(x, 5), ticker: timeTicks }
      : { axisLabelFormatter: (x) => (Number.isInteger(x) ? count(x) : "") },
  };
}

const remarksOnAxes = (chart) => [
  chart.axis === "time" ? "by time from the start" : `by ${chart.axis}`,
  chart.unit && !["s", "ratio"].includes(chart.unit) && `in ${chart.unit}`,
];

// One of those that show an anomaly's series and its evidence's, side by side.
function closeUpPlot(chart) {
  return new Plot({
    chart,
    strokes: chart.lines.flatMap(strokesOf),
    marks: chart.marks,
    stretch: chart.window,
    remark: [chart.is_effect ? "the anomaly" : "evidence", ...remarksOnAxes(chart)].filter(Boolean).join(" · "),
    ...axisOf(chart),
  });
}

function seriesPlot(chart) {
  const strokes = chart.lines.flatMap(strokesOf);
  const remarks = [
    ...remarksOnAxes(chart),
    chart.is_thinned && "lows and highs of each stretch",
    strokes.some((stroke) => stroke.isUndone) && "faint: undone by a rollback",
    chart.anomalies > chart.marks.length && `the worst ${count(chart.marks.length)} anomalies marked`,
    chart.lines_left_out > 0 && `${count(chart.lines_left_out)} more lines left out`,
  ];
  const canSmooth = chart.lines.some((line) => line.x.length > 30);
  return new Plot({ chart, strokes, marks: chart.marks, remark: remarks.filter(Boolean).join(" · "), canSmooth, ...axisOf(chart) });
}

function partsPlot(parts) {
  const chart = { ...parts, unit: "s" };
  const strokes = chart.lines.map(({ x, y }, index) => ({ index, points: x.map((at, i) => [at, y[i]]) }));
  return new Plot({ chart, strokes, isStacked: true, remark: remarksOnAxes(chart)[0], ...axisOf(chart) });
}

// Each further nine of the quantile takes as much room as the last, which spreads the tail out.
function distributionPlot(chart) {
  const percentile = (nines) => `p${Number((100 * (1 - 10 ** -nines)).toFixed(Math.max(Math.ceil(nines) - 1, 0)))}`;
  const ticks = [Math.log10(2), 1, 2, 3, 4, 5, 6].map((v) => ({ v, label: percentile(v) }));
  return new Plot({
    chart,
    strokes: chart.lines.map((line, index) => ({ index, points: line.quantiles })),
    remark: "by percentile",
    isLogarithmic: chart.lines.some(({ quantiles }) => quantiles.at(-1)?.[1] > 30 * quantiles[3]?.[1]),
    describeX: percentile,
    xAxis: { ticker: (low, high) => ticks.filter(({ v }) => v >= low && v <= high) },
  });
}
