// A node's children, a page at a time.

import { children } from "../data/nodes.js";
import { amend, link, option } from "../parts/address.js";
import { h } from "../parts/dom.js";
import { icon } from "../parts/icons.js";
import { empty, shown } from "../parts/states.js";
import { pager, table } from "../parts/table.js";
import { badge, card, named, searchBox, timeText } from "../parts/widgets.js";
import { count, size, some } from "../parts/words.js";

/** @type {Map<string, string>} Where the page before each began. The cell lists only forwards. */
const earlier = new Map();

/** @param {Stat} child */
function extent({ denied, kind, length, child_count: childCount }) {
  if (denied) return badge("plain", "hidden");
  return kind === "file" ? size(length) : some(childCount, "node");
}

/** @type {import("../parts/table.js").Column<Stat>[]} */
const COLUMNS = [
  ["Name", ({ path, kind, name, lifetime }) => [
    h("a.child", { href: link("tree", path) }, icon(kind), h("span.path", {}, named(name))),
    lifetime && lifetime !== "permanent" && h("span.beside", {}, badge("plain", lifetime)),
  ]],
  ["Size", extent, "number"],
  ["Writer", ({ writer }) => named(writer ?? ""), "minor"],
  ["Written", (child) => timeText(child.modified_at), "number minor"],
];

/** @param {Stat} parent */
export function childrenCard({ path, child_count: total }) {
  const [prefix, after] = [option("q"), option("after")];
  const keyOf = (/** @type {string} */ name) => JSON.stringify([path, prefix, name]);
  const previous = earlier.get(keyOf(after));
  const feed = children(path, prefix, after);
  const entries = feed.value?.entries ?? [];
  const more = feed.value?.more ?? false;

  function next() {
    const { name } = entries[entries.length - 1];
    earlier.set(keyOf(name), after);
    amend({ after: name });
  }

  function rows() {
    if (entries.length > 0) return h("div.compact", {}, table(entries, (it) => it.name, COLUMNS));
    if (prefix !== "") return empty("search", "No name starts like that");
    if (total > 0) return empty("directory", "Nothing more that you may see");
    return empty("directory", "This directory is empty");
  }

  return card("Children",
    searchBox("Names that start with", prefix, (q) => amend({ q, after: "" })),
    shown(feed, rows),
    (more || after !== "") && pager(`${count(entries.length)} of ${count(total)}`, {
      First: after !== "" && (() => amend({ after: "" })),
      Previous: previous !== undefined && (() => amend({ after: previous })),
      Next: more && next,
    }));
}
