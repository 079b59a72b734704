import { byAge, fieldsOutside, formatKey, wholeFields, type KubeObject } from "watchbill";
import { namespaceOf } from "../../children.ts";
import { filterOf, outputOf, Unsupported, type Origin } from "./directives.ts";
import { isClusterWide, type Flow, type FlowSpec, type Output, type Routing } from "./kinds.ts";
import { labelOf, matchesOf, routeOf, usualLabel } from "./routes.ts";
import { SecretFields, type SecretLookup } from "./secrets.ts";
import { Problem, render, type Directive } from "./syntax.ts";

/** A Secret holds 1 MiB. Without a limit for each flow, one could leave no room for the others. */
const MOST_FLOW_BYTES = 128 * 1024;
const MOST_BYTES = 900 * 1024;

const selection = wholeFields("labels", "namespaces", "hosts", "container_names");
const FLOW_SCOPE = {
  ...wholeFields("loggingRef", "selectors", "filters", "globalOutputRefs", "localOutputRefs", "outputRefs"),
  match: { select: selection, exclude: selection },
};

export interface CompilerInput {
  name: string;
  controlNamespace: string;
  workers: number;
  source: Directive;
  globalFilters?: unknown[];
  defaultFlow?: FlowSpec;
  errorOutputRef?: string;
  /** Of both kinds, like the outputs. */
  flows: Flow[];
  outputs: Output[];
}

export interface Compiled {
  /** Undefined if a global filter is broken: to go on without it could leak data. */
  config: string | undefined;
  /** In base64, by file name. */
  files: Record<string, string>;
  active: Set<Routing>;
  problems: Map<Routing, Problem[]>;
  /** Those of the Logging itself. */
  own: Problem[];
}

/** The content of one `<label>`, and what it needs. */
interface Body {
  sections: Directive[];
  outputs: Output[];
  files: Map<string, string>;
}

/** A Body as it takes room in the configuration. */
interface Branch extends Omit<Body, "sections"> {
  text: string;
}

/** A flow that has no problem of its own, and needs only room. */
interface Applicant {
  flow: Flow;
  branch: Branch;
  route: Directive;
  label: string;
  /** The bytes of this flow, and of the older ones of its namespace. */
  share: number;
}

/** Compiles flows and outputs into a Fluentd configuration. A flow with any problem is left out whole. */
export function compile(input: CompilerInput, lookup: SecretLookup): Compiled {
  return new Compiler(input, new SecretFields(lookup)).run();
}

class Compiler {
  readonly #result: Compiled = { config: undefined, files: {}, active: new Set(), problems: new Map(), own: [] };
  readonly #outputs = new Map<string, Output>();
  readonly #labels = new Map<string, string>();
  readonly #bufferPaths = new Set<unknown>();
  readonly #shares = new Map<string, number>();
  #bytes = 0;

  constructor(
    private readonly input: CompilerInput,
    private readonly secrets: SecretFields,
  ) {}

