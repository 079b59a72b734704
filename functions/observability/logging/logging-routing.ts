import {
  defineIndex,
  generationChanged,
  hashOf,
  reconciler,
  watch,
  type Index,
  type Kind,
  type KubeObject,
} from "watchbill";
import { ROUTING_KINDS, type Routing } from "./fluentd/kinds.ts";
import { Logging, takes } from "./logging/kind.ts";

type Referring = KubeObject & { spec: { loggingRef?: string } };

/** A loggingRef is any text, and may be empty. */
const groupOf = ({ spec }: Referring): string => hashOf(spec.loggingRef ?? "").slice(0, 16);
const byGroup = <T extends Referring>(kind: Kind<T>): Index<T> =>
  defineIndex(kind, "loggingRef", (object) => [groupOf(object)]);

const loggingsByGroup = byGroup(Logging);
const routingByGroup = ROUTING_KINDS.map(byGroup);
const kinds: Kind<Referring>[] = [Logging, ...ROUTING_KINDS];

/**
 * Flows and outputs do not name their Loggings. This function, whose key stands for a loggingRef, gives each Logging a
 * digest of what it takes, and so wakes it. It also marks what no Logging takes as inactive.
 */
export default reconciler({
  watches: kinds.map((kind) =>
    watch(kind, { when: generationChanged, map: (object) => [{ namespace: "", name: groupOf(object) }] }),
  ),
  writes: kinds,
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
      // The other Loggings decide which statuses this one writes.
      const inputs = [
        ...routing.filter((object) => takes(logging, object)),
        ...loggings.filter((other) => other !== logging),
      ];
      const versions = inputs.map(({ metadata }) => `${metadata.uid}@${metadata.generation}`).sort();
      await ctx.patchStatus(Logging, logging, { routing: hashOf(versions).slice(0, 16) });
    }
  },
});
