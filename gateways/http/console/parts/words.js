// Numbers, sizes and times as people read them.

const WHOLE = new Intl.NumberFormat("en");
const SHORT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const DAY_S = 86400;

/** @param {number | bigint} number */
export const count = (number) => WHOLE.format(number);

/** @param {number} number */
export const short = (number) => SHORT.format(Math.round(number * 100) / 100);

/**
 * @param {number} number
 * @param {string} one
 */
export const some = (number, one, many = `${one}s`) =>
  `${count(number)} ${number === 1 ? one : many}`;

/** @param {number} bytes */
export function size(bytes) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
  const power = Math.floor(Math.log2(Math.max(bytes, 1)) / 10);
  const amount = bytes / 1024 ** power;
  return `${Number(amount.toFixed(amount < 100 ? 1 : 0))} ${units[power]}`;
}

/** @param {number} ms */
export function duration(ms) {
  const s = Math.floor(ms / 1000);
  if (s < 1) return `${Math.max(0, Math.round(ms))} ms`;
  if (s < 60) return `${s} s`;
  if (s < 3600) return `${Math.floor(s / 60)} min ${s % 60} s`;
  if (s < DAY_S) return `${Math.floor(s / 3600)} h ${Math.floor(s / 60) % 60} min`;
  if (s < 10 * DAY_S) return `${Math.floor(s / DAY_S)} d ${Math.floor(s / 3600) % 24} h`;
  return some(Math.floor(s / DAY_S), "day");
}

/** @param {number} number */
const two = (number) => String(number).padStart(2, "0");

/** @param {number} ms Since 1970. It is shown in the browser's time zone, as are the next two. */
export function clock(ms) {
  const time = new Date(ms);
  return `${two(time.getHours())}:${two(time.getMinutes())}:${two(time.getSeconds())}`;
}

/** @param {number} ms */
export function day(ms) {
  const time = new Date(ms);
  return `${time.getFullYear()}-${two(time.getMonth() + 1)}-${two(time.getDate())}`;
}

/** @param {number} ms */
export const moment = (ms) => (day(ms) === day(Date.now()) ? "" : `${day(ms)} `) + clock(ms);

/** @param {string} message As the cell words them, with no capital and no full stop. */
export const sentence = (message) => `${message.charAt(0).toUpperCase()}${message.slice(1)}.`;
