// Makes requests by their operationId, and holds each request and answer against the document.

import assert from "node:assert/strict";
import Ajv from "ajv/dist/2020.js";
import { ADMIN_KEY } from "../support/server.js";

const OWN_HEADERS = ["Feed-Cursor", "Retry-After", "Location"];

export class Document {
  /** By operationId. */
  operations = new Map();
  /** The ids of the operations that have been called. */
  called = new Set();
  #url;
  #components;
  #ajv = new Ajv({ strict: false, validateFormats: false });

  static async of(server) {
    return new Document(server.url, await server.call("GET", "/openapi.json"));
  }

  constructor(url, { paths, components }) {
    this.#url = url;
    this.#components = closed(components);
    this.#ajv.addSchema({ components: this.#components }, "document");
    for (const [path, methods] of Object.entries(paths)) {
      for (const [method, operation] of Object.entries(methods)) {
        assert.ok(!this.operations.has(operation.operationId), `${operation.operationId} is used twice`);
        this.operations.set(operation.operationId, { path, method: method.toUpperCase(), ...operation });
      }
    }
  }

  /** The names that a stream's frames may have. */
  frameNames(schema) {
    return this.#components.schemas[schema].oneOf.flatMap((frame) => frame.properties.event.enum);
  }

  /** Gives the answer's content. It must be a success, unless `refusal` is a status. */
  async call(id, request = {}) {
    const { response, mediaType, schema } = await this.#send(id, request);
    const text = await response.text();
    if (!schema) return assert.equal(text, "");
    if (mediaType === "application/x-ndjson") {
      const lines = text.trimEnd().split("\n");
      return lines.map((line) => this.#check(id, schema, JSON.parse(line)));
    }
    return this.#check(id, schema, mediaType.endsWith("json") ? JSON.parse(text) : text);
  }

  /** Gives a list that fills with the frames that have data, and a promise of the stream's end. */
  async follow(id, request) {
    const { response, schema } = await this.#send(id, request);
    const frames = [];
    const read = async () => {
      let rest = "";
      for await (const text of response.body.pipeThrough(new TextDecoderStream())) {
        const whole = (rest + text).split("\n\n");
        rest = whole.pop();
        for (const frame of whole) {
          const [event = "message", data] = [/^event: (.*)/m, /^data: (.*)/m].map((line) => frame.match(line)?.[1]);
          if (data) frames.push(this.#check(id, schema, { event, data: JSON.parse(data) }));
        }
      }
    };
    return { frames, ended: read() };
  }

  /** `values` holds the parameters of the path, the query and the headers. */
  async #send(id, { body, refusal, ...values }) {
    const operation = this.operations.get(id);
    const [query, headers] = [new URLSearchParams(), { "X-Api-Key": ADMIN_KEY }];
    let path = operation.path;
    for (const [name, value] of Object.entries(values)) {
      const parameter = operation.parameters.find((parameter) => parameter.name === name);
      assert.ok(parameter, `${id} takes no ${name}`);
      this.#check(id, parameter.schema, value);
      if (parameter.in === "path") path = path.replace(`{${name}}`, encodeURIComponent(value));
      else if (parameter.in === "query") query.set(name, value);
      else headers[name] = value;
    }
    const options = { method: operation.method, headers, body: this.#encode(operation, body), redirect: "manual" };
    const response = await fetch(`${this.#url}${path}?${query}`, options);
    this.called.add(id);

    const success = Object.keys(operation.responses).find((status) => status !== "default");
    if (response.status !== (refusal ?? Number(success))) assert.fail(`${id}: ${await response.text()}`);
    const answer = operation.responses[refusal ? "default" : success];
    for (const name of OWN_HEADERS) {
      if (response.headers.has(name)) assert.ok(answer.headers[name], `${id} doesn't declare ${name}`);
      else assert.ok(!answer.headers[name]?.required, `${id} lacks ${name}`);
    }
    if (!answer.content) return { response };
    const mediaType = response.headers.get("Content-Type").split(";")[0];
    const content = answer.content[mediaType] ?? answer.content["*/*"];
    assert.ok(content, `${id} doesn't declare ${mediaType}`);
    return { response, mediaType, schema: content.schema };
  }

  #encode({ operationId, requestBody }, body) {
    if (body === undefined) return assert.ok(!requestBody?.required, `${operationId} needs a body`);
    const [[mediaType, { schema }]] = Object.entries(requestBody.content);
    const lines = mediaType === "application/x-ndjson" ? body : [body];
    return lines.map((line) => JSON.stringify(this.#check(operationId, schema, line))).join("\n");
  }

  #check(id, schema, value) {
    const key = JSON.stringify(schema);
    const name = `schema-${Buffer.from(key).toString("hex")}`;
    if (!this.#ajv.getSchema(name)) this.#ajv.addSchema(JSON.parse(key.replace('"#/', '"document#/')), name);
    if (this.#ajv.validate(name, value)) return value;
    assert.fail(`${id}: ${this.#ajv.errorsText()} in ${JSON.stringify(value).slice(0, 500)}`);
  }
}

/** The document lets answers gain fields. Here, a field that it doesn't name is a fault. */
function closed(components) {
  const close = (_, it) => (it?.type === "object" && it.properties ? { additionalProperties: false, ...it } : it);
  return JSON.parse(JSON.stringify(components), close);
}
