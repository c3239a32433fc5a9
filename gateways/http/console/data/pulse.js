// The cell's status, and what has been seen of it since the page opened: traffic and fail-overs.

import { ask } from "./api.js";
import { live } from "./feeds.js";

const KEPT_MS = 3600 * 1000;

/** @typedef {Traffic & {startMs: number, endMs: number}} Interval What was served in that time. */
/** @typedef {{timeMs: number, from: number, to: number, epoch: number}} Failover */
/**
 * @typedef {object} Pulse
 * @property {Cell} cell
 * @property {Cell} [led] The last status that had a master.
 * @property {Interval[]} intervals
 * @property {Failover[]} failovers
 */

let skewMs = 0;

/** The gateway's time, which is likelier than the browser's to agree with the cell's. */
export function nowMs() {
  return Date.now() + skewMs;
}

/**
 * Adds up traffic. With a `sign` of -1, it takes `b` from `a`.
 * @param {Traffic} a
 * @param {Traffic} b
 * @returns {Traffic}
 */
function add(a, b, sign = 1) {
  return {
    changes: a.changes + sign * b.changes,
    reads: a.reads + sign * b.reads,
    lock_grants: a.lock_grants + sign * b.lock_grants,
    latency_sum_ms: a.latency_sum_ms + sign * b.latency_sum_ms,
    latency_counts: a.latency_counts.map((count, i) => count + sign * b.latency_counts[i]),
  };
}

/**
 * Each replica counts what it served as master, from zero at each start.
 * @param {Cell} before
 * @param {Cell} after
 * @returns {Interval[]} One, or none if no replica can say.
 */
function servedBetween(before, after) {
  const parts = after.replicas.flatMap(({ id, traffic }) => {
    const earlier = before.replicas.find((replica) => replica.id === id)?.traffic;
    if (!traffic || !earlier) return [];
    const part = add(traffic, earlier, -1);
    return Object.values(part).flat().some((count) => count < 0) ? [] : [part];
  });
  if (parts.length === 0 || after.master === null || after.time_ms <= before.time_ms) return [];
  return [{ ...parts.reduce((a, b) => add(a, b)), startMs: before.time_ms, endMs: after.time_ms }];
}

/** @type {import("./feeds.js").Load<Pulse>} */
async function load(signal, previous) {
  /** @type {Cell} */
  const cell = await ask("cell", {}, { signal });
  skewMs = cell.time_ms - Date.now();
  const led = previous?.led;
  const intervals = (previous?.intervals ?? []).filter((it) => it.endMs > cell.time_ms - KEPT_MS);
  const failovers = previous?.failovers.slice(-100) ?? [];
  if (previous) intervals.push(...servedBetween(previous.cell, cell));
  if (cell.master !== null && led?.master && led.epoch !== cell.epoch) {
    failovers.push({ timeMs: cell.time_ms, from: led.master, to: cell.master, epoch: cell.epoch });
  }
  return { cell, led: cell.master === null ? led : cell, intervals, failovers };
}

export function pulse() {
  return live("cell", load, { runsHidden: true });
}

/** @returns {import("./feeds.js").Feed<Whoami>} */
export function whoami() {
  return live("whoami", (signal) => ask("whoami", {}, { signal }), { periodMs: 30000 });
}

/**
 * Joins adjacent intervals that end in the same step of the clock.
 * @param {Interval[]} intervals
 * @param {number} stepMs
 */
export function coarsen(intervals, stepMs) {
  /** @type {Interval[]} */
  const joined = [];
  for (const next of intervals) {
    const last = joined.at(-1);
    if (last?.endMs === next.startMs &&
        Math.floor(last.endMs / stepMs) === Math.floor(next.endMs / stepMs)) {
      joined[joined.length - 1] = { ...add(last, next), startMs: last.startMs, endMs: next.endMs };
    } else {
      joined.push(next);
    }
  }
  return joined;
}

/**
 * In milliseconds; NaN if there were no requests. The percentile is its bucket's upper bound.
 * @param {Traffic} traffic
 */
export function latency({ latency_counts: counts, latency_sum_ms: sum }) {
  const total = counts.reduce((a, b) => a + b, 0);
  let seen = 0;
  const bucket = counts.findIndex((count) => (seen += count) >= total * 0.99);
  return { mean: sum / total, p99: total > 0 ? 2 ** bucket : NaN };
}
