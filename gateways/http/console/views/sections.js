// The console's sections, and which view each address has.

import { address, link } from "../parts/address.js";
import { h } from "../parts/dom.js";
import { empty } from "../parts/states.js";
import { cellView } from "./cell.js";
import { lockView } from "./lock.js";
import { locksView } from "./locks.js";
import { principalsView } from "./principals.js";
import { sessionsView, sessionView } from "./sessions.js";
import { treeView } from "./tree.js";

/** @type {{name: string, title: string, icon: import("../parts/icons.js").Icon}[]} */
export const SECTIONS = [
  { name: "cell", title: "Cell", icon: "cell" },
  { name: "locks", title: "Locks", icon: "lock" },
  { name: "tree", title: "Tree", icon: "directory" },
  { name: "sessions", title: "Sessions", icon: "session" },
  { name: "principals", title: "Principals", icon: "principal" },
];

export function currentSection() {
  const { section } = address();
  return SECTIONS.find(({ name }) => name === (section === "lock" ? "locks" : section));
}

export function currentView() {
  const { section, path } = address();
  if (section === "cell") return cellView();
  if (section === "locks") return locksView(path);
  if (section === "lock") return lockView(path);
  if (section === "tree") return treeView(path);
  if (section === "principals") return principalsView();
  if (section === "sessions" && path === "/") return sessionsView();
  if (section === "sessions" && /^\/\d+$/.test(path)) return sessionView(BigInt(path.slice(1)));
  return empty("search", "There is no such page", h("a", { href: link("cell") }, "Go to the cell"));
}
