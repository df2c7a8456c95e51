// The clients in docs/views.md: Chromium's own EventSource, npm's, and Python's.

import assert from "node:assert/strict";
import test from "node:test";
import { consumerSite, startConsumers } from "./support/consumers.js";
import { serve } from "./support/serve.js";
import { ADMIN_KEY, Server, WITH_ADMIN_KEY } from "./support/server.js";
import { becomes, eventually } from "./support/wait.js";

const NAMESPACE = "/ns/shop";
const QUESTION = {
  query: "MATCH (p:person) WHERE p.mood IN $moods OPTIONAL MATCH (p)-[r:knows]->(q) RETURN p, r, q{.rank}",
  params: { moods: ["calm", "très + calme & 100%"] },
};

/** A server with a graph that already has elements, and the three consumers of a view of it. */
async function setUp(t) {
  const site = await serve(t, consumerSite);
  const config = (feed = "") => `${WITH_ADMIN_KEY}AllowedCorsOrigins = ["${site}"]\n[ChangeFeed]\n${feed}\n`;
  const server = await Server.start(t, config());
  const call = (method, path, body) => server.call(method, NAMESPACE + path, body);
  await call("PUT", "");
  await writeEveryKind(call);
  const consumers = await startConsumers(t, site, { url: server.url + NAMESPACE, ...QUESTION });
  const copiesCatchUp = async () => {
    const { vertices, edges } = await call("POST", "/query", QUESTION);
    const copy = Object.fromEntries([...vertices, ...edges].map((element) => [element.id, element]));
    await Promise.all(consumers.map((state) => becomes(state, { copy })));
  };
  const setFeed = (feed) => server.reconfigure(config(feed));
  return { server, call, consumers, copiesCatchUp, setFeed };
}

async function writeEveryKind(call) {
  const people = Array.from({ length: 20 }, (_, rank) => ({ label: "person", properties: { rank, mood: "calm" } }));
  const ids = await call("PUT", "/vertices", people);
  const chain = ids
    .slice(1)
    .map((targetVertex, at) => ({ sourceVertex: ids[at], targetVertex, edgePropertyId: "knows" }));
  const edges = await call("PUT", "/edges", chain);
  await call("PUT", `/graphelement/${ids[0]}/address`, { value: { city: "Zürich", lines: ["a\nb\u2028c"] } });
  await call("PUT", `/graphelement/${edges[0]}/weight`, { value: 0.5 });
  await call("PUT", `/graphelement/${ids[7]}/mood`, { value: QUESTION.params.moods[1] });
  await call("DELETE", `/graphelement/${ids[1]}/mood`);
  await call("DELETE", `/graphelement/${edges[10]}`);
  await call("DELETE", `/graphelement/${ids[5]}`);
}

async function countRefusals(server, title) {
  const metrics = await (await fetch(`${server.url}/metrics`, { headers: { "X-Api-Key": ADMIN_KEY } })).text();
  return Number(metrics.match(new RegExp(`refusals_total{title="${title}"} (\\d+)`))?.[1] ?? 0);
}

test("the three consumers keep a copy equal to the view", async (t) => {
  const { server, call, copiesCatchUp, setFeed } = await setUp(t);
  const step = (name, work) =>
    t.test(name, async () => {
      await work();
      await copiesCatchUp();
    });

  await step("when they start under a writer", async () => {
    for (let round = 0; round < 10; round += 1) await writeEveryKind(call);
  });
  await step("through changes to elements that they hold", async () => {
    await call("PUT", "/graphelement/0/rank", { value: "first" });
    await call("DELETE", "/graphelement/2/mood");
    await call("DELETE", "/graphelement/3");
  });
  await step("through a trim between writes", async () => {
    await writeEveryKind(call);
    await call("POST", "/trim");
    await writeEveryKind(call);
  });
  await step("through writes while the feed is disabled", async () => {
    await setFeed("Enabled = false");
    await writeEveryKind(call);
    // Several rounds of retries, so that the consumers meet the refusal and don't just sleep through it.
    await eventually(async () => assert.ok((await countRefusals(server, "Change feed disabled")) >= 12));
    await setFeed("Enabled = true");
  });
  await step("through a restart", async () => {
    await writeEveryKind(call);
    await server.stop();
    await server.resume();
    await call("DELETE", "/graphelement/0");
    await writeEveryKind(call);
  });
  await step("through an update of several frames", async () => {
    const person = { label: "person", properties: { mood: "calm", story: "x".repeat(1000) } };
    await call("PUT", "/vertices", Array(3000).fill(person));
  });
});

test("the three consumers stop when their namespace is dropped", async (t) => {
  const { call, consumers, copiesCatchUp } = await setUp(t);
  await copiesCatchUp();
  await call("DELETE", "");
  for (const state of consumers) await becomes(async () => (await state()).isRefused, true);
});
