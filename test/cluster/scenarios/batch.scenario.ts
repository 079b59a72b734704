import { expect, test } from "vitest";
import { apply, find, kubectl, namespace, target } from "../target.ts";
import { useService } from "../use-service.ts";

useService({ config: { service: "lab", packs: { batch: {} } } });

const NAMESPACE = "wb-test-batch";

function wrapper(name: string, cpu: string) {
  const container = {
    name,
    image: target.baseImage,
    command: ["sh", "-c", "sleep 2"],
    resources: { requests: { cpu } },
  };
  const spec = { template: { spec: { restartPolicy: "Never", containers: [container] } } };
  const generictemplate = { apiVersion: "batch/v1", kind: "Job", metadata: { name }, spec };
  return {
    apiVersion: "workload.codeflare.dev/v1beta1",
    kind: "AppWrapper",
    metadata: { name, namespace: NAMESPACE },
    spec: { resources: { GenericItems: [{ completionstatus: "Complete", generictemplate }] } },
  };
}

const statusOf = async (name: string) =>
  (await find(`appwrappers.workload.codeflare.dev --namespace=${NAMESPACE} ${name}`)).status;

test("a wrapped Job that fits runs to completion, and one that does not waits and says why", async () => {
  await apply(namespace(NAMESPACE));
  await apply(wrapper("huge", "100000"), wrapper("small", "10m"));
  await expect.poll(() => statusOf("small")).toMatchObject({ state: "Completed" });
  expect((await find(`job --namespace=${NAMESPACE} small`)).status).toMatchObject({ succeeded: 1 });
  expect(await statusOf("huge")).toMatchObject({ state: "Pending", message: expect.stringContaining("cpu") });
  expect(await find(`job --namespace=${NAMESPACE} huge`)).toBeUndefined();
  await kubectl(`delete namespace ${NAMESPACE} --timeout=2m`);
});
