import { randomBytes } from "node:crypto";
import { mkdtemp, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { openRemotes } from "../../infra/calls/remotes.ts";
import { CallKey } from "../../infra/http/signature.ts";
import type { ApiClient } from "../../infra/kube/client.ts";
import { functionsOf, type Service } from "../../infra/project/service.ts";
import { FunctionServer } from "../../infra/serve/server.ts";
import type { Telemetry } from "../../infra/telemetry/telemetry.ts";

/** The contract suite runs twice, and this says whether functions are called over HTTP this time. */
export const OVER_HTTP = process.env.TEST_CALLS === "http";

export const newKey = () => `whsec_${randomBytes(32).toString("base64")}`;

export async function writeKey(parent: string) {
  const file = join(await mkdtemp(join(parent, "key-")), "key");
  await writeFile(file, `${newKey()}\n`);
  return file;
}

export interface Calling {
  service: Service;
  api: ApiClient;
  telemetry: Telemetry;
  kubeconfig: string;
  /** Puts something between the caller and the functions: given their URL, it gives the one to call. */
  via?: (url: string) => Promise<string>;
}

/** Hosts a service's functions on a port of this process, and gives what a dispatcher or webhook needs to call them. */
export async function serveFunctions({ service, api, telemetry, kubeconfig, via }: Calling, stop: AbortSignal) {
  const keyFile = await writeKey(dirname(kubeconfig));
  const functions = functionsOf(service);
  const names = functions.map(({ name }) => name);
  const server = new FunctionServer({ service, names, key: await CallKey.read(keyFile), api, telemetry });
  const direct = `http://127.0.0.1:${await server.listen("127.0.0.1", 0)}`;
  const url = (await via?.(direct)) ?? direct;
  const endpoints = Object.fromEntries(names.map((name) => [name, { url, keyFile }]));
  const remotes = await openRemotes({ service: service.name, functions, endpoints, telemetry }, stop);
  return {
    remotes,
    keyFile,
    url: direct,
    async close() {
      await server.close();
      remotes.cache.close();
    },
  };
}
