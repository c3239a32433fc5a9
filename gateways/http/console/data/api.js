// Requests to the gateway. Each gives its answer's JSON or throws a Failure.

import { token } from "./token.js";

const PATIENCE_MS = 20000;
const PAGE_ENTRIES = 2000;

// These can pass 2^53, and a rounded one would name the wrong session or revision. The pattern
// cannot match inside a string, where every quote has a backslash before it.
const EXACT = ["revision", "cell_revision", "token", "session", "owner"];
const EXACT_FIELD = new RegExp(`([{,]\\s*"(?:${EXACT.join("|")})":\\s*)(\\d+)`, "g");

/** @typedef {Record<string, string | number | bigint | boolean | undefined>} Query */

export class Failure extends Error {
  /**
   * @param {number} status Zero if no answer came.
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
    /** Whether it says nothing about the thing that was asked for, so that old data stands. */
    this.isPassing = status === 0 || status === 429 || (status >= 500 && status !== 501);
  }
}

/** @param {unknown} thrown */
export function failureOf(thrown) {
  return thrown instanceof Failure ? thrown : new Failure(400, String(thrown));
}

/**
 * Null in place of a failure with one of those statuses.
 * @template T
 * @param {Promise<T>} answer
 * @param {number[]} statuses
 */
export function unless(answer, ...statuses) {
  return answer.catch((thrown) => {
    if (statuses.includes(failureOf(thrown).status)) return null;
    throw thrown;
  });
}

/** @param {string} text */
function parse(text) {
  return JSON.parse(text.replace(EXACT_FIELD, '$1"$2"'), (key, value) =>
    typeof value === "string" && EXACT.includes(key) ? BigInt(value) : value);
}

/** @param {string} path */
export function escapePath(path) {
  return path.split("/").map(encodeURIComponent).join("/");
}

/**
 * @param {string} resource Such as "nodes/config/colour", unescaped.
 * @param {Query} query
 * @param {{signal?: AbortSignal, method?: string, headers?: object, body?: Uint8Array}} options
 * @returns {Promise<any>}
 */
export async function ask(resource, query, { signal, headers, ...options }) {
  const pairs = Object.entries(query)
    .filter(([, value]) => value !== undefined && value !== "")
    .map(([key, value]) => `${key}=${encodeURIComponent(String(value))}`);
  const target = `v1/${escapePath(resource)}${pairs.length > 0 ? "?" : ""}${pairs.join("&")}`;
  const bearer = token();
  const control = new AbortController();
  const abort = () => control.abort();
  const timer = setTimeout(abort, PATIENCE_MS);
  signal?.addEventListener("abort", abort);
  if (signal?.aborted) abort();
  let status = 0;
  let body;
  try {
    const response = await fetch(target, {
      ...options,
      headers: { ...headers, ...(bearer ? { Authorization: `Bearer ${bearer}` } : {}) },
      cache: "no-store",
      signal: control.signal,
    });
    status = response.ok ? 0 : response.status;
    body = parse(await response.text());
  } catch {
    throw new Failure(status, status ? `HTTP status ${status}` : "the gateway does not answer");
  } finally {
    clearTimeout(timer);
    signal?.removeEventListener("abort", abort);
  }
  if (status !== 0) throw new Failure(status, body.message);
  return body;
}

/**
 * Each page of a report, from `query.after` on.
 * @param {string} resource
 * @param {Query} query
 * @param {AbortSignal} signal
 * @returns {AsyncGenerator<any>}
 */
export async function* pages(resource, query, signal) {
  let page = { more: true, next: query.after };
  while (page.more) {
    page = await ask(resource, { limit: PAGE_ENTRIES, ...query, after: page.next }, { signal });
    yield page;
  }
}

/**
 * @template T
 * @typedef {{entries: T[], more: boolean}} Report
 */

/**
 * The entries under `key` in each page, until there are `most` or more.
 * @param {AsyncGenerator<any>} source
 * @param {string} key
 * @param {number} most
 * @returns {Promise<Report<any>>}
 */
export async function gather(source, key, most) {
  const entries = [];
  for await (const page of source) {
    entries.push(...page[key]);
    if (entries.length >= most) return { entries, more: page.more };
  }
  return { entries, more: false };
}
