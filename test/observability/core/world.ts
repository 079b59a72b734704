import { afterAll } from "vitest";
import { usePack } from "../pack.ts";
import { listen } from "../servers.ts";
import { startFakeGrafana, type FakeGrafana } from "./fake-grafana.ts";
import { adminLogin, coreScene } from "./scene.ts";

export type World = ReturnType<typeof useWorld>;

async function startWeb() {
  const pages = new Map<string, string>();
  const requests: string[] = [];
  const server = await listen(({ url = "" }, response) => {
    requests.push(url);
    response.writeHead(pages.has(url) ? 200 : 404).end(pages.get(url));
  });
  return { ...server, pages, requests, url: (path: string) => `http://${server.address}${path}` };
}

/** The core part, a fake Grafana, and a web server that stands in for grafana.com and an OpenID issuer. */
export function useWorld() {
  let grafana: FakeGrafana;
  let web: Awaited<ReturnType<typeof startWeb>>;
  const logins = new Map<string, string>();
  const login = async (namespace: string) => logins.get(namespace) ?? adminLogin(pack.kube, namespace);
  const pack: ReturnType<typeof usePack> = usePack({
    parts: ["core"],
    foreign: coreScene.foreign,
    async settings() {
      [grafana, web] = await Promise.all([startFakeGrafana(login), startWeb()]);
      const serviceAddresses = { "*:3000": grafana.address };
      return { serviceAddresses, allowedHosts: ["127.0.0.1"], grafanaCom: web.url(""), recheckSeconds: 2 };
    },
  });
  afterAll(async () => void (await Promise.all([grafana?.close(), web?.close()])));
  return { pack, logins, grafana: () => grafana, web: () => web };
}
