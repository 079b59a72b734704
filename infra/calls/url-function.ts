import { z } from "zod";
import {
  DeclarationError,
  formatKind,
  TerminalError,
  type Kind,
  type KubeObject,
  type ObjectContext,
  type Result,
} from "../../shared/index.ts";
import { childrenIndex, type Declared } from "../host/declarations.ts";
import type { RunResult } from "../host/protocol.ts";
import { run } from "../host/run.ts";
import type { Host } from "../host/scope.ts";
import { RECONCILE } from "./protocol.ts";
import type { RemoteFunction } from "./remote-function.ts";
import { endingOfFailedCall, type Invoke } from "./remote-run.ts";

const MOST_ROUNDS = 8;

const named = { apiVersion: z.string(), kind: z.string() };
const key = { name: z.string(), namespace: z.string().optional() };
const replySchema = z.strictObject({
  need: z.array(z.strictObject({ ...named, ...key, live: z.boolean().optional() })).nullish(),
  apply: z.array(z.looseObject({ ...named, metadata: z.looseObject(key) })).nullish(),
  status: z.looseObject({}).nullish(),
  requeueAfter: z.number().nullish(),
  error: z.string().nullish(),
  terminal: z.boolean().nullish(),
});

/**
 * Runs a `url` function. It only says what it wants; the reads and writes are made here, by an ordinary run. So a
 * function in any language has every guarantee, and needs no credentials for the cluster.
 */
export function urlInvoker(fn: Declared, remote: RemoteFunction, host: Host): Invoke {
  return async (request, supervision) => {
    const { key, deadline } = request;
    /** Stands from when a call goes out until its reply is in. */
    let unanswered: Pick<RunResult, "outcome" | "error"> | undefined;

    async function ask(data: object, signal: AbortSignal): Promise<z.infer<typeof replySchema>> {
      unanswered = { outcome: "lost", error: "no answer by the deadline" };
      const reply = await remote.call(RECONCILE, { key, ...data }, { deadline, signal }).catch((error: unknown) => {
        unanswered = endingOfFailedCall(error);
        throw error;
      });
      unanswered = undefined;
      const { data: parsed, error } = replySchema.safeParse(reply);
      if (error) throw new Error(`the reply is malformed: ${z.prettifyError(error).replace(/\s*\n\s*/g, " ")}`);
      return parsed;
    }

    async function converse(object: KubeObject, ctx: ObjectContext, finalizing: boolean): Promise<Result> {
      const owned = fn.definition.owns.map((entry) => ctx.lookup(childrenIndex(entry), object.metadata.uid));
      const children = (await Promise.all(owned)).flat();
      const related: object[] = [];
      for (let round = 0; round < MOST_ROUNDS; round++) {
        const reply = await ask({ settings: ctx.settings, object, children, related, finalizing }, ctx.signal);
        if (reply.need?.length) {
          for (const { live, ...wanted } of reply.need) {
            related.push({ ...wanted, object: (await ctx.get(kindOf(wanted), wanted, { live })) ?? null });
          }
          continue;
        }
        for (const desired of reply.apply ?? []) await ctx.apply(kindOf(desired), desired);
        if (reply.status) await ctx.setStatus(reply.status as never);
        if (reply.error) throw new (reply.terminal ? TerminalError : Error)(reply.error);
        // Success deletes the children that were not applied, which a reply that merely lacks the list must not do.
        if (!reply.apply && !finalizing && fn.definition.owns.length > 0) {
          throw new Error('the reply needs "apply", with every child that is to stay');
        }
        return { requeueAfter: reply.requeueAfter ?? undefined };
      }
      throw new Error(`the function still has a "need" after ${MOST_ROUNDS} calls`);
    }

    const definition = {
      ...fn.definition,
      reconcile: (object: KubeObject, ctx: ObjectContext) => converse(object, ctx, false),
      finalize:
        fn.definition.for &&
        fn.definition.finalize &&
        ((object: KubeObject, ctx: ObjectContext) => converse(object, ctx, true)),
    } as Declared["definition"];
    const result = await run({ ...fn, definition }, request, host, supervision);
    return { ...result, ...unanswered };
  };

  function kindOf(named: Pick<Kind, "apiVersion" | "kind">): Kind {
    const use = fn.uses.get(formatKind(named));
    if (!use) throw new DeclarationError(`${fn.name} has not declared ${formatKind(named)} in serverless.yml`);
    return use.kind;
  }
}
