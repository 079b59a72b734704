import { beforeAll, describe, expect, test, vi } from "vitest";
import {
  ClusterRole,
  ConfigMap,
  CronJob,
  defineKind,
  Deployment,
  Ingress,
  Job,
  Namespace,
  Pod,
  RoleBinding,
  Secret,
  ServiceAccount,
} from "../../shared/index.ts";
import { containing, deployment, podSpec, takingEnvFrom } from "./fixtures.ts";
import { eventually, NAMESPACE, usePack } from "./pack.ts";
import { getsOf, reviewsIn } from "./relay.ts";
import { ALLOWED, denied } from "./users.ts";

const pack = usePack({ settings: { ruleSets: ["core"], strictCore: true }, controllers: true });
const { given } = pack;

const warned = (...warnings: unknown[]) => ({ allowed: true, warnings });
const using = (...secrets: (string | object)[]) => deployment(takingEnvFrom(...secrets));

async function givenUsedSecret(name: string, namespace = NAMESPACE) {
  await given(Secret, { namespace, name });
  await given(Deployment, { namespace, name }, using(name));
}

beforeAll(async () => {
  await pack.grant({ kind: "User", name: "bob" }, ["create", "delete"], ["", "apps"], ["secrets", "deployments"]);
  await eventually(() => pack.alice.tryCreate(Deployment, "probe", using("absent")), warned(containing("not found")));
  await eventually(() => pack.kube.get(ServiceAccount, { namespace: NAMESPACE, name: "default" }), {});
});

