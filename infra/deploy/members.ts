import type { FunctionDefinition } from "../../shared/index.ts";
import { suggest, throwIfAny, type Mistake } from "../project/mistakes.ts";
import type { Project, ProjectFunction } from "../project/project.ts";
import type { FunctionExtras } from "../project/provider-schema.ts";
import { functionsOf, ProjectError, type LoadedFunction, type Service } from "../project/service.ts";
import type { ServiceRole } from "./provision/sweep.ts";
import { deriveRights, type Rights } from "./rights/derive.ts";
import type { KindTable } from "./rights/kind-table.ts";

/** A function, with all that deploying it depends on. */
export interface Member extends Pick<
  LoadedFunction<FunctionDefinition>,
  "name" | "definition" | "version" | "timeoutMs"
> {
  /** Its name in serverless.yml. */
  entry: string;
  pack: string | undefined;
  /** Set if it runs elsewhere. */
  url: string | undefined;
  /** Whether calls to it need a key. */
  signed: boolean;
  scale: ProjectFunction["scale"];
  caller: ServiceRole;
  rights: Rights;
  /** From `provider.functions`: its pack's, its entry's, and then its own. */
  extras: FunctionExtras[];
  /** Whether it has extras that the rest of its entry must not get. */
  isSingledOut: boolean;
}

/** Throws a ProjectError that lists every function whose rights cannot be derived. */
export function membersOf(project: Project, service: Service, kinds: KindTable): Member[] {
  const given = new Map(Object.entries(project.provider?.functions ?? {}));
  const known = new Set<string>();
  const mistakes: Mistake[] = [];
  const members = (functionsOf(service) as (LoadedFunction<FunctionDefinition> & { keyFile?: string })[]).flatMap(
    (fn): Member[] => {
      const { name, definition, version, timeoutMs, concurrency, url, entry = name } = fn;
      const { pack } = project.functions.find((each) => each.name === entry) ?? {};
      const scale = { ...fn.scale, concurrency };
      const names = [...new Set([pack ?? entry, entry, name])];
      for (const each of names) known.add(each);
      const extras = names.flatMap((each) => given.get(each) ?? []);
      try {
        const added = extras.flatMap(({ permissions = [] }) => permissions);
        const rights = deriveRights(definition, { kinds, namespaces: project.namespaces }, added);
        const caller = definition.type === "validator" || definition.type === "mutator" ? "webhook" : "dispatcher";
        // A sink that is only a URL may be anyone's, so it is signed for only on request.
        const signed = url && definition.type === "sink" ? !!fn.keyFile : (fn.signed ?? true);
        const isSingledOut = name !== entry && given.has(name);
        return [
          {
            name,
            definition,
            version,
            timeoutMs,
            entry,
            pack,
            url,
            signed,
            scale,
            caller,
            rights,
            extras,
            isSingledOut,
          },
        ];
      } catch (error) {
        if (!(error instanceof ProjectError)) throw error;
        const path = pack ? ["packs", pack] : [url && definition.type === "sink" ? "sinks" : "functions", entry];
        mistakes.push(project.source.mistakeAt(path, `function "${name}": ${error.message}`, "key"));
        return [];
      }
    },
  );
  for (const name of given.keys()) {
    if (known.has(name)) continue;
    const message = `no function or pack has this name; ${suggest(name, [...known])}`;
    mistakes.push(project.source.mistakeAt(["provider", "functions", name], message, "key"));
  }
  throwIfAny(mistakes);
  return members.sort((a, b) => (a.name < b.name ? -1 : 1));
}
