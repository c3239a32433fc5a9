// What each principal uses, beside its quota. The one nearest to a limit comes first.

import { accounts } from "../data/sessions.js";
import { link } from "../parts/address.js";
import { h } from "../parts/dom.js";
import { empty, shown } from "../parts/states.js";
import { cutShort, matching, most, pagedTable, search } from "../parts/table.js";
import { heading, meter, named } from "../parts/widgets.js";
import { short, size } from "../parts/words.js";

const DEFAULT = "*";
const PARTS = ["Nodes", "Bytes", "Sessions", "Handles", "Watches", "Connections"];

/** @param {Account} account */
function fullness({ principal, used, limit }) {
  if (principal === DEFAULT) return -1;
  return Math.max(...Object.keys(used).map((part) => used[part] / limit[part] || 0));
}

/**
 * @param {string} title
 * @returns {import("../parts/table.js").Column<Account>}
 */
function column(title) {
  const part = title.toLowerCase();
  const format = part === "bytes" ? size : short;
  return [title, ({ principal, used, limit }) => (principal === DEFAULT
    ? h("span.quiet", {}, format(limit[part]))
    : h("div.use", { title: `${used[part]} of ${limit[part]}` },
      format(used[part]), h("span.quiet", {}, ` of ${format(limit[part])}`),
      meter(used[part] / limit[part], `${title} used`)))];
}

/** @param {Account[]} all */
function results(all) {
  const found = matching(all, ({ principal }) => principal);
  if (found.length === 0) return empty("principal", "No principal matches");
  const fullestFirst = [...found].sort((a, b) => fullness(b) - fullness(a));
  return pagedTable(fullestFirst, ({ principal }) => principal, [
    ["Principal", ({ principal }) => (principal === DEFAULT
      ? h("span.quiet", {}, "Default quota")
      : h("a", { href: link("sessions", "/", { q: principal }) }, named(principal)))],
    ...PARTS.map(column),
  ]);
}

export function principalsView() {
  const feed = accounts(most());
  return [
    heading("Principals", "Use beside quota, fullest first", search("Search principals")),
    cutShort(feed.value),
    h("section.card", {}, shown(feed, ({ entries }) => results(entries))),
  ];
}
