// Contents, and differences between them, as numbered lines. A long listing is shown in steps.

import {
  bytesOf, HEX_ROW_BYTES, hexRows, indent, isJson, JSON_TOKEN, linesOf,
} from "../data/contents.js";
import { diff } from "../data/diff.js";
import { amend, countOption } from "./address.js";
import { h } from "./dom.js";
import { empty } from "./states.js";
import { pager } from "./table.js";

const CHARACTERS_PER_STEP = 32768;
const LEAST_LINE_COST = 32;
const CONTEXT_LINES = 3;

/** @typedef {import("../data/contents.js").Contents} Contents */
/** @typedef {{margin: string | number, text: string, kind?: string}} Line */

export const steps = () => countOption("steps", 1);

/**
 * @param {Line[]} lines
 * @param {(text: string) => import("./dom.js").Content} paint
 */
function listing(lines, paint = (text) => text, kind = "") {
  let room = steps() * CHARACTERS_PER_STEP;
  let isCut = false;
  const rows = [];
  for (const line of lines) {
    const text = line.text.replace(/\n$/, "");
    isCut = text.length > room;
    if (room <= 0) break;
    rows.push(h("div", { class: line.kind, "data-margin": line.margin },
      h("code", {}, paint(text.slice(0, room)))));
    room -= Math.max(text.length, LEAST_LINE_COST);
  }
  const more = () => amend({ steps: steps() * 2 });
  return [
    h("div.listing", { class: kind, tabindex: 0 }, rows),
    (isCut || rows.length < lines.length) && pager("This is the start.", { "Show more": more }),
  ];
}

/** @param {string} text */
const numbered = (text) => linesOf(text).map((line, i) => ({ margin: i + 1, text: line }));

/** @param {string} line */
function paintJson(line) {
  let end = 0;
  const pieces = [...line.matchAll(JSON_TOKEN)].map(({ 0: token, index = 0 }) => {
    const space = line.slice(end, index);
    end = index + token.length;
    if (/^[{}[\],:]/.test(token)) return space + token;
    const kind = line[end] === ":" ? "key" : token.startsWith('"') ? "string" : "literal";
    return [space, h(`span.json-${kind}`, {}, token)];
  });
  return [pieces, line.slice(end)];
}

/** @param {string} row */
function paintHex(row) {
  const letters = row.split(" ").map((pair) => String.fromCharCode(parseInt(pair, 16))).join("");
  return [row.padEnd(HEX_ROW_BYTES * 3 + 1), h("span.quiet", {}, letters.replace(/[^ -~]/g, "·"))];
}

/** @param {string} text */
export const asText = (text) => listing(numbered(text));

/** @param {string} text */
export const asJson = (text) => listing(numbered(indent(text)), paintJson);

/** @param {Uint8Array} bytes */
export function asHex(bytes) {
  const margin = (/** @type {number} */ i) => (i * HEX_ROW_BYTES).toString(16).padStart(5, "0");
  return listing(hexRows(bytes).map((text, i) => ({ margin: margin(i), text })), paintHex, "hex");
}

/**
 * Bytes are compared as hex. JSON on one line is indented first, unless that hides the difference.
 * @param {Contents[]} pair
 */
function comparable(pair) {
  if (pair.some((each) => each.value_base64 !== undefined)) {
    return pair.map((each) => hexRows(bytesOf(each)).map((row) => `${row}\n`));
  }
  const texts = pair.map(({ value = "" }) => value);
  if (texts.every((text) => isJson(text) && !text.trim().includes("\n"))) {
    const indented = texts.map(indent);
    if (indented[0] !== indented[1]) return indented.map(linesOf);
  }
  return texts.map(linesOf);
}

/**
 * @param {Contents} before
 * @param {Contents} after
 */
export function asDifference(before, after) {
  const [a, b] = comparable([before, after]);
  const edits = diff(a, b);
  if (edits.every(({ sign }) => sign === " ")) return empty("file", "The contents are the same");
  const endsDiffer = a.length > 0 && b.length > 0 &&
    a.at(-1)?.endsWith("\n") !== b.at(-1)?.endsWith("\n");
  /** @type {Line[]} */
  const lines = [];
  let number = 0;
  edits.forEach(({ sign, text }, i) => {
    if (sign !== "-") number++;
    const near = edits.slice(Math.max(0, i - CONTEXT_LINES), i + CONTEXT_LINES + 1);
    if (sign !== " ") {
      lines.push({ margin: sign, text, kind: sign === "+" ? "added" : "removed" });
      if (endsDiffer && !text.endsWith("\n")) {
        lines.push({ margin: "", text: "no line feed at the end", kind: "remark" });
      }
    } else if (near.some((edit) => edit.sign !== " ")) {
      lines.push({ margin: number, text });
    } else if (lines.at(-1)?.margin !== "⋯") {
      lines.push({ margin: "⋯", text: "unchanged lines", kind: "remark" });
    }
  });
  return listing(lines);
}
