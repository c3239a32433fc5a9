// Sessions: all of them, and one with its locks.

import { claims } from "../data/locks.js";
import { session, sessions } from "../data/sessions.js";
import { link } from "../parts/address.js";
import { h } from "../parts/dom.js";
import { empty, shown } from "../parts/states.js";
import { cutShort, matching, most, pagedTable, search } from "../parts/table.js";
import {
  badge, card, facts, heading, meter, named, pathText, sessionLink,
} from "../parts/widgets.js";
import { count, duration, some } from "../parts/words.js";
import { evictButton } from "./evict.js";
import { claimBadge, place, searchText } from "./origin.js";

/** @param {Session} entry */
function lease({ evicted, lease_ms: leaseMs, lease_left_ms: leftMs }) {
  const part = leftMs / leaseMs;
  return h("div.use", {},
    duration(leftMs), h("span.quiet", {}, ` of ${duration(leaseMs)} `),
    evicted && badge("bad", "evicted"),
    meter(part, "Lease left", evicted || part < 0.25 ? "bad" : part < 0.5 ? "warn" : "good"));
}

/** @param {Session[]} all */
function results(all) {
  if (all.length === 0) return empty("session", "No sessions", "Each running client has one.");
  const found = matching(all, searchText);
  if (found.length === 0) {
    return empty("search", "No session matches", "Try a number, principal, host, pid or label.");
  }
  return pagedTable(found, (entry) => entry.session, [
    ["Session", (entry) => sessionLink(entry.session)],
    ["Principal", ({ principal, label }) => [named(principal), h("small", {}, named(label))]],
    ["Host", place],
    ["Lease left", lease],
    ["Handles", ({ handles }) => count(handles), "number"],
    ["Age", (entry) => duration(entry.age_ms), "number"],
    ["", (entry) => !entry.evicted && evictButton(entry), "number"],
  ]);
}

export function sessionsView() {
  const feed = sessions(most());
  const all = feed.value?.entries ?? [];
  const hosts = new Set(all.map(({ host }) => host)).size;
  return [
    heading("Sessions", feed.value && `${some(all.length, "session")} on ${some(hosts, "host")}`,
      search("Search sessions")),
    cutShort(feed.value),
    h("section.card", {}, shown(feed, ({ entries }) => results(entries))),
  ];
}

/** @param {bigint} number */
function locksOfSession(number) {
  return shown(claims("/", { recursive: true, session: number }), ({ entries }) => {
    if (entries.length === 0) return empty("lock", "No locks", "It has none that you may see.");
    return pagedTable(entries, ({ path }) => path, [
      ["Lock", ({ path }) => h("a", { href: link("lock", path) }, pathText(path))],
      ["State", claimBadge],
      ["For", (claim) => duration(claim.age_ms), "number"],
      ["Token", ({ token }) => token || "–", "number mono"],
    ]);
  }, h("a", { href: link("locks", "/", { q: number }) }, "Look under a path that you may read"));
}

/** @param {bigint} number */
export function sessionView(number) {
  const feed = session(number);
  return [
    heading(`Session ${number}`, feed.value && named(feed.value.label),
      feed.value && !feed.value.evicted && evictButton(feed.value)),
    shown(feed, (entry) => h("div.columns", {},
      card("Locks", null, locksOfSession(number)),
      card("Details", null, facts([
        ["Principal", h("a", { href: link("principals", "/", { q: entry.principal }) },
          named(entry.principal))],
        ["Host", place(entry)],
        ["Age", duration(entry.age_ms)],
        ["Handles", count(entry.handles)],
        ["Lease left", lease(entry)],
      ])))),
  ];
}
