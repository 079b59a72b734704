import { isMapping } from "watchbill";
import { BUFFER, FILTERS, OUTPUTS, wordsOf, type Section, type Shape } from "./plugins.ts";
import { refuseMountedPaths } from "./secrets.ts";
import { Problem, type Directive } from "./syntax.ts";

export type Fields = Record<string, unknown>;

/** Where a plugin was written. */
export interface Origin {
  path: string;
  secret(field: unknown, path: string): string;
}

/** A field that the pack does not implement. */
export class Unsupported extends Problem {
  constructor(readonly path: string) {
    super(`${path} is not supported`);
  }
}

const NAMES_FILES = /(path|file|dir|templates)$/;

const KUBERNETES_LABELS = {
  namespace: "$.kubernetes.namespace_name",
  pod: "$.kubernetes.pod_name",
  pod_id: "$.kubernetes.pod_id",
  container: "$.kubernetes.container_name",
  container_id: "$.kubernetes.docker_id",
  host: "$.kubernetes.host",
};

function fieldsOf(value: unknown, path: string): Fields {
  if (!isMapping(value)) throw new Problem(`${path} must be a map`);
  return Object.fromEntries(Object.entries(value).filter(([, field]) => field !== null && field !== undefined));
}

export function filterOf(filter: unknown, id: string, origin: Origin): Directive {
  const entries = Object.entries(fieldsOf(filter, origin.path));
  const [key = "", fields] = entries[0] ?? [];
  if (entries.length !== 1) throw new Problem(`${origin.path} must hold exactly one filter`);
  const shape = shapeIn(FILTERS, key, origin);
  const { parameters, sections } = bodyOf(fields, shape, below(origin, key));
  return {
    name: shape.match ? "match" : "filter",
    argument: shape.match ?? "**",
    parameters: { ...parameters, "@type": shape.type ?? key, "@id": id },
    sections,
  };
}

/** `targets` is an Output's spec, without the fields that are not plugins. */
export function outputOf(targets: Fields, id: string, origin: Origin, workers: number): Directive {
  const keys = Object.keys(fieldsOf(targets, origin.path)).sort();
  const [key] = keys;
  if (!key) throw new Problem("no output target configured");
  if (keys.length > 1) throw new Problem(`multiple output targets configured: ${keys.join(", ")}`);
  const shape = shapeIn(OUTPUTS, key, origin);
  const inner = below(origin, key);
  const { buffer, ...fields } = fieldsOf(targets[key], inner.path);
  if (key === "nullout" && buffer) throw new Unsupported(`${inner.path}.buffer`);
  const { parameters, sections } = bodyOf(key === "loki" ? withKubernetesLabels(fields) : fields, shape, inner);
  const buffers = key === "nullout" ? [] : buffersOf(buffer ?? {}, id, below(inner, "buffer"), workers);
  return {
    name: "match",
    argument: "**",
    parameters: { ...parameters, "@type": shape.type ?? key, "@id": id },
    sections: [...buffers, ...sections],
  };
}

function buffersOf(buffer: unknown, id: string, origin: Origin, workers: number): Directive[] {
  const { disabled, tags, ...fields } = fieldsOf(buffer, origin.path);
  if (disabled === true) return [];
  const { parameters } = bodyOf(fields, BUFFER, origin);
  // Several workers cannot share a path, and each derives its own from the id.
  if (parameters["@type"] !== "memory" && workers === 1) parameters.path ??= `/buffers/${id}.*.buffer`;
  const argument = Array.isArray(tags) ? tags.join(",") || "[]" : tags || "tag,time";
  if (typeof argument !== "string") throw new Problem(`${origin.path}.tags must be text`);
  return [{ name: "buffer", argument, parameters }];
}

function withKubernetesLabels({ configure_kubernetes_labels, ...fields }: Fields): Fields {
  if (configure_kubernetes_labels !== true) return fields;
  return {
    extract_kubernetes_labels: true,
    ...fields,
    labels: { ...(fields.labels as object), ...KUBERNETES_LABELS },
    remove_keys: [...new Set([fields.remove_keys ?? [], "kubernetes"].flat())],
  };
}

function bodyOf(value: unknown, shape: Section, origin: Origin): { parameters: Fields; sections: Directive[] } {
  const fields = fieldsOf(value, origin.path);
  if (shape.open) return { parameters: fields, sections: [] };
  const [plain, secret] = [wordsOf(shape.plain), wordsOf(shape.secret)];
  const parameters = { ...shape.defaults };
  const sections: Directive[] = [];
  for (const name of Object.keys(fields).sort()) {
    const [field, inner] = [fields[name], below(origin, name)];
    const section = shape.sections && Object.hasOwn(shape.sections, name) ? shape.sections[name] : undefined;
    if (plain.includes(name) && NAMES_FILES.test(name)) refuseMountedPaths(JSON.stringify(field), inner.path);
    if (section) {
      for (const item of [field].flat()) sections.push({ name: section.name ?? name, ...bodyOf(item, section, inner) });
    } else if (secret.includes(name)) parameters[name] = origin.secret(field, inner.path);
    else if (!plain.includes(name)) {
      if (field !== false) throw new Unsupported(inner.path);
    } else if (name === "multiline") [field].flat().forEach((line, at) => (parameters[`format${at + 1}`] = line));
    else parameters[name === "type" ? "@type" : name] = field;
  }
  const isSet = (name: string): boolean => [fields[name] ?? []].flat().length > 0;
  const missing = wordsOf(shape.required).find((choice) => !choice.split("|").some(isSet));
  if (missing) throw new Problem(`${origin.path} needs ${missing.replaceAll("|", " or ")}`);
  return { parameters, sections };
}

function shapeIn(shapes: Record<string, Shape>, key: string, origin: Origin): Shape {
  const shape = Object.hasOwn(shapes, key) && shapes[key];
  if (!shape) throw new Unsupported(`${origin.path}.${key}`);
  return shape;
}

function below(origin: Origin, name: string): Origin {
  return { ...origin, path: `${origin.path}.${name}` };
}
