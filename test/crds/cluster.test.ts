import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import fc from "fast-check";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { parse, stringify } from "yaml";
import { z } from "zod";
import { installCrds, untilServed } from "../../infra/crds/install.ts";
import { loadService } from "../../infra/project/load.ts";
import { readProject, type Project } from "../../infra/project/project.ts";
import type { Service } from "../../infra/project/service.ts";
import { crdSourceOf, defineCrd, defineKind, Namespace, Secret } from "../../shared/index.ts";
import { manifestOf } from "../../infra/crds/manifest.ts";
import { rewriteObjects, type LiveCrd } from "../../infra/crds/stored-objects.ts";
import { readBlueprint } from "../../infra/deploy/blueprint.ts";
import { Cluster } from "../../infra/deploy/cluster/cluster.ts";
import { reportUnconverted, withCrdsSettled } from "../../infra/deploy/cluster/crds.ts";
import { differenceOf } from "../../infra/deploy/cluster/difference.ts";
import { inApplyOrder } from "../../infra/deploy/manifests/objects.ts";
import { servicePart, type ServicePart } from "../../infra/deploy/manifests/service.ts";
import { buildImageContext } from "../../infra/image/build.ts";
import { openApi } from "../../infra/kube/open.ts";
import { choosePort } from "../../infra/local/ports.ts";
import { createController } from "../../infra/loops/waiting.ts";
import { createTelemetry } from "../../infra/telemetry/telemetry.ts";
import { runWebhook, type WebhookOptions } from "../../infra/webhook/webhook.ts";
import { createAuthority } from "../../infra/webhook/x509.ts";
import { startTestCluster, type TestCluster } from "../support/cluster.ts";
import { connectKube, CustomResourceDefinition, type Kube } from "../support/kube.ts";
import { spawnReplica, writeProject } from "../support/replica.ts";
import { SHOP, WEBSITE_SOURCE } from "./project.ts";
import { LEAVES, nested, noisy } from "./random-schemas.ts";
import { Website } from "./website.ts";

// One CRD goes through its life, so each test builds on the one before.
let cluster: TestCluster;
let kube: Kube;
let project: Project;
let service: Service;
let rendered: ServicePart;
/** With the webhook's derived rights, and no others. */
let webhookKubeconfig: string;

const NAME = "websites.shop.example.com";
const OldWebsite = defineKind<{ spec: any; status?: any }>({
  apiVersion: "shop.example.com/v1alpha1",
  kind: "Website",
});
const outcomeOf = (attempt: Promise<unknown>) =>
  attempt.then(
    () => "accepted",
    (error: Error) => error.message,
  );
const conversion = async () => ((await kube.get(CustomResourceDefinition, NAME)) as any).spec.conversion;
const readOld = () => outcomeOf(kube.get(OldWebsite, "plain"));

beforeAll(async () => {
  cluster = await startTestCluster();
  kube = await connectKube(cluster.kubeconfig);
  const config = await writeProject(cluster.directory, SHOP);
  project = await readProject(config);
  service = await loadService(project);
  rendered = servicePart(await readBlueprint({ config }));
  await kube.create(Namespace, "watchbill-system");
  const rights = rendered.objects.filter(({ kind }) => /^(Namespace|ServiceAccount|.*Role.*)$/.test(kind));
  for (const object of inApplyOrder(rights)) await new Cluster(kube.api).apply(object);
  const path = "/api/v1/namespaces/watchbill-shop/serviceaccounts/webhook/token";
  const { status } = await kube.api.json<any>({ method: "POST", path, body: "{}" });
  const access = parse(await readFile(cluster.kubeconfig, "utf8"));
  for (const entry of access.users) entry.user = { token: status.token };
  await writeFile((webhookKubeconfig = join(cluster.directory, "webhook.kubeconfig")), stringify(access));
});
afterAll(async () => {
  await kube?.close();
  await cluster?.stop();
});

let started = 0;
async function startWebhook(options: Partial<WebhookOptions> = {}) {
  const url = new URL(`https://127.0.0.1:${await choosePort(cluster.directory, `webhook-${started++}`)}`);
  const lines: string[] = [];
  const telemetry = createTelemetry("debug", { write: (line) => void lines.push(line) });
  const [api, over] = [await openApi(webhookKubeconfig), createController()];
  const bus = Promise.resolve(undefined);
  const done = runWebhook({ api, bus, telemetry, service, url, namespace: "watchbill-shop", ...options }, over.signal);
  const stop = () => (over.abort(), done);
  onTestFinished(() => stop().then(() => api.close()));
  return { url, lines, stop, problems: () => telemetry.health.problems() };
}

