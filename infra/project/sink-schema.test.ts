import { join } from "node:path";
import { expect, it } from "vitest";
import { mistakesOf, projectFolder } from "../../test/support/project-folder.ts";
import { loadService } from "./load.ts";
import { readProject } from "./project.ts";

const load = async (config: string, files = {}) =>
  loadService(await readProject(join(projectFolder({ "serverless.yml": config, ...files }), "serverless.yml")));

it("places each mistake in a URL sink", async () => {
  const config = `service: shop
sinks:
  a:
    url: https://user:password@example.com/
    kinds: [{ apiVersion: a/b/c, kind: Pod }]
    selector: "a in ("
    shape: knative
    delivery: { retries: 3 }
  b: { url: "http://example.com", kinds: [{ apiVersion: v1, kind: Pod }, { apiVersion: v1, kind: Pod }] }
  c: { url: "http://example.com", kinds: [Pod, null, { kind: Pod }] }
`;
  expect(await mistakesOf(load(config))).toEqual(
    [
      /:4:.*without a user or password/,
      /:5:.*apiVersion must look like/,
      /:6:.*a label selector/,
      /:7:.*one of watchbill, apiserversource-resource/,
      /:8:.*unknown key.*retry/,
      /:9:.*each kind once/,
      /:10:.*a mapping \(apiVersion, kind/,
      /:10:.*a mapping \(apiVersion, kind/,
      /:10:.*apiVersion/,
    ].map((pattern) => expect.stringMatching(pattern)),
  );
});

it("refuses a sink with a function's name, and delivery settings for what is no sink", async () => {
  const config = `service: shop
functions:
  a: { handler: a.ts, delivery: { retry: 1 } }
sinks:
  a: { url: "http://example.com", kinds: [{ apiVersion: v1, kind: Pod }] }
`;
  const code = 'import { Pod, reconciler } from "watchbill"; export default reconciler({ for: Pod, reconcile() {} });';
  expect(await mistakesOf(load(config, { "a.ts": code }))).toEqual([
    expect.stringMatching(/:3:.*only for a sink/),
    expect.stringMatching(/:5:.*a function has this name/),
  ]);
});
