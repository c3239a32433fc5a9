// Data that keeps itself fresh. A view names what it needs each time that it is drawn; a feed
// starts when it is first named, and stops after a drawing that did not name it.
//
// Feeds poll. Locks, leases and status have no watch, and a stream for each tab would soon use up
// the six connections that a browser allows to one host.

import { failureOf } from "./api.js";

const PERIOD_MS = 1000;
const OVERDUE_MS = 4000;
// A slow answer is followed by a longer rest, so that an open tab cannot keep the master busy.
const REST_PER_WORK = 4;
const LONGEST_REST_MS = 10000;

/** @type {Map<string, Feed<any>>} */
const feeds = new Map();
/** @type {Set<string>} */
const named = new Set();
let onChange = () => {};

/**
 * @template T
 * @typedef {(signal: AbortSignal, previous: T | undefined) => Promise<T>} Load
 */
/** @typedef {{periodMs?: number, runsHidden?: boolean}} Pace An infinite period loads once. */

/** @template T */
export class Feed {
  /**
   * @param {Load<T>} load
   * @param {Pace} pace
   */
  constructor(load, { periodMs = PERIOD_MS, runsHidden = false }) {
    this.load = load;
    this.periodMs = periodMs;
    this.runsHidden = runsHidden;
    /** @type {T | undefined} The last answer, unless the cell has since refused it. */
    this.value = undefined;
    /** @type {import("./api.js").Failure | undefined} */
    this.failure = undefined;
    this.answeredMs = 0;
    this.dueMs = Infinity;
    this.timer = 0;
    this.control = new AbortController();
  }

  async refresh() {
    this.stop();
    const { signal } = (this.control = new AbortController());
    const startMs = Date.now();
    try {
      const value = await this.load(signal, this.value);
      if (signal.aborted) return;
      [this.value, this.failure, this.answeredMs] = [value, undefined, Date.now()];
    } catch (thrown) {
      if (signal.aborted) return;
      this.failure = failureOf(thrown);
      if (!this.failure.isPassing) this.value = undefined;
    }
    this.rest(Date.now() - startMs);
    onChange();
  }

  /** @param {number} workMs */
  rest(workMs) {
    const earnedMs = this.runsHidden ? 0 : Math.min(workMs * REST_PER_WORK, LONGEST_REST_MS);
    const restMs = this.failure?.isPassing ? PERIOD_MS : Math.max(this.periodMs, earnedMs);
    this.dueMs = Date.now() + restMs;
    if (restMs === Infinity) return;
    this.timer = setTimeout(() => {
      if (this.runsHidden || !document.hidden) this.refresh();
    }, restMs);
  }

  stop() {
    clearTimeout(this.timer);
    this.control.abort();
  }

  isStale() {
    if (this.value === undefined) return false;
    // In a hidden tab feeds rest and timers are slow, so lateness means nothing there.
    return this.failure !== undefined || (!document.hidden && Date.now() > this.dueMs + OVERDUE_MS);
  }
}

/**
 * @template T
 * @param {string} key Must differ whenever `load` would ask for something else.
 * @param {Load<T>} load
 * @param {Pace} pace
 * @returns {Feed<T>}
 */
export function live(key, load, pace = {}) {
  named.add(key);
  let feed = feeds.get(key);
  if (feed === undefined) {
    feeds.set(key, (feed = new Feed(load, pace)));
    feed.refresh();
  }
  return feed;
}

/** Stops the feeds that have not been named since the last sweep. */
export function sweep() {
  for (const [key, feed] of feeds) {
    if (named.has(key)) continue;
    feed.stop();
    feeds.delete(key);
  }
  named.clear();
}

export function refreshAll() {
  for (const feed of feeds.values()) if (feed.periodMs !== Infinity) feed.refresh();
}

/** Of the feeds named since the last sweep, the stale one whose answer is oldest. */
export function stalest() {
  const stale = [...feeds].filter(([key, feed]) => named.has(key) && feed.isStale());
  return stale.map(([, feed]) => feed).sort((a, b) => a.answeredMs - b.answeredMs).at(0);
}

/** @param {() => void} listener Called after each answer or failure. */
export function onFeedChange(listener) {
  onChange = listener;
}