async function startConverting(options: Partial<WebhookOptions> = {}) {
  const webhook = await startWebhook(options);
  await expect.poll(async () => (await conversion()).webhook.clientConfig.url).toContain(webhook.url.origin);
  await expect.poll(webhook.problems).toEqual([]);
  await expect.poll(readOld).toBe("accepted");
  return webhook;
}

test("a webhook says that its CRD is missing, and install never leaves it with the strategy None", async () => {
  const webhook = await startWebhook();
  await expect.poll(webhook.problems).toEqual([`conversion/${NAME}: the CRD is missing; run "watchbill install"`]);
  await webhook.stop();

  expect(await installCrds(project, cluster.kubeconfig)).toEqual([NAME]);
  expect(await conversion()).toMatchObject({ strategy: "Webhook" });
  const lines: string[] = [];
  await reportUnconverted(new Cluster(kube.api), "shop", [NAME], (line) => lines.push(line));
  expect(lines).toEqual([expect.stringContaining("only its stored version can be used")]);
});

test("the stored version has its defaults, checks and rules without a webhook", async () => {
  const { spec } = await kube.create(Website, "plain", { spec: { image: "nginx", stray: 1 } });
  expect(spec).toEqual({ image: "nginx", replicas: 1, most: 10, hosts: [], tier: "free", probe: { path: "/" } });
  const create = (name: string, body: object) => outcomeOf(kube.create(Website, name, { ...body }));
  expect(await create("a", {})).toContain("spec: Required value");
  expect(await create("a", { spec: { image: "a", replicas: -1 } })).toContain("greater than or equal to 0");
  expect(await create("a", { spec: { image: "a", replicas: 11 } })).toContain("too many replicas");
  expect(await create("www", { spec: { image: "a" } })).toContain("that name is reserved");
  expect(await outcomeOf(kube.patch(Website, "plain", { spec: { tier: "paid" } }))).toContain("cannot be changed");
});

test("status is a subresource, and kubectl shows the columns", async () => {
  const status = { url: "https://a", conditions: [{ type: "Ready", status: "True", reason: "Up" }] };
  expect(await kube.patch(Website, "plain", { status })).toMatchObject({ status, metadata: { generation: 1 } });
  const table = await cluster.kubectl(["get", "site", "-o", "wide"]);
  expect(table).toMatch(/^NAME +IMAGE +READY +REPLICAS +AGE\nplain +nginx +True +1 +\d+\w+\n$/);
});

test("converts both ways, and keeps metadata, status and what a converter puts aside", async () => {
  await startConverting();
  const stored = (await kube.get(Website, "plain"))!;
  expect(await kube.get(OldWebsite, "plain")).toEqual({
    ...stored,
    apiVersion: OldWebsite.apiVersion,
    spec: { container: { image: "nginx" }, size: 1, domains: [] },
  });

  const metadata = { labels: { team: "a" }, annotations: { note: "b" }, finalizers: ["example.com/keep"] };
  await kube.create(OldWebsite, "old", { metadata, spec: { container: { image: "httpd" }, domains: [{ name: "x" }] } });
  expect(await kube.get(Website, "old")).toMatchObject({ metadata, spec: { image: "httpd", hosts: ["x"], most: 10 } });

  await kube.create(Website, "paid", { spec: { image: "a", tier: "paid" } });
  await kube.patch(OldWebsite, "paid", { spec: { size: 2 } });
  const paid = (await kube.get(Website, "paid"))!;
  expect([paid.spec.tier, paid.spec.replicas, paid.metadata.annotations]).toEqual(["paid", 2, undefined]);
  expect((await kube.list(OldWebsite)).map(({ spec }) => spec.container.image)).toEqual(["httpd", "a", "nginx"]);
});