describe("writes", () => {
  test("16. a missing Secret is refused unless it is optional, and a dry run only warns", async () => {
    const text =
      "spec.template.spec.containers[0].envFrom[0].secretRef: Secret garden-dev/db not found (rule core/pods)";
    expect(await pack.alice.create(Deployment, "web", using("db"))).toMatchObject(denied(text));
    expect(await pack.alice.tryCreate(Deployment, "web", using("db"))).toMatchObject(warned(text));
    expect(await pack.alice.create(Deployment, "lenient", using({ name: "db", optional: true }))).toMatchObject(
      ALLOWED,
    );
    expect(await pack.alice.patch(Deployment, "lenient", using("db"))).toMatchObject(denied(text));
  });

  test("18. roleRef picks its kind, and a User is not looked up", async () => {
    await given(ClusterRole, "boby");
    const bindingTo = (kind: string) => ({ roleRef: { kind, name: "boby" }, subjects: [{ kind: "User", name: "x" }] });
    expect(await pack.alice.create(RoleBinding, "b", bindingTo("Role"))).toMatchObject(
      denied("roleRef: Role garden-dev/boby not found (rule core/bindings)"),
    );
    const { result, calls } = await pack.relay.during(() =>
      pack.alice.create(RoleBinding, "b", bindingTo("ClusterRole")),
    );
    expect(result).toMatchObject(ALLOWED);
    expect([[], ["get clusterroles/"]]).toContainEqual(reviewsIn(calls));
    expect(getsOf(calls, "serviceaccounts")).toEqual([]);
  });

  test("19. whoever may not read Secrets gets the same answer for a present and an absent one", async () => {
    await given(Secret, "present");
    for (const name of ["present", "absent"]) {
      const { result, calls } = await pack.relay.during(() => pack.bob.create(Deployment, `bobs-${name}`, using(name)));
      expect(result).toMatchObject(ALLOWED);
      expect(getsOf(calls, "secrets")).toEqual([]);
    }
  });

  test("whoever may read one Secret by name has that one checked, and no other", async () => {
    const rules = [{ verbs: ["get"], apiGroups: [""], resources: ["secrets"], resourceNames: ["bobs-own"] }];
    await given(ClusterRole, "one-secret", { rules });
    const subjects = [{ kind: "User", name: "bob" }];
    await given(RoleBinding, "one-secret", { roleRef: { kind: "ClusterRole", name: "one-secret" }, subjects });
    await eventually(
      () => pack.bob.tryCreate(Deployment, "named", using("bobs-own", "another")),
      warned(containing("bobs-own not found")),
    );
  });

  test("three cached references cost at most one access review, and no read", async () => {
    let attempts = 0;
    // On a busy machine the cache may trail a Secret that is this new.
    await vi.waitFor(async () => {
      const names = ["a", "b", "c"].map((name) => `${name}${attempts}`);
      const key = `thrifty-${attempts++}`;
      for (const name of names) await given(Secret, name);
      const { result, calls } = await pack.relay.during(() =>
        pack.alice.create(Deployment, key, using(...names, ...names)),
      );
      expect(result).toMatchObject(ALLOWED);
      expect([[], ["get secrets/"]]).toContainEqual(reviewsIn(calls));
      expect(calls.filter(({ url }) => url.includes(NAMESPACE))).toEqual([]);
    }, 10_000);
  });

  test("every place in a Pod template is checked, and what appears by itself is not", async () => {
    const container = (name: string) => ({
      name,
      image: "app",
      env: ["secretKeyRef", "configMapKeyRef"].map((from) => ({
        name: from,
        valueFrom: { [from]: { name, key: "k" } },
      })),
      envFrom: [{ secretRef: { name } }, { configMapRef: { name } }, { configMapRef: { name: "kube-root-ca.crt" } }],
    });
    const spec = {
      restartPolicy: "Never",
      serviceAccountName: "runner",
      containers: [container("main")],
      initContainers: [container("init")],
      imagePullSecrets: [{ name: "pull" }],
      volumes: [
        { name: "a", secret: { secretName: "a" } },
        { name: "b", configMap: { name: "b" } },
        { name: "c", projected: { sources: [{ secret: { name: "c" } }, { configMap: { name: "c" } }] } },
        { name: "d", persistentVolumeClaim: { claimName: "d" } },
      ],
    };
    const { message, warnings } = await pack.alice.create(CronJob, "nightly", {
      spec: { schedule: "@daily", jobTemplate: { spec: { template: { spec } } } },
    });
    expect(message.split("; ")).toHaveLength(13);
    expect(message).not.toContain("kube-root-ca.crt");
    expect(warnings).toEqual([containing("Secret garden-dev/pull"), containing("PersistentVolumeClaim garden-dev/d")]);
  });

  test("Ingresses and autoscalers are checked", async () => {
    const defaultBackend = { service: { name: "shop", port: { number: 80 } } };
    const spec = { defaultBackend, ingressClassName: "edge", tls: [{ secretName: "tls" }] };
    expect(await pack.alice.create(Ingress, "shop", { spec })).toMatchObject({
      ...denied(containing("Service garden-dev/shop not found")),
      warnings: [containing("IngressClass edge"), containing("Secret garden-dev/tls")],
    });
    const older = defineKind({ apiVersion: "autoscaling/v1", kind: "HorizontalPodAutoscaler" });
    const scaleTargetRef = { apiVersion: "apps/v1", kind: "StatefulSet", name: "db" };
    expect(await pack.alice.create(older, "db", { spec: { scaleTargetRef, maxReplicas: 2 } })).toMatchObject(
      warned(containing("StatefulSet garden-dev/db not found")),
    );
  });

  test("a controller can replace its Pods after their Secret has gone", async () => {
    await givenUsedSecret("healing");
    await pack.alice.patch(Secret, "healing", {
      metadata: { annotations: { "watchbill.dev/allow-deletion": "true" } },
    });
    expect(await pack.alice.delete(Secret, "healing")).toMatchObject(ALLOWED);
    expect(await pack.alice.patch(Deployment, "healing", { spec: { replicas: 1 } })).toMatchObject(ALLOWED);
    await expect.poll(() => pack.kube.list(Pod, NAMESPACE)).toHaveLength(1);
    expect(await pack.alice.create(Pod, "bare", { spec: takingEnvFrom("healing") })).toMatchObject({ code: 403 });
  });
});

