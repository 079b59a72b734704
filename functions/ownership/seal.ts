import { createHmac, timingSafeEqual } from "node:crypto";
import { Secret, type KubeObject, type ReadContext } from "watchbill";
import { annotationOf } from "./entries.ts";
import { groupKind } from "./group-kind.ts";
import { sealAnnotation, type Rule, type Settings } from "./settings.ts";

/**
 * A seal shows that this list of owners, on the object of this name, came from someone who may delete the object.
 * Whoever writes while admission is not watching can set any annotation, so it is a signature and no mere mark.
 * It leaves out the UID, which an object does not yet have when its creation is admitted.
 */
export class Sealer {
  readonly #key: Buffer;

  private constructor(
    private readonly rule: Rule,
    key: Buffer,
  ) {
    this.#key = key;
  }

  /** Undefined while there is no key. */
  static async open(ctx: Pick<ReadContext<Settings>, "get" | "settings">, rule: Rule): Promise<Sealer | undefined> {
    const key = (await ctx.get(Secret, ctx.settings.sealSecret, { live: true }))?.data?.key;
    return key ? new Sealer(rule, Buffer.from(key, "base64")) : undefined;
  }

  sealFor(object: KubeObject): string {
    const { annotation } = this.rule;
    const { namespace = "", name } = object.metadata;
    const signed = [groupKind(this.rule), namespace, name, annotation, annotationOf(object, annotation)];
    return createHmac("sha256", this.#key).update(JSON.stringify(signed)).digest("base64url");
  }

  isSealed(object: KubeObject): boolean {
    const found = Buffer.from(annotationOf(object, sealAnnotation(this.rule.annotation)) ?? "");
    const expected = Buffer.from(this.sealFor(object));
    return found.length === expected.length && timingSafeEqual(found, expected);
  }
}