test("server-side apply works across versions, though it converts parts of objects", async () => {
  await startConverting();
  const apply = (spec: object) =>
    new Cluster(kube.api).apply({
      apiVersion: OldWebsite.apiVersion,
      kind: "Website",
      metadata: { namespace: "default", name: "applied" },
      spec,
    });
  await apply({ container: { image: "a" }, size: 5, domains: [{ name: "x" }], token: "t" });
  await kube.patch(Website, "applied", { status: { url: "https://a" } });
  await apply({ container: { image: "b" } });
  const { spec, status } = (await kube.get(Website, "applied"))!;
  expect([spec.image, spec.replicas, spec.hosts, spec.password]).toEqual(["b", 1, [], undefined]);
  expect(status).toEqual({ url: "https://a" });
});

test("a converter's failure refuses the write, and tells no secret", async () => {
  const { lines } = await startConverting();
  const spec = { container: { image: "a" }, token: "bad-sesame" };
  const refusal = await outcomeOf(kube.create(OldWebsite, "broken", { spec }));
  expect(refusal).toContain("Website default/broken cannot be converted from shop.example.com/v1alpha1");
  expect(lines.join()).toContain("conversion failed");
  expect(refusal + lines.join()).not.toMatch(/sesame/i);
  expect(await kube.get(Website, "broken")).toBeUndefined();
});

test("install and deploy leave a working conversion alone, and a second replica takes over", async () => {
  const first = await startConverting();
  const before = await conversion();
  const second = await startWebhook();
  await expect.poll(second.problems).toEqual([]);
  await installCrds(project, cluster.kubeconfig, service);
  const deploying = new Cluster(kube.api);
  const [crd] = await withCrdsSettled(deploying, rendered, false);
  await deploying.apply(crd!);
  expect((await differenceOf(deploying, crd!)).lines).toEqual([]);
  expect(await conversion()).toEqual(before);
  expect(await readOld()).toBe("accepted");

  await first.stop();
  await expect.poll(async () => (await conversion()).webhook.clientConfig.url).toContain(second.url.origin);
  const write = () => outcomeOf(kube.patch(OldWebsite, "plain", { spec: { size: 3 } }));
  await expect.poll(write).toBe("accepted");

  await second.stop();
  expect(await write()).toContain("conversion webhook");
  expect((await kube.get(Website, "plain"))!.spec).toMatchObject({ image: "nginx", replicas: 3 });
});

test("the CRD's bundle follows a new authority, and no client certificate is asked for", async () => {
  const authority = { ...(await createAuthority("next", new Date(Date.now() + 3_600_000))), createdAt: Date.now() };
  const clientAuthorityFile = join(cluster.directory, "clients.pem");
  await writeFile(clientAuthorityFile, authority.cert);
  await startConverting({ clientAuthorityFile });
  const key = { namespace: "watchbill-shop", name: "watchbill-webhook-shop" };
  await kube.patch(Secret, key, { stringData: { authorities: JSON.stringify([authority]) } });
  await expect.poll(async () => atob((await conversion()).webhook.clientConfig.caBundle)).toBe(authority.cert);
  await expect.poll(() => outcomeOf(kube.patch(OldWebsite, "plain", { spec: { size: 4 } }))).toBe("accepted");
});

test("the last other version can be dropped", async () => {
  const files = { ...SHOP, "website.ts": WEBSITE_SOURCE.replace(/\.withVersion.*/s, "") };
  await installCrds(await readProject(await writeProject(cluster.directory, files)), cluster.kubeconfig);
  await expect.poll(readOld).toContain("does not serve");
  expect(await outcomeOf(kube.patch(Website, "old", { spec: { replicas: 2 } }))).toBe("accepted");
});

