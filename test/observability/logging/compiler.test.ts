import fc from "fast-check";
import { expect, test } from "vitest";
import { toFluentBit } from "../../../functions/observability/logging/fluent-bit-syntax.ts";
import { compile, type CompilerInput } from "../../../functions/observability/logging/fluentd/compiler.ts";
import { render } from "../../../functions/observability/logging/fluentd/syntax.ts";
import { parseFluentd, type Parsed } from "./fluentd-parser.ts";

const object = (kind: string, key: string, spec: object): any => {
  const [namespace, name] = key.split("/");
  return { kind, metadata: { namespace, name }, spec };
};

function compiled(objects: any[], more: Partial<CompilerInput> = {}) {
  const [flows, outputs] = ["Flow", "Output"].map((suffix) => objects.filter(({ kind }) => kind.endsWith(suffix)));
  const input = {
    name: "l",
    controlNamespace: "control",
    workers: 1,
    source: { name: "source" },
    flows: flows!,
    outputs: outputs!,
    ...more,
  };
  const result = compile(input, ({ namespace, name }, key) => btoa(`${namespace}/${name}/${key}`));
  const labels = parseFluentd(result.config ?? "").filter(({ name }) => name === "label");
  return { ...result, labels, problemsOf: (one: any) => result.problems.get(one)!.map(({ message }) => message) };
}

const fieldsOf = (section: Parsed | undefined) => Object.fromEntries(section!.parameters);
const text = fc.oneof(fc.string({ unit: "binary" }), fc.string({ unit: fc.constantFrom(..."a #{}[]<>/\"'\\\n\r@$") }));

test("any text reads back from a Fluentd configuration, as a key, a value or in a list", () => {
  fc.assert(
    fc.property(text, text, (key, value) => {
      for (const written of [value, [value]]) {
        const parsed = parseFluentd(render([{ name: "record", parameters: { [key]: written } }]));
        expect(parsed).toEqual([{ name: "record", argument: "", parameters: new Map([[key, written]]), sections: [] }]);
      }
    }),
    { seed: 1, numRuns: 1000 },
  );
});

test("Fluent Bit has no quoting, so a line break is refused", () => {
  expect(() => toFluentBit([["INPUT", { Path: "/a\n[OUTPUT]" }]])).toThrow("Path cannot hold a line break");
});

test.for([
  [{ match: [{ select: {} }], selectors: { a: "b" } }, "exclude each other"],
  [{ match: [{ select: {}, exclude: {} }] }, "either select or exclude"],
  [{ match: [{ select: { namespaces: ["other"] } }] }, "only a ClusterFlow"],
  [{ selectors: { a: "b,c:d" } }, "may hold only"],
  [{ filters: [{ geoip: {} }] }, "spec.filters[0].geoip is not supported"],
  [{ filters: [{ constructor: {} }] }, "is not supported"],
  [{ filters: [{ grep: { regexp: "x" } }] }, "must be a map"],
  [{ filters: [{ stdout: {}, dedot: {} }] }, "exactly one filter"],
  [{ filters: [{ record_transformer: { records: [{ "@include": "/etc/passwd" }] } }] }, "@include"],
  [{ filters: [{ concat: { separator: "x".repeat(200_000) } }] }, "may take"],
  [{ outputRefs: ["old"] }, "deprecated"],
  [{ globalOutputRefs: ["mine"] }, "dangling global output reference: mine"],
  [{ localOutputRefs: ["theirs"] }, "dangling local output reference: theirs"],
  [{ includeLabelInRouter: true }, "is not supported"],
] as const)("a flow is left out whole: %#", ([spec, problem]) => {
  const [bad, good] = [object("Flow", "a/bad", spec), object("Flow", "a/good", {})];
  const outputs = ["a/mine", "b/theirs"].map((key) => object("Output", key, { nullout: {} }));
  const { problemsOf, active, labels } = compiled([bad, good, ...outputs]);
  expect(problemsOf(bad)).toEqual([expect.stringContaining(problem)]);
  expect([[...active], labels.length]).toEqual([[good], 2]);
});

