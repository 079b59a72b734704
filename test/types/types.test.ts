import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import ts from "typescript";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { KindTable } from "../../infra/deploy/rights/kind-table.ts";
import { discover } from "../../infra/kube/resources.ts";
import { packageRoot } from "../../infra/project/own-package.ts";
import { readCrds } from "../../infra/types/crds.ts";
import { generateKinds } from "../../infra/types/generate.ts";
import { findInFiles } from "../../infra/types/sources.ts";
import * as watchbill from "../../shared/index.ts";
import { runCommand } from "../cli/command.ts";
import { startTestCluster, type TestCluster } from "../support/cluster.ts";
import { connectKube, type Kube } from "../support/kube.ts";
import { projectFolder } from "../support/project-folder.ts";
import { COMMAND } from "../support/replica.ts";
import { crdOf, objectOf, SHOP } from "./crds.ts";
import { compile } from "./program.ts";

const BUILT_IN = Object.entries(watchbill).filter(([, value]) => watchbill.isKind(value)) as [string, watchbill.Kind][];

const run = (body: string) => `reconciler({ for: Shop, async reconcile(shop, ctx) { ${body}; } })`;
const applying = (spec: string) =>
  run(`await ctx.apply(Deployment, { metadata: { name: "a" }, spec: { selector: {}, ${spec} } })`);
const container = (fields: string) => applying(`template: { spec: { containers: [{ ${fields} }] } }`);
const writing = (spec: string) => run(`await ctx.apply(Shop, { metadata: { name: "a" }, spec: { ${spec} } })`);

/** The code, the word that the error points at, and what its first line says. */
const MISTAKES = [
  [applying("template: {}, replcas: 1"), "replcas", "'replcas' does not exist in type 'Json<V1DeploymentSpec>'"],
  [
    run('await ctx.apply(Pod, { metadata: { name: "a" }, sepc: {} })'),
    "sepc",
    "'sepc' does not exist in type 'Desired<Pod>'",
  ],
  [
    container('name: "a", ports: [{ containerPort: "80" }]'),
    "containerPort",
    "'string' is not assignable to type 'number'",
  ],
  [
    container('image: "a"'),
    '{ image: "a" }',
    "'name'' is missing in type '{ image: string; }' but required in type 'Json<V1Container>'",
  ],
  [run("await ctx.setStatus({ raedy: true })"), "raedy", "'raedy' does not exist in type 'Patch<ShopStatus>'"],
  [
    run('await ctx.patch(Shop, shop, { spec: { nmae: "a" } })'),
    "nmae",
    "'nmae' does not exist in type 'Patch<ShopSpec>'",
  ],
  [
    run("await ctx.patch(Deployment, null!, { replicas: 1 })"),
    "replicas",
    "'replicas' does not exist in type 'Patch<Deployment>'",
  ],
  [run("shop.sepc"), "sepc", "'sepc' does not exist on type 'Shop'"],
  ["workload(null!, { replcas: 1 })", "replcas", "'replcas' does not exist in type 'WorkloadFields'"],
  [
    "reconciler({ for: Shop, own: [Pod], reconcile() {} })",
    "own",
    "'own' does not exist in type 'ReconcilerDeclaration<Shop,",
  ],
  [
    "reconciler({ for: Shop, reconcle() {} })",
    "reconcle",
    "'reconcle' does not exist in type 'ReconcilerDeclaration<Shop,",
  ],
  ['reconciler({ for: Shop, owns: ["Pod"], reconcile() {} })', '"Pod"', "'string' is not assignable to type 'Kind<"],
  ["reconciler({ owns: [Pod], reconcile() {} })", "owns", "'Kind<Pod>[]' is not assignable"],
  ["watch(Pod, { mapp: () => [] })", "mapp", "'mapp' does not exist in type 'WatchOptions<"],
  [
    "validator({ for: Shop, operation: [], validate() {} })",
    "operation",
    "'operation' does not exist in type 'AdmissionDeclaration<Shop,",
  ],
  [
    writing("replicas: 1"),
    "spec",
    "'name' is missing in type '{ replicas: number; }' but required in type 'ShopSpecInput'",
  ],
  [writing('name: "a", sizes: ["huge"]'), '"huge"', `'"huge"' is not assignable to type '"small" |`],
] as const;