test("a built service moves its objects to a new stored version", async () => {
  const source = `
    import { defineCrd } from "watchbill";
    import { z } from "zod";
    export const Website = defineCrd({ apiVersion: "shop.example.com/v2", kind: "Website", spec: z.object({ run: z.string(), zone: z.string().default("a") }) })
      .withVersion("v1", {
        spec: z.object({ image: z.string() }),
        toStored: ({ spec }) => ({ spec: { run: spec.image } }),
        fromStored: ({ spec }) => ({ spec: { image: spec.run } }),
      });`;
  const next = await readProject(await writeProject(cluster.directory, { ...SHOP, "website.ts": source }));
  // This v1 has lost all its fields but one. Those at their defaults do not count.
  const refusal =
    /erase.*default\/old: spec.hosts, spec.replicas\n.*default\/paid: spec.replicas, spec.tier\n.*--drop-fields/s;
  await expect(installCrds(next, cluster.kubeconfig)).rejects.toThrow(refusal);
  const part = servicePart(await readBlueprint({ config: next.configPath }));
  await expect(withCrdsSettled(new Cluster(kube.api), part, false)).rejects.toThrow(refusal);
  expect((await kube.get(Website, "paid"))!.spec.tier).toBe("paid");
  await installCrds(next, cluster.kubeconfig, undefined, { dropFields: true });
  await buildImageContext(next, join(cluster.directory, "image"));
  const url = `https://127.0.0.1:${await choosePort(cluster.directory, "built")}`;
  const replica = spawnReplica(
    { ...cluster, kubeconfig: webhookKubeconfig, command: join(cluster.directory, "image/app/main.mjs") },
    next.configPath,
    ["--roles=webhook", `--webhook-url=${url}`, "--namespace=watchbill-shop"],
  );
  onTestFinished(async () => void (await replica.kill()));
  await replica.ready();
  const NewWebsite = defineKind({ apiVersion: "shop.example.com/v2", kind: "Website" });
  await expect.poll(() => kube.get(NewWebsite, "old")).toMatchObject({ spec: { run: "httpd", zone: "a" } });

  // As `remove` does, so that the kind can do without the webhook.
  await rewriteObjects(kube.api, (await kube.get(CustomResourceDefinition, NAME)) as unknown as LiveCrd);
  await replica.kill();
  expect(await kube.get(NewWebsite, "paid")).toMatchObject({ spec: { run: "a" } });
});

test("zod and the API server accept the same values, and fill in the same defaults", async () => {
  const seed = Number(process.env.SEED ?? 20);
  const cases = [...LEAVES, ...fc.sample(nested, { seed, numRuns: 40 })];
  const spec = z.object(Object.fromEntries(cases.map(({ schema }, at) => [`f${at}`, schema.optional()])));
  const Sample = defineCrd({ apiVersion: "shop.example.com/v1", kind: "Sample", spec });
  const { object, problems } = manifestOf(crdSourceOf(Sample)!, "shop");
  expect(problems).toEqual([]);
  await new Cluster(kube.api).apply({ ...object });
  await untilServed(kube.api, object.metadata.name);
  const send = (fields: object) =>
    kube.api.json<{ spec: Record<string, unknown> }>({
      method: "POST",
      path: "/apis/shop.example.com/v1/namespaces/default/samples",
      query: { dryRun: "All" },
      body: JSON.stringify({ apiVersion: Sample.apiVersion, kind: "Sample", metadata: { name: "a" }, spec: fields }),
    });
  await expect.poll(() => outcomeOf(send({}))).toBe("accepted");

  const counts = { accepted: 0, refused: 0 };
  const disagreements: string[] = [];
  async function compare(at: number, text: string): Promise<void> {
    const { schema, label } = cases[at]!;
    const ours = schema.safeParse(JSON.parse(text));
    const theirs = await send({ [`f${at}`]: JSON.parse(text) }).catch((error: Error & { code: number }) => error);
    if (theirs instanceof Error && theirs.code !== 422) throw theirs;
    counts[theirs instanceof Error ? "refused" : "accepted"]++;
    const stored = theirs instanceof Error ? undefined : theirs.spec[`f${at}`];
    if (ours.success && !(theirs instanceof Error)) return expect(stored, `${label} ${text}`).toEqual(ours.data);
    if (!ours.success && theirs instanceof Error) return;
    // The API server takes a null that is not allowed for a missing value. What it stores must still fit.
    if (!ours.success && text.includes("null") && schema.optional().safeParse(stored).success) return;
    disagreements.push(`${label} ${text}: ${theirs instanceof Error ? theirs.message : ours.error?.message}`);
  }
  for (const [at, each] of cases.entries()) {
    const values = fc.sample(noisy(each), { seed: seed + at, numRuns: at < LEAVES.length ? 40 : 8 });
    await Promise.all([...new Set(values.map((value) => JSON.stringify(value)))].map((text) => compare(at, text)));
  }
  expect(disagreements).toEqual([]);
  expect(Math.min(counts.accepted, counts.refused)).toBeGreaterThan(150);
});
