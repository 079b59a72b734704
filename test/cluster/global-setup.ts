import { deploy, remove } from "./service.ts";
import { apply, find, kubectl, namespace, target } from "./target.ts";
import { SHOP, WIDGETS, widgets } from "./widgets.ts";

/** Installs the platform and one service, which every scenario finds running. */
export default async function setup() {
  if (!target.isOwnNode && (await find("namespace watchbill-system"))) {
    throw new Error(
      "This cluster has the namespace watchbill-system. The suite kills Watchbill's pods and deletes its audit log, " +
        "so it needs a cluster without Watchbill.",
    );
  }
  await apply(namespace(SHOP));
  await deploy(widgets());
  return async () => {
    if (target.isOwnNode) return;
    await remove(WIDGETS, "--platform", "--delete-history", "--delete-crds");
    await kubectl(`delete namespace ${SHOP} watchbill-system`);
  };
}
