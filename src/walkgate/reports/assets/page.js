// Draws each .chart from its data-chart attribute, and keeps the decision feed fresh.
"use strict";

const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
// Plotly reads a few HTML tags in labels; a user's text must stay text.
const text = (value) => (typeof value === "string" ? value.replaceAll("&", "&amp;").replaceAll("<", "&lt;") : value);

function traces(series, place) {
  const tint = colour(`series-${(place % 5) + 1}`);
  const { low, high } = series;
  const base = { name: text(series.name), x: series.x.map(text), y: series.y.map(text), marker: { color: tint, size: 9 } };
  if (series.kind === "bars") return [{ ...base, type: "bar", marker: { color: tint } }];
  if (series.kind === "spans") {
    const lengths = high.map((end, at) => Date.parse(end) - Date.parse(low[at]));
    return [{ ...base, type: "bar", orientation: "h", base: low, x: lengths, hoverinfo: "name", marker: { color: tint, line: { color: tint, width: 2 } } }];
  }
  if (series.kind === "points") {
    const gap = (ends) => ends.map((end, at) => (end === null ? null : Math.abs(end - series.y[at])));
    const whiskers = low.length ? { error_y: { array: gap(high), arrayminus: gap(low), color: tint, thickness: 1.5, width: 5 } } : {};
    return [{ ...base, mode: "markers", ...whiskers }];
  }
  const line = { ...base, mode: series.x.length > 12 ? "lines" : "lines+markers", line: { color: tint, width: 2 }, marker: { color: tint, size: 5 } };
  const bounded = (values) => values.filter((_, at) => low[at] !== null && high[at] !== null);
  if (!bounded(low).length) return [line];
  const edge = { x: bounded(base.x), mode: "lines", line: { width: 0 }, showlegend: false, hoverinfo: "skip" };
  return [{ ...edge, y: bounded(low) }, { ...edge, y: bounded(high), fill: "tonexty", fillcolor: `${tint}2e` }, line];
}

function draw(element) {
  const chart = JSON.parse(element.dataset.chart);
  const spans = chart.series.some((series) => series.kind === "spans");
  const axis = (title) => ({ title: { text: text(title), standoff: 8 }, gridcolor: colour("line"), zerolinecolor: colour("line"), automargin: true, fixedrange: true, ticklabelstandoff: 6 });
  const level = ([name, y]) => ({
    type: "line", xref: "paper", x0: 0, x1: 1, y0: y, y1: y, line: { color: colour("soft"), width: 1, dash: "dash" },
    label: { text: text(name), textposition: "end", font: { color: colour("soft"), size: 11 } },
  });
  const names = new Set(chart.series.flatMap((series) => series.x));
  const room = chart.x_type === "category" ? { range: [-0.5, names.size - 0.5] } : {};
  const layout = {
    paper_bgcolor: "rgba(0,0,0,0)", plot_bgcolor: "rgba(0,0,0,0)", margin: { t: 12, r: 8, b: 30, l: 40 },
    font: { color: colour("soft"), family: getComputedStyle(document.body).fontFamily, size: 12 },
    showlegend: chart.series.length > 1, legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", traceorder: "normal" },
    barmode: spans ? "overlay" : "group", shapes: chart.levels.map(level),
    xaxis: { ...axis(chart.x_title), ...room, showgrid: spans, type: spans ? "date" : chart.x_type },
    yaxis: { ...axis(chart.y_title), ...(spans ? { autorange: "reversed", showgrid: false } : chart.y_range ? { range: chart.y_range } : {}) },
  };
  return Plotly.react(element, chart.series.flatMap(traces), layout, { displayModeBar: false, responsive: true });
}

async function drawAll() {
  for (const element of document.querySelectorAll(".chart")) {
    await draw(element);
    await new Promise((resume) => setTimeout(resume)); // let the page show each chart as it comes
  }
  document.body.dataset.drawn = "yes";
}

async function follow(feed) {
  if (!document.hidden) {
    try {
      const reply = await fetch(`${location.origin}/feed${location.search}`);
      const fresh = await reply.text();
      if (reply.ok && fresh !== feed.shown) feed.innerHTML = feed.shown = fresh;
    } catch {
      // The server is restarting; the next turn tries again.
    }
  }
  setTimeout(follow, 600, feed);
}

drawAll();
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawAll);
document.querySelectorAll("#feed").forEach(follow);
if (window.frameElement) {
  new ResizeObserver(() => (window.frameElement.style.height = `${document.body.scrollHeight + 24}px`)).observe(document.body);
}
