import fc from "fast-check";
import { expect, test } from "vitest";
import { toFluentBit } from "../../../functions/observability/logging/fluent-bit-syntax.ts";
import { compile, type CompilerInput } from "../../../functions/observability/logging/fluentd/compiler.ts";
import { render } from "../../../functions/observability/logging/fluentd/syntax.ts";
import { takes } from "../../../functions/observability/logging/logging/kind.ts";
import { parseFluentd, type Parsed } from "./fluentd-parser.ts";

const object = (kind: string, key: string, spec: object): any => {
  const [namespace, name] = key.split("/");
  return { kind, metadata: { namespace, name }, spec };
};

const VOID = object("ClusterOutput", "control/void", { nullout: {} });
const TO_VOID = { globalOutputRefs: ["void"] };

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
  [{ filters: [{ concat: { n_lines: 2, separator: "x".repeat(200_000) } }] }, "may take"],
  [{ filters: [{ parser: {} }] }, "spec.filters[0].parser needs parse"],
  [{ filters: [{ grep: { regexp: [{ key: "log" }] } }] }, "needs pattern"],
  [{ filters: [{ concat: {} }] }, "needs n_lines or multiline_start_regexp"],
  [{ filters: [{ enhanceK8s: { bearer_token_file: "/fluentd/secret/b-token-key" } }] }, "use mountFrom"],
  [{ localOutputRefs: [] }, "names no output"],
  [{ localOutputRefs: [], outputRefs: ["old"] }, "deprecated"],
  [{ globalOutputRefs: ["mine"] }, "dangling global output reference: mine"],
  [{ localOutputRefs: ["theirs"] }, "dangling local output reference: theirs"],
  [{ includeLabelInRouter: true }, "is not supported"],
] as const)("a flow is left out whole: %#", ([spec, problem]) => {
  const bad = object("Flow", "a/bad", { localOutputRefs: ["mine"], ...spec });
  const good = object("Flow", "a/good", { localOutputRefs: ["mine"] });
  const outputs = ["a/mine", "b/theirs"].map((key) => object("Output", key, { nullout: {} }));
  const { problemsOf, active, labels } = compiled([bad, good, ...outputs]);
  expect(problemsOf(bad)).toEqual([expect.stringContaining(problem)]);
  expect([[...active], labels.length]).toEqual([[outputs[0], good], 2]);
});

test.for([
  [{}, "no output target configured"],
  [{ file: {}, nullout: {} }, "multiple output targets configured: file, nullout"],
  [{ s3: { oneeye_format: true } }, "spec.s3.oneeye_format is not supported"],
  [{ file: { path: "/x", buffer: { tags: "tag>\n<x" } } }, "<buffer> takes only names"],
  [{ http: {} }, "spec.http needs endpoint"],
  [{ forward: { servers: [] } }, "spec.forward needs servers"],
  [{ loki: { key: { value: "/fluentd/etc/../secret/b-tls-key" } } }, "use mountFrom"],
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
  const twins = [VOID, object("Flow", "bb/a", TO_VOID), object("Flow", "b/abb", TO_VOID)];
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
  const idle = compiled([], { defaultFlow: {} });
  expect([idle.own[0]!.message, idle.labels.length]).toEqual([expect.stringContaining("names no output"), 1]);
});

test("of two flows that would share a buffer's path, the older keeps it", () => {
  const output = object("Output", "a/out", { file: { path: "/x", buffer: { path: "/buffers/mine" } } });
  const [young, old] = ["a/first", "a/second"].map((key) => object("Flow", key, { localOutputRefs: ["out"] }));
  [old.metadata.creationTimestamp, young.metadata.creationTimestamp] = ["2026-01-01T00:00:00Z", "2026-01-02T00:00:00Z"];
  const { problemsOf } = compiled([output, young, old]);
  expect([problemsOf(old), problemsOf(young)]).toEqual([[], [expect.stringContaining("already in use")]]);
});

test("a namespace that fills the configuration loses only its own flows", () => {
  const ofSize = (kind: string, key: string, bytes: number) =>
    object(kind, key, { ...TO_VOID, filters: [{ dedot: { de_dot_separator: "x".repeat(bytes) } }] });
  const greedy = Array.from({ length: 10 }, (_, at) => ofSize("Flow", `aaa/f${at}`, 100_000));
  const others = [ofSize("Flow", "zzz/f", 110_000), ofSize("ClusterFlow", "control/f", 120_000)];
  const { problemsOf, config } = compiled([VOID, ...others, ...greedy]);
  expect(others.flatMap(problemsOf)).toEqual([]);
  expect(greedy.flatMap(problemsOf)).toEqual(Array(4).fill(expect.stringContaining("is full")));
  expect(config!.match(/(?<="id":")[^"]+/g)!.slice(-3)).toEqual(["flow:aaa:f5", "flow:zzz:f", "clusterflow:control:f"]);
});

test.for([
  [{}, "Flow", "a", true],
  [{ loggingRef: "other" }, "Flow", "a", false],
  [{ watchNamespaces: ["a"] }, "Output", "a", true],
  [{ watchNamespaces: ["b"] }, "Output", "a", false],
  [{ watchNamespaces: ["b"] }, "ClusterFlow", "control", true],
  [{}, "ClusterFlow", "a", false],
  [{ allowClusterResourcesFromAllNamespaces: true }, "ClusterOutput", "a", true],
] as const)("a Logging with %j takes a %s in %s: %s", ([spec, kind, namespace, isTaken]) => {
  const logging = object("Logging", "/l", { controlNamespace: "control", fluentd: {}, ...spec });
  expect(takes(logging, object(kind, `${namespace}/x`, {}))).toBe(isTaken);
});
