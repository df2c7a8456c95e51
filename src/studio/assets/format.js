// Numbers, times and JSON, for people to read.

import { stringifyJson } from "./lib/index.js";

const EXACT = new Intl.NumberFormat("en");
const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const BYTE_UNITS = ["KiB", "MiB", "GiB", "TiB"];
const ONE_LINE_CHARACTERS = 40;
const NATURAL_ORDER = new Intl.Collator("en", { numeric: true });
/** Swedish writes dates as ISO 8601 does. */
const DATE = new Intl.DateTimeFormat("sv");
const CLOCK = new Intl.DateTimeFormat("en", {
  hour: "2-digit",
  minute: "2-digit",
  second: "2-digit",
  fractionalSecondDigits: 3,
  hourCycle: "h23",
});

/** Puts `tenant-2` before `tenant-10`. */
export const compareNames = NATURAL_ORDER.compare;

/** @param {number} number */
export const exact = (number) => EXACT.format(number);

/** @param {number} number */
export const compact = (number) => COMPACT.format(number);

/** @param {number} count */
export function bytes(count) {
  const power = Math.min(Math.floor(Math.log2(count) / 10), BYTE_UNITS.length);
  return power > 0 ? `${(count / 1024 ** power).toFixed(1)} ${BYTE_UNITS[power - 1]}` : counted(count, "byte");
}

/**
 * @param {number} count
 * @param {string} noun
 */
export const counted = (count, noun) => `${exact(count)} ${noun}${count === 1 ? "" : "s"}`;

/**
 * It is indented unless it is short.
 * @param {unknown} value
 */
export function readableJson(value) {
  const line = stringifyJson(value);
  return line.length <= ONE_LINE_CHARACTERS ? line : stringifyJson(value, 2);
}

export const timeNow = () => new Date().toLocaleTimeString("en", { hourCycle: "h23" });

/**
 * The local time of day, after its date unless that is today's. A peer's timestamp can be any text,
 * which is then shown as it is.
 * @param {string} timestamp
 * @param {boolean} [isAlwaysDated]
 */
export function clock(timestamp, isAlwaysDated = false) {
  const time = Date.parse(timestamp);
  if (Number.isNaN(time)) return timestamp;
  const date = DATE.format(time);
  return isAlwaysDated || date !== DATE.format() ? `${date} ${CLOCK.format(time)}` : CLOCK.format(time);
}
