import { anyKind } from "../functions/world.ts";

export const [Site, Census, Caller, Vault, Timer] = ["Site", "Census", "Caller", "Vault", "Timer"].map((name) =>
  anyKind(name),
);

const source = (kind: string, imports: string, body: string) => `
  import { byNamespace, ConfigMap, defineKind, isApiError, reconciler, Secret, Service } from "watchbill";
  ${imports}
  const kind = (kind) => defineKind({ apiVersion: "test.example.com/v1", kind });
  const Site = kind("Site");
  const sites = byNamespace(Site);
  export default reconciler({ for: kind("${kind}"), ${body} });`;

export const site = (step = "") =>
  source(
    "Site",
    "",
    `owns: [{ kind: ConfigMap, prune: true }],
    async reconcile({ metadata: { name, generation }, spec }, ctx) {
      let pages = spec.pages, data = { title: spec.title };
      console.log("noise");
      ${step}
      let problem = null;
      for (const page of pages) {
        await ctx.apply(ConfigMap, { metadata: { name: name + "-" + page }, data }).catch((error) => {
          if (!isApiError(error, 422)) throw error;
          problem = error.message;
        });
      }
      await ctx.event("Normal", "Published", "published");
      await ctx.setStatus({ seen: generation, problem, conditions: [{ type: "Ready", status: "True", reason: "Done" }] });
    },
    async finalize() {}`,
  );

export const census = (step = "") =>
  source(
    "Census",
    "",
    `reads: [Site, ConfigMap], indexes: [sites],
    async reconcile({ metadata: { namespace, generation } }, ctx) {
      const titles = (found) => found.map(({ spec }) => spec.title).sort();
      const status = {
        seen: generation,
        listed: titles(await ctx.list(Site, { namespace })),
        indexed: titles(await ctx.lookup(sites, namespace)),
        live: (await ctx.get(Site, "shop", { live: true }))?.spec.title,
      };
      ${step}
      await ctx.setStatus(status);
    }`,
  );

export const caller = (imports = "", step = "") =>
  source(
    "Caller",
    imports,
    `async reconcile({ metadata: { generation }, spec }, ctx) {
      ${step}
      await ctx.setStatus({ seen: generation, answer: await (await fetch(spec.url)).text() });
    }`,
  );

export const vault = source(
  "Vault",
  "",
  `reads: [Secret, { kind: Service, live: true }],
  async reconcile({ metadata: { name, generation }, spec }, ctx) {
    const found = await ctx.get(spec.secret ? Secret : Service, name, { live: true });
    await ctx.setStatus({ seen: generation, size: found.data?.password.length ?? 0 });
  }`,
);

export const timer = (hours = 1, step = "") =>
  source(
    "Timer",
    "",
    `async reconcile({ metadata: { generation, creationTimestamp } }, ctx) {
      ${step}
      await ctx.setStatus({ seen: generation, at: new Date().toISOString(), epoch: Date.now() });
      return { requeueAfter: Date.parse(creationTimestamp) + ${hours} * 3600_000 - Date.now() };
    }`,
  );

/** The files of the project as it ran, but for these functions. */
export function filesWith(changed: Record<string, string> = {}) {
  const functions = Object.entries({
    site: site(),
    census: census(),
    caller: caller(),
    vault,
    timer: timer(),
    ...changed,
  });
  const entries = functions.map(([name]) => `  ${name}: { handler: ${name}.ts }\n`).join("");
  return {
    "serverless.yml": `service: shop\nfunctions:\n${entries}`,
    ...Object.fromEntries(functions.map(([name, text]) => [`${name}.ts`, text])),
  };
}
