import { once } from "node:events";
import { readFileSync } from "node:fs";
import type { IncomingMessage } from "node:http";
import { get } from "node:https";
import { createInterface } from "node:readline";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { parse } from "yaml";
import type { ApiObject } from "./history.ts";

/** The checker's own way to the API server, past every proxy, and with none of Watchbill's code. */
export function openApi(kubeconfig: string, signal: AbortSignal) {
  const { clusters, users } = parse(readFileSync(kubeconfig, "utf8"));
  const { server, "certificate-authority-data": authority } = clusters[0].cluster;
  const options = { ca: atob(authority), headers: { authorization: `Bearer ${users[0].user.token}` }, signal };

  async function open(path: string) {
    const request = get(server + path, options).on("error", () => {});
    const [response] = (await once(request, "response")) as [IncomingMessage];
    if (response.statusCode === 200) return response;
    response.resume();
    throw new Error(`the API server answered ${response.statusCode} to ${path}`);
  }
  const list = async (path: string) => (await json(await open(path))) as { items: ApiObject[]; metadata: ApiObject };

  async function listAndWatch(path: string, look: (all: ApiObject[]) => void) {
    const { items, metadata } = await list(path);
    const objects = new Map(items.map((object) => [object.metadata.uid, object]));
    look(items);
    for await (const line of createInterface(
      await open(`${path}?watch=1&resourceVersion=${metadata.resourceVersion}`),
    )) {
      const { type, object } = JSON.parse(line);
      if (type === "ERROR") continue;
      if (type === "DELETED") objects.delete(object.metadata.uid);
      else objects.set(object.metadata.uid, object);
      look([...objects.values()]);
    }
  }

  return {
    list,
    /** Shows all objects of a kind after each change. When the watch breaks, it goes on from a new list. */
    async follow(path: string, look: (all: ApiObject[]) => void) {
      let mistake: unknown;
      // A check that throws must not pass for a broken watch.
      const guarded = (all: ApiObject[]) => {
        try {
          look(all);
        } catch (error) {
          mistake = error;
        }
        if (mistake) throw mistake;
      };
      while (!signal.aborted) {
        await listAndWatch(path, guarded).catch(() => sleep(100));
        if (mistake) throw mistake;
      }
    },
  };
}
