// The small things that every view is made of.

import { link, tidyPath } from "./address.js";
import { h, hasInvisible, plain } from "./dom.js";
import { icon } from "./icons.js";
import { moment } from "./words.js";

/** @typedef {import("./dom.js").Content} Content */
/** @typedef {"good" | "warn" | "bad" | "plain"} Tone */

/**
 * A user's text, isolated so that right-to-left letters in it move nothing else.
 * @param {string} text
 */
export const named = (text) => h("bdi", {}, text);

/** @param {string} path */
export const pathText = (path) =>
  h("span.path", {}, path.split("/").slice(1).map((part) => ["/", named(part)]));

/** @param {bigint} session */
export const sessionLink = (session) =>
  h("a.mono", { href: link("sessions", `/${session}`) }, session);

/** @param {string | number | undefined} when In RFC 3339, or milliseconds since 1970. */
export function timeText(when) {
  const time = new Date(when ?? NaN);
  if (Number.isNaN(time.getTime())) return "–";
  return h("time", { title: time.toISOString() }, moment(time.getTime()));
}

/**
 * @param {Tone} tone
 * @param {Content} text
 */
export const badge = (tone, text) => h(`span.badge.${tone}`, {}, text);

/**
 * @param {string} label
 * @param {() => void} onclick
 * @param {import("./dom.js").Attributes} attributes
 */
export const button = (label, onclick, attributes = {}) =>
  h("button.button", { type: "button", onclick, ...attributes }, label);

/**
 * @param {Content} title
 * @param {Content} summary
 * @param {Content[]} tools
 */
export const heading = (title, summary, ...tools) =>
  h("header.heading", { key: "heading" },
    h("div", {}, h("h1", {}, title), h("p.quiet", {}, summary)), h("div.tools", {}, tools));

/**
 * @param {string} title
 * @param {Content} aside
 * @param {Content[]} body
 */
export const card = (title, aside, ...body) =>
  h("section.card", { key: title },
    h("header", {}, h("h2", {}, title), h("div.tools.quiet", {}, aside)), body);

/** @param {[string, Content][]} pairs */
export const facts = (pairs) =>
  h("dl.facts", {}, pairs.map(([term, value]) =>
    h("div", {}, h("dt", {}, term), h("dd", {}, value))));

/**
 * @param {Tone} tone
 * @param {Content[]} text
 */
export const notice = (tone, ...text) =>
  h(`div.notice.${tone}`, { role: tone === "bad" ? "alert" : "status" },
    icon(tone === "good" ? "done" : "alert"), h("div", {}, text));

/**
 * @param {number} fraction
 * @param {string} label
 * @param {Tone} tone
 */
export function meter(fraction, label, tone = toneOfUse(fraction)) {
  const percent = Math.round(Math.min(fraction || 0, 1) * 100);
  return h(`div.meter.${tone}`, { role: "meter", "aria-label": label, "aria-valuenow": percent },
    h("div", { style: `width: ${fraction > 0 ? Math.max(percent, 1) : 0}%` }));
}

/**
 * @param {number} fraction
 * @returns {Tone}
 */
const toneOfUse = (fraction) => (fraction >= 0.9 ? "bad" : fraction >= 0.75 ? "warn" : "good");

/**
 * Links of which one is chosen.
 * @param {string} label
 * @param {[text: string, href: string, isChosen: boolean][]} links
 */
export const choices = (label, links) =>
  h("nav.choices", { "aria-label": label }, links.map(([text, href, isChosen]) =>
    h("a", { key: text, href, "aria-current": isChosen && "true" }, text)));

/**
 * @param {string} label
 * @param {string} value
 * @param {(text: string) => void} onChange
 */
export const searchBox = (label, value, onChange) =>
  h("label.field", { key: label }, icon("search"), h("input", {
    type: "search", placeholder: label, "aria-label": label, value, spellcheck: "false",
    oninput: (/** @type {any} */ event) => onChange(event.target.value),
  }));

/**
 * @param {string} label
 * @param {string} path
 * @param {(path: string) => string} linkTo
 */
export function pathBox(label, path, linkTo) {
  const onsubmit = (/** @type {any} */ event) => {
    event.preventDefault();
    location.hash = linkTo(tidyPath(event.target.elements.path.value));
  };
  return h("form", { onsubmit }, h("label.field", {}, h("span.quiet", {}, label),
    h("input.mono", {
      name: "path", spellcheck: "false", autocapitalize: "none",
      // A field cannot spell out invisible characters.
      value: hasInvisible(path) ? "" : path, placeholder: plain(path),
    })));
}
