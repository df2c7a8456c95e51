// Common clients and proxies, used as their own docs say.

import assert from "node:assert/strict";
import test from "node:test";
import { fetchEventSource } from "@microsoft/fetch-event-source";
import compression from "compression";
import express from "express";
import { createProxyMiddleware } from "http-proxy-middleware";
import { python } from "./support/python.js";
import { serve } from "./support/serve.js";
import { Server } from "./support/server.js";
import { becomes } from "./support/wait.js";

/** Gives the list that the seq of each event is added to. */
function followWithFetchEventSource(t, url, options) {
  // The library expects a page's globals.
  globalThis.window = globalThis;
  globalThis.document = { removeEventListener() {} };
  const [seqs, abort] = [[], new AbortController()];
  t.after(() => abort.abort());
  const onmessage = ({ data }) => data && seqs.push(JSON.parse(data).seq);
  fetchEventSource(url, { openWhenHidden: true, signal: abort.signal, onmessage, ...options });
  return seqs;
}

test("events pass at once through a development proxy that compresses", async (t) => {
  const server = await Server.start(t, "[ChangeFeed]\nKeepAliveSeconds = 3600\n");
  const proxy = await serve(t, express().use(compression(), createProxyMiddleware({ target: server.url })));
  const headers = { "Accept-Encoding": "gzip" };
  const seqs = followWithFetchEventSource(t, `${proxy}/changefeed?since=0`, { headers });
  await server.addVertices(1, "first");
  await becomes(() => seqs, [1]);
  await server.addVertices(1, "second");
  await becomes(() => seqs, [1, 2]);
});

test("fetch-event-source goes on where it was, though its URL still has the first since", async (t) => {
  const server = await Server.start(t, "[ChangeFeed]\nHistoryEvents = 100\n");
  await server.addVertices(3, "before");
  // The library reconnects after an error, and its docs make a close one in this way.
  const onclose = () => assert.fail("closed");
  const seqs = followWithFetchEventSource(t, `${server.url}/changefeed?since=1`, { onclose });
  await becomes(() => seqs, [2, 3]);
  await server.stop();
  await server.resume();
  await server.addVertices(1, "after");
  await becomes(() => seqs.at(-1), 4);
  assert.deepEqual(seqs, [2, 3, 4]);
});

test("Python's requests reads a label that isn't ASCII", async (t) => {
  const server = await Server.start(t);
  await server.addVertices(1, "Tromsø");
  const event = await python("read_with_requests.py", `${server.url}/changefeed?since=0`);
  assert.equal(event.label, "Tromsø");
});

test("httpx removes any property that can be made, and never its vertex", async (t) => {
  const server = await Server.start(t);
  const [id] = await server.addVertices(1, "kept");
  const statuses = { ".": 400, "..": 400, "...": 204, "%2e": 204, "a/b?c#d": 204 };
  for (const [key, expected] of Object.entries(statuses)) {
    const status = await python("set_and_delete.py", server.url, id, key);
    assert.deepEqual((await server.call("GET", `/vertex/${id}`)).properties, {}, key);
    assert.equal(status, expected, key);
  }
});
