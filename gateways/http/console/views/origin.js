// Who is behind a session or a claim.

import { link } from "../parts/address.js";
import { h } from "../parts/dom.js";
import { badge, named } from "../parts/widgets.js";
import { duration } from "../parts/words.js";

/** @param {Origin} origin */
export const place = ({ host, pid }) => [named(host), pid > 0 && ` · pid ${pid}`];

/** @param {Origin} origin */
export function who(origin) {
  if (origin.session === 0n) return origin.label;
  return h("div.who", {},
    h("a", { href: link("sessions", `/${origin.session}`) }, named(origin.principal || "ended")),
    origin.label !== "" && h("span.beside", {}, named(origin.label)),
    h("small", {}, place(origin)));
}

/** @param {Origin} origin */
export const searchText = ({ principal, host, pid, label, session }) =>
  `${principal} ${host} ${pid} ${label} ${session}`;

/** @param {Claim} claim */
export function claimBadge({ state, mode, limit, delay_left_ms: leftMs }) {
  if (state === "waiting") return badge("warn", "waiting");
  if (state !== "holding") return badge("bad", `${state} for ${duration(leftMs)}`);
  if (mode === "exclusive") return badge("good", "held");
  return badge("good", limit > 0 ? `shared, up to ${limit}` : "shared");
}
