// Every operation's real answer, and every kind of frame, is as the document says.

import assert from "node:assert/strict";
import test from "node:test";
import { Server, WITH_ADMIN_KEY } from "../support/server.js";
import { becomes } from "../support/wait.js";
import { Document } from "./document.js";

const CONFIG = `${WITH_ADMIN_KEY}
[[Audit.Lanes]]
Name = "main"
Uuid = "lane_main"
[[Audit.Profiles]]
Name = "all"
HomeLane = "main"
Read = ["*"]
Write = ["*"]
`;
const ANY_VALUES = { text: "a", number: 1.5, flag: true, nothing: null, list: [1, [2]], object: { a: {} } };
const UNKNOWN_CURSOR = "7c0a52de-31b8-4c57-9a0e-5d4f6b2c8e11:58";
const agent_profile = "all";

test("every operation and every kind of frame is as the document says", async (t) => {
  const server = await Server.start(t, CONFIG);
  const document = await Document.of(server);
  const call = document.call.bind(document);
  const settings = { auditLane: "main", feed: { bufferSize: 500 }, quota: { diskMiB: 100 } };
  await call("createNamespace", { ns: "acme", body: settings });

  const streams = { GraphFrame: [], ViewFrame: [], AuditFrame: [], HeadsFrame: [] };
  streams.HeadsFrame.push(await document.follow("followHeads", { progress: true }));
  streams.AuditFrame.push(await document.follow("followAuditLog", { agent_profile, progress: true }));
  for (const [suffix, path] of [
    ["", {}],
    ["InNamespace", { ns: "acme" }],
  ]) {
    const follow = (id, request) => document.follow(id + suffix, { ...path, progress: true, ...request });
    const filter = { kinds: "edgeCreated", elements: "edge", labels: "a", keys: "k", ids: "1", edgeTypes: "e" };
    streams.GraphFrame.push(
      await follow("followChanges", { commits: true }),
      await follow("followChanges", { ...filter, "Last-Event-ID": UNKNOWN_CURSOR }),
    );
    await useGraph(
      (id, request) => call(id + suffix, { ...path, ...request }),
      async () => streams.ViewFrame.push(await follow("followView"), await follow("followViewByBody")),
    );
  }
  await useNamespaces(call, streams.HeadsFrame[0].frames);
  await useAuditLog(call);
  await useServer(call);
  assert.deepEqual([...document.called].sort(), [...document.operations.keys()].sort());

  const frames = (schema) => streams[schema].flatMap((stream) => stream.frames);
  const unseen = (schema) =>
    document.frameNames(schema).filter((name) => !frames(schema).some((it) => it.event === name));
  const has = (schema, field) => frames(schema).some(({ data }) => data[field]);
  const all = Object.values(streams).flat();
  const stop = async () => {
    await becomes(() => Object.keys(streams).flatMap(unseen), Array(4).fill("closed"));
    await becomes(() => has("GraphFrame", "idsVoid") && has("ViewFrame", "reset") && has("ViewFrame", "more"), true);
    await server.stop();
  };
  await Promise.all([stop(), ...all.map((stream) => stream.ended)]);
  assert.deepEqual(Object.keys(streams).flatMap(unseen), []);
});

test("a body is required just where the server demands one", async (t) => {
  const server = await Server.start(t);
  await server.call("PUT", "/ns/acme", { source: "external" });
  for (const [id, { path, method, requestBody }] of (await Document.of(server)).operations) {
    // The namespace `default` takes no published events, and an empty file imports nothing.
    if (!requestBody || id === "publishChanges" || id.startsWith("importGraph")) continue;
    const filled = path.replace("{ns}", id.startsWith("publish") ? "acme" : "default").replaceAll(/{\w+}/g, "0");
    const response = await fetch(server.url + filled, { method });
    assert.equal(response.status === 400, requestBody.required, id);
    await response.body?.cancel();
  }
});

