import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { Grafana, GrafanaDashboard } from "../../../functions/observability/core/grafana/kinds.ts";
import { ConfigMap, Deployment, Namespace, Secret } from "../../../shared/index.ts";
import { poll, type Space } from "../pack.ts";
import type { World } from "./world.ts";

const titled = (title: string, rest: object = {}) => JSON.stringify({ title, ...rest });

/** A ready Grafana that selects the dashboards made by `add`. */
async function readyGrafana({ pack, grafana }: World, namespace: string, spec: object = {}) {
  const space = await pack.space(namespace);
  const labels = { for: namespace };
  await space.create(Grafana, "g", { spec: { dashboardLabelSelector: [{ matchLabels: labels }], ...spec } });
  await space.rollOut(Deployment, "grafana-deployment");
  await space.reaches(Grafana, "g", { message: "success" });
  const server = grafana().of(namespace);
  return {
    space,
    server,
    titles: () => [...server.dashboards.values()].map(({ dashboard }) => dashboard.title).sort(),
    add: (name: string, dashboard: object, within: Space = space) =>
      within.create(GrafanaDashboard, name, { metadata: { labels }, spec: dashboard }),
  };
}

/** It stops the functions, so it runs alone. */
export function dashboardLifeScenario(world: World) {
  test("a dashboard is sent once, comes back when lost, and goes even if deleted while nothing runs", async () => {
    const { space, server, titles, add } = await readyGrafana(world, "team");
    await add("simple", { json: titled("Simple") });
    await space.reaches(GrafanaDashboard, "simple", { state: "Ready" });
    const uid = "04c8161c520a74f7345714d241a734ff4cb4e0b6";
    await space.reaches(Grafana, "g", { dashboards: [{ name: "simple", namespace: "team", uid, folderName: "team" }] });
    await space.rerun(GrafanaDashboard, "simple");
    expect(server.writes).toEqual(["POST /api/folders", "POST /api/dashboards/db"]);
    expect([[...server.dashboards.keys()], server.folders[0]?.title]).toEqual([[uid], "team"]);
    server.wipe();
    await poll(titles).toEqual(["Simple"]);

    await world.pack.stop();
    await space.delete(GrafanaDashboard, "simple");
    await world.pack.start();
    await space.gone(GrafanaDashboard, "simple");
    expect([titles(), server.folders]).toEqual([[], []]);
  });
}