test.for([
  [{}, "no output target configured"],
  [{ file: {}, nullout: {} }, "multiple output targets configured: file, nullout"],
  [{ s3: { oneeye_format: true } }, "spec.s3.oneeye_format is not supported"],
  [{ file: { buffer: { tags: "tag>\n<x" } } }, "<buffer> takes only names"],
  [{ loki: { password: { valueFrom: { secretKeyRef: { name: "../x", key: "k" } } } } }, "needs a value"],
] as const)("a broken output takes its flows with it: %#", ([spec, problem]) => {
  const [output, flow] = [object("Output", "a/out", spec), object("Flow", "a/flow", { localOutputRefs: ["out"] })];
  const { problemsOf, active } = compiled([output, flow]);
  expect([problemsOf(output), problemsOf(flow), active.size]).toEqual([
    [expect.stringContaining(problem)],
    ["Output out has problems"],
    0,
  ]);
});

test("namespaces whose names run together share neither a label nor a file", () => {
  const pair = (namespace: string, secret: string) => [
    object("Output", `${namespace}/out`, {
      loki: { cert: { mountFrom: { secretKeyRef: { name: secret, key: "k" } } } },
    }),
    object("Flow", `${namespace}/f`, { localOutputRefs: ["out"] }),
  ];
  const twins = [object("Flow", "bb/a", {}), object("Flow", "b/abb", {})];
  const { labels, files } = compiled([...pair("a", "b-c"), ...pair("a-b", "c"), ...twins]);
  expect(new Set(labels.map(({ argument }) => argument)).size).toBe(5);
  const mounted = labels
    .slice(0, 2)
    .map(({ sections }) => atob(files[String(fieldsOf(sections[0]).cert).split("/").at(-1)!]!));
  expect(mounted).toEqual(["a/b-c/k", "a-b/c/k"]);
});

test("several outputs are stores of a copy, each with its defaults and its own buffer", () => {
  const { labels } = compiled([
    object("ClusterOutput", "control/loki", {
      loki: { configure_kubernetes_labels: true, buffer: { type: "memory" } },
    }),
    object("Output", "a/search", { elasticsearch: { ssl_verify: false } }),
    object("Flow", "a/f", { localOutputRefs: ["search", "search"], globalOutputRefs: ["loki"] }),
  ]);
  const [loki, search, ...others] = labels[0]!.sections[0]!.sections;
  expect(others).toEqual([]);
  expect(fieldsOf(loki)).toMatchObject({
    "@id": "flow:a:f:clusteroutput:control:loki",
    line_format: "json",
    remove_keys: ["kubernetes"],
  });
  expect(loki!.sections.map(fieldsOf)).toMatchObject([{ "@type": "memory" }, { pod: "$.kubernetes.pod_name" }]);
  expect(fieldsOf(loki!.sections[0])).not.toHaveProperty("path");
  expect(fieldsOf(search)).toMatchObject({ ssl_verify: "false", utc_index: "true" });
  expect(fieldsOf(search!.sections[0])).toMatchObject({
    path: "/buffers/flow:a:f:output:a:search.*.buffer",
    timekey: "10m",
  });
});

test("a Logging has a default flow and an error output, and no configuration without its global filters", () => {
  const output = object("ClusterOutput", "control/disk", { file: { path: "/tmp/x" } });
  const { labels, config, active } = compiled([output], {
    errorOutputRef: "disk",
    defaultFlow: { globalOutputRefs: ["disk"] },
  });
  expect(config).toContain(`default_route ${labels[0]!.argument}\n`);
  expect([labels[1]!.argument, fieldsOf(labels[1]!.sections[0])["@type"], [...active]]).toEqual([
    "@ERROR",
    "file",
    [output],
  ]);
  expect(compiled([], { globalFilters: [{ throttle: {} }] }).config).toBeUndefined();
});
