import { once } from "node:events";
import { connect, createServer, type AddressInfo, type Socket } from "node:net";

const host = "127.0.0.1";

/** `reset` ends connections, old and new. `hold` delivers nothing until it heals, and then all of it, late. */
export type Cut = "reset" | "hold";
export type Link = Awaited<ReturnType<typeof startLink>>;

/** A loopback TCP proxy to a loopback port, which can be cut. Cuts may overlap. */
export async function startLink(target: number, listenOn = 0) {
  const sockets = new Set<Socket>();
  const cuts = { reset: 0, hold: 0 };
  const held: (() => void)[] = [];
  const pass = (step: () => unknown) => void (cuts.hold > 0 ? held.push(step) : step());

  function forward(from: Socket, to: Socket) {
    sockets.add(from);
    from.on("error", () => {});
    from.on("data", (chunk) => pass(() => to.writable && to.write(chunk)));
    from.on("close", () => (sockets.delete(from), pass(() => to.destroySoon())));
  }
  const server = createServer({ noDelay: true }, (client) => {
    if (cuts.reset > 0) return void client.destroy();
    const upstream = connect({ host, port: target, noDelay: true });
    forward(client, upstream);
    forward(upstream, client);
  });
  await once(server.listen(listenOn, host), "listening");
  const reset = () => sockets.forEach((socket) => socket.destroy());

  return {
    address: `${host}:${(server.address() as AddressInfo).port}`,
    /** Returns a function that heals this cut. */
    cut(how: Cut) {
      cuts[how]++;
      if (how === "reset") reset();
      return () => {
        cuts[how]--;
        if (cuts.hold === 0) for (const step of held.splice(0)) step();
      };
    },
    close: () => (server.close(), reset()),
  };
}

export const portOf = (url: string) => Number(new URL(url).port);
