// The page's address, #/SECTION/PATH?OPTIONS, which holds all that a view needs.

import { escapePath } from "../data/api.js";
import { redraw } from "./dom.js";

/** @typedef {Record<string, string | number | bigint | undefined>} Options */

/**
 * Resolves dots, which the browser would otherwise resolve in a request's target.
 * @param {string} text
 */
export function tidyPath(text) {
  const parts = [];
  for (const part of text.split("/")) {
    if (part === "..") parts.pop();
    else if (part !== "" && part !== ".") parts.push(part);
  }
  return `/${parts.join("/")}`;
}

/** @param {string} text */
function decode(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

export function address() {
  const [, section, path, query] = /^#?\/?([^/?]*)([^?]*)(.*)$/s.exec(location.hash) ?? [];
  return {
    section: section || "cell",
    path: tidyPath(decode(path)),
    options: Object.fromEntries(new URLSearchParams(query)),
  };
}

/**
 * @param {string} name
 * @returns {string}
 */
export function option(name) {
  return address().options[name] ?? "";
}

/**
 * @param {string} name
 * @param {number} otherwise
 */
export function countOption(name, otherwise) {
  return /^[1-9]\d{0,8}$/.test(option(name)) ? Number(option(name)) : otherwise;
}

/**
 * @param {string} section
 * @param {Options} options
 */
export function link(section, path = "/", options = {}) {
  const given = Object.entries(options).filter(([, value]) => value !== undefined && value !== "");
  const query = String(new URLSearchParams(given.map(([key, value]) => [key, String(value)])));
  return `#/${section}${path === "/" ? "" : escapePath(path)}${query && "?"}${query}`;
}

/**
 * The present address, with other options.
 * @param {Options} changes
 */
export function here(changes) {
  const { section, path, options } = address();
  return link(section, path, { ...options, ...changes });
}

/**
 * Changes options without a new entry in the browser's history.
 * @param {Options} changes
 */
export function amend(changes) {
  history.replaceState(null, "", here(changes));
  redraw();
}
