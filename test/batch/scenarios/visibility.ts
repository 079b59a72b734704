import { expect, test } from "vitest";
import { batchInformers, McadAppWrapper } from "../../../functions/batch/public.ts";
import { connect } from "../../../infra/connect.ts";
import { textOf } from "../../../infra/nats/bus.ts";
import { openPlatform } from "../../../infra/nats/layout.ts";
import { Secret } from "../../../shared/index.ts";
import { readAll, withBus } from "../../support/streams.ts";
import { wrapping } from "../fixtures.ts";
import { eventually } from "../pack.ts";
import { pack } from "./scene.ts";

test("a wrapped Secret is created whole, and its data never reaches NATS, a log or a status", async () => {
  const value = "correct-horse-battery-staple";
  const annotations = { "kapp.k14s.io/original": value };
  const secret = (name: string, body: object) => ({
    apiVersion: "v1",
    kind: "Secret",
    metadata: { name, annotations },
    ...body,
  });
  const Items = [{ type: "Secret", template: secret("typed", { data: { password: btoa(value) } }) }];
  const spec = {
    resources: { ...wrapping([secret("generic", { stringData: { password: value } })]).resources, Items },
  };
  await pack.cluster.kubectl(
    ["apply", "-f", "-"],
    JSON.stringify({ apiVersion: "mcad.ibm.com/v1alpha1", kind: "AppWrapper", metadata: { name: "s" }, spec }),
  );
  await pack.submit("bad", wrapping([secret("bad", { stringData: { [`${value} `]: value } })]));
  await pack.runs("s", McadAppWrapper);
  await pack.reaches("bad", { state: "Failed", message: expect.stringContaining("(Secret bad)") });
  for (const name of ["typed", "generic"]) {
    expect(await pack.kube.get(Secret, name)).toMatchObject({
      metadata: { annotations },
      data: { password: btoa(value) },
    });
  }
  await pack.remove("s", McadAppWrapper);
  const stored = await withBus(pack.cluster.natsUrl, async (bus) => {
    const { state, events } = await openPlatform(bus, "read");
    return [...(await readAll(state)), ...(await readAll(events))].map(({ data }) => textOf(data));
  });
  const everything = [...stored, ...pack.replicas[0]!.lines].join("\n");
  expect(everything).toContain('"name":"generic"');
  for (const form of [value, btoa(value)]) expect(everything.includes(form)).toBe(false);
});

test("typed informers see all wrappers, or some", async () => {
  await pack.submit("red", wrapping([]), { labels: { team: "red" } });
  await pack.submit("blue", wrapping([]));
  const { informers, close } = await connect({ natsUrl: pack.cluster.natsUrl });
  const listers = [{}, { selector: "team=red" }].map((filter) =>
    batchInformers(informers, filter).appWrappers.lister(),
  );
  informers.start();
  const names = async () =>
    listers.map((lister) =>
      lister
        .list()
        .map(({ metadata }) => metadata.name)
        .sort(),
    );
  await eventually(names, [["blue", "red"], ["red"]]).finally(close);
});
