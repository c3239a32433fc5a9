// A node's contents as bytes, lines, hex and indented JSON.

export const HEX_ROW_BYTES = 16;
// Deeper JSON is indented no further, or its size would grow with the square of its depth.
const DEEPEST_INDENT = 32;
export const JSON_TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|[{[]\s*[}\]]|[{}[\],:]|[^\s"{}[\],:]+/gs;

/** @typedef {{value?: string, value_base64?: string}} Contents */

/** @param {Contents} contents */
export function bytesOf({ value = "", value_base64: base64 }) {
  if (base64 === undefined) return new TextEncoder().encode(value);
  return Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
}

/**
 * Each keeps its line feed, so that the lack of a last one is a difference.
 * @param {string} text
 * @returns {string[]}
 */
export function linesOf(text) {
  return text.match(/[^\n]*\n|[^\n]+/g) ?? [];
}

/** @param {Uint8Array} bytes */
export function hexRows(bytes) {
  const rows = [];
  for (let start = 0; start < bytes.length; start += HEX_ROW_BYTES) {
    const row = [...bytes.subarray(start, start + HEX_ROW_BYTES)];
    rows.push(row.map((byte) => byte.toString(16).padStart(2, "0")).join(" "));
  }
  return rows;
}

/**
 * Null unless the text is pairs of hex digits, with any spacing.
 * @param {string} text
 */
export function parseHex(text) {
  const digits = text.replace(/\s+/g, "");
  if (digits.length % 2 !== 0 || /[^0-9a-f]/i.test(digits)) return null;
  return Uint8Array.from(digits.match(/../g) ?? [], (pair) => parseInt(pair, 16));
}

/** @param {string | undefined} text */
export function isJson(text) {
  try {
    JSON.parse(text?.replace(/^\uFEFF/, "") ?? "");
    return true;
  } catch {
    return false;
  }
}

/**
 * Changes only the spacing. Parsing and printing would round numbers and drop repeated keys.
 * @param {string} json
 */
export function indent(json) {
  let depth = 0;
  const newLine = () => `\n${"  ".repeat(Math.min(depth, DEEPEST_INDENT))}`;
  const spaced = (json.match(JSON_TOKEN) ?? []).map((token) => {
    if (token === "{" || token === "[") {
      depth++;
      return token + newLine();
    }
    if (token === "}" || token === "]") {
      depth--;
      return newLine() + token;
    }
    if (token === ",") return token + newLine();
    return token === ":" ? ": " : token;
  });
  return `${spaced.join("")}\n`;
}
