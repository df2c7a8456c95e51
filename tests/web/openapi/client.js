// An application's use of a client whose types are generated from /openapi.json.

import createClient from "openapi-fetch";

/** @import { components, paths } from "./generated/api.js" */

/**
 * Places one order, twice over, and reads it back.
 * @param {string} baseUrl
 */
export async function placeOrder(baseUrl) {
  /** @type {ReturnType<typeof createClient<paths>>} */
  const client = createClient({ baseUrl });
  const path = { ns: "shop" };
  await client.PUT("/ns/{ns}", { params: { path } });

  const order = () =>
    client.POST("/ns/{ns}/transaction", {
      params: { path, header: { "Idempotency-Key": "order-4711" } },
      body: [
        { op: "merge", as: "kim", element: { label: "customer", properties: { number: 17 } }, expect: { vip: null } },
        { op: "create", as: "order", element: { label: "order" }, set: { items: [{ sku: "tea", count: 2 }] } },
        { op: "create", element: { edgePropertyId: "placed", sourceVertex: "kim", targetVertex: "order" } },
      ],
    });
  const [first, repeat] = [await order(), await order()];
  if (first.error) throw new Error(first.error.detail);

  const found = await client.POST("/ns/{ns}/query", {
    params: { path, header: { "If-Ids-From": first.response.headers.get("Feed-Cursor") ?? undefined } },
    body: { query: "MATCH (:customer {number: $number})-[r:placed]->(o) RETURN r, o", params: { number: 17 } },
  });
  const changes = await client.GET("/ns/{ns}/changefeed/events", { params: { path, query: { since: "0" } } });
  const missing = await client.GET("/vertex/{id}", { params: { path: { id: 7 } } });
  return {
    ids: [first.data.ids, repeat.data?.ids],
    items: found.data?.vertices.find((vertex) => vertex.label === "order")?.properties.items,
    edgeTypes: found.data?.edges.map((edge) => edge.edgePropertyId),
    changes: changes.data?.events.map(describe),
    refusal: missing.error?.status,
  };
}

/** @param {components["schemas"]["GraphEvent"]} event */
function describe(event) {
  if (event.kind === "resync") return event.reason;
  return event.kind === "edgeCreated" ? `${event.source} to ${event.target}` : `${event.kind} ${event.id}`;
}

/**
 * This is never called. It shows that the types are strict enough to catch mistakes.
 * @param {ReturnType<typeof createClient<paths>>} client
 * @param {components["schemas"]["GraphEvent"]} event
 */
export function mistakes(client, event) {
  // @ts-expect-error The body is required.
  client.POST("/transaction", {});
  // @ts-expect-error There is no such operation.
  client.POST("/transaction", { body: [{ op: "upsert", element: 1 }] });
  // @ts-expect-error An edge needs its ends.
  client.PUT("/edge", { body: { edgePropertyId: "knows" } });
  // @ts-expect-error Only some kinds of event have a key.
  return event.key;
}
