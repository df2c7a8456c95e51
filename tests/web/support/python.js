// The Python programs in drivers/.

import { execFile } from "node:child_process";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

/** Runs a driver, and gives the JSON that it prints. */
export async function python(driver, ...parameters) {
  const path = fileURLToPath(new URL(`../drivers/${driver}`, import.meta.url));
  const { stdout } = await promisify(execFile)("python3", [path, ...parameters], { env: { PATH: process.env.PATH } });
  return JSON.parse(stdout);
}
