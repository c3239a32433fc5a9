// Who wrote a node and when, and what each write changed.

import { change } from "../data/nodes.js";
import { trail } from "../data/trail.js";
import { here, option } from "../parts/address.js";
import { h, memo } from "../parts/dom.js";
import { asDifference, steps } from "../parts/listing.js";
import { empty, shown } from "../parts/states.js";
import { badge, card, named, notice, timeText } from "../parts/widgets.js";

/** @type {Record<string, import("../parts/widgets.js").Tone>} */
const TONES = { created: "good", changed: "plain", deleted: "bad", acl: "warn" };

/**
 * @param {string} path
 * @param {bigint} revision
 */
function difference(path, revision) {
  return shown(change(path, revision), (pair) => memo(pair, String(steps()), () => {
    const [before, after] = pair;
    if (after === "gone") {
      return empty("clock", "These contents are no longer kept",
        ["The setting ", h("code", {}, "history_size"), " says how much the cell keeps."]);
    }
    if (before !== "gone") return asDifference(before ?? {}, after ?? {});
    return [
      notice("warn", "The earlier contents are no longer kept, so all lines are shown as new."),
      asDifference({}, after ?? {}),
    ];
  }));
}

/**
 * @param {import("../data/trail.js").Trail} seen
 * @param {bigint} chosen
 */
function versions({ events, isWhole }, chosen) {
  return [
    h("ol.versions", {}, [...events].reverse().map(({ revision, type, principal, time }) =>
      h("li", { key: revision },
        h("a", { href: here({ at: revision }), "aria-current": revision === chosen && "true" },
          h("strong", {}, named(principal)), badge(TONES[type], type === "acl" ? "ACL set" : type),
          h("span.quiet", {}, timeText(time)), h("span.quiet.mono", {}, revision))))),
    !isWhole && h("p.quiet.padded", {}, h("code", {}, "pawl audit"), " has any earlier events."),
  ];
}

/**
 * @param {string} path
 * @param {boolean} isDirectory
 */
export function historyCards(path, isDirectory) {
  return shown(trail(path, Object.keys(TONES)), (seen) => {
    const newest = seen.events.at(-1);
    if (!newest) {
      return h("section.card", {},
        empty("clock", "No history on record", "The audit trail has no write of this path."));
    }
    const chosen = /^\d+$/.test(option("at")) ? BigInt(option("at")) : newest.revision;
    return h("div.columns.reversed", {},
      card("History", null, versions(seen, chosen)),
      card("Difference", `made at revision ${chosen}`, isDirectory
        ? empty("directory", "A directory has no contents")
        : difference(path, chosen)));
  });
}
