// Sessions for one namespace, with Chromium's own cookies and EventSource.

import assert from "node:assert/strict";
import test from "node:test";
import express from "express";
import { createProxyMiddleware } from "http-proxy-middleware";
import { newPage } from "./support/browser.js";
import { consumerSite, followInPage, signIn } from "./support/consumers.js";
import { serve } from "./support/serve.js";
import { readKeyEntry, Server, WITH_ADMIN_KEY } from "./support/server.js";
import { becomes } from "./support/wait.js";

// The first name begins the second, and the third is percent-encoded in a cookie's path.
const TENANTS = ["acme", "acme2", "bø b"].map((name, index) => ({
  name,
  key: `key-${index}`,
  path: `/ns/${encodeURIComponent(name)}`,
}));

for (const prefix of ["", "/apps/feed"]) {
  test(`namespaces' sessions live side by side${prefix && " behind a path prefix"}`, async (t) => {
    const app = express();
    const site = await serve(t, app);
    const keys = TENANTS.map(({ name, key }) => readKeyEntry(key, key, [name])).join("");
    const server = await Server.start(t, `${WITH_ADMIN_KEY}AllowedCorsOrigins = ["${site}"]\n${keys}`);
    app.use("/apps/feed", createProxyMiddleware({ target: server.url })).use(consumerSite);
    const base = prefix ? site + prefix : server.url;
    const page = await newPage(t);
    await page.goto(site);
    const statusOf = (path, method = "GET") =>
      page.evaluate(
        async ([url, method]) => (await fetch(url, { method, credentials: "include" })).status,
        [base + path, method],
      );

    for (const { key, path } of TENANTS) {
      await server.call("PUT", path);
      await signIn(page, base + path, key);
    }
    const cookiePaths = (await page.context().cookies()).map(({ path }) => path);
    assert.deepEqual(cookiePaths.sort(), TENANTS.map(({ path }) => prefix + path).sort());
    assert.equal(await statusOf("/graph"), 401);

    const views = [];
    for (const { name, path } of TENANTS) {
      const state = await followInPage(page, { url: base + path, query: "MATCH (v) RETURN v", params: {} });
      await server.addVertices(1, name, path);
      await becomes(state, { copy: { 0: { id: 0, label: name, properties: {} } } });
      views.push(state);
    }

    assert.equal(await statusOf(`${TENANTS[0].path}/session`, "DELETE"), 204);
    await becomes(async () => (await views[0]()).isRefused, true);
    await server.addVertices(1, "later", TENANTS[1].path);
    await becomes(async () => (await views[1]()).copy[1]?.label, "later");
    assert.equal(await statusOf(`${TENANTS[1].path}/graph`), 200);
  });
}