const RIGHT = `
  type Same<A, B> = (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false;
  const same = <A, B>(_: Same<A, B>) => {};
  type Spec = Shop["spec"];
  same<Spec["name" | "odd.name/x"], string | undefined>(true);
  same<Spec["replicas"], number>(true);
  same<Spec["note"], string | null | undefined>(true);
  same<Spec["sizes"], ("small" | 'a "large" one')[] | undefined>(true);
  same<Spec["port"], number | string | undefined>(true);
  same<NonNullable<Spec["tills"]>[string]["open"], boolean>(true);
  same<Spec["values"][string], unknown>(true);
  same<Spec["anything"], unknown>(true);
  same<keyof NonNullable<Spec["template"]>, "apiVersion" | "kind" | "metadata" | "data">(true);
  same<keyof NonNullable<Spec["aB"]>, "d">(true);
  ${writing('name: "a", tills: { front: {} }')};
  ${run('await ctx.setStatus({ conditions: [{ type: "Ready" }], ready: null })')};
  reconciler({ for: Shop, watches: [watch(Pod, { references: (shop) => [{ name: shop.spec.name }] })], reconcile() {} });
  reconciler({ watches: [watch(Pod, { map: (pod) => [pod.metadata] })], reconcile: (key) => void key.name });
`;

const IMPORTS = `
  import { Deployment, Pod, reconciler, validator, watch, workload } from "watchbill";
  import { Shop } from "./kinds.js";
  void [Deployment, Pod, reconciler, validator, watch, workload, Shop];`;

let cluster: TestCluster;
let kube: Kube;
let program: ReturnType<typeof compile>;

const generate = (...crds: object[]) =>
  generateKinds(readCrds(crds.map((value) => ({ value, mistakeAt: expect.unreachable }))));

beforeAll(async () => {
  cluster = await startTestCluster();
  kube = await connectKube(cluster.kubeconfig);
  const { exports } = JSON.parse(readFileSync(join(packageRoot, "package.json"), "utf8"));
  const entries = Object.keys(exports).filter((entry) => exports[entry].types);
  const clashing = ["Kind", "Partial", "Record", "Object", "ShopSpecA", "class"];
  program = compile({
    "kinds.ts": generate(SHOP, ...clashing.map((kind) => crdOf(kind, objectOf({ "": objectOf({ 1: {} }) })))),
    "packs.ts": generateKinds(readCrds(await findInFiles([join(packageRoot, "functions")], true))),
    "entries.ts": entries.map((entry, n) => `export * as entry${n} from "watchbill${entry.slice(1)}";`).join("\n"),
    "built-in.ts": BUILT_IN.map(([name]) => `export type ${name} = import("watchbill").${name};`).join("\n"),
    "right.ts": IMPORTS + RIGHT,
    ...Object.fromEntries(MISTAKES.map(([code], n) => [`mistake${n}.ts`, IMPORTS + code])),
  });
});
afterAll(async () => {
  await kube?.close();
  await cluster?.stop();
});

describe("the compiler", () => {
  test("takes the package's declarations with only its dependencies present", () => {
    expect(program.errorsOf("entries.ts")).toEqual([]);
    expect(program.declarations.map(({ file }) => file)).toContain("dist/shared/kinds/built-in.d.ts");
    expect(program.declarations.flatMap(({ file, errors }) => errors().map((error) => ({ file, ...error })))).toEqual(
      [],
    );
  });

  test.each(["kinds.ts", "packs.ts", "right.ts"])("takes generated kinds and right uses of them: %s", (name) => {
    expect(program.errorsOf(name)).toEqual([]);
  });

  test.each(MISTAKES.map(([, at, message], n) => ({ at, message, n })))(
    "says in one short line: $message",
    ({ at, message, n }) => {
      const errors = program.errorsOf(`mistake${n}.ts`);
      expect(errors).toEqual([{ at, message: expect.stringContaining(message) }]);
      expect(errors[0]!.message.length).toBeLessThan(200);
    },
  );
});

