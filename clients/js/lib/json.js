// JSON in which an integer beyond 2^53 is a BigInt.

/** A double holds any number of up to 15 digits, unless its exponent is extreme. */
const MAY_NOT_FIT = /[\d.]{16}|\d[eE][+-]?\d{3,}\s*(?:[,}\]]|$)/;
/** Digits after a letter or a quote are in a text. Spelled like this, V8 searches four times as fast. */
const MAY_HAVE_LONG_INTEGER = /\d\d\d\d\d\d\d\d\d{8}(?<![\w."]\d{16})/;

/**
 * Like `JSON.parse`, but an integer that a number can't hold becomes a BigInt.
 * @param {string} text
 * @param {(digits: string) => unknown} [readDecimal] Reads a long number that has a fraction or an exponent.
 * @returns {unknown}
 */
export function parseJson(text, readDecimal) {
  // A reviver makes parsing several times slower.
  if (!(readDecimal ? MAY_NOT_FIT : MAY_HAVE_LONG_INTEGER).test(text)) return JSON.parse(text);
  return JSON.parse(text, (_, value, { source: digits = "" }) => {
    if (typeof value !== "number") return value;
    if (isInteger(digits)) return Number.isSafeInteger(value) ? value : BigInt(digits);
    return readDecimal && MAY_NOT_FIT.test(digits) && String(value) !== digits ? readDecimal(digits) : value;
  });
}

/**
 * Like `JSON.stringify`, but it writes a BigInt, and refuses the numbers that would turn into `null`.
 * @param {unknown} value
 * @param {number} [indent]
 */
export const stringifyJson = (value, indent) => JSON.stringify(value, writeNumber, indent);

/**
 * @param {string} key
 * @param {unknown} value
 */
function writeNumber(key, value) {
  if (typeof value === "bigint") return JSON.rawJSON(String(value));
  if (typeof value !== "number") return value;
  if (!Number.isFinite(value)) {
    throw new TypeError(`JSON has no ${value}, which is the value of ${JSON.stringify(key)}.`);
  }
  // Written in full, a large double would come back as a BigInt, and not even as an equal one.
  return Math.abs(value) > Number.MAX_SAFE_INTEGER ? JSON.rawJSON(value.toExponential()) : value;
}

/** @param {string} digits */
const isInteger = (digits) => !/[.eE]/.test(digits);
