// One node of the tree, with its children, contents or history.

import { node } from "../data/nodes.js";
import { link, option } from "../parts/address.js";
import { h } from "../parts/dom.js";
import { empty, shown } from "../parts/states.js";
import {
  card, choices, facts, heading, named, pathBox, sessionLink, timeText,
} from "../parts/widgets.js";
import { count, size, some } from "../parts/words.js";
import { childrenCard } from "./children.js";
import { contentsCard } from "./contents.js";
import { editButton, editorCard, isEditing } from "./editor.js";
import { historyCards } from "./history.js";

/** @param {string} path */
function crumbs(path) {
  const parts = path.split("/").filter(Boolean);
  return h("span.path.crumbs", {},
    h("a", { href: link("tree"), "aria-label": "The root" }, "/"),
    parts.map((part, i) => [
      i > 0 && h("span.quiet", {}, "/"),
      h("a", { href: link("tree", `/${parts.slice(0, i + 1).join("/")}`) }, named(part)),
    ]));
}

/** @param {Stat} stat */
function details(stat) {
  return card("Details", null, facts([
    ["Revision", h("span.mono", {}, stat.revision)],
    ["Writer", stat.writer ? named(stat.writer) : "–"],
    ["Written", timeText(stat.modified_at)],
    ["Created", timeText(stat.created_at)],
    ["Lifetime", [stat.lifetime, stat.owner ? [" ", sessionLink(stat.owner)] : null]],
    ["Children", count(stat.child_count)],
    ["Lock", h("a", { href: link("lock", stat.path) }, "Holders and timeline")],
  ]));
}

/** @param {Stat | undefined} stat */
function tabsOf(stat) {
  if (stat?.kind === "directory") return ["Children", "History"];
  return stat?.child_count ? ["Contents", "Children", "History"] : ["Contents", "History"];
}

/** @param {Stat} stat */
const summary = (stat) => (stat.kind === "file"
  ? `A file of ${size(stat.length)}`
  : `A directory of ${some(stat.child_count, "node")}`);

/** @param {string} path */
export function treeView(path) {
  const feed = node(path);
  const stat = feed.value;
  const tabs = tabsOf(stat);
  const tab = tabs.find((each) => each.toLowerCase() === option("tab")) ?? tabs[0];

  function body() {
    if (tab === "History") return historyCards(path, stat?.kind === "directory");
    if (tab === "Contents" && isEditing(path)) return editorCard(path, feed);
    if (feed.failure?.status === 404) {
      return h("section.card", {}, empty("search", "There is no node at this path",
        "If there was one, its history says who deleted it.", editButton(path, undefined)));
    }
    return shown(feed, (found) => h("div.columns", {},
      tab === "Children" ? childrenCard(found) : contentsCard(found), details(found)),
    "Put a path that you may read in the “Go to” box.");
  }

  return [
    heading(crumbs(path), stat && summary(stat), pathBox("Go to", path, (to) => link("tree", to))),
    choices("Parts of the node", tabs.map((each) =>
      [each, link("tree", path, { tab: each.toLowerCase() }), each === tab])),
    body(),
  ];
}
