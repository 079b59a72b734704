import { json } from "node:stream/consumers";
import { listen } from "../servers.ts";

export type FakeGrafana = Awaited<ReturnType<typeof startFakeGrafana>>;

class Instance {
  folders: { id: number; uid: string; title: string }[] = [];
  dashboards = new Map<string, { dashboard: any; folderId: number }>();
  preferences: Record<string, unknown> = {};
  /** Every request but the GETs. */
  writes: string[] = [];
  reads = 0;
  isDown = false;
  #ids = 0;

  wipe() {
    this.folders = [];
    this.dashboards.clear();
  }

  /** As Grafana's HTTP API documentation describes these calls. */
  answer(method: string, { pathname, searchParams }: URL, body: any): [status: number, reply?: unknown] {
    const [, route, uid = ""] =
      /^\/api\/(dashboards\/uid|dashboards\/db|org\/preferences|\w+)\/?(.*)$/.exec(pathname) ?? [];
    const stored = this.dashboards.get(uid);
    switch (`${method} ${route}`) {
      case "GET folders":
        return [200, this.folders];
      case "POST folders": {
        if (this.folders.some(({ title }) => title === body.title)) return [409];
        const id = ++this.#ids;
        this.folders.push({ id, uid: `folder-${id}`, title: body.title });
        return [200, this.folders.at(-1)];
      }
      case "DELETE folders": {
        const folder = this.folders.find((candidate) => candidate.uid === uid);
        this.folders = this.folders.filter((other) => other !== folder);
        for (const [key, { folderId }] of this.dashboards) if (folderId === folder?.id) this.dashboards.delete(key);
        return [folder ? 200 : 404];
      }
      case "GET search":
        return [
          200,
          [...this.dashboards.values()].filter(({ folderId }) => `${folderId}` === searchParams.get("folderIds")),
        ];
      case "GET dashboards/uid":
        return stored ? [200, { dashboard: stored.dashboard, meta: { folderId: stored.folderId } }] : [404];
      case "DELETE dashboards/uid":
        return [this.dashboards.delete(uid) ? 200 : 404];
      case "POST dashboards/db":
        return this.save(body);
      case "GET org/preferences":
        return [200, this.preferences];
      case "PATCH org/preferences":
        return [200, Object.assign(this.preferences, body)];
      default:
        return [404];
    }
  }

  save({ dashboard, folderId, overwrite }: any): [number, unknown?] {
    if (!dashboard.title || (folderId !== 0 && !this.folders.some(({ id }) => id === folderId))) return [400];
    const replaced = [...this.dashboards.values()].filter(
      (other) =>
        other.dashboard.uid === dashboard.uid ||
        (other.folderId === folderId && other.dashboard.title === dashboard.title),
    );
    if (replaced.length > 0 && !overwrite) return [412];
    for (const other of replaced) this.dashboards.delete(other.dashboard.uid);
    const { id = ++this.#ids, version = 0 } = replaced[0]?.dashboard ?? {};
    this.dashboards.set(dashboard.uid, { dashboard: { ...dashboard, id, version: version + 1 }, folderId });
    return [200, { id, uid: dashboard.uid, status: "success", version: version + 1 }];
  }
}

/** One server that plays a Grafana for each namespace, told apart by the Host header. `login` gives `user:password`. */
export async function startFakeGrafana(login: (namespace: string) => Promise<string>) {
  const instances = new Map<string, Instance>();
  const of = (namespace: string) =>
    instances.get(namespace) ?? instances.set(namespace, new Instance()).get(namespace)!;
  const server = await listen(async (request, response) => {
    const url = new URL(request.url!, `http://${request.headers.host}`);
    const namespace = url.hostname.split(".")[1]!;
    const instance = of(namespace);
    const body = await json(request).catch(() => undefined);
    const given = Buffer.from(request.headers.authorization?.slice("Basic ".length) ?? "", "base64").toString();
    const isAdmin = given === (await login(namespace).catch(() => undefined));
    if (request.method === "GET") instance.reads++;
    else instance.writes.push(`${request.method} ${url.pathname}`);
    const [status, reply = {}] = instance.isDown
      ? [503]
      : isAdmin
        ? instance.answer(request.method!, url, body)
        : [401];
    response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(reply));
  });
  return { ...server, of };
}
