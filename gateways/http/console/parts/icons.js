// Line drawings on a grid of 24.

import { h } from "./dom.js";

const RING = "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18";
const DRAWINGS = {
  cell: "M3 12h4l3-7 4 14 3-7h4",
  lock: "M5 11h14v9H5zM8 11V8a4 4 0 0 1 8 0v3",
  directory: "M3 5h6l2 3h10v11H3z",
  file: "M6 3h8l5 5v13H6zM14 3v5h5",
  session: "M4 5h16v11H4zM9 20h6M12 16v4",
  principal: "M12 4a4 4 0 1 0 0 8 4 4 0 0 0 0-8M5 20c1-6 13-6 14 0",
  search: "M11 4a7 7 0 1 0 0 14 7 7 0 0 0 0-14M16 16l5 5",
  alert: "M12 4 2.5 20h19zM12 10v4M12 17v.1",
  clock: `${RING}M12 7v5l3 2`,
  barred: `${RING}M6 6l12 12`,
  done: `${RING}M8 12l3 3 5-6`,
};

const RATCHET = "M16 5.8V1l7.2 7.8 3.4-3.4-.4 10.6H31l-7.8 7.2 3.4 3.4-10.6-.4V31l-7.2-7.8-3.4 " +
  "3.4.4-10.6H1l7.8-7.2-3.4-3.4zM16 12a4 4 0 1 0 0 8 4 4 0 0 0 0-8z";

export const logo = () =>
  h("svg.logo", { viewBox: "0 0 32 32", "aria-hidden": "true" }, h("path", { d: RATCHET }));

/** @typedef {keyof typeof DRAWINGS} Icon */

/** @param {Icon} name */
export function icon(name) {
  return h("svg.icon", { viewBox: "0 0 24 24", "aria-hidden": "true" },
    h("path", { d: DRAWINGS[name] }));
}
