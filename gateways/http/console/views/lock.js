// One lock: its holders, its queue, and who held it before.

import { claims, tenuresOf } from "../data/locks.js";
import { nowMs } from "../data/pulse.js";
import { trail } from "../data/trail.js";
import { link } from "../parts/address.js";
import { h } from "../parts/dom.js";
import { empty, shown } from "../parts/states.js";
import { cutShort, most, pagedTable } from "../parts/table.js";
import { card, heading, pathText, sessionLink } from "../parts/widgets.js";
import { count, duration, some } from "../parts/words.js";
import { evictButton } from "./evict.js";
import { claimBadge, who } from "./origin.js";
import { timeline } from "./timeline.js";

/**
 * @param {string} path
 * @param {Claim[]} list
 */
function queue(path, list) {
  if (list.length === 0) return empty("lock", "This lock is free", "Nobody holds it or waits.");
  const waiters = list.filter(({ state }) => state === "waiting");
  const places = new Map(waiters.map((claim, i) => [claim, i + 1]));
  return pagedTable(list, ({ session }) => session, [
    ["Who", who],
    ["State", (claim) => [
      claimBadge(claim),
      places.has(claim) && h("small", {}, `no. ${places.get(claim)}, ${claim.mode}`),
    ]],
    ["Session", ({ session }) => (session === 0n ? "–" : sessionLink(session))],
    ["For", (claim) => duration(claim.age_ms), "number"],
    ["Token", ({ token }) => token || "–", "number mono"],
    ["", (claim) => ["holding", "waiting"].includes(claim.state) && evictButton(claim, path),
      "number"],
  ]);
}

/** @param {string} path */
export function lockView(path) {
  const feed = claims(path, {}, most());
  const events = trail(path, ["granted", "released", "expired"]);
  const list = feed.value?.entries ?? [];
  const holders = list.filter(({ state }) => state === "holding");
  const waiting = list.filter(({ state }) => state === "waiting").length;
  // A stale timeline must not go on growing.
  const endMs = nowMs() - (Date.now() - (feed.answeredMs || events.answeredMs));
  return [
    heading(pathText(path),
      feed.value && `${some(holders.length, "holder")}, ${count(waiting)} waiting`,
      h("a.button", { href: link("tree", path) }, "Open in the tree")),
    cutShort(feed.value),
    card("Holders and queue", null, shown(feed, () => queue(path, list))),
    card("Timeline", null, shown(events, (seen) =>
      timeline(tenuresOf(seen.events, holders, endMs), seen.isWhole))),
  ];
}
