// Runs the Node consumer, and answers each line of input with its state.

import { createInterface } from "node:readline";
import { follow } from "../consumers/node.js";

const [url, query, params] = process.argv.slice(2);
const state = {};
const show = (elements) => (state.copy = Object.fromEntries(elements));
const source = follow(url, query, JSON.parse(params), show, process.env.GRAPHFEED_API_KEY);
source.onerror = () => source.readyState === source.CLOSED && (state.isRefused = true);

createInterface({ input: process.stdin })
  .on("line", () => console.log(JSON.stringify(state)))
  .on("close", () => process.exit());
