// Line charts and sparklines in SVG.

import { h, patch, svg } from "./dom.js";
import { clock, day, moment } from "./format.js";

const MARGIN = { left: 52, right: 6, top: 12, bottom: 20 };
const TICK_MINUTES = [0.25, 0.5, 1, 2, 5, 10, 15, 30, 60, 180, 360, 720, 1440, 2880, 7200, 14_400];

/** The round number at or above `value` whose half is round too. */
function ceiling(value) {
  const magnitude = 10 ** Math.floor(Math.log10(value || 1));
  return [1, 1.2, 1.6, 2, 3, 4, 5, 6, 8, 10].map((it) => it * magnitude).find((it) => it >= value);
}

/** A line with gaps where there is no value, over a tinted area. */
function curve(tone, values, x, y) {
  const runs = [[]];
  values.forEach((value, at) =>
    value == null ? runs.push([]) : runs.at(-1).push([x(at).toFixed(1), y(value).toFixed(1)]),
  );
  const drawn = runs.filter((run) => run.length);
  const line = (run) => `M${run.join("L")}h0`;
  const area = (run) => `${line(run)}V${y(0)}H${run[0][0]}Z`;
  return svg(
    `g.${tone}`,
    svg("path.area", { d: drawn.map(area).join("") }),
    svg("path.curve", { d: drawn.map(line).join("") }),
  );
}

export function sparkline(trend) {
  const top = Math.max(...trend.map(([calls]) => calls)) || 1;
  const draw = (tone, values) =>
    values.some(Boolean) &&
    curve(
      tone,
      values,
      (at) => (at * 110) / (values.length - 1),
      (it) => 21 - (it / top) * 19,
    );
  return svg(
    "svg.spark",
    { "aria-hidden": "true" },
    ["passed", "blocked"].map((tone, at) =>
      draw(
        tone,
        trend.map((it) => it[at]),
      ),
    ),
  );
}

/** Round local times, as many as have room. */
function ticks(start, end, room) {
  const step =
    60_000 * (TICK_MINUTES.find((it) => (end - start) / 60_000 / it <= room) ?? TICK_MINUTES.at(-1));
  const zone = new Date(end).getTimezoneOffset() * 60_000;
  const times = [];
  for (let time = Math.ceil((start - zone) / step) * step + zone; time <= end; time += step) times.push(time);
  return times.map((time) => [time, (time - zone) % 86_400_000 ? clock(time, step < 60_000) : day(time)]);
}

/** Gives a card, and `show({ start_ms, step_ms, versions }, series)` for `[name, tone, values]`s. */
export function chart(title, spell) {
  const legend = h(".row.legend.push");
  const plot = svg("svg.plot", { role: "img", "aria-label": title });
  let axis, series, pointer;

  function draw() {
    const { width, height } = plot.getBoundingClientRect();
    if (!series || !width) return;
    const [left, right, bottom] = [MARGIN.left, width - MARGIN.right, height - MARGIN.bottom];
    const last = Math.max(series[0][2].length - 1, 1);
    const top = ceiling(Math.max(0, ...series.flatMap(([, , values]) => values)));
    const x = (at) => left + (at / last) * (right - left);
    const y = (value) => bottom - (value / top) * (bottom - MARGIN.top);
    const xOf = (time) => Math.min(x((time - axis.start_ms) / axis.step_ms), right);
    const upright = (kind, at) => svg(`line.${kind}`, { x1: at, x2: at, y1: MARGIN.top, y2: bottom });
    const at =
      pointer == null ? null : Math.round(Math.min(Math.max((pointer - left) / (right - left), 0), 1) * last);
    const marks = (axis.versions ?? []).map((it) => [xOf(it.time_ms), it.number]);

    patch(
      plot,
      [0, top / 2, top].map((value) => [
        svg("line.grid", { x1: left, x2: right, y1: y(value), y2: y(value) }),
        svg("text", { x: left - 6, y: y(value) + 4, "text-anchor": "end" }, spell(value)),
      ]),
      ticks(axis.start_ms, axis.start_ms + last * axis.step_ms, (right - left) / 70).map(([time, label]) =>
        svg("text", { x: xOf(time), y: height - 3, "text-anchor": "middle" }, label),
      ),
      series.map(([, tone, values], nth) => (nth === 0 || values.some(Boolean)) && curve(tone, values, x, y)),
      marks.map(([place, version], nth) => [
        upright("mark", place),
        !(marks[nth - 1]?.[0] - place < 24) &&
          svg("text", { x: place, y: 8, "text-anchor": "middle" }, `v${version}`),
      ]),
      at != null && upright("cursor", x(at)),
    );
    patch(
      legend,
      at != null && h("span.muted", moment(axis.start_ms + at * axis.step_ms)),
      series.map(([name, tone, values]) =>
        h(
          "span",
          { "data-series": name },
          name && [h(`i.${tone}`), `${name} `],
          h("strong", spell(values.at(at ?? -1))),
        ),
      ),
    );
  }

  function point(event) {
    pointer = event.type === "pointermove" ? event.clientX - plot.getBoundingClientRect().left : null;
    draw();
  }
  plot.addEventListener("pointermove", point);
  plot.addEventListener("pointerleave", point);
  new ResizeObserver(draw).observe(plot);

  function show(...data) {
    [axis, series] = data;
    draw();
  }
  return { element: h("section.card", h("header.row", h("h2", title), legend), plot), show };
}
