// Compiled by types.test.ts. A line that ends in a comment must fail with that text, and no other line may fail.
import { conditions, convert, defineCluster, defineCrd, inCluster, reconciler, type InputOf } from "watchbill";
import { z } from "zod";
import { Website } from "./website.ts";

const metadata = { name: "a" };
const abroad = inCluster(Website, defineCluster({ name: "east", kubeconfig: { namespace: "a", name: "b" } }));

reconciler({
  for: Website,
  async reconcile(site, ctx) {
    site.spec.replicas.toFixed();
    site.spec.probe.path.trim();
    site.status?.conditions?.find(({ status }) => status === "True");
    site.spec.password.trim(); // possibly 'undefined'
    site.spec.imag.trim(); // Did you mean 'image'?
    (await ctx.apply(Website, { metadata, spec: { image: "a" } })).spec.replicas.toFixed();
    await ctx.create(abroad, { metadata, spec: { image: "a" } });
    await ctx.apply(Website, { metadata, spec: {} }); // Property 'image' is missing
    await ctx.apply(Website, { metadata, spec: { image: "a", replica: 1 } }); // Did you mean to write 'replicas'?
    await ctx.setStatus({ conditions: [{ type: "Ready", status: "True", reason: "Up" }] });
    await ctx.setStatus({ url: 1 }); // 'number' is not assignable to type 'string'
  },
});

export const input: InputOf<typeof Website>["spec"] = { image: "a" };
convert(Website, { from: "v1", to: "v1alpha1" }, { spec: input }).spec.size.toFixed();
convert(Website, { from: "v1", to: "v2" }, { spec: input }); // '"v2"' is not assignable

const spec = z.object({ size: z.int() });
defineCrd({ apiVersion: "a.example/v1", kind: "A", spec, status: z.object({ conditions }) }).withVersion("v2", {
  spec: z.object({ count: z.int() }),
  status: z.object({ ready: z.boolean() }),
  toStored: (old) => ({ spec: { size: old.spec.count } }), // Property 'status' is missing
  fromStored: (stored) => ({ spec: { count: stored.spec.count }, status: undefined }), // 'count' does not exist
});
