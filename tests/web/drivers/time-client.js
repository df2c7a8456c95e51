// Does one job with the JavaScript client, and prints its milliseconds, for
// `cargo bench --bench features -- clients`. Its arguments are the URL, the job and its size.

import assert from "node:assert/strict";

import { Client } from "../../../clients/js/lib/index.js";

const [url, job, sizeText] = process.argv.slice(2);
const size = Number(sizeText);
const client = new Client({ url });
const { promise: done, resolve } = Promise.withResolvers();

let events = 0;
const counting = { since: "0", onEvent: () => void (++events === size && resolve()) };

const jobs = {
  async view() {
    const view = client.view();
    view.subscribe(() => view.elements.size === size && resolve());
    await done;
  },
  async query() {
    const { vertices, edges } = await client.query();
    assert.equal(vertices.length + edges.length, size);
  },
  async feed() {
    client.follow(counting);
    await done;
  },
  async audit() {
    client.followAudit(counting);
    await done;
  },
  async transaction() {
    const create = (_, number) => ({ op: "create", element: { properties: { number } } });
    const { ids } = await client.transact(Array.from({ length: size }, create));
    assert.equal(ids.length, size);
  },
};

const start = performance.now();
await jobs[job]();
console.log(performance.now() - start);
process.exit();
