// Keyboard shortcuts.

import { link } from "../parts/address.js";
import { closeDialog, openDialog } from "../parts/dialog.js";
import { h } from "../parts/dom.js";
import { button, facts } from "../parts/widgets.js";
import { SECTIONS } from "./sections.js";

export function showKeys() {
  const keys = (/** @type {string[]} */ ...names) => names.map((name) => h("kbd", {}, name));
  openDialog(() => [
    h("h2", { id: "dialog-title" }, "Keyboard shortcuts"),
    facts([
      ["Go to a section", keys(...SECTIONS.map((_, i) => String(i + 1)))],
      ["Search", keys("/")],
      ["Next or previous row", keys("j", "k")],
      ["Read along a plot", keys("←", "→")],
      ["Save an edit", keys("Ctrl", "Enter")],
      ["Leave a field or a dialog", keys("Esc")],
    ]),
    h("div.tools", {}, button("Close", closeDialog)),
  ]);
}

/** @param {string} selector */
const find = (selector) => /** @type {HTMLElement | null} */ (document.querySelector(selector));

/** @param {number} step */
function moveRow(step) {
  const links = [...document.querySelectorAll("main tbody tr, main .versions li")]
    .flatMap((row) => row.querySelector("a") ?? []);
  const index = links.findIndex((each) => each.closest("tr, li")?.contains(document.activeElement));
  links[Math.max(0, index + step)]?.focus();
}

/** @param {KeyboardEvent} event */
export function onKey(event) {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || find("dialog[open]")) return;
  if (target instanceof HTMLInputElement || target instanceof HTMLTextAreaElement) {
    if (key === "Escape") find("main")?.focus({ preventScroll: true });
    return;
  }
  const section = SECTIONS[Number(key) - 1];
  if (section) location.hash = link(section.name);
  else if (key === "/") (find("main input[type=search]") ?? find("main input"))?.focus();
  else if (key === "j" || key === "k") moveRow(key === "j" ? 1 : -1);
  else if (key === "?") showKeys();
  else return;
  event.preventDefault();
}
