// What stands in for data that is empty, on its way or refused.

import { h } from "./dom.js";
import { icon } from "./icons.js";
import { sentence } from "./words.js";

/** @typedef {import("./dom.js").Content} Content */

/**
 * @param {import("./icons.js").Icon} drawing
 * @param {string} title
 * @param {Content[]} advice
 */
export const empty = (drawing, title, ...advice) =>
  h("div.state", {}, icon(drawing), h("h3", {}, title), advice.map((text) => h("p", {}, text)));

export const loading = () =>
  h("div.loading", { key: "loading", role: "status", "aria-label": "Loading" },
    h("div"), h("div"), h("div"));

/**
 * @param {import("../data/api.js").Failure} failure
 * @param {Content} ifDenied
 */
export function failed({ status, message, isPassing }, ifDenied = null) {
  const cause = sentence(message);
  if (status === 403) return empty("barred", "You may not see this", cause, ifDenied);
  if (status === 404) return empty("search", "Not found", cause);
  if (isPassing) return empty("alert", "No answer", cause, "The console keeps trying.");
  return empty("alert", "That cannot be shown", cause);
}

/**
 * @template T
 * @param {import("../data/feeds.js").Feed<T>} feed
 * @param {(value: T) => Content} show
 * @param {Content} [ifDenied] Advice for someone who may not read it.
 */
export function shown(feed, show, ifDenied) {
  if (feed.value !== undefined) return show(feed.value);
  return feed.failure ? failed(feed.failure, ifDenied) : loading();
}
