import { Job, Node } from "../../../shared/index.ts";
import { job } from "../../batch/fixtures.ts";
import type { Rule } from "../../support/api-proxy.ts";
import { claimOf, TenantResourceQuota } from "./load.ts";
import { NODE_CPUS, TENANT_CPUS, TENANTS } from "./project/terms.ts";
import type { World } from "./world/world.ts";

export interface Sabotage {
  /** The faults under which it shows. */
  kinds: string[];
  /** Called once all has first settled. Without it, the test function does the harm: see project/widget.ts. */
  meddle?(world: World): unknown;
}

const everywhere = ({ processes }: World, rule: Rule) => processes.forEach(({ proxy }) => proxy.always(rule));

/** The Widgets' watch stays open, and its events are swallowed. */
function deafen(world: World) {
  everywhere(world, (call) => {
    if (call.verb === "watch" && call.path.endsWith("/widgets")) call.onLine = () => {};
  });
  // The watches that are open must come by the rule again.
  for (const { toApi } of world.replicas) toApi.cut("reset")();
}

const mild = ["etcd-compact"];

/** For each rule of the checker, a way to break it on the real servers. */
export const SABOTAGE: Record<string, Sabotage> = {
  G1: { kinds: mild, meddle: deafen },
  G2: { kinds: ["rest-hang"] },
  G3: { kinds: mild },
  G4: { kinds: mild },
  G5: {
    kinds: ["nats-wipe"],
    meddle: (world) =>
      everywhere(world, ({ verb, path, response }) => {
        if (verb === "list" && path.endsWith("/configmaps")) response.req.url += "&labelSelector=none";
      }),
  },
  G6: { kinds: mild },
  G7: { kinds: ["rest-hang"] },
  G8: {
    kinds: ["rest-cut"],
    // A cut then stops the watches in a way that no process can notice.
    meddle(world) {
      deafen(world);
      for (const { toApi } of world.replicas) toApi.cut = () => () => {};
    },
  },
  admission: { kinds: mild },
  capacity: {
    kinds: mild,
    meddle: ({ kube }) => kube.patch(Node, "node", { status: { allocatable: { cpu: 4 * NODE_CPUS } } }),
  },
  once: {
    kinds: mild,
    async meddle({ kube }) {
      const create = () => kube.create(Job, "again", job("again", 1, { cpu: 0 }));
      const { metadata } = await create();
      await kube.api.text({
        method: "DELETE",
        path: `/apis/batch/v1/namespaces/default/jobs/${metadata.name}?propagationPolicy=Background`,
      });
      await create();
    },
  },
  budget: { kinds: mild, meddle: ({ kube }) => kube.patch(TenantResourceQuota, TENANTS[0]!, claimOf(TENANT_CPUS + 1)) },
};