describe("deletes", () => {
  test("17. a Secret in use stays, and its users are named to those who may list them", async () => {
    await given(Secret, "db");
    await given(Deployment, "web", using("db"));
    const advice = "; to delete it anyway, annotate it with watchbill.dev/allow-deletion=true (rule core/pods)";
    expect(await pack.alice.delete(Secret, "db")).toMatchObject(
      denied(`Secret garden-dev/db is used by Deployment garden-dev/web${advice}`),
    );
    expect(await pack.bob.delete(Secret, "db")).toMatchObject(
      denied(`Secret garden-dev/db is used by 1 object that you may not list${advice}`),
    );
    await pack.alice.patch(Secret, "db", { metadata: { annotations: { "watchbill.dev/allow-deletion": "true" } } });
    expect(await pack.bob.delete(Secret, "db")).toMatchObject(ALLOWED);
  });

  test("17. nothing in a terminating namespace is held, so its deletion completes", async () => {
    await given(Namespace, "doomed");
    await givenUsedSecret("db", "doomed");
    await givenUsedSecret("early", "doomed");
    expect(await pack.alice.delete(Namespace, "doomed")).toMatchObject(ALLOWED);
    expect(await pack.alice.tryDelete(Secret, { namespace: "doomed", name: "early" })).toMatchObject(ALLOWED);
    await expect.poll(() => pack.kube.get(Namespace, "doomed"), { timeout: 40_000 }).toBeUndefined();
  });

  test("the garbage collector is not held up", async () => {
    await givenUsedSecret("owned");
    for (const name of [
      "system:serviceaccount:kube-system:generic-garbage-collector",
      "system:kube-controller-manager",
    ]) {
      expect(await pack.as(name, "system:masters").tryDelete(Secret, "owned")).toMatchObject(ALLOWED);
    }
    expect(await pack.as("root", "system:masters").tryDelete(Secret, "owned")).toMatchObject({ code: 403 });
  });

  test("ten users are named, and the rest counted", async () => {
    await given(ConfigMap, "common");
    const body = deployment(podSpec({ envFrom: [{ configMapRef: { name: "common" } }] }));
    await Promise.all(Array.from({ length: 12 }, (_, n) => given(Deployment, `user-${n + 1}`, body)));
    const { message } = await pack.alice.delete(ConfigMap, "common");
    expect(message).toMatch(
      /used by Deployment garden-dev\/user-1, Deployment garden-dev\/user-2, .*user-10 and 2 more;/,
    );
  });

  test("old ReplicaSets, and finished or terminating referrers, hold nothing", async () => {
    await givenUsedSecret("rotated");
    await given(Secret, "fresh");
    await pack.alice.patch(Deployment, "rotated", using("fresh"));
    const spec = { ...takingEnvFrom("rotated"), restartPolicy: "Never" };
    await given(Pod, "done", { spec });
    await given(Job, "done", { spec: { activeDeadlineSeconds: 1, template: { spec } } });
    await given(Deployment, "leaving", deployment(takingEnvFrom("rotated"), { finalizers: ["example.com/hold"] }));
    await pack.alice.delete(Deployment, "leaving");
    await expect
      .poll(() => pack.alice.tryDelete(Secret, "rotated"))
      .toMatchObject(denied(containing("used by Pod garden-dev/done;")));
    await pack.kube.patch(Pod, { namespace: NAMESPACE, name: "done" }, { status: { phase: "Succeeded" } });
    expect(await pack.alice.delete(Secret, "rotated")).toMatchObject(ALLOWED);
  });

  test("referrers are not listed once their cache is there", async () => {
    await givenUsedSecret("indexed");
    await expect
      .poll(async () => {
        const { result, calls } = await pack.relay.during(() => pack.alice.delete(Secret, "indexed"));
        return { code: result.code, lists: calls.filter(({ url }) => url.includes("limit=500")) };
      })
      .toEqual({ code: 403, lists: [] });
  });
});
