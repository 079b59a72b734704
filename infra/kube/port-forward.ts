import { once, type EventEmitter } from "node:events";
import { createServer, type AddressInfo, type Socket } from "node:net";
import { KubeConfig, PortForward } from "@kubernetes/client-node";
import type { Key } from "../../shared/index.ts";

/** The WebSocket that the client gives, for which it ships no types. */
type Link = EventEmitter & { close(): void };

export interface Forwarding {
  /** On 127.0.0.1. */
  port: number;
  /** Why the last connection could not be made. A caller sees only that it was closed. */
  failure?: string;
  close(): void;
}

/**
 * Leads a loopback port to a pod's, through the API server in KUBECONFIG and past any NetworkPolicy. `pod` is asked
 * for each connection. This module loads the whole Kubernetes client, so import it only when it is needed.
 */
export async function forwardPort(pod: () => Promise<Key>, remotePort: number, localPort = 0): Promise<Forwarding> {
  const config = new KubeConfig();
  config.loadFromDefault();
  const forwarder = new PortForward(config);
  const sockets = new Set<Socket>();

  async function lead(socket: Socket): Promise<void> {
    const { namespace = "", name } = await pod();
    const link = (await forwarder.portForward(namespace, name, [remotePort], socket, null, socket)) as Link;
    if (socket.destroyed) link.close();
    socket.on("close", () => link.close());
    link.on("close", () => socket.end());
  }

  const server = createServer((socket) => {
    sockets.add(socket.on("error", () => {}).on("close", () => sockets.delete(socket)));
    lead(socket).catch(({ message }: { message: string }) => {
      forwarding.failure = message;
      socket.destroy();
    });
  });
  await once(server.listen(localPort, "127.0.0.1"), "listening");
  const forwarding: Forwarding = {
    port: (server.address() as AddressInfo).port,
    close() {
      server.close();
      for (const socket of sockets) socket.destroy();
    },
  };
  return forwarding;
}
