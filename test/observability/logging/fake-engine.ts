import { randomUUID } from "node:crypto";

export type Answer = [status: number, body: any];
/** OpenSearch without its plugins. */
export type Engine = (method: string, target: string, body?: any) => Promise<Answer>;

const failure = (status: number, type: string): Answer => [status, { error: { type, reason: type }, status }];
const DONE: Answer = [200, { acknowledged: true }];

interface Index {
  uuid: string;
  documents: Map<string, object>;
  aliases: Record<string, object>;
  settings: any;
}

/** Indices, aliases, templates and reindex. With OPENSEARCH_BIN, the same scenarios run against the real server. */
export function fakeEngine(): Engine {
  const indices = new Map<string, Index>();
  const templates = new Map<string, any>();
  const tasks: object[] = [];
  const matches = (pattern: string, name: string) =>
    pattern.endsWith("*") ? name.startsWith(pattern.slice(0, -1)) : name === pattern;
  const find = (pattern: string) =>
    [...indices].filter(([name, { aliases }]) => [name, ...Object.keys(aliases)].some((one) => matches(pattern, one)));
  const create = (name: string) => {
    const template = [...templates.values()].find(({ index_patterns }) => matches(index_patterns[0], name));
    const index: Index = {
      uuid: randomUUID(),
      documents: new Map(),
      aliases: {},
      settings: { ...template?.template.settings.index },
    };
    indices.set(name, index);
    return index;
  };

  return async (method, target, body) => {
    const [first = "", second = "", third = ""] = target.split("?")[0]!.slice(1).split("/").map(decodeURIComponent);
    const each = (pattern: string, view: (index: Index) => object): Answer =>
      find(pattern).length === 0 && !pattern.endsWith("*")
        ? failure(404, "index_not_found_exception")
        : [200, Object.fromEntries(find(pattern).map(([name, index]) => [name, view(index)]))];
    switch (`${method} ${first.startsWith("_") ? first : `index/${second}`}`) {
      case "PUT _index_template":
        return (templates.set(second, body), DONE);
      case "GET _index_template":
        if (!templates.has(second)) return failure(404, "resource_not_found_exception");
        return [200, { index_templates: [{ name: second, index_template: templates.get(second) }] }];
      case "PUT _ingest":
        return DONE;
      case "GET _cat": {
        const [status, found] = each(third, ({ uuid }) => ({ uuid }));
        return [
          status,
          status === 200 ? Object.entries<object>(found).map(([index, row]) => ({ index, ...row })) : found,
        ];
      }
      case "GET _alias":
        return indices.has(second) ? failure(404, "alias missing") : each(second, ({ aliases }) => ({ aliases }));
      case "POST _aliases":
        for (const { remove_index } of body.actions) indices.delete(remove_index?.index);
        for (const { add, remove } of body.actions) {
          if (add && indices.has(add.alias)) return failure(400, "invalid_alias_name_exception");
          if (add) indices.get(add.index)!.aliases[add.alias] = { is_write_index: add.is_write_index };
          if (remove) delete indices.get(remove.index)!.aliases[remove.alias];
        }
        return DONE;
      case "POST _reindex": {
        const documents = body.source.index.flatMap((name: string) => [...indices.get(name)!.documents]);
        const failures = documents.filter(([, { time }]: any) => time && Number.isNaN(Date.parse(time)));
        for (const entry of documents)
          if (!failures.includes(entry)) indices.get(body.dest.index)!.documents.set(entry[0], entry[1]);
        return [200, { task: `node:${tasks.push({ completed: true, response: { failures, timed_out: false } }) - 1}` }];
      }
      case "GET _tasks":
        return [200, tasks[Number(second.split(":")[1])]];
      case "PUT index/":
        return indices.has(first) ? failure(400, "resource_already_exists_exception") : (create(first), DONE);
      case "DELETE index/":
        return indices.delete(first) ? DONE : failure(404, "index_not_found_exception");
      case "POST index/_refresh":
        return DONE;
      case "GET index/_settings":
        return each(first, ({ settings }) => ({ settings: { index: settings } }));
      case "PUT index/_settings":
        for (const [, { settings }] of find(first)) Object.assign(settings, body.index);
        return DONE;
      case "PUT index/_doc":
      case "POST index/_update": {
        const index = indices.get(first) ?? create(first);
        if (index.settings.blocks?.write) return failure(403, "cluster_block_exception");
        return (index.documents.set(third, body.doc ?? body), DONE);
      }
      case "GET index/_doc": {
        const _source = indices.get(first)?.documents.get(third);
        return [_source ? 200 : 404, { found: !!_source, _source }];
      }
      case "GET index/_count":
        return [200, { count: find(first).reduce((sum, [, { documents }]) => sum + documents.size, 0) }];
      default:
        return failure(400, `no handler for ${method} ${target}`);
    }
  };
}
