// Sessions, and what principals use.

import { ask, Failure, gather, pages } from "./api.js";
import { live } from "./feeds.js";

/**
 * @param {number} most
 * @returns {import("./feeds.js").Feed<import("./api.js").Report<Session>>}
 */
export function sessions(most) {
  return live(`sessions ${most}`, (signal) =>
    gather(pages("sessions", {}, signal), "sessions", most));
}

/**
 * @param {bigint} number
 * @returns {import("./feeds.js").Feed<Session>}
 */
export function session(number) {
  return live(`session ${number}`, async (signal) => {
    for await (const page of pages("sessions", {}, signal)) {
      const found = page.sessions.find((/** @type {Session} */ each) => each.session === number);
      if (found) return found;
    }
    throw new Failure(404, `session ${number} has ended, or is not one that you may see`);
  });
}

/**
 * @param {number} most
 * @returns {import("./feeds.js").Feed<import("./api.js").Report<Account>>}
 */
export function accounts(most) {
  return live(`quotas ${most}`, (signal) => gather(pages("quotas", {}, signal), "quotas", most));
}

/** @param {bigint} number */
export function evict(number) {
  return ask(`evict/${number}`, {}, { method: "POST" });
}
