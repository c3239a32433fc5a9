// One node's newest events. The audit trail can only be read forwards, so the first reading starts
// ever further back until it has enough, and later ones go on from where the last one ended.

import { ask, pages, unless } from "./api.js";
import { live } from "./feeds.js";

const WANTED = 100;
const KEPT = 500;
const FIRST_REACH = 4096n;
const GROWTH = 16n;

/**
 * @typedef {object} Trail
 * @property {AuditEvent[]} events Oldest first.
 * @property {string} next
 * @property {boolean} isWhole Whether the cell keeps no earlier ones.
 */

/**
 * @param {string} path
 * @param {string[]} types
 */
export function trail(path, types) {
  /**
   * @param {Trail} start
   * @param {bigint | undefined} from
   * @param {AbortSignal} signal
   * @returns {Promise<Trail>}
   */
  async function readOn({ events, next, isWhole }, from, signal) {
    for await (const page of pages(`audit${path}`, { exact: true, from, after: next }, signal)) {
      /** @type {AuditEvent[]} */
      const found = page.events;
      events = events.concat(found.filter(({ type }) => types.includes(type)));
      isWhole = isWhole && events.length <= KEPT;
      events = events.slice(-KEPT);
      next = page.next;
    }
    return { events, next, isWhole };
  }

  /** @param {AbortSignal} signal */
  async function readAfresh(signal) {
    const empty = { events: [], next: "", isWhole: false };
    /** @type {{cell_revision: bigint}} */
    const { cell_revision: newest } = await ask(`audit${path}`, { limit: 1 }, { signal });
    for (let reach = FIRST_REACH; reach < newest; reach *= GROWTH) {
      const read = await unless(readOn(empty, newest - reach, signal), 410);
      if (read === null) break;
      if (read.events.length >= WANTED) return read;
    }
    return readOn({ ...empty, isWhole: true }, undefined, signal);
  }

  /** @type {import("./feeds.js").Load<Trail>} */
  const load = async (signal, previous) =>
    (previous && (await unless(readOn(previous, undefined, signal), 410))) ?? readAfresh(signal);
  return live(`trail ${types} ${path}`, load);
}
