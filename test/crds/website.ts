import { cel, conditions, defineCrd, listType } from "watchbill";
import { z } from "zod";

export const Website = defineCrd({
  apiVersion: "shop.example.com/v1",
  kind: "Website",
  description: "A site that the shop serves.",
  shortNames: ["site"],
  spec: z
    .object({
      image: z.string().describe("What to run."),
      replicas: z.int().min(0).default(1),
      most: z.int().default(10),
      hosts: z.array(z.string()).check(listType("set")).default([]),
      tier: z.enum(["free", "paid"]).default("free").check(cel("self == oldSelf", "cannot be changed")),
      probe: z.object({ path: z.string().default("/") }).prefault({}),
      password: z.string().optional(),
    })
    .check(cel("self.replicas <= self.most", "too many replicas")),
  status: z.object({ url: z.string().optional(), conditions }),
  rules: [cel("self.metadata.name != 'www'", "that name is reserved")],
  columns: {
    Image: "spec.image",
    Ready: 'status.conditions[?(@.type=="Ready")].status',
    Replicas: { path: "spec.replicas", wide: true },
  },
  secret: ["spec.password"],
}).withVersion("v1alpha1", {
  spec: z.object({
    container: z.object({ image: z.string() }),
    size: z.int().min(0).default(1),
    domains: z.array(z.object({ name: z.string() })).default([]),
    token: z.string().optional(),
  }),
  secret: ["spec.token"],
  deprecated: "use v1",
  toStored({ spec, metadata }) {
    if (spec.token?.startsWith("bad")) throw new Error(`cannot use ${spec.token.toUpperCase()}`);
    const tier = metadata.annotations?.["shop.example.com/tier"] as "paid" | undefined;
    const hosts = spec.domains.map(({ name }) => name);
    return {
      metadata: { annotations: { "shop.example.com/tier": undefined } },
      spec: { image: spec.container.image, replicas: spec.size, hosts, tier, password: spec.token },
    };
  },
  fromStored: ({ spec }) => ({
    metadata: { annotations: { "shop.example.com/tier": spec.tier === "paid" ? spec.tier : undefined } },
    spec: {
      container: { image: spec.image },
      size: spec.replicas,
      domains: spec.hosts.map((name) => ({ name })),
      token: spec.password,
    },
  }),
});
