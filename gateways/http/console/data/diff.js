// The difference between two lists of lines, by Myers's algorithm.

// Beyond this many edits, all that lies between the common start and end counts as replaced.
const MOST_EDITS = 1000;

/** @typedef {{sign: " " | "-" | "+", text: string}} Edit */

/**
 * @param {Edit["sign"]} sign
 * @param {string[]} lines
 * @returns {Edit[]}
 */
const signed = (sign, lines) => lines.map((text) => ({ sign, text }));

/**
 * @param {string[]} a
 * @param {string[]} b
 * @returns {Edit[] | null}
 */
function shortest(a, b) {
  /** @type {number[][]} After d edits, of which i are removals, how much of `a` is behind. */
  const reach = [];
  /** @type {(d: number, i: number) => boolean} */
  const adds = (d, i) => i === 0 || (i < d && reach[d - 1][i - 1] < reach[d - 1][i]);
  /** @type {(d: number, i: number) => number} */
  const start = (d, i) => (d === 0 ? 0 : adds(d, i) ? reach[d - 1][i] : reach[d - 1][i - 1] + 1);

  /** @type {(edits: number, removals: number) => Edit[]} */
  function retrace(edits, removals) {
    const runs = [];
    for (let d = edits, i = removals; d >= 0; d--) {
      const x = start(d, i);
      runs.push(signed(" ", a.slice(x, reach[d][i])));
      if (d === 0) break;
      if (adds(d, i)) {
        runs.push(signed("+", [b[x + d - 2 * i - 1]]));
      } else {
        runs.push(signed("-", [a[x - 1]]));
        i--;
      }
    }
    return runs.reverse().flat();
  }

  for (let d = 0; d <= MOST_EDITS; d++) {
    reach.push([]);
    for (let i = 0; i <= d; i++) {
      const shift = d - 2 * i;
      let x = start(d, i);
      while (x < a.length && a[x] === b[x + shift]) x++;
      reach[d].push(x);
      if (x === a.length && x + shift === b.length) return retrace(d, i);
    }
  }
  return null;
}

/**
 * @param {string[]} before
 * @param {string[]} after
 */
export function diff(before, after) {
  const shorter = Math.min(before.length, after.length);
  let head = 0;
  let tail = 0;
  while (head < shorter && before[head] === after[head]) head++;
  while (head + tail < shorter && before.at(-1 - tail) === after.at(-1 - tail)) tail++;
  const a = before.slice(head, before.length - tail);
  const b = after.slice(head, after.length - tail);
  return signed(" ", before.slice(0, head)).concat(
    shortest(a, b) ?? signed("-", a).concat(signed("+", b)),
    signed(" ", before.slice(before.length - tail)));
}