async function useGraph(call, followViews) {
  const full = { label: "a", properties: ANY_VALUES, creationDate: 17 };
  const typed = { propertyId: "n", fullQualifiedTypeName: "System.Int32", propertyValue: "7" };
  const ends = { sourceVertex: 0, targetVertex: 1, edgePropertyId: "e" };
  const large = { properties: { text: "x".repeat(600_000) } };
  await call("createVertex", { body: full, "Idempotency-Key": "first" });
  await call("createVertex", { body: {}, "Idempotency-Key": "first", refusal: 422 });
  await call("createVertices", { body: [{}, { properties: [typed] }] });
  await call("createEdge", { body: { ...full, ...ends } });
  await call("createEdges", { body: [ends] });
  const largeIds = await call("createVertices", { body: [large, large, large] });
  await followViews();
  await call("removeElements", { body: largeIds });

  await call("transact", {
    body: [{ op: "update", element: 0, expect: { absent: null }, set: { k: 1 }, unset: ["flag"] }],
  });
  await call("transact", { body: [{ op: "remove", element: 0, expect: { k: 2 } }], refusal: 412 });
  await call("setProperty", { id: 3, key: "k", body: { value: null } });
  await call("setProperty", { id: 3, key: "n", body: typed });
  await call("removeProperty", { id: 3, key: "k" });
  const changes = [{ value: [1] }, { remove: true }, typed];
  await call("writeProperties", { body: changes.map((it) => ({ graphElementId: 2, propertyId: "k", ...it })) });
  await call("setEmbedding", { id: 2, name: "e", body: { vector: [0.5], model: "m" } });
  await call("removeEmbedding", { id: 2, name: "e" });

  for (const id of [0, 1, 3, 4]) await call("getElement", { id });
  await call("getVertex", { id: 0, "If-Ids-From": (await call("getFeedStatus")).cursor });
  await call("getVertex", { id: 3, refusal: 404 });
  await call("getEdge", { id: 3 });
  await call("getElements", { body: [0, 3, 99] });
  await call("query", { body: { query: "MATCH (v {text: $text}) RETURN v", params: ANY_VALUES } });
  for (const id of ["query", "getGraph", "countVertices", "countEdges"]) await call(id);
  await call("importGraph", { body: await call("exportGraph") });
  const lines = [
    { type: "meta", edgeList: true, files: ["edges.csv"] },
    { type: "edge", id: "e", idKey: "name", at: [0, 2], edgePropertyId: "e", source: "a", target: ["city", "a"] },
  ];
  await call("importGraph", { body: lines });

  const checkpoint = (await call("saveCheckpoint")).id;
  await call("listCheckpoints");
  await call("writeDegrees", { body: { writeBack: "degree" } });
  await call("removeElement", { id: 0 });
  await call("trimGraph");
  await call("clearGraph");
  await call("loadCheckpoint", { body: { id: checkpoint } });
  await call("deleteCheckpoint", { checkpoint });
  await call("getChanges", { since: "0", limit: 1000, wait: 0 });
  for (const id of ["startSession", "getSession", "endSession"]) await call(id);
}

async function useNamespaces(call, heads) {
  const ns = "host";
  const body = [
    { kind: "vertexCreated", id: 1, label: "a" },
    { kind: "edgeCreated", id: 2, edgePropertyId: "e", source: 1, target: 1 },
    { kind: "propertySet", element: "edge", id: 2, key: "k" },
    { kind: "propertyRemoved", element: "vertex", id: 1, key: "k" },
    { kind: "edgeRemoved", id: 2 },
    { kind: "vertexRemoved", element: "vertex", id: 1 },
    { kind: "resync", reason: "overflow" },
  ];
  await call("createNamespace", { ns, body: { source: "external" } });
  await call("publishChangesInNamespace", { ns, body, sequence: 0, "Idempotency-Key": "first" });
  await call("publishChanges", { body, refusal: 409 });
  await call("changeNamespace", { ns, body: { feed: { maxSubscribers: 1 }, quota: { viewStreams: 1 } } });
  await call("changeNamespace", { ns, body: { feed: { maxSubscribers: null }, quota: null } });
  await call("getNamespace", { ns });
  await call("listNamespaces");
  // The stream of heads merges what happens at once, and tells a drop only of what it has shown.
  await becomes(() => heads.some(({ data }) => data.namespace === ns), true);
  await call("dropNamespace", { ns });
}

async function useAuditLog(call) {
  const full = { lane: "main", sr_id: "1", source_system: "s", target_type: "t", target_id: "2", details: ANY_VALUES };
  await call("appendAuditEvents", { agent_profile, body: [{ event_type: "bare" }, { event_type: "full", ...full }] });
  const { events } = await call("pullAuditEvents", { agent_profile });
  const fromPeer = { ...events.at(-1), log_id: `log_${"0".repeat(32)}`, origin_instance_id: "peer" };
  await call("pushAuditEvents", { agent_profile, body: [fromPeer] });
  await call("getAuditEvents", { agent_profile });
  await call("listProfiles");
  const { erased } = await call("eraseAuditLane", { lane: "main" });
  await call("getAuditEvents", { agent_profile, since_seq: 0, refusal: 410 });
  await call("getAuditEvents", { agent_profile, since_seq: 0, erased, since_time: "2026-01-01" });
  await call("pullAuditEvents", { agent_profile });
  await call("pushAuditEvents", { agent_profile, body: [fromPeer] });
}

async function useServer(call) {
  for (const id of ["getHealth", "getReadiness", "getMetrics", "getOpenApiDocument"]) await call(id);
  for (const id of ["redirectFromRoot", "redirectToStudio", "getStudioPage"]) await call(id);
  await call("getStudioFile", { file: "main.js" });
}
