import { fieldsOutside, formatKey, wholeFields, type KubeObject } from "watchbill";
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

/** One `<label>`, and what it needs. */
interface Branch {
  sections: Directive[];
  outputs: Output[];
  files: Map<string, string>;
}

/** Compiles flows and outputs into a Fluentd configuration. A flow with any problem is left out whole. */
export function compile(input: CompilerInput, lookup: SecretLookup): Compiled {
  return new Compiler(input, new SecretFields(lookup)).run();
}

class Compiler {
  readonly #result: Compiled = { config: undefined, files: {}, active: new Set(), problems: new Map(), own: [] };
  readonly #outputs = new Map<string, Output>();
  readonly #labels = new Map<string, string>();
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

    const global = this.#branch(
      "globalFilter",
      controlNamespace,
      { filters: globalFilters },
      own,
      "spec.globalFilters",
    );
    const filters = global && noting(own, () => this.#admit(global, render(global.sections)));
    const errors =
      errorOutputRef && this.#label("@ERROR", "main-fluentd-error", { globalOutputRefs: [errorOutputRef] });
    const fallbackId = `logging:${controlNamespace}:${name}`;
    const fallback = defaultFlow && this.#label(labelOf(fallbackId), fallbackId, defaultFlow);
    const routes = inOrder(this.input.flows).flatMap((flow) => this.#flow(flow) ?? []);
    if (filters === undefined) return this.#result;

    const parameters = { "@type": "label_router", "@id": "main", default_route: fallback };
    const router = { name: "match", argument: "**", parameters, sections: routes };
    const discarding = { name: "label", argument: "@ERROR", sections: [discard("main-fluentd-error")] };
    const labels = [...this.#labels].filter(([label]) => label !== "@ERROR").map(([, text]) => text);
    const last = errors ? this.#labels.get(errors) : render([discarding]);
    return { ...this.#result, config: [render([source]), filters, render([router]), ...labels, last].join("") };
  }

  #flow(flow: Flow): Directive | undefined {
    const found: Problem[] = fieldsOutside(flow.spec, FLOW_SCOPE).map((path) => new Unsupported(path));
    this.#result.problems.set(flow, found);
    const id = idOf(flow);
    if (isClusterWide(flow) && flow.spec.localOutputRefs?.length) found.push(new Unsupported("spec.localOutputRefs"));
    const matches = noting(found, () => matchesOf(flow));
    const branch = this.#branch(id, namespaceOf(flow), flow.spec, found, "spec.filters");
    if (!matches || !branch || found.length > 0) return undefined;
    const usual = usualLabel(flow, matches);
    const label = this.#labels.has(usual) ? labelOf(id) : usual;
    return noting(found, () => {
      const route = routeOf(id, label, matches);
      const text = render([{ name: "label", argument: label, sections: branch.sections }]);
      this.#admit(branch, render([route], "  ") + text);
      this.#labels.set(label, text);
      this.#result.active.add(flow);
      return route;
    });
  }

  /** A label that the Logging itself asks for. Gives its name, unless it has problems. */
  #label(label: string, id: string, spec: FlowSpec): string | undefined {
    const { own } = this.#result;
    const branch = this.#branch(id, this.input.controlNamespace, spec, own, "spec.defaultFlow.filters");
    if (!branch) return undefined;
    return noting(own, () => {
      this.#labels.set(
        label,
        this.#admit(branch, render([{ name: "label", argument: label, sections: branch.sections }])),
      );
      return label;
    });
  }

  #branch(id: string, namespace: string, spec: FlowSpec, found: Problem[], path: string): Branch | undefined {
    const before = found.length;
    const files = new Map<string, string>();
    const filters = (spec.filters ?? []).flatMap(
      (filter, at) =>
        noting(found, () => filterOf(filter, `${id}:${at}`, this.#origin(`${path}[${at}]`, namespace, files))) ?? [],
    );
    const references = { global: new Set(spec.globalOutputRefs), local: new Set(spec.localOutputRefs) };
    if (spec.outputRefs?.length && references.global.size + references.local.size === 0) {
      found.push(new Problem("outputRefs is deprecated: use globalOutputRefs and localOutputRefs"));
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

  #output(output: Output, id: string, files: Map<string, string>): Directive {
    const targets = { ...output.spec, loggingRef: undefined };
    return outputOf(targets, id, this.#origin("spec", namespaceOf(output), files), this.input.workers);
  }

  #origin(path: string, namespace: string, files: Map<string, string>): Origin {
    return { path, secret: (field, at) => this.secrets.resolve(field, at, namespace, files) };
  }

  /** Takes a branch into the configuration, if there is room. */
  #admit({ outputs, files }: Branch, text: string): string {
    const added = [...files].filter(([name]) => !Object.hasOwn(this.#result.files, name));
    const bytes = added.reduce((sum, [, file]) => sum + Buffer.byteLength(file, "base64"), Buffer.byteLength(text));
    if (bytes > MOST_FLOW_BYTES)
      throw new Problem(`a flow, with its outputs and files, may take ${MOST_FLOW_BYTES} bytes`);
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
