import { once } from "node:events";
import { createServer } from "node:http";

/** Serves `handler` on loopback as long as the test lasts, and gives the origin. */
export async function serve(test, handler) {
  const site = createServer(handler).listen(0, "127.0.0.1");
  await once(site, "listening");
  test.after(() => site.close().closeAllConnections());
  return `http://127.0.0.1:${site.address().port}`;
}
