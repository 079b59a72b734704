import { expect, test } from "vitest";
import { annotationOwnership, ConfigMap, Deployment, Namespace, Secret, type KubeObject } from "watchbill";
import { checkConvergence, fixture } from "watchbill/testing";
import ownership from "./index.ts";

const annotation = "example.com/owners";
const owners = [{ apiVersion: "apps/v1", kind: "Deployment" }];

test("sealed dependents lose an owner that is gone, and go with the last", async () => {
  const simulation = await checkConvergence(
    { ownership },
    {
      settings: { collect: [{ apiVersion: "v1", kind: "ConfigMap", annotation, owners }] },
      objects: [
        fixture(Namespace, { metadata: { name: "watchbill-system" } }),
        ...["one", "two"].map((name) => fixture(Deployment, { metadata: { namespace: "shop", name } })),
      ],
      async scenario(simulation) {
        await simulation.settle();
        const dependent = fixture(ConfigMap, { metadata: { namespace: "default", name: "shared" } });
        for (const owner of await simulation.list(Deployment))
          annotationOwnership({ key: annotation }).setOwnerReference(owner, dependent as KubeObject);
        await simulation.apply(ConfigMap, (await simulation.admit("CREATE", dependent)).object);
        await simulation.delete(Deployment, "shop/one");
        await simulation.settle();
        const listed = (await simulation.get(ConfigMap, "shared"))!.metadata.annotations![annotation]!;
        expect(JSON.parse(listed)).toMatchObject([{ name: "two" }]);
        await simulation.delete(Deployment, "shop/two");
      },
    },
  );
  expect([(await simulation.list(Secret)).length, await simulation.list(ConfigMap)]).toEqual([1, []]);
});
