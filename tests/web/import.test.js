// Files that NetworkX and pandas write, imported with the command line.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import test from "node:test";
import { promisify } from "node:util";
import { python } from "./support/python.js";
import { BINARY, Server } from "./support/server.js";

test("files from NetworkX and pandas import to the graph that they hold", async (t) => {
  const server = await Server.start(t);
  const folder = mkdtempSync(join(tmpdir(), "graphfeed-import-"));
  t.after(() => rmSync(folder, { recursive: true }));
  for (const { files, ...expected } of await python("write_graphs.py", folder)) {
    await t.test(files.join(" "), async () => {
      await server.call("POST", "/tabularasa");
      await promisify(execFile)(BINARY, ["import", ...files, "--url", server.url], { cwd: folder, env: {} });
      const graph = await server.call("GET", "/graph");
      const idOf = (vertex) => graph.vertices[vertex].properties.id;
      const vertices = graph.vertices.map(({ label, properties }) => [label ?? null, properties]);
      const edges = graph.edges.map((edge) => [
        idOf(edge.sourceVertex),
        edge.edgePropertyId,
        idOf(edge.targetVertex),
        edge.properties,
      ]);
      assert.deepEqual({ vertices, edges }, expected);
    });
  }
});
