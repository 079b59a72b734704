import {
  changed,
  defineIndex,
  generationChanged,
  hashOf,
  or,
  reconciler,
  watch,
  type Index,
  type Key,
  type Kind,
  type KubeObject,
} from "watchbill";
import { ROUTING_KINDS, type Routing } from "./fluentd/kinds.ts";
import { Logging, routingDigest, takes } from "./logging/kind.ts";

type Referring = KubeObject & { spec: { loggingRef?: string } };

/** A loggingRef is any text, and may be empty. */
const groupOf = ({ spec }: Referring): string => hashOf(spec.loggingRef ?? "").slice(0, 16);
const byGroup = <T extends Referring>(kind: Kind<T>): Index<T> =>
  defineIndex(kind, "loggingRef", (object) => [groupOf(object)]);

const loggingsByGroup = byGroup(Logging);
const routingByGroup = ROUTING_KINDS.map(byGroup);
const map = (object: Referring): Key[] => [{ namespace: "", name: groupOf(object) }];
const lacksStatus = ({ status }: Routing): boolean => status?.observedGeneration === undefined;

/**
 * Flows and outputs do not name their Loggings. This function, whose key stands for a loggingRef, wakes each Logging
 * that has compiled something other than what it now takes. It also marks what no Logging takes as inactive.
 */
export default reconciler({
  watches: [
    watch(Logging, { map, when: changed(({ metadata, status }) => [metadata.generation, status?.routing]) }),
    ...ROUTING_KINDS.map((kind) =>
      watch(kind, { map, when: or<Routing>(generationChanged, ({ object }) => lacksStatus(object)) }),
    ),
  ],
  writes: [Logging, ...ROUTING_KINDS],
  indexes: [loggingsByGroup, ...routingByGroup],

  async reconcile({ name: group }, ctx) {
    const loggings = await ctx.lookup(loggingsByGroup, group);
    const routing: Routing[] = [];
    for (const index of routingByGroup) {
      for (const object of await ctx.lookup(index, group)) {
        if (loggings.some((logging) => takes(logging, object))) routing.push(object);
        else {
          const idle = { active: false, problems: null, problemsCount: 0, unsupported: null };
          await ctx.patchStatus(index.kind, object, { ...idle, observedGeneration: object.metadata.generation });
        }
      }
    }
    for (const logging of loggings) {
      const { routing: compiled, nudges = 0 } = logging.status ?? {};
      // Its first digest will bring this function back.
      if (!compiled) continue;
      const isBehind =
        compiled !== routingDigest(logging, routing, loggings) ||
        routing.some((object) => takes(logging, object) && lacksStatus(object));
      if (isBehind) await ctx.patchStatus(Logging, logging, { nudges: nudges + 1 });
    }
  },
});
