// Tables, and the searching and paging of long ones. On a narrow screen each row becomes a block.

import { amend, countOption, option } from "./address.js";
import { h } from "./dom.js";
import { button, notice, searchBox } from "./widgets.js";
import { count } from "./words.js";

const ROWS_PER_PAGE = 100;
const ENTRIES_PER_READING = 20000;

/**
 * @template T
 * @typedef {[title: string, cell: (row: T) => import("./dom.js").Content, kind?: string]} Column
 */

/**
 * @template T
 * @param {T[]} rows
 * @param {(row: T) => unknown} keyOf
 * @param {Column<T>[]} columns
 */
export function table(rows, keyOf, columns) {
  return h("div.table", { key: "table" }, h("table", {},
    h("thead", {}, h("tr", {}, columns.map(([title, , kind]) =>
      h("th", { scope: "col", class: kind }, title)))),
    h("tbody", {}, rows.map((row) =>
      h("tr", { key: keyOf(row) }, columns.map(([title, cell, kind]) =>
        h("td", { class: kind, "data-title": title }, cell(row))))))));
}

/**
 * @param {string} summary
 * @param {Record<string, (() => void) | false>} moves
 */
export const pager = (summary, moves) =>
  h("footer.pager", {}, h("span.quiet", {}, summary), Object.entries(moves).map(([label, move]) =>
    button(label, move || (() => {}), { "aria-disabled": !move && "true" })));

/**
 * @template T
 * @param {T[]} rows
 * @param {(row: T) => unknown} keyOf
 * @param {Column<T>[]} columns
 * @param {string} name The option that holds the page's number.
 */
export function pagedTable(rows, keyOf, columns, name = "page") {
  const last = Math.max(1, Math.ceil(rows.length / ROWS_PER_PAGE));
  const page = Math.min(countOption(name, 1), last);
  const start = (page - 1) * ROWS_PER_PAGE;
  const part = rows.slice(start, start + ROWS_PER_PAGE);
  const range = `${count(start + 1)}–${count(start + part.length)} of ${count(rows.length)}`;
  return [
    table(part, keyOf, columns),
    last > 1 && pager(range, {
      Previous: page > 1 && (() => amend({ [name]: page - 1 })),
      Next: page < last && (() => amend({ [name]: page + 1 })),
    }),
  ];
}

/** @param {string} label */
export const search = (label) =>
  searchBox(label, option("q"), (q) => amend({ q, page: undefined }));

/**
 * The rows that have every word of the search.
 * @template T
 * @param {T[]} rows
 * @param {(row: T) => string} textOf
 */
export function matching(rows, textOf) {
  const words = option("q").toLowerCase().split(/\s+/).filter(Boolean);
  if (words.length === 0) return rows;
  return rows.filter((row) => {
    const text = textOf(row).toLowerCase();
    return words.every((word) => text.includes(word));
  });
}

/** How many entries of a report to read. */
export const most = () => countOption("most", ENTRIES_PER_READING);

/** @param {import("../data/api.js").Report<unknown> | undefined} report */
export const cutShort = (report) =>
  report?.more && notice("warn",
    `Only the first ${count(report.entries.length)} entries are shown, counted and searched. `,
    button("Read more", () => amend({ most: most() * 2 })));
