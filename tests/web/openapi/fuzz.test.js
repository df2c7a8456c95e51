// Schemathesis sends valid and invalid requests that it makes from the document.
// GRAPHFEED_SEED and GRAPHFEED_SECONDS set a run.

import test from "node:test";
import { Server } from "../support/server.js";
import { run } from "./run.js";

const { GRAPHFEED_SEED: seed = "1", GRAPHFEED_SECONDS: seconds = "60" } = process.env;

test("Schemathesis finds no 500, and no answer outside the schema", async (t) => {
  const server = await Server.start(t);
  await server.call("PUT", "/ns/acme");
  await server.call("PUT", "/ns/host", { source: "external" });
  for (const prefix of ["", "/ns/acme"]) {
    await server.addVertices(50, "a", prefix);
    await server.call("PUT", `${prefix}/edge`, { sourceVertex: 0, targetVertex: 1, edgePropertyId: "e" });
  }
  const parameters = ["run", `${server.url}/openapi.json`, "--seed", seed, "--max-time", seconds, "--no-color"];
  const variables = { PYTHONPATH: ".", HYPOTHESIS_STORAGE_DIRECTORY: "generated/hypothesis" };
  const report = await run("schemathesis", parameters, variables);
  t.diagnostic(report.slice(report.indexOf("SUMMARY")));
});
