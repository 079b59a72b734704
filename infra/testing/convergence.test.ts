import { randomUUID } from "node:crypto";
import { describe, expect, test } from "vitest";
import {
  ConfigMap,
  defineKind,
  generateOnce,
  randomPassword,
  reconciler,
  Secret,
  type ObjectOf,
  type ObjectReconciler,
} from "../../shared/index.ts";
import { checkConvergence, fixture, type ConvergenceOptions } from "./index.ts";

const Site = defineKind<{ spec: { text: string }; status?: Record<string, unknown> }>({
  apiVersion: "example.com/v1",
  kind: "Site",
});
type Declaration = ObjectReconciler<ObjectOf<typeof Site>>;

const objects = [fixture(Site, { metadata: { name: "a" }, spec: { text: "hello" } })];
const named = (name: string, data = {}) => ({ metadata: { name }, data });

function check(
  reconcile: Declaration["reconcile"],
  { finalize, ...options }: ConvergenceOptions & Pick<Declaration, "finalize"> = {},
) {
  const site = reconciler({ for: Site, owns: [ConfigMap, Secret], reconcile, finalize });
  return checkConvergence({ site }, { objects, ...options });
}

const thenDelete: ConvergenceOptions["scenario"] = async (simulation) => {
  await simulation.settle();
  await simulation.delete(Site, "a");
};

describe("it passes", () => {
  test("a function that applies, edits, prunes and finalizes, after crashing it on either side of each write", async () => {
    let executions = 0;
    const simulation = await check(
      async ({ spec }, ctx) => {
        await Promise.all(["one", "two"].map((name) => ctx.apply(ConfigMap, named(name, { [spec.text]: "" }))));
        await ctx.setStatus({ conditions: [{ type: "Ready", status: "True", reason: "Done" }] });
      },
      {
        finalize() {},
        async scenario(played) {
          executions++;
          await played.settle();
          await played.patch(Site, "a", { spec: { text: "bye" } });
          await thenDelete(played);
        },
      },
    );
    // The finalizer, two creates and the status; two hand-overs, two applies and the status; the finalizer.
    expect(executions).toBe(2 + 2 * 10);
    expect(await simulation.list(ConfigMap)).toEqual([]);
  });

  test("a ConfigMap without data", async () => {
    const simulation = await check(async (_, ctx) => void (await ctx.apply(ConfigMap, named("empty", {}))));
    expect((await simulation.run("a")).writes).toEqual([]);
  });

  test("work that a function leaves to a timer that follows closely", async () => {
    const simulation = await check(async ({ status }, ctx) => {
      await ctx.setStatus({ step: Math.min(Number(status?.step ?? 0) + 1, 3) });
      return status?.step === 3 ? undefined : { requeueAfter: 600 };
    });
    expect((await simulation.get(Site, "a"))!.status).toEqual({ step: 3 });
  });

  test("values from chance or the clock that are stored before they are used", async () => {
    const simulation = await check(async ({ status }, ctx) => {
      const { name = `job-${randomUUID().slice(0, 8)}`, since = Date.now() } = status ?? {};
      await ctx.setStatus({ name, since });
      const { password } = await generateOnce(ctx, { name: "key" }, { password: randomPassword });
      await ctx.apply(Secret, { metadata: { name: String(name) }, stringData: { password } });
    });
    expect(await simulation.list(Secret)).toHaveLength(2);
  });
});

describe("it fails", () => {
  test("a timestamp in the status, even beside a short timer", async () => {
    for (const result of [undefined, { requeueAfter: 700 }]) {
      await expect(
        check(async (_, ctx) => (await ctx.setStatus({ at: new Date().toISOString().slice(0, 19) }), result)),
      ).rejects.toThrow(
        /^site does not converge: .* a further run wrote \(status Site default\/a\):\n {2}Site default\/a: status\.at went from "2030.*" to "2030/,
      );
    }
  });

  test("a further run that fails", async () => {
    const failure = check(async ({ metadata }, ctx) => {
      if (Date.now() - Date.parse(metadata.creationTimestamp!) > 30_000) throw new Error("expired");
      await ctx.setStatus({ ready: true });
    });
    await expect(failure).rejects.toThrow("a further run failed: expired");
  });

  test("a new name on every run", async () => {
    await expect(check(async (_, ctx) => void (await ctx.apply(ConfigMap, named(randomUUID()))))).rejects.toThrow(
      /a further run wrote \(create ConfigMap default\/[\w-]+\):\n.* was created/,
    );
  });

  test.each([
    ["chance", () => randomUUID().slice(0, 8)],
    ["the clock", () => Date.now()],
  ])("a name from %s that is recorded only afterwards", async (_, draw) => {
    const failure = check(async ({ status }, ctx) => {
      if (status?.name) return;
      const { metadata } = await ctx.apply(ConfigMap, named(`job-${draw()}`));
      await ctx.setStatus({ name: metadata.name });
    });
    await expect(failure).rejects.toThrow(
      /after a crash just after write 1 of 2 \(create ConfigMap default\/job-\w+\) had landed: .*\n {2}ConfigMap default\/job-\w+ is extra/,
    );
  });

  test("a step that is skipped after a crash, even if all is deleted later", async () => {
    const failure = check(
      async (_, ctx) => {
        if (await ctx.get(ConfigMap, "one")) return;
        await ctx.apply(ConfigMap, named("one"));
        await ctx.apply(ConfigMap, named("two"));
        await ctx.setStatus({ ready: true });
      },
      { scenario: thenDelete },
    );
    await expect(failure).rejects.toThrow(
      [
        "no convergence after a crash just after write 1 of 3 (create ConfigMap default/one) had landed: the reruns reach another state than without it:",
        "Site default/a: status.ready is absent, and not true",
        "ConfigMap default/two is missing",
      ].join("\n  "),
    );
  });

  test("a password that is drawn again for its second copy", async () => {
    const failure = check(async (_, ctx) => {
      const stringData = { password: randomPassword() };
      for (const name of ["server", "client"])
        if (!(await ctx.get(Secret, name))) await ctx.apply(Secret, { metadata: { name }, stringData });
    });
    await expect(failure).rejects.toThrow("client: data.password is no longer the same as Secret default/server");
  });

  test("a create that cannot be repeated", async () => {
    const failure = check(async ({ status }, ctx) => {
      if (status?.made) return;
      await ctx.create(ConfigMap, named("one"));
      await ctx.setStatus({ made: true });
    });
    await expect(failure).rejects.toThrow(/just after write 1 of 2 .* never settles[^]*already exists/);
  });

  test("an outside call that is repeated, by the scenario's own assertion", async () => {
    let mails = 0;
    const failure = check(
      async ({ status }, ctx) => {
        if (!status?.mailed) mails++;
        await ctx.setStatus({ mailed: true });
      },
      {
        async scenario(simulation) {
          mails = 0;
          await simulation.settle();
          expect(mails).toBe(1);
        },
      },
    );
    await expect(failure).rejects.toThrow(/just before write 1 of 1 \(status Site default\/a\): expected 2 to be 1/);
  });

  test("a function that fails, or that has nothing to do", async () => {
    await expect(check(() => Promise.reject(new Error("bug")))).rejects.toThrow("site default/a: bug");
    await expect(check(() => {})).rejects.toThrow("nothing was written");
  });
});