  run(): Compiled {
    const { name, controlNamespace, source, globalFilters = [], defaultFlow, errorOutputRef } = this.input;
    const { own, problems } = this.#result;
    // Of ClusterOutputs with one name, that of the control namespace wins.
    const isCentral = (output: Output): number => Number(namespaceOf(output) === controlNamespace);
    for (const output of inOrder(this.input.outputs).sort((a, b) => isCentral(b) - isCentral(a))) {
      const found: Problem[] = [];
      const reference = referenceTo(output.metadata.name, isClusterWide(output) ? undefined : namespaceOf(output));
      if (this.#outputs.has(reference)) found.push(new Problem("a ClusterOutput in another namespace has this name"));
      else this.#outputs.set(reference, output);
      noting(found, () => render([this.#output(output, "check", new Map())]));
      problems.set(output, found);
    }

    const files = new Map<string, string>();
    const before = own.length;
    const sections = this.#filters(
      "globalFilter",
      globalFilters,
      own,
      this.#origin("spec.globalFilters", controlNamespace, files),
    );
    const filters =
      own.length > before ? undefined : noting(own, () => this.#admit({ text: render(sections), outputs: [], files }));
    const errors =
      errorOutputRef && this.#label("@ERROR", "main-fluentd-error", { globalOutputRefs: [errorOutputRef] });
    const fallbackId = `logging:${controlNamespace}:${name}`;
    const fallback = defaultFlow && this.#label(labelOf(fallbackId), fallbackId, defaultFlow);
    const admitted = this.#admitFlows();
    if (filters === undefined) return this.#result;

    const parameters = { "@type": "label_router", "@id": "main", default_route: fallback };
    const router = { name: "match", argument: "**", parameters, sections: admitted.map(({ route }) => route) };
    const discarding = { name: "label", argument: "@ERROR", sections: [discard("main-fluentd-error")] };
    const labels = [...(fallback ? [fallback] : []), ...admitted.map(({ label }) => label)];
    const texts = labels.map((label) => this.#labels.get(label));
    const last = errors ? this.#labels.get(errors) : render([discarding]);
    return { ...this.#result, config: [render([source]), filters, render([router]), ...texts, last].join("") };
  }

  /**
   * ClusterFlows go first. A label or a buffer that two flows want goes to the older. Room goes to the namespace that
   * has asked for least, so a tenant that fills the configuration loses only its own flows.
   */
  #admitFlows(): Applicant[] {
    const { flows } = this.input;
    const { active, problems } = this.#result;
    const byReach = (a: Flow, b: Flow): number => Number(isClusterWide(b)) - Number(isClusterWide(a));
    const applicants = flows
      .toSorted((a, b) => byReach(a, b) || byAge(a, b))
      .flatMap((flow) => this.#flow(flow) ?? [])
      .sort((a, b) => byReach(a.flow, b.flow) || a.share - b.share);
    const admitted = new Map<Flow, Applicant>();
    for (const applicant of applicants) {
      const { flow, branch } = applicant;
      if (!noting(problems.get(flow) ?? [], () => this.#admit(branch))) continue;
      admitted.set(flow, applicant);
      active.add(flow);
    }
    return inOrder(flows).flatMap((flow) => admitted.get(flow) ?? []);
  }

  #flow(flow: Flow): Applicant | undefined {
    const found: Problem[] = fieldsOutside(flow.spec, FLOW_SCOPE).map((path) => new Unsupported(path));
    this.#result.problems.set(flow, found);
    const [id, namespace] = [idOf(flow), namespaceOf(flow)];
    if (isClusterWide(flow) && flow.spec.localOutputRefs?.length) found.push(new Unsupported("spec.localOutputRefs"));
    const matches = noting(found, () => matchesOf(flow));
    const body = this.#body(id, namespace, flow.spec, found, "spec");
    if (!matches || !body || found.length > 0) return undefined;
    const usual = usualLabel(flow, matches);
    const label = this.#labels.has(usual) ? labelOf(id) : usual;
    return noting(found, () => {
      const route = routeOf(id, label, matches);
      const branch = this.#claim(label, body, render([route], "  "));
      const share = (this.#shares.get(namespace) ?? 0) + bytesOf(branch.text, [...branch.files]);
      this.#shares.set(namespace, share);
      return { flow, branch, route, label, share };
    });
  }

  /** A label that the Logging itself asks for. Gives its name, unless it has problems. */
  #label(label: string, id: string, spec: FlowSpec): string | undefined {
    const { own } = this.#result;
    const body = this.#body(id, this.input.controlNamespace, spec, own, "spec.defaultFlow");
    return body && noting(own, () => this.#admit(this.#claim(label, body))) && label;
  }

  #filters(id: string, filters: unknown[], found: Problem[], origin: Origin): Directive[] {
    return filters.flatMap(
      (filter, at) =>
        noting(found, () => filterOf(filter, `${id}:${at}`, { ...origin, path: `${origin.path}[${at}]` })) ?? [],
    );
  }

  #body(id: string, namespace: string, spec: FlowSpec, found: Problem[], path: string): Body | undefined {
    const before = found.length;
    const files = new Map<string, string>();
    const filters = this.#filters(id, spec.filters ?? [], found, this.#origin(`${path}.filters`, namespace, files));
    const references = { global: new Set(spec.globalOutputRefs), local: new Set(spec.localOutputRefs) };
    // Fluentd refuses a whole configuration for one label without a match.
    if (references.global.size + references.local.size === 0) {
      const lack = spec.outputRefs?.length ? "outputRefs is deprecated" : `${path} names no output`;
      found.push(new Problem(`${lack}: use globalOutputRefs and localOutputRefs`));
    }
    const outputs = Object.entries(references).flatMap(([reach, names]) =>
      [...names].flatMap((name) => {
        const output = this.#outputs.get(referenceTo(name, reach === "local" ? namespace : undefined));
        if (output && this.#result.problems.get(output)?.length === 0) return [output];
        found.push(
          new Problem(output ? `${output.kind} ${name} has problems` : `dangling ${reach} output reference: ${name}`),
        );
        return [];
      }),
    );
    if (found.length > before) return undefined;
    const matches = outputs.map((output) => this.#output(output, `${id}:${idOf(output)}`, files));
    const stores = matches.map((match) => ({ ...match, name: "store", argument: undefined }));
    const copy = { name: "match", argument: "**", parameters: { "@type": "copy" }, sections: stores };
    return { sections: [...filters, ...(matches.length > 1 ? [copy] : matches)], outputs, files };
  }

  /** Reserves a label and its buffers' paths. Fluentd refuses a whole configuration in which either comes twice. */
  #claim(label: string, { sections, ...needs }: Body, route = ""): Branch {
    const text = render([{ name: "label", argument: label, sections }]);
    if (bytesOf(route + text, [...needs.files]) > MOST_FLOW_BYTES)
      throw new Problem(`a flow, with its outputs and files, may take ${MOST_FLOW_BYTES} bytes`);
    const paths = bufferPathsIn(sections);
    if (paths.some((path, at) => this.#bufferPaths.has(path) || paths.indexOf(path) < at))
      throw new Problem("an output's buffer.path is already in use: leave it out, and each flow gets its own");
    for (const path of paths) this.#bufferPaths.add(path);
    this.#labels.set(label, text);
    return { ...needs, text: route + text };
  }

  #output(output: Output, id: string, files: Map<string, string>): Directive {
    const targets = { ...output.spec, loggingRef: undefined };
    return outputOf(targets, id, this.#origin("spec", namespaceOf(output), files), this.input.workers);
  }

  #origin(path: string, namespace: string, files: Map<string, string>): Origin {
    return { path, secret: (field, at) => this.secrets.resolve(field, at, namespace, files) };
  }

  /** Takes a branch into the configuration, if there is room. */
  #admit({ text, outputs, files }: Branch): string {
    const added = [...files].filter(([name]) => !Object.hasOwn(this.#result.files, name));
    const bytes = bytesOf(text, added);
    if (this.#bytes + bytes > MOST_BYTES) throw new Problem(`the configuration is full, at ${MOST_BYTES} bytes`);
    this.#bytes += bytes;
    Object.assign(this.#result.files, Object.fromEntries(added));
    for (const output of outputs) this.#result.active.add(output);
    return text;
  }
}

export function discard(id: string, argument = "**", type = "null"): Directive {
  return { name: "match", argument, parameters: { "@type": type, "@id": id } };
}

function bytesOf(text: string, files: [name: string, base64: string][]): number {
  return files.reduce((sum, [, file]) => sum + Buffer.byteLength(file, "base64"), Buffer.byteLength(text));
}

function bufferPathsIn(directives: Directive[]): unknown[] {
  return directives.flatMap(({ name, parameters, sections = [] }) =>
    name === "buffer" ? (parameters?.path ?? []) : bufferPathsIn(sections),
  );
}

function noting<Value>(problems: Problem[], step: () => Value): Value | undefined {
  try {
    return step();
  } catch (error) {
    if (!(error instanceof Problem)) throw error;
    problems.push(error);
  }
}

function idOf(object: KubeObject): string {
  return `${object.kind.toLowerCase()}:${namespaceOf(object)}:${object.metadata.name}`;
}

function referenceTo(name: string, namespace: string | undefined): string {
  return `${namespace ?? ""}/${name}`;
}

/** Namespaced kinds first, each by namespace and name. */
function inOrder<T extends KubeObject>(objects: T[]): T[] {
  const rank = (object: T): string =>
    `${Number(isClusterWide(object))} ${formatKey(object.metadata).replace("/", " ")}`;
  return objects.toSorted((a, b) => (rank(a) < rank(b) ? -1 : 1));
}
