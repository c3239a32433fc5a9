// A lock's grants: a lane for each session that held it lately, and a table of them all.

import { h } from "../parts/dom.js";
import { empty } from "../parts/states.js";
import { pagedTable } from "../parts/table.js";
import { badge, named, sessionLink, timeText } from "../parts/widgets.js";
import { duration, moment } from "../parts/words.js";

const MOST_LANES = 8;
const MOST_BARS = 60;

/** @typedef {import("../data/locks.js").Tenure} Tenure */

/** @type {Record<string, import("../parts/widgets.js").Tone>} */
const TONES = { holding: "good", released: "plain", expired: "bad" };

/** @param {Tenure[]} newestFirst */
function chart(newestFirst) {
  /** @type {Map<bigint | undefined, Tenure[]>} */
  const lanes = new Map();
  for (const tenure of newestFirst.slice(0, MOST_BARS)) {
    if (!lanes.has(tenure.session) && lanes.size === MOST_LANES) break;
    lanes.set(tenure.session, [...(lanes.get(tenure.session) ?? []), tenure]);
  }
  const all = [...lanes.values()].flat();
  const startMs = Math.min(...all.map((tenure) => tenure.startMs));
  const endMs = Math.max(startMs + 1, ...all.map((tenure) => tenure.endMs));
  const percent = (/** @type {number} */ ms) => Math.max(0, (100 * ms) / (endMs - startMs));
  const bar = (/** @type {Tenure} */ it) => h(`span.bar.${TONES[it.outcome]}`, {
    style: `left: ${percent(it.startMs - startMs)}%; width: ${percent(it.endMs - it.startMs)}%`,
    title: `Token ${it.token}, ${duration(it.endMs - it.startMs)}, ${it.outcome}`,
  }, h("span", {}, it.token));
  return h("div.timeline", { role: "img", "aria-label": "The newest grants of the table below" },
    [...lanes].reverse().map(([session, tenures]) => [
      h("div.holder", {}, named(tenures[0].principal), h("span.quiet.mono.beside", {}, session)),
      h("div.lane", {}, tenures.map(bar)),
    ]),
    h("div.axis", {}, h("span", {}, moment(startMs)), h("span", {}, moment(endMs))));
}

/**
 * @param {Tenure[]} tenures
 * @param {boolean} isWhole
 */
export function timeline(tenures, isWhole) {
  if (tenures.length === 0) {
    return empty("clock", "No grants on record", "The audit trail has none for this path.");
  }
  const newestFirst = [...tenures].reverse();
  return [
    chart(newestFirst),
    pagedTable(newestFirst, ({ token }) => token, [
      ["Token", ({ token }) => token, "mono"],
      ["Principal", ({ principal }) => named(principal)],
      ["Session", ({ session }) => (session ? sessionLink(session) : "–")],
      ["Granted", ({ startMs }) => timeText(startMs)],
      ["Held for", ({ startMs, endMs }) => duration(endMs - startMs), "number"],
      ["Outcome", ({ outcome }) => badge(TONES[outcome], outcome), "number"],
    ], "grants"),
    !isWhole && h("p.quiet.padded", {}, h("code", {}, "pawl audit"), " has any earlier grants."),
  ];
}
