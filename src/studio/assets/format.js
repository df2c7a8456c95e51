// Numbers, times and JSON, for people to read.

const EXACT = new Intl.NumberFormat("en");
const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const CLOCK = new Intl.DateTimeFormat("en", {
  hour: "2-digit",
  minute: "2-digit",
  second: "2-digit",
  fractionalSecondDigits: 3,
  hourCycle: "h23",
});

/** @param {number} number */
export const exact = (number) => EXACT.format(number);

/** @param {number} number */
export const compact = (number) => COMPACT.format(number);

/**
 * @param {number} count
 * @param {string} noun
 */
export const counted = (count, noun) => `${exact(count)} ${noun}${count === 1 ? "" : "s"}`;

/**
 * The local time of day. A peer's timestamp can be any text, which is then shown as it is.
 * @param {string} timestamp
 */
export function clock(timestamp) {
  const time = Date.parse(timestamp);
  return Number.isNaN(time) ? timestamp : CLOCK.format(time);
}

/**
 * Like `JSON.parse`, but a number that a double would change keeps its digits for `stringify`,
 * in browsers that can do so.
 * @param {string} text
 * @returns {unknown}
 */
export function parseExactly(text) {
  const { rawJSON } = /** @type {{ rawJSON?: (text: string) => unknown }} */ (JSON);
  /** @type {(key: string, value: unknown, context?: { source?: string }) => unknown} */
  const keepDigits = (_, value, { source } = {}) =>
    typeof value === "number" && rawJSON && source && source !== String(value) ? rawJSON(source) : value;
  return JSON.parse(text, keepDigits);
}
