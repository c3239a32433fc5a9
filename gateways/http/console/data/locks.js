// Locks, from the cell's claims; and who has held one, from its audit events.

import { gather, pages } from "./api.js";
import { live } from "./feeds.js";

/** @typedef {{path: string, holders: Claim[], waiters: Claim[], delays: Claim[]}} Lock */
/**
 * @typedef {object} Tenure One grant, from its start to its end.
 * @property {bigint} token
 * @property {string} principal
 * @property {bigint} [session]
 * @property {number} startMs
 * @property {number} endMs
 * @property {string} outcome "holding", "released" or "expired".
 */

/**
 * @param {string} path
 * @param {{recursive?: boolean, session?: bigint}} query
 * @param {number} most
 * @returns {import("./feeds.js").Feed<import("./api.js").Report<Claim>>}
 */
export function claims(path, query, most = Infinity) {
  return live(`locks ${query.recursive} ${query.session} ${most} ${path}`, (signal) =>
    gather(pages(`locks${path}`, query, signal), "locks", most));
}

/** @param {Claim[]} list */
export function locksOf(list) {
  /** @type {Map<string, Lock>} */
  const locks = new Map();
  for (const claim of list) {
    const lock = locks.get(claim.path) ??
      { path: claim.path, holders: [], waiters: [], delays: [] };
    locks.set(claim.path, lock);
    if (claim.state === "holding") lock.holders.push(claim);
    else if (claim.state === "waiting") lock.waiters.push(claim);
    else lock.delays.push(claim);
  }
  return [...locks.values()];
}

/**
 * In the order of their tokens.
 * @param {AuditEvent[]} events
 * @param {Claim[]} holders They supply the grants that are older than the events.
 * @param {number} nowMs
 */
export function tenuresOf(events, holders, nowMs) {
  /** @type {Map<bigint, Tenure>} */
  const tenures = new Map();
  const open = { endMs: nowMs, outcome: "holding" };
  for (const { token, principal, session, age_ms: ageMs } of holders) {
    tenures.set(token, { token, principal, session, startMs: nowMs - ageMs, ...open });
  }
  for (const { type, token = 0n, principal, session, time } of events) {
    const timeMs = time ? Date.parse(time) : nowMs;
    const tenure = tenures.get(token);
    if (type === "granted") {
      tenures.set(token, { token, principal, session, startMs: timeMs, ...open });
    } else if (tenure) {
      tenures.set(token, { ...tenure, endMs: timeMs, outcome: type });
    }
  }
  return [...tenures.values()].sort((a, b) => (a.token < b.token ? -1 : 1));
}
