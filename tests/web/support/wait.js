import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";

/** Far longer than anything takes, so that a busy machine fails no test. */
export const PATIENCE_MILLISECONDS = 90_000;

/** Repeats `check` until it no longer throws. */
export async function eventually(check) {
  const deadline = Date.now() + PATIENCE_MILLISECONDS;
  for (;;) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
      await sleep(50);
    }
  }
}

/** Waits until `read` gives the expected value, or text that matches the expected pattern. */
export function becomes(read, expected) {
  const compare = expected instanceof RegExp ? assert.match : assert.deepEqual;
  return eventually(async () => compare(await read(), expected));
}
