import { once } from "node:events";
import { connect, createServer, type Socket } from "node:net";
import { pipeline } from "node:stream";
import { onTestFinished } from "vitest";
import { newPort, newUrl } from "./world.ts";

const host = "127.0.0.1";

/** Stands in for a Service: each connection goes to a random backend whose port is open. */
export async function startBalancer() {
  const url = await newUrl();
  const ports: number[] = [];

  async function forward(client: Socket) {
    client.on("error", () => {});
    const first = Math.floor(Math.random() * ports.length);
    for (const port of [...ports.slice(first), ...ports.slice(0, first)]) {
      const backend = connect({ host, port, noDelay: true });
      if (await once(backend, "connect").catch(() => false)) return void pipeline(client, backend, client, () => {});
    }
    client.destroy();
  }
  const server = createServer({ noDelay: true }, (client) => void forward(client)).listen(Number(url.port), host);
  await once(server, "listening");
  onTestFinished(() => void server.close());

  return {
    url,
    /** A new place for a replica to listen. */
    backend: async () => {
      const port = await newPort();
      ports.push(port);
      return { host, port };
    },
  };
}
