import { expect, test } from "vitest";
import { ReferenceRule } from "../../functions/references/kinds.ts";
import { ConfigMap } from "../../shared/index.ts";
import { usePack } from "./pack.ts";
import { ALLOWED } from "./users.ts";

const pack = usePack({ settings: {} });

test("exempt deletes pass while the webhook is down, and no others", async () => {
  const kind = { apiVersion: "v1", kind: "ConfigMap" };
  const annotated = (value: string) => ({ metadata: { annotations: { "watchbill.dev/allow-deletion": value } } });
  await pack.given(ConfigMap, "used");
  await pack.given(ConfigMap, "user", { data: { next: "used" } });
  await pack.given(ConfigMap, "overridden", annotated("true"));
  await pack.given(ConfigMap, "kept", annotated("false"));
  await pack.given(ConfigMap, "terminating", { metadata: { finalizers: ["example.com/hold"] } });
  await pack.alice.delete(ConfigMap, "terminating");
  const references = [{ path: "data.next", to: [kind], ifMissing: "Allow", ifDeleted: "Deny" }];
  await pack.given(ReferenceRule, "chain", { spec: { from: [kind], references } });
  await expect.poll(() => pack.alice.tryDelete(ConfigMap, "used")).toMatchObject({ code: 403 });

  await pack.replica.kill();
  for (const name of ["used", "kept"]) expect(await pack.alice.tryDelete(ConfigMap, name)).toMatchObject({ code: 500 });
  for (const name of ["overridden", "terminating"]) {
    expect(await pack.alice.tryDelete(ConfigMap, name)).toMatchObject(ALLOWED);
  }
  for (const name of ["generic-garbage-collector", "namespace-controller"]) {
    const controller = pack.as(`system:serviceaccount:kube-system:${name}`);
    expect(await controller.tryDelete(ConfigMap, "used")).toMatchObject(ALLOWED);
  }
});
