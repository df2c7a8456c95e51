// Runs the manual's examples of views, and compares what they give with what it shows.

import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import test from "node:test";
import { promisify } from "node:util";
import { codeBlocks, readPage, section } from "./support/manual.js";
import { Server, WITH_ADMIN_KEY } from "./support/server.js";
import { JWT_SECRET, signToken } from "./support/tokens.js";
import { becomes } from "./support/wait.js";

const PAGE = readPage("docs/views.md");
const VIEW_NUMBER = /\b[0-9a-f]{16}(?=-\d)/g;

/** The frames that have data, less what differs from run to run. */
function framesOf(text) {
  const stable = text
    .replace(VIEW_NUMBER, "view")
    .replace(/[0-9a-f-]{36}:/g, "epoch:")
    .replace(/"ts":".*?"/g, "ts");
  return stable.split("\n\n").filter((frame) => frame.includes("data: "));
}

/** The reader's terminals. One holds the latest stream, and the other runs commands that end. */
class Terminals {
  streamed = "";
  printed = "";
  #shown = "";

  constructor(t, server, variables = {}) {
    Object.assign(this, { t, server, env: { PATH: process.env.PATH, ...variables } });
  }

  async follow(blocks) {
    for (const { language, code } of blocks) {
      if (language === "sh") {
        for (const command of code.split(/^(?=curl )/m)) if (command.startsWith("curl ")) await this.#run(command);
      } else if (language === "json") {
        assert.deepEqual(JSON.parse(this.printed), JSON.parse(code));
      } else if (language === "text") {
        this.#shown += `${code}\n`;
        await becomes(() => framesOf(this.streamed), framesOf(this.#shown));
      }
    }
  }

  async #run(command) {
    const local = command
      .replace("localhost:8080", this.server.url)
      .replace(VIEW_NUMBER, () => this.streamed.match(VIEW_NUMBER)[0]);
    const [parameters, options] = [["-c", `exec ${local}`], { env: this.env }];
    if (!command.startsWith("curl -N")) {
      this.printed = (await promisify(execFile)("sh", parameters, options)).stdout;
      return;
    }
    this.stream?.stdout.removeAllListeners("data");
    const stream = (this.stream = spawn("sh", parameters, options));
    this.t.after(() => stream.kill());
    [this.streamed, this.#shown] = ["", ""];
    stream.stdout.on("data", (text) => (this.streamed += text));
    await becomes(() => this.streamed, /\n\n/);
  }
}

async function startWithExampleGraph(t) {
  const server = await Server.start(t);
  await new Terminals(t, server).follow(codeBlocks(section(PAGE, "A graph to try")));
  return server;
}

for (const path of ["README.md", "docs/views.md"]) {
  test(`the commands in ${path} print what it shows`, async (t) => {
    await new Terminals(t, await Server.start(t)).follow(codeBlocks(readPage(path)));
  });
}

test("each query selects what its comment says", async (t) => {
  const server = await startWithExampleGraph(t);
  const names = (await server.call("GET", "/graph")).vertices.map(({ properties }) => properties.name);
  const queries = codeBlocks(PAGE).filter(({ language }) => language === "cypher");
  assert.ok(queries.length > 0);
  for (const { code: query } of queries) {
    const { vertices, edges } = await server.call("POST", "/query", { query });
    const selected = [...vertices.map(({ id }) => names[id]), ...edges.map(({ id }) => `edge ${id}`)];
    assert.equal(`// ${selected.join(", ")}`, query.trim().split("\n").at(-1), query);
  }
});

test("each comparison has the result in its table", async (t) => {
  const server = await startWithExampleGraph(t);
  const holds = async (condition) =>
    (await server.call("POST", "/query", { query: `MATCH (v) WHERE ${condition} RETURN v` })).vertices.length > 0;
  const rows = [...section(PAGE, "How values compare").matchAll(/`([^`]+)` \| (true|false|null) \|$/gm)];
  assert.ok(rows.length > 0);
  for (const [, condition, result] of rows) {
    const found = [await holds(condition), await holds(`NOT (${condition})`)];
    assert.deepEqual(found, [result === "true", result === "false"], condition);
  }
});

test("the view token in docs/access.md shows Ada whom she knows", async (t) => {
  const [claims, command] = codeBlocks(section(readPage("docs/access.md"), "View tokens"));
  const server = await startWithExampleGraph(t);
  await server.reconfigure(`${WITH_ADMIN_KEY}JwtSecret = "${JWT_SECRET}"\n`);
  const terminals = new Terminals(t, server, { TOKEN: signToken(JSON.parse(claims.code), 3600) });
  await terminals.follow([command]);
  const { put } = JSON.parse(terminals.streamed.match(/^data: (.*)/m)[1]);
  assert.deepEqual(put, [{ id: 1, label: "person", properties: { name: "Ben" } }]);
});
