import childProcess from "node:child_process";
import dgram from "node:dgram";
import dns from "node:dns";
import http from "node:http";
import https from "node:https";
import { syncBuiltinESMExports } from "node:module";
import net from "node:net";
import workerThreads from "node:worker_threads";
import { replaying } from "./doubts.ts";

const QUERIES = /^(lookup|resolve|reverse)/;

/**
 * Cuts this process off from the network, for good. Node's permission model, under which it runs, already denies
 * processes, threads, native addons and the internal bindings, so the public modules are the only way out that is
 * left. Attempts to start a process are caught here as well, so that they are reported.
 *
 * Addresses are left out of the report, since a function may have put a credential in one.
 */
export function sealProcess(): void {
  // Every client, from fetch to a database driver, ends up here.
  forbid(net.Socket.prototype, /^connect$/, "opens a network connection");
  forbid(net.Server.prototype, /^listen$/, "listens on a port");
  forbid(dgram.Socket.prototype, /^(bind|connect|send|sendto)$/, "uses UDP");
  for (const names of [dns, dns.promises, dns.Resolver.prototype, dns.promises.Resolver.prototype]) {
    forbid(names, QUERIES, "looks up a name in DNS");
  }
  // An agent that is shared by several runs would otherwise report to the first.
  for (const client of [http, https]) forbid(client, /^(request|get)$/, "makes an HTTP request");
  globalThis.fetch = async () => refuse("makes an HTTP request");
  forbid(childProcess, /^(spawn|exec|fork)/, "starts a process");
  forbid(workerThreads, /^Worker$/, "starts a thread");
  forbid(process, /^kill$/, "signals a process");
  syncBuiltinESMExports();
}

function forbid(owner: object, names: RegExp, what: string): void {
  for (const name of Object.getOwnPropertyNames(owner)) {
    if (!names.test(name)) continue;
    // Not an arrow, so that `new` reaches it too.
    const value = function (): never {
      refuse(what);
    };
    Object.defineProperty(owner, name, { value });
  }
}

function refuse(what: string): never {
  const replay = replaying.getStore();
  replay?.doubts.add("outside-call", `the function ${what}`);
  replay?.onOutsideCall();
  throw new Error(`a replay allows no code that ${what}`);
}
