// The replicas drawn in a ring, with a line from the master to each that follows it.

import { h } from "../parts/dom.js";

const RADIUS = 46;

/**
 * @param {Replica} replica
 * @returns {import("../parts/widgets.js").Tone}
 */
export function toneOf({ reachable, role, caught_up: hasCaughtUp }) {
  if (!reachable) return "bad";
  return role === "master" || (role === "follower" && hasCaughtUp) ? "good" : "warn";
}

/** @param {Cell} cell */
export function ring({ replicas }) {
  const radius = replicas.length > 1 ? RADIUS : 0;
  const places = replicas.map((replica, i) => {
    const angle = (2 * Math.PI * i) / replicas.length;
    return { replica, x: radius * Math.sin(angle), y: -radius * Math.cos(angle) };
  });
  const master = places.find(({ replica }) => replica.role === "master");
  return h("svg.ring", { viewBox: "-68 -68 136 136", "aria-hidden": "true" },
    h("circle.orbit", { r: RADIUS }),
    master && places.filter(({ replica }) => replica.reachable).map(({ replica, x, y }) =>
      h("line", { class: toneOf(replica), x1: master.x, y1: master.y, x2: x, y2: y })),
    places.map(({ replica, x, y }) =>
      h(`g.${toneOf(replica)}`, { class: replica.role, transform: `translate(${x} ${y})` },
        h("circle", { r: replica.role === "master" ? 16 : 13 }),
        h("text", {}, replica.id ?? "?"))));
}