describe("the built-in kinds", () => {
  const pathOf = (apiVersion: string) => `${apiVersion === "v1" ? "/api" : "/apis"}/${apiVersion}`;

  test("are those that the API server serves", async () => {
    const { groups } = await kube.api.json<any>({ path: "/apis" });
    const served: string[] = [];
    for (const { groupVersion: apiVersion } of [{ groupVersion: "v1" }, ...groups.flatMap((group) => group.versions)]) {
      if (apiVersion === "example.com/v1") continue;
      const { resources } = await kube.api.json<any>({ path: pathOf(apiVersion) });
      for (const { name, kind } of resources)
        if (!name.includes("/")) served.push(watchbill.formatKind({ apiVersion, kind }));
    }
    expect(BUILT_IN.map(([, kind]) => watchbill.formatKind(kind)).sort()).toEqual(served.sort());
  });

  test("have its plurals, scopes and status subresources", async () => {
    for (const [, kind] of BUILT_IN) {
      const { plural, namespaced, hasStatus } = await discover(kube.api, kind);
      expect(new KindTable().of(kind)).toMatchObject({ kind: kind.kind, plural, namespaced, hasStatus });
    }
  });

  test("have the fields and types of its OpenAPI schemas, at every depth", async () => {
    const { checker } = program;
    const types = program.exportedTypes("built-in.ts");
    const schemas: Record<string, any> = {};
    for (const apiVersion of new Set(BUILT_IN.map(([, kind]) => kind.apiVersion))) {
      Object.assign(
        schemas,
        (await kube.api.json<any>({ path: `/openapi/v3${pathOf(apiVersion)}` })).components.schemas,
      );
    }
    const compared = new Map<object, Set<ts.Type>>();
    const differences: string[] = [];

    function compare(given: ts.Type, reference: any, path: string) {
      const name = (reference.allOf?.[0] ?? reference).$ref?.split("/").pop();
      const schema = schemas[name] ?? reference;
      if (given.flags & ts.TypeFlags.Any) return void differences.push(`${path} is any`);
      // Any JSON, such as a default in a CRD's schema.
      if (given.flags & ts.TypeFlags.Unknown && !schema.properties && [undefined, "object"].includes(schema.type))
        return;
      const type = given.getNonNullableType();
      if (compared.get(schema)?.has(type)) return;
      compared.set(schema, (compared.get(schema) ?? new Set()).add(type));

      if (schema.items) return compare(type.getNumberIndexType()!, schema.items, `${path}[]`);
      if (schema.additionalProperties)
        return compare(type.getStringIndexType()!, schema.additionalProperties, `${path}.*`);
      if (schema.properties) {
        const fields = new Map(type.getProperties().map((field) => [field.name, checker.getTypeOfSymbol(field)]));
        for (const field of new Set([...fields.keys(), ...Object.keys(schema.properties)])) {
          if (fields.has(field) && schema.properties[field])
            compare(fields.get(field)!, schema.properties[field], `${path}.${field}`);
          else if (field !== "selfLink") differences.push(`${path}.${field} is on one side only`);
        }
        return;
      }
      // A quantity may be sent as a number, but always comes back as text.
      const wanted = name?.endsWith(".Quantity")
        ? "string"
        : schema.oneOf
          ? "string | number"
          : schema.type.replace("integer", "number");
      const found = checker.typeToString(type).replace("IntOrString", "string | number");
      if (found !== wanted) differences.push(`${path} is ${found}, not ${wanted}`);
    }

    for (const [name, { apiVersion, kind }] of BUILT_IN) {
      const isIt = (each: any) =>
        each.kind === kind && [each.group, each.version].filter(Boolean).join("/") === apiVersion;
      compare(
        types.get(name)!,
        Object.values(schemas).find((each) => each["x-kubernetes-group-version-kind"]?.some(isIt)),
        name,
      );
    }
    expect(differences).toEqual([]);
    expect(compared.size).toBeGreaterThan(1000);
  });
});

describe("watchbill types", () => {
  test("gives the same for a project, a cluster and what kubectl prints", async () => {
    const folder = projectFolder({ "serverless.yml": "service: shop", "crds/shop.yaml": JSON.stringify(SHOP) });
    const expected = generate(SHOP);
    expect(await runCommand(folder, ["types", "--out", "src/kinds.ts"])).toMatchObject({ code: 0, stdout: "" });
    expect(readFileSync(join(folder, "src/kinds.ts"), "utf8")).toBe(expected);

    for (const crd of [SHOP, crdOf("Till", { type: "object" })])
      await kube.create(watchbill.CustomResourceDefinition, crd.metadata.name, crd);
    const fromCluster = await runCommand(folder, ["types", "shops"], { KUBECONFIG: cluster.kubeconfig });
    expect(fromCluster).toEqual({ code: 0, stdout: expected, stderr: "" });

    const input = await cluster.kubectl(["get", "crds", "-o", "yaml"]);
    expect(execFileSync(process.execPath, [COMMAND, "types", "Shop", "-f", "-"], { input, encoding: "utf8" })).toBe(
      expected,
    );
  });

  test("writes over its own file, and no other", async () => {
    const files = { "shop.json": JSON.stringify(SHOP), "own.ts": generate(crdOf("Till", {})), "mine.ts": "// Mine" };
    const folder = projectFolder(files);
    const write = async (out: string) => ({
      ...(await runCommand(folder, ["types", "-f", "shop.json", "--out", out])),
      text: readFileSync(join(folder, out), "utf8"),
    });
    expect(await write("own.ts")).toMatchObject({ code: 0, text: generate(SHOP) });
    expect(await write("mine.ts")).toMatchObject({
      code: 1,
      text: "// Mine",
      stderr: expect.stringContaining("another --out"),
    });
  });
});
