import { readFileSync } from "node:fs";
import { join } from "node:path";

export const WEBSITE_SOURCE = readFileSync(join(import.meta.dirname, "website.ts"), "utf8");

/** A service with no admission function, whose two bundles each have a copy of the kind. */
export const SHOP = {
  "serverless.yml": `
    service: shop
    provider: { name: kubernetes, image: "example.com/shop:1" }
    functions: { site: { handler: site.ts }, feed: { handler: feed.ts } }`,
  "website.ts": WEBSITE_SOURCE,
  "site.ts": `
    import { reconciler } from "watchbill";
    import { Website } from "./website.ts";
    export default reconciler({ for: Website, reconcile() {} });`,
  // Names that clash with the converters' own, which the bundler then changes.
  "feed.ts": `
    import { metadataOf, sink } from "watchbill";
    import { Website } from "./website.ts";
    const [spec, hosts, tier] = process.argv;
    export default sink({ for: metadataOf(Website), handle: () => [spec, hosts, tier] });`,
};
