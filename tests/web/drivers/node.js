// Runs the Node consumer, and answers each line of input with its state.

import { createInterface } from "node:readline";
import { keepCopy } from "../consumers/node.js";

const copy = new Map();
let refusal;
keepCopy(process.argv[2], copy, process.env.GRAPHFEED_API_KEY).catch((error) => (refusal = error.message));

createInterface({ input: process.stdin })
  .on("line", () => console.log(JSON.stringify({ copy: Object.fromEntries(copy), refusal })))
  .on("close", () => process.exit());
