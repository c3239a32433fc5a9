// The cell's health: its replicas, its traffic and its certificates.

import { coarsen, latency, nowMs, pulse, whoami } from "../data/pulse.js";
import { countOption, here } from "../parts/address.js";
import { h } from "../parts/dom.js";
import { plot } from "../parts/plot.js";
import { shown } from "../parts/states.js";
import { table } from "../parts/table.js";
import {
  badge, card, choices, facts, meter, named, notice, timeText,
} from "../parts/widgets.js";
import { count, day, duration, sentence, short, size, some } from "../parts/words.js";
import { ring, toneOf } from "./ring.js";

const SHORTEST_PLOT_MS = 30000;
const POINTS_PER_PLOT = 150;
const EXPIRY_WARNING_MS = 30 * 86400 * 1000;

/** @typedef {import("../data/pulse.js").Pulse} Pulse */
/** @typedef {import("../data/pulse.js").Interval} Interval */

/** @param {Cell} cell */
function verdict({ master, healthy, failures_tolerated: spare }) {
  if (master === null) return ["bad", "No master", "Nothing is served until one is elected."];
  const margin = spare > 0 ? `It can take ${some(spare, "failure")}.` : "It can take no failure.";
  const detail = `Replica ${master} is master. ${margin}`;
  return healthy ? ["good", "Healthy", detail] : [spare > 0 ? "warn" : "bad", "Degraded", detail];
}

/** @param {Cell} cell */
function overview(cell) {
  const [tone, word, detail] = verdict(cell);
  const master = cell.replicas.find(({ role }) => role === "master");
  const { memory_used_bytes: used, memory_budget_bytes: budget } = cell;
  const figure = (/** @type {number | undefined} */ n) => (n === undefined ? "–" : count(n));
  return h(`section.card.overview.${tone}`, { key: "overview" },
    ring(cell),
    h("div.verdict", {},
      h("p.quiet", {}, "Cell ", named(cell.cell ?? "")), h("h1", {}, word), h("p", {}, detail)),
    facts([
      ["Sessions", figure(master?.sessions)],
      ["Nodes", figure(master?.nodes)],
      ["Revision", count(cell.revision)],
      ["Memory", used === null || !budget ? "–" : [
        size(used), h("small", {}, ` of ${size(budget)}`), meter(used / budget, "Memory used"),
      ]],
    ]));
}

/** @param {Pulse} seen */
function traffic({ cell, intervals, failovers }) {
  const minutes = countOption("minutes", 5);
  const endMs = cell.time_ms;
  const knownMs = Math.max(endMs - (intervals[0]?.startMs ?? endMs), SHORTEST_PLOT_MS);
  const startMs = endMs - Math.min(minutes * 60000, knownMs);
  const stepMs = Math.ceil((endMs - startMs) / POINTS_PER_PLOT / 1000) * 1000;
  const period = {
    startMs,
    endMs,
    intervals: coarsen(intervals.filter((interval) => interval.endMs > startMs), stepMs),
    failovers: failovers.filter(({ timeMs }) => timeMs >= startMs),
  };
  const rate = (/** @type {"reads" | "changes" | "lock_grants"} */ field) =>
    (/** @type {Interval} */ it) => (1000 * it[field]) / (it.endMs - it.startMs);
  return [
    h("header.heading", { key: "traffic" }, h("h2", {}, "Traffic"),
      choices("Time shown", [1, 5, 15, 60].map((each) =>
        [`${each} min`, here({ minutes: each }), each === minutes]))),
    h("div.columns.thirds", { key: "plots" },
      plot("Requests a second", period,
        [{ name: "reads", of: rate("reads") }, { name: "changes", of: rate("changes") }], short),
      plot("Locks a second", period, [{ name: "granted", of: rate("lock_grants") }], short),
      plot("Latency", period, [
        { name: "mean", of: (interval) => latency(interval).mean },
        { name: "99% within", of: (interval) => latency(interval).p99 },
      ], (ms) => (ms < 1000 ? `${short(ms)} ms` : `${short(ms / 1000)} s`))),
  ];
}

/** @param {string | undefined} time */
function expiry(time) {
  if (!time) return "–";
  const leftMs = Date.parse(time) - nowMs();
  const left = leftMs > 0 ? `in ${duration(leftMs)}` : "expired";
  const tone = leftMs > 0 ? "warn" : "bad";
  return [day(Date.parse(time)), " ",
    leftMs < EXPIRY_WARNING_MS ? badge(tone, left) : h("span.quiet", {}, left)];
}

/** @param {Cell} cell */
function replicas(cell) {
  return card("Replicas", cell.master !== null && `epoch ${cell.epoch}`,
    table(cell.replicas, ({ address }) => address, [
      ["Replica", ({ id, address }) =>
        [h("strong", {}, id ?? "?"), " ", h("span.mono.quiet.beside", {}, address)]],
      ["Role", (each) => badge(each.role === "follower" && each.caught_up ? "plain" : toneOf(each),
        each.role)],
      ["Lag", ({ lag }) => (lag === undefined ? "–" : count(lag)), "number"],
      ["Release", ({ release }) => release ?? "–"],
      ["Certificate ends", (each) => expiry(each.certificate_expires_at)],
    ]));
}

/** @param {Pulse} seen */
function upkeep({ cell, failovers }) {
  const authorities = cell.replicas.flatMap((each) => each.ca_expires_at ?? []).sort();
  return h("div.stack", {},
    card("Other certificates end", null, facts([
      ["The CA", expiry(authorities[0])],
      ["Yours", expiry(whoami().value?.certificate_expires_at)],
    ])),
    card("Fail-overs", null, failovers.length === 0
      ? h("p.quiet.padded", {}, "None since this page opened.")
      : facts(failovers.slice(-5).reverse().map(({ from, to, timeMs }) =>
        [`Replica ${from} → ${to}`, timeText(timeMs)]))));
}

export function cellView() {
  return shown(pulse(), (seen) => [
    overview(seen.cell),
    seen.cell.problems.map((text) => notice("bad", sentence(text))),
    seen.cell.warnings.map((text) => notice("warn", sentence(text))),
    traffic(seen),
    h("div.columns", { key: "replicas" }, replicas(seen.cell), upkeep(seen)),
  ]);
}
