// Reading and writing the tree.

import { ask, gather, pages, unless } from "./api.js";
import { live } from "./feeds.js";

export const CHILDREN_PER_PAGE = 100;
const LAST_CHARACTER = "\u{10FFFF}";

/**
 * A node with its contents, which are fetched again only when they have changed.
 * @param {string} path
 * @returns {import("./feeds.js").Feed<Stat>}
 */
export function node(path) {
  return live(`node ${path}`, async (signal, previous) => {
    if (previous) {
      const stat = await ask(`nodes${path}`, { stat: true }, { signal });
      if (stat.revision === previous.revision && stat.acl_generation === previous.acl_generation) {
        return Object.assign(previous, stat);
      }
    }
    return ask(`nodes${path}`, {}, { signal });
  });
}

/**
 * A node just before a revision and just after it: null if absent, "gone" if no longer kept.
 * @param {string} path
 * @param {bigint} revision
 * @returns {import("./feeds.js").Feed<(Stat | null | "gone")[]>}
 */
export function change(path, revision) {
  return live(`change ${revision} ${path}`, (signal) =>
    Promise.all([revision - 1n, revision].map(async (at) => {
      if (at < 1n) return null;
      const read = unless(ask(`nodes${path}`, { at }, { signal }), 404).then((stat) => ({ stat }));
      const kept = await unless(read, 410);
      return kept ? kept.stat : "gone";
    })), { periodMs: Infinity });
}

/**
 * A name that sorts just before all that begin with `prefix`, since a listing starts after a name.
 * @param {string} prefix
 */
function nameBefore(prefix) {
  const characters = [...prefix];
  let code = (characters.pop()?.codePointAt(0) ?? 0) - 1;
  if (code < 0x20) return characters.join("");
  while (/[/\p{Cc}\p{Cs}]/u.test(String.fromCodePoint(code))) code--;
  return characters.join("") + String.fromCodePoint(code) + LAST_CHARACTER;
}

/**
 * One page of the children whose names begin with `prefix`. Its cost does not depend on how many
 * children there are.
 * @param {string} path
 * @param {string} prefix
 * @param {string} after
 * @returns {import("./feeds.js").Feed<import("./api.js").Report<Stat>>}
 */
export function children(path, prefix, after) {
  return live(JSON.stringify(["children", path, prefix, after]), async (signal) => {
    if (prefix.includes("/")) return { entries: [], more: false };
    const query = { list: true, limit: CHILDREN_PER_PAGE + 1, after: after || nameBefore(prefix) };
    /** @type {import("./api.js").Report<Stat>} */
    const { entries } = await gather(pages(`nodes${path}`, query, signal), "nodes", query.limit);
    const found = entries.filter(({ name }) => name.startsWith(prefix));
    return { entries: found.slice(0, CHILDREN_PER_PAGE), more: found.length > CHILDREN_PER_PAGE };
  });
}

/**
 * Writes only if the node is still at `revision`, or for zero, still absent.
 * @param {string} path
 * @param {Uint8Array} body
 * @param {bigint} revision
 * @returns {Promise<{revision: bigint}>}
 */
export function write(path, body, revision) {
  const headers = revision === 0n ? { "If-None-Match": "*" } : { "If-Match": `"${revision}"` };
  return ask(`nodes${path}`, {}, { method: "PUT", headers, body });
}
