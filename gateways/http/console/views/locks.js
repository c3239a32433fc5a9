// Every lock under a path: who holds it and who waits. The longest wait comes first.

import { claims, locksOf } from "../data/locks.js";
import { link, option } from "../parts/address.js";
import { h, memo } from "../parts/dom.js";
import { empty, shown } from "../parts/states.js";
import { cutShort, matching, most, pagedTable, search } from "../parts/table.js";
import { badge, heading, pathBox, pathText } from "../parts/widgets.js";
import { count, duration, some } from "../parts/words.js";
import { claimBadge, searchText, who } from "./origin.js";

/** @typedef {import("../data/locks.js").Lock} Lock */

/** @param {Lock} lock */
const longestWaitMs = ({ waiters }) => waiters[0]?.age_ms ?? -1;

/** @param {Lock} lock */
const lockText = ({ path, holders, waiters, delays }) =>
  [path, ...holders.concat(waiters, delays).map((it) => `${searchText(it)} ${it.token}`)].join(" ");

/** @type {import("../parts/table.js").Column<Lock>[]} */
const COLUMNS = [
  ["Lock", ({ path }) => h("a", { href: link("lock", path) }, pathText(path))],
  ["State", ({ holders, delays, waiters }) => claimBadge(holders[0] ?? delays[0] ?? waiters[0])],
  ["Holder", ({ holders }) => (holders.length === 0 ? "–" : [
    who(holders[0]), holders.length > 1 && h("small", {}, `and ${count(holders.length - 1)} more`),
  ])],
  ["Held for", ({ holders }) => (holders[0] ? duration(holders[0].age_ms) : "–"), "number"],
  ["Token", ({ holders }) => holders[0]?.token ?? "–", "number mono"],
  ["Waiting", (lock) => (lock.waiters.length === 0 ? "–" : [
    badge("warn", count(lock.waiters.length)),
    h("small", {}, `up to ${duration(longestWaitMs(lock))}`),
  ]), "number"],
];

/** @param {Lock[]} locks */
function results(locks) {
  if (locks.length === 0) {
    return empty("lock", "No lock is held here",
      ["Take one with ", h("code", {}, "pawl lock /job -- sleep 60"), ", and it appears here."]);
  }
  const found = matching(locks, lockText);
  if (found.length > 0) return pagedTable(found, ({ path }) => path, COLUMNS);
  return empty("search", "No lock matches",
    "Search by path, principal, host, pid, label, session or token.");
}

/** @param {string} under */
export function locksView(under) {
  const feed = claims(under, { recursive: true }, most());
  const entries = feed.value?.entries ?? [];
  const locks = memo(entries, "locks", () =>
    locksOf(entries).sort((a, b) => longestWaitMs(b) - longestWaitMs(a)));
  const waiting = entries.filter(({ state }) => state === "waiting").length;
  return [
    heading("Locks", feed.value && `${some(locks.length, "lock")}, ${count(waiting)} waiting`,
      pathBox("Under", under, (path) => link("locks", path, { q: option("q") })),
      search("Search locks")),
    cutShort(feed.value),
    h("section.card", {},
      shown(feed, () => results(locks), "Put a path that you may read in the “Under” box.")),
  ];
}
