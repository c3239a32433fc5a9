// Draws the page whenever its address, its data or the time changes.

import { onFeedChange, refreshAll, sweep } from "./data/feeds.js";
import { findToken } from "./data/token.js";
import { address } from "./parts/address.js";
import { closeDialog } from "./parts/dialog.js";
import { patch, plain } from "./parts/dom.js";
import { hasUnsavedDraft } from "./views/editor.js";
import { frame } from "./views/frame.js";
import { onKey } from "./views/keys.js";

const root = /** @type {HTMLElement} */ (document.getElementById("console"));
let place = "";

function draw() {
  const { title, body } = frame();
  sweep();
  document.title = plain(title);
  patch(root, [body]);
}

function onAddress() {
  const { section, path } = address();
  const hasMoved = place !== "" && place !== section + path;
  place = section + path;
  closeDialog();
  draw();
  if (!hasMoved) return;
  scrollTo(0, 0);
  document.querySelector("main")?.focus({ preventScroll: true });
}

// An event such as blur can fire in the middle of a drawing, which must end before the next begins.
addEventListener("redraw", () => queueMicrotask(draw));
addEventListener("hashchange", onAddress);
addEventListener("keydown", onKey);
addEventListener("beforeunload", (event) => {
  if (hasUnsavedDraft()) event.preventDefault();
});
document.addEventListener("visibilitychange", () => {
  if (!document.hidden) refreshAll();
  draw();
});
findToken(refreshAll);
onFeedChange(draw);
setInterval(draw, 1000);
onAddress();
