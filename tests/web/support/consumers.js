// The three consumers of the docs. Each starter gives a function that reads `{ copy, refusal }`.

import { spawn } from "node:child_process";
import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import "../extract-consumers.js";
import { newPage } from "./browser.js";
import { serve } from "./serve.js";
import { ADMIN_KEY } from "./server.js";

const pathOf = (file) => fileURLToPath(new URL(`../${file}`, import.meta.url));

/** A site of another origin, for the browser's consumer. */
export function serveConsumerSite(test) {
  return serve(test, (request, response) => {
    const isScript = request.url === "/browser.js";
    response.setHeader("Content-Type", isScript ? "text/javascript" : "text/html");
    response.end(isScript ? readFileSync(pathOf("consumers/browser.js")) : "<!doctype html>");
  });
}

export async function startConsumers(test, site, url) {
  return {
    browser: await inBrowser(test, site, url),
    node: inProcess(test, process.execPath, "drivers/node.js", url),
    python: inProcess(test, "python3", "drivers/python.py", url),
  };
}

async function inBrowser(test, site, url) {
  const page = await newPage(test);
  await page.goto(site);
  const state = await page.evaluateHandle(
    async ([url, key]) => {
      await fetch(new URL("/session", url), { method: "POST", headers: { "X-Api-Key": key }, credentials: "include" });
      const { keepCopy } = await import("/browser.js");
      const state = { copy: new Map() };
      keepCopy(url, state.copy).catch((error) => (state.refusal = error.message));
      return state;
    },
    [url, ADMIN_KEY],
  );
  return async () =>
    JSON.parse(
      await state.evaluate(({ copy, refusal }) => JSON.stringify({ copy: Object.fromEntries(copy), refusal })),
    );
}

function inProcess(test, program, driver, url) {
  const child = spawn(program, [pathOf(driver), url], {
    env: { PATH: process.env.PATH, PYTHONPATH: pathOf("consumers"), GRAPHFEED_API_KEY: ADMIN_KEY },
    stdio: ["pipe", "pipe", "inherit"],
  });
  test.after(() => child.kill());
  const answers = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  return async () => {
    child.stdin.write("\n");
    return JSON.parse((await answers.next()).value);
  };
}