export function dashboardScenarios(world: World) {
  const { pack, web } = world;

  test("edits on either side are noticed, and a folder with a hand-made dashboard stays", async () => {
    const { space, server, titles, add } = await readyGrafana(world, "edits");
    // A rollout that is stuck holds up no dashboard, while the old pod serves.
    await space.patch(Deployment, "grafana-deployment", { status: { replicas: 2 } });
    await space.reaches(Grafana, "g", { phase: "failing", message: expect.stringContaining("old pods") });
    const datasources = [{ inputName: "DS", datasourceName: 'say "$&"' }];
    await add("d", { configMapRef: { name: "source", key: "d" }, datasources });
    await space.reaches(GrafanaDashboard, "d", {
      state: "Error",
      message: "spec.configMapRef: there is no ConfigMap source",
    });
    await space.create(ConfigMap, "source", {
      data: { d: `\ufeff${titled("One", { uid: "own", source: "${DS}" })}\r\n` },
    });
    await poll(() => server.dashboards.get("own")?.dashboard.source).toBe('say "$&"');
    const { folderId } = server.dashboards.get("own")!;
    server.save({ dashboard: { uid: "own", title: "Edited" }, folderId, overwrite: true });
    server.save({ dashboard: { uid: "hand", title: "Hand-made" }, folderId });
    await poll(titles).toEqual(["Hand-made", "One"]);
    await space.patch(ConfigMap, "source", { data: { d: titled("Two", { uid: "other" }) } });
    await poll(titles).toEqual(["Hand-made", "Two"]);

    server.isDown = true;
    await space.patch(GrafanaDashboard, "d", { metadata: { labels: null } });
    await space.reaches(GrafanaDashboard, "d", {
      state: "Error",
      message: expect.stringContaining("503"),
      grafanas: [],
    });
    server.isDown = false;
    await space.reaches(GrafanaDashboard, "d", { state: "Working", placements: [] });
    expect([titles(), server.folders.length]).toEqual([["Hand-made"], 1]);
  });

  test("a bad or clashing dashboard harms no other, and jsonnet is reported and not sent", async () => {
    const { space, server, titles, add } = await readyGrafana(world, "clashes");
    await add("a", { gzipJson: gzipSync(titled("First", { uid: "same" })).toString("base64") });
    await space.reaches(GrafanaDashboard, "a", { state: "Ready" });
    const refused = {
      b: [{ json: titled("Second", { uid: "same" }) }, "clashes/a has the same uid"],
      c: [{ json: titled("First") }, "clashes/a has the same title"],
      d: [{ json: "{" }, "spec.json: expected JSON"],
      e: [{ json: titled("Path", { uid: "../x" }) }, "expected a uid"],
      f: [{ gzipJson: gzipSync(" ".repeat(5 << 20)).toString("base64") }, "expected gzip of at most"],
      g: [{ jsonnet: "{}" }, "no content that is supported"],
    } as const;
    for (const [name, [spec, why]] of Object.entries(refused)) {
      await add(name, spec);
      await space.reaches(GrafanaDashboard, name, { state: "Error", message: expect.stringContaining(why) });
    }
    await space.reaches(GrafanaDashboard, "g", { unsupported: ["spec.jsonnet"] });
    for (const name of Object.keys(refused)) await space.delete(GrafanaDashboard, name);
    await poll(() => space.names(GrafanaDashboard)).toEqual(["a"]);
    expect([titles(), server.writes.length]).toEqual([["First"], 2]);

    const zipped = (title: string, uid: string) => gzipSync(titled(title, { uid })).toString("base64");
    await space.create(ConfigMap, "z", { binaryData: { z: zipped("Second", "z") } });
    await add("z", { gzipConfigMapRef: { name: "z", key: "z", optional: true } });
    await space.reaches(GrafanaDashboard, "z", { state: "Ready", unsupported: ["spec.gzipConfigMapRef.optional"] });
    // A clash leaves the last good version, and a swap goes through.
    await space.patch(GrafanaDashboard, "a", { spec: { gzipJson: zipped("Second", "same") } });
    await space.reaches(GrafanaDashboard, "a", { state: "Error" });
    expect(titles()).toEqual(["First", "Second"]);
    await space.patch(ConfigMap, "z", { binaryData: { z: zipped("First", "z") } });
    await poll(() => ["same", "z"].map((uid) => server.dashboards.get(uid)?.dashboard.title)).toEqual([
      "Second",
      "First",
    ]);
  });

  test("downloads come only from allowed hosts, and are cached", async () => {
    const { space, titles, add } = await readyGrafana(world, "downloads");
    web().pages.set("/api/dashboards/7/revisions", JSON.stringify({ items: [{ revision: 2 }, { revision: 11 }] }));
    web().pages.set("/api/dashboards/7/revisions/11/download", titled("Latest"));
    await add("com", { grafanaCom: { id: 7 } });
    await add("url", {
      url: web().url("/d.json?token=hush-url"),
      contentCacheDuration: "1ms",
      json: titled("Fallback"),
    });
    // The same server, under a name that is not listed.
    await add("barred", { url: `http://localhost:${web().port}/barred.json` });
    await space.reaches(GrafanaDashboard, "barred", {
      state: "Error",
      message: expect.stringContaining("allowedHosts"),
    });
    await space.reaches(GrafanaDashboard, "url", { state: "Error", error: { code: 404 } });
    await poll(titles).toEqual(["Fallback", "Latest"]);
    await space.patch(GrafanaDashboard, "url", { status: { error: { retries: 99 } } });
    await space.reaches(GrafanaDashboard, "url", { error: { retries: 5 } });
    for (const title of ["Served", "Served again"]) {
      web().pages.set("/d.json?token=hush-url", titled(title));
      await poll(titles).toEqual(["Latest", title]);
    }
    expect((await space.reaches(GrafanaDashboard, "url", { state: "Ready" })).status?.error).toBeUndefined();
    await space.delete(GrafanaDashboard, "url");
    expect(web().requests.filter((url) => /barred|7\/revisions\/11/.test(url))).toHaveLength(1);
  });

  test("a namespace's labels decide too, and an admin of the user's own is used", async () => {
    const deployment = {
      skipCreateAdminAccount: true,
      envFrom: [{ prefix: "GF_SECURITY_ADMIN_", secretRef: { name: "own-admin" } }],
      env: [{ name: "GF_SECURITY_ADMIN_PASSWORD", value: "hush-own" }],
    };
    world.logins.set("central", "root:hush-own");
    const dashboardNamespaceSelector = { matchLabels: { shown: "yes" } };
    const { space, server, titles, add } = await readyGrafana(world, "central", {
      deployment,
      dashboardNamespaceSelector,
    });
    await space.create(Secret, "own-admin", { stringData: { USER: "root", PASSWORD: "hush-overridden" } });
    expect(await space.get(Secret, "grafana-admin-credentials")).toBeUndefined();
    const far = await pack.space("far");
    await add("d", { json: titled("Far"), customFolderName: "Shared" }, far);
    await far.reaches(GrafanaDashboard, "d", { state: "Working", message: "no Grafana selects this dashboard" });
    await far.patch(Namespace, "far", { metadata: { labels: { shown: "yes" } } });
    await poll(titles).toEqual(["Far"]);
    await far.patch(Namespace, "far", { metadata: { labels: { shown: "no" } } });
    await far.reaches(GrafanaDashboard, "d", { grafanas: [], placements: [] });
    expect([titles(), server.folders[0]?.title]).toEqual([[], "Shared"]);
  });
}
