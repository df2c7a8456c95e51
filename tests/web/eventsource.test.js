// Both feeds, read by the stock npm client.

import assert from "node:assert/strict";
import { once } from "node:events";
import test from "node:test";
import { EventSource } from "eventsource";
import { Server } from "./support/server.js";
import { becomes } from "./support/wait.js";

async function open(t, url) {
  const source = new EventSource(url);
  t.after(() => source.close());
  await once(source, "open");
  return source;
}

test("a person who is created and removed gives two named events", async (t) => {
  const server = await Server.start(t);
  const source = await open(t, `${server.url}/changefeed?kinds=vertexCreated,vertexRemoved&labels=person`);
  const received = [];
  for (const type of ["vertexCreated", "vertexRemoved", "propertySet", "resync", "message"]) {
    source.addEventListener(type, ({ lastEventId, data }) => received.push({ type, lastEventId, ...JSON.parse(data) }));
  }

  await server.addVertices(1, "city");
  const [id] = await server.addVertices(1, "person");
  await server.call("PUT", `/graphelement/${id}/name`, { value: "Ada" });
  await server.call("DELETE", `/graphelement/${id}`);

  const { epoch } = await server.call("GET", "/changefeed/status");
  const expected = (kind, seq) => ({
    type: kind,
    lastEventId: `${epoch}:${seq}`,
    seq,
    kind,
    element: "vertex",
    id,
    label: "person",
  });
  await becomes(
    () => received.map(({ ts, ...rest }) => rest),
    [expected("vertexCreated", 2), expected("vertexRemoved", 4)],
  );
  for (const { ts } of received) assert.match(ts, /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z$/);
});

test("audit events reach onmessage once each, also across a restart", async (t) => {
  const server = await Server.start(t);
  const source = await open(t, `${server.url}/api/v1/feed?agent_profile=restricted`);
  const [received, appended] = [[], []];
  source.onmessage = ({ lastEventId, data }) => {
    const { v, log_id, seq, sr_id } = JSON.parse(data);
    received.push({ lastEventId, v, log_id, seq, sr_id });
  };
  const append = async (sr_id) => {
    const [receipt] = await server.call("POST", "/api/v1/audit", [{ event_type: "sr_ingested", sr_id }]);
    appended.push({ lastEventId: String(receipt.seq), v: 1, ...receipt, sr_id });
  };

  await append("before");
  await becomes(() => received, appended);
  await server.stop();
  await server.resume();
  await append("after");
  await becomes(() => received, appended);
});
