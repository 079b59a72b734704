import {
  formatKind,
  ifServed,
  nativeOwnership,
  Pod,
  reconciler,
  type Context,
  type Kind,
  type KubeObject,
  type Reconciler,
} from "watchbill";
import { ATTEMPT, HOLDER_SOURCE, HOLDER_UID, WRAPPER_NAME } from "../labels.ts";

const LONGEST_CHAIN = 5;
const INHERITED = [WRAPPER_NAME, HOLDER_UID, HOLDER_SOURCE, ATTEMPT];

/**
 * Gives a pod our labels if its chain of controllers leads to a wrapped object, as when its operator does not pass a
 * template's labels on. All else then goes by labels alone. The chain is followed through the watched kinds.
 */
export function strayPods(watched: ReadonlyMap<string, Kind>): Reconciler {
  const owners = new Map([...watched].filter(([, { apiVersion }]) => apiVersion !== "v1"));
  const controllerOf = (object: KubeObject): { kind: Kind; name: string; uid?: string } | undefined => {
    const owner = nativeOwnership.getController(object);
    const kind = owner && owners.get(formatKind(owner));
    return kind && { kind, name: owner.name, uid: owner.uid };
  };

  async function wrappedAncestor(ctx: Context, pod: KubeObject): Promise<KubeObject | undefined> {
    let object: KubeObject | undefined = pod;
    for (let depth = 0; object && depth < LONGEST_CHAIN; depth++) {
      const owner = controllerOf(object);
      if (!owner) return undefined;
      const read = async (live: boolean): Promise<KubeObject | undefined> => {
        const found = await ifServed(ctx.get(owner.kind, owner.name, { live }));
        return found?.metadata.uid === owner.uid ? found : undefined;
      };
      object = (await read(false)) ?? (await read(true));
      if (object?.metadata.labels?.[HOLDER_UID]) return object;
    }
    return undefined;
  }

  return reconciler({
    for: Pod,
    selector: `!${HOLDER_UID},!${WRAPPER_NAME}`,
    when: ({ type, object, previous }) =>
      type !== "deleted" &&
      !!controllerOf(object) &&
      controllerOf(object)?.uid !== (previous && controllerOf(previous)?.uid),
    reads: [...owners.values()].map((kind) => ({ kind, optional: true })),
    async reconcile(pod, ctx) {
      const { labels } = (await wrappedAncestor(ctx, pod))?.metadata ?? {};
      if (labels)
        await ctx.patch(Pod, pod, {
          metadata: { labels: Object.fromEntries(INHERITED.map((name) => [name, labels[name]])) },
        });
    },
  });
}
