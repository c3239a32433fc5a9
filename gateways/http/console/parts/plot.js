// A plot over time. The pointer or the arrow keys pick a moment to read.

import { h, redraw } from "./dom.js";
import { card } from "./widgets.js";
import { clock } from "./words.js";

/** @typedef {import("../data/pulse.js").Interval} Interval */
/** @typedef {{name: string, of: (interval: Interval) => number}} Series NaN leaves a gap. */
/**
 * @typedef {object} Period
 * @property {number} startMs
 * @property {number} endMs
 * @property {Interval[]} intervals
 * @property {import("../data/pulse.js").Failover[]} failovers
 */

/** @type {number | undefined} Shared, so that all plots show the same moment. */
let pickedMs;

/** @param {number | undefined} timeMs */
function pick(timeMs) {
  pickedMs = timeMs;
  redraw();
}

/** @param {number} value */
function roundUp(value) {
  const unit = 10 ** Math.floor(Math.log10(value));
  return unit * ([1, 2, 4, 6, 8].find((step) => step * unit >= value) ?? 10);
}

/**
 * @param {Interval[]} intervals
 * @param {Series} series
 * @param {(timeMs: number) => number} x
 * @param {number} top
 */
function outline(intervals, series, x, top) {
  /** @type {number[][][]} Points with no gap between them. */
  const runs = [];
  let reachedMs = NaN;
  for (const interval of intervals) {
    const y = 100 - (100 * series.of(interval)) / top;
    if (Number.isNaN(y)) continue;
    if (interval.startMs !== reachedMs) runs.push([[x(interval.startMs), y]]);
    runs.at(-1)?.push([x(interval.endMs), y]);
    reachedMs = interval.endMs;
  }
  return [
    h("path.area", { d: runs.map((run) => `M${run[0][0]},100L${run.join(" ")}V100z`).join("") }),
    h("path.stroke", { d: runs.map((run) => `M${run.join(" ")}`).join("") }),
  ];
}

/**
 * @param {Period} period
 * @param {Interval | undefined} picked
 */
function controls({ startMs, endMs, intervals }, picked) {
  return {
    tabindex: 0,
    onpointermove: (/** @type {any} */ event) => {
      const { left, width } = event.currentTarget.getBoundingClientRect();
      pick(startMs + ((event.clientX - left) / width) * (endMs - startMs));
    },
    onpointerleave: () => pick(undefined),
    onblur: () => pick(undefined),
    onkeydown: (/** @type {KeyboardEvent} */ { key }) => {
      const index = picked ? intervals.indexOf(picked) : intervals.length;
      if (key === "ArrowLeft") pick(intervals[Math.max(index - 1, 0)]?.endMs);
      if (key === "ArrowRight") pick(intervals[index + 1]?.endMs);
    },
  };
}

/**
 * @param {string} title
 * @param {Period} period
 * @param {Series[]} series
 * @param {(value: number) => string} format
 */
export function plot(title, period, series, format) {
  const { startMs, endMs, intervals, failovers } = period;
  const x = (/** @type {number} */ timeMs) => (100 * (timeMs - startMs)) / (endMs - startMs);
  const values = series.flatMap(({ of }) => intervals.map(of)).filter(Number.isFinite);
  const top = roundUp(Math.max(1, ...values) * 1.05);
  const picked = intervals.find((interval) => interval.endMs >= (pickedMs ?? Infinity));
  const read = picked ?? intervals.find((interval) => interval.endMs === endMs);
  const readings = series.map(({ name, of }, i) => {
    const value = read ? of(read) : NaN;
    return h(`div.series-${i}`, {},
      h("strong", {}, Number.isNaN(value) ? "–" : format(value)), h("span", {}, name));
  });
  return card(title, picked && clock(picked.endMs),
    h("div.readings", {}, readings),
    h("div.plot", { role: "img", "aria-label": `${title} over time`, ...controls(period, picked) },
      [1, 0.5].map((part) => h("span.level", { style: `bottom: ${part * 100}%` },
        h("span", {}, format(top * part)))),
      h("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none" }, series.map((each, i) =>
        h(`g.series-${i}`, {}, outline(intervals, each, x, top)))),
      failovers.map(({ timeMs, from, to }) => h("span.failover", {
        style: `left: ${x(timeMs)}%`,
        class: x(timeMs) < 30 && "early",
        title: `Fail-over from replica ${from} to ${to} at ${clock(timeMs)}`,
      }, h("span", {}, `master ${from} → ${to}`))),
      picked && h("span.cursor", { style: `left: ${x(picked.endMs)}%` }),
      intervals.length === 0 && h("p.quiet", {}, "Waiting for measurements")),
    h("div.axis", {}, h("span", {}, clock(startMs)), h("span", {}, clock(endMs))));
}
