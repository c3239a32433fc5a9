// The one dialog that can be open. It is drawn with the page, so what it says stays fresh.

import { h, redraw } from "./dom.js";

/** @type {(() => import("./dom.js").Content) | undefined} */
let draw;

const element = () => document.querySelector("dialog");

/** @param {() => import("./dom.js").Content} body It has an h2 with the id "dialog-title". */
export function openDialog(body) {
  draw = body;
  redraw();
  queueMicrotask(() => element()?.showModal());
}

export function closeDialog() {
  element()?.close();
}

function onclose() {
  if (!element()?.open) draw = undefined;
  redraw();
}

export const dialog = () => h("dialog", { "aria-labelledby": "dialog-title", onclose }, draw?.());
