import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import {
  BackupBucket,
  BackupEntry,
  CloudProfile,
  ControllerDeployment,
  ControllerRegistration,
  GROUP,
  Project,
  Quota,
  SecretBinding,
  Seed,
  Shoot,
} from "../../functions/references/gardener/kinds.ts";
import { connect } from "../../infra/connect.ts";
import { ConfigMap, Namespace, Secret } from "../../shared/index.ts";
import { containing, standInForGardener } from "./fixtures.ts";
import { eventually, usePack } from "./pack.ts";
import { getsOf, reviewsIn } from "./relay.ts";
import { ALLOWED, denied } from "./users.ts";

/** Long enough for a test to act within it on a busy machine. */
const WAIT_MS = 700;

const pack = usePack({ settings: { ruleSets: ["gardener"], missingTargetWait: WAIT_MS }, prepare: standInForGardener });
const { given } = pack;

const binding = (name: string, rest: object = {}) => ({ secretRef: { name }, ...rest });
const shoot = (spec: object = {}, metadata: object = {}) => ({
  metadata,
  spec: { cloudProfileName: "cloudprofile1", ...spec },
});
const user = (name: string) => ({ apiGroup: "rbac.authorization.k8s.io", kind: "User", name });
const HELD = { finalizers: ["example.com/hold"] };
const RELEASE = { metadata: { finalizers: null } };
const versions = (...all: string[]) => all.map((version) => ({ version }));
const SUSE = { name: "suse-chost", versions: versions("15.4.20220818", "15.4.20220620") };
const UBUNTU = { name: "ubuntu", versions: versions("18.04.201906170") };
const PROFILE = { spec: { kubernetes: { versions: versions("1.24.6", "1.23.12") }, machineImages: [SUSE, UBUNTU] } };

async function timed<T>(work: () => Promise<T>) {
  const started = performance.now();
  return { ...(await pack.relay.during(work)), ms: performance.now() - started };
}

function lag(plural: string) {
  const catchUp = pack.relay.lag(plural);
  onTestFinished(catchUp);
  return catchUp;
}

beforeAll(async () => {
  await pack.grant({ kind: "User", name: "bob" }, ["create", "patch"], [GROUP], ["*"]);
  await given(Namespace, "garden");
  await given(Secret, "my-provider-account");
  await given(CloudProfile, "cloudprofile1", PROFILE);
  // The webhook is in force, and answers from the cache.
  await eventually(() => pack.alice.tryCreate(SecretBinding, "b", binding("../x")), { code: 403 });
  const probe = () => pack.alice.tryCreate(SecretBinding, "b", binding("my-provider-account"));
  await eventually(async () => getsOf((await pack.relay.during(probe)).calls, "secrets"), []);
});

describe("SecretBinding", () => {
  test("1. a cached Secret in the binding's own namespace costs no wait and no live read", async () => {
    const { result, calls, ms } = await timed(() =>
      pack.alice.create(SecretBinding, "one", binding("my-provider-account")),
    );
    expect(result).toMatchObject(ALLOWED);
    expect(getsOf(calls, "secrets")).toEqual([]);
    expect(ms).toBeLessThan(WAIT_MS);
  });

  test("2. a Secret that reaches the cache during the request needs no live read", async () => {
    const catchUp = lag("secrets");
    await given(Secret, "late");
    const { result, calls, ms } = await timed(async () => {
      const answer = pack.alice.create(SecretBinding, "late", binding("late"));
      await expect.poll(() => reviewsIn(pack.relay.calls), { interval: 5 }).toContain("get secrets/late");
      // The first read follows the review, and must miss.
      setTimeout(catchUp, WAIT_MS / 4);
      return answer;
    });
    expect(result).toMatchObject(ALLOWED);
    expect(getsOf(calls, "secrets")).toEqual([]);
    expect(ms).toBeGreaterThan(WAIT_MS / 4);
  });

  test("2. a Secret that exists only live is found after the wait, with one read", async () => {
    lag("secrets");
    await given(Secret, "live");
    const { result, calls, ms } = await timed(() => pack.alice.create(SecretBinding, "live", binding("live")));
    expect(result).toMatchObject(ALLOWED);
    expect(getsOf(calls, "secrets")).toEqual(["/api/v1/namespaces/garden-dev/secrets/live"]);
    expect(ms).toBeGreaterThanOrEqual(WAIT_MS);
  });

  test("2. a Secret that exists nowhere is named, in a dry run too", async () => {
    const refusal = denied("secretRef: Secret garden-dev/nowhere not found (rule gardener/secret-bindings)");
    const answers = [pack.alice.create, pack.alice.tryCreate].map((send) =>
      send(SecretBinding, "b", binding("nowhere")),
    );
    expect(await Promise.all(answers)).toMatchObject([refusal, refusal]);
  });

  test("3. whoever may not read the Secret learns nothing of it, until a group gives the right", async () => {
    const bindRoot = { secretRef: { namespace: "garden", name: "root" } };
    const refusal = denied("secretRef: you may not get Secret garden/root (rule gardener/secret-bindings)");
    const absent = await timed(() => pack.bob.create(SecretBinding, "root", bindRoot));
    await given(Secret, { namespace: "garden", name: "root" });
    const present = await timed(() => pack.bob.create(SecretBinding, "root", bindRoot));
    for (const { result, calls, ms } of [absent, present]) {
      expect(result).toMatchObject(refusal);
      expect(getsOf(calls, "secrets")).toEqual([]);
      expect(ms).toBeLessThan(WAIT_MS);
    }
    await pack.grant({ kind: "Group", name: "keepers" }, ["get"], [""], ["secrets"]);
    expect(await pack.as("bob", "keepers").create(SecretBinding, "root", bindRoot)).toMatchObject(ALLOWED);
  });

  test("4. there is at most one Quota for each scope, and no other scope", async () => {
    const scopes = { q1: `${GROUP}/v1beta1 Project`, q2: `${GROUP}/v1alpha1 Project`, q3: "v1 Secret", q4: "v1 Pod" };
    for (const [name, scope] of Object.entries(scopes)) {
      const [apiVersion, kind] = scope.split(" ");
      await given(Quota, name, { spec: { scope: { apiVersion, kind } } });
    }
    const listing = (second: string) => binding("my-provider-account", { quotas: [{ name: "q1" }, { name: second }] });
    const bind = (second: string) => pack.alice.tryCreate(SecretBinding, "limited", listing(second));
    expect(await bind("q2")).toMatchObject(
      denied("quotas[1]: Quota garden-dev/q2 has Project scope, as Quota garden-dev/q1 does"),
    );
    expect(await bind("q3")).toMatchObject(ALLOWED);
    expect(await bind("q4")).toMatchObject(denied(containing("q4 must have a Project or a Secret as its scope")));
    expect(await bind("q5")).toMatchObject(denied(containing("quotas[1]: Quota garden-dev/q5 not found")));
    const { message } = await pack.bob.tryCreate(SecretBinding, "limited", listing("q4"));
    expect(message).toMatch(/^quotas\[0\]: you may not get Quota/);
  });
});

describe("Shoot and Seed", () => {
  test("5. the CloudProfile must exist, and the creator is recorded", async () => {
    expect(await pack.alice.create(Shoot, "crazy-botany", shoot({ cloudProfileName: "nope" }))).toMatchObject(
      denied("spec.cloudProfileName: CloudProfile nope not found (rule gardener/shoots)"),
    );
    const annotations = { "gardener.cloud/created-by": "bob" };
    await given(Shoot, "crazy-botany", shoot({}, { annotations }));
    const stored = await pack.kube.get(Shoot, { namespace: "garden-dev", name: "crazy-botany" });
    expect(stored?.metadata.annotations).toEqual({ "gardener.cloud/created-by": "alice" });
  });

  test("6. a reference that has come to dangle blocks only a change to itself", async () => {
    await given(SecretBinding, "vanishing", binding("my-provider-account"));
    await given(Shoot, "orphan", shoot({ secretBindingName: "vanishing" }));
    expect(await pack.alice.delete(SecretBinding, "vanishing")).toMatchObject(ALLOWED);
    expect(await pack.alice.patch(Shoot, "orphan", { metadata: { labels: { a: "b" } } })).toMatchObject(ALLOWED);
    expect(await pack.alice.patch(Shoot, "orphan", { spec: { purpose: "testing" } })).toMatchObject(ALLOWED);
    expect(await pack.alice.patch(Shoot, "orphan", { spec: { secretBindingName: "other" } })).toMatchObject(
      denied(containing("SecretBinding garden-dev/other not found")),
    );
  });

  test("7. spec.resources may name any namespaced object that exists and that the requester can read", async () => {
    const naming = (apiVersion: string, kind: string, name: string) =>
      shoot({ resources: [{ name: "addon", resourceRef: { apiVersion, kind, name } }] });
    const extra = naming("v1", "ConfigMap", "extra");
    expect(await pack.alice.tryCreate(Shoot, "s", extra)).toMatchObject(
      denied("spec.resources[0] (addon): ConfigMap garden-dev/extra not found (rule gardener/shoots)"),
    );
    await given(ConfigMap, "extra");
    expect(await pack.alice.tryCreate(Shoot, "s", extra)).toMatchObject(ALLOWED);
    expect(await pack.bob.tryCreate(Shoot, "s", extra)).toMatchObject(denied(containing("you may not get ConfigMap")));
    for (const [apiVersion, kind] of [
      ["v1", "Node"],
      ["example.com/v1", "Nope"],
      ["../v1", "ConfigMap"],
      ["v1", ""],
    ]) {
      expect(await pack.alice.tryCreate(Shoot, "s", naming(apiVersion!, kind!, "x"))).toMatchObject(
        denied(containing("is not a known, namespaced kind")),
      );
    }
  });

  test("8. terminating objects whose Secrets are gone can drop their finalizers", async () => {
    await given(Secret, "doomed");
    await given(Shoot, "leaving", shoot({ dns: { providers: [{ secretName: "doomed" }] } }, HELD));
    await given(BackupBucket, "leaving", {
      metadata: HELD,
      spec: { secretRef: { namespace: "garden-dev", name: "doomed" } },
    });
    await pack.alice.delete(Secret, "doomed");
    for (const kind of [Shoot, BackupBucket]) {
      expect(await pack.alice.delete(kind, "leaving")).toMatchObject(ALLOWED);
      expect(await pack.alice.patch(kind, "leaving", { ...RELEASE, spec: { seedName: "gone" } })).toMatchObject(
        ALLOWED,
      );
      expect(await pack.kube.get(kind, { namespace: "garden-dev", name: "leaving" })).toBeUndefined();
    }
  });

  test("a Seed's Secret needs a namespace, and its absence is told only to those who may read it", async () => {
    const seed = (secretRef: object) => ({ spec: { secretRef } });
    const absent = seed({ namespace: "garden", name: "absent" });
    expect(await pack.alice.tryCreate(Seed, "s", seed({ name: "my-provider-account" }))).toMatchObject({ code: 403 });
    expect(await pack.alice.tryCreate(Seed, "s", absent)).toMatchObject(denied(containing("garden/absent not found")));
    expect(await pack.bob.tryCreate(Seed, "s", absent)).toMatchObject(ALLOWED);
  });

  test("another version of a kind is no way around its rule", async () => {
    const older = { ...Shoot, apiVersion: `${GROUP}/v1alpha1` };
    expect(await pack.alice.tryCreate(older, "s", shoot({ seedName: "a/b" }))).toMatchObject(
      denied(containing("Seed a/b")),
    );
  });
});

describe("Project", () => {
  test("9. it gets a creator and an owner, who is a member", async () => {
    const { object: plain } = await pack.alice.create(Project, "dev", {
      spec: { namespace: "garden-dev", createdBy: user("bob") },
    });
    expect(plain.spec).toEqual({
      namespace: "garden-dev",
      createdBy: user("alice"),
      owner: user("alice"),
      members: [{ ...user("alice"), role: "admin", roles: ["owner"] }],
    });
    const members = [{ ...user("carol"), role: "viewer", roles: ["owner"] }];
    const { object: led } = await pack.alice.create(Project, "led", { spec: { members } });
    expect(led.spec).toEqual({ createdBy: user("alice"), owner: user("carol"), members });
    for (const { metadata, spec } of [plain, led]) {
      const again = await pack.bob.patch(Project, metadata.name, { metadata: { labels: { pass: "2" } } });
      expect(again.object.spec).toEqual(spec);
    }
    const { object: handedOver } = await pack.alice.patch(Project, "led", { spec: { owner: user("dave") } });
    expect(handedOver.spec.members).toEqual([...members, { ...user("dave"), role: "admin", roles: ["owner"] }]);
  });

  test("10. a namespace belongs to one Project", async () => {
    const claim = { spec: { namespace: "garden-held" } };
    const refusal = denied("spec.namespace: garden-held belongs to another Project");
    await given(Project, "holder", claim);
    expect(await pack.alice.create(Project, "dev2", claim)).toMatchObject(refusal);
    await given(Project, "dev2");
    await given(Project, "dev3");
    expect(await pack.alice.patch(Project, "dev2", claim)).toMatchObject(refusal);
  });
});

describe("CloudProfile", () => {
  test("11. a Kubernetes version stays while Shoots of this profile run it", async () => {
    const kubernetes = { version: "1.24.6" };
    await given(CloudProfile, "other", PROFILE);
    await given(Shoot, "elsewhere", shoot({ kubernetes, cloudProfileName: "other" }));
    for (const name of ["b", "a"]) await given(Shoot, name, shoot({ kubernetes }, HELD));
    const removal = { spec: { kubernetes: { versions: versions("1.23.12") } } };
    expect(await pack.alice.patch(CloudProfile, "cloudprofile1", removal)).toMatchObject(
      denied("Kubernetes version 1.24.6 cannot be removed, since it is used by Shoot garden-dev/a, Shoot garden-dev/b"),
    );
    expect(await pack.bob.patch(CloudProfile, "cloudprofile1", removal)).toMatchObject(
      denied(containing("used by 2 Shoots that you may not list")),
    );
    for (const name of ["a", "b"]) await pack.alice.delete(Shoot, name);
    expect(await pack.alice.patch(CloudProfile, "cloudprofile1", removal)).toMatchObject(ALLOWED);
  });

  test("12. a machine image stays while a worker runs it", async () => {
    const image = { name: "ubuntu", version: "18.04.201906170" };
    await given(
      Shoot,
      "busy",
      shoot({ provider: { workers: [{ name: "bare" }, { name: "cpu-worker", machine: { image } }] } }),
    );
    const keeping = (...machineImages: object[]) =>
      pack.alice.patch(CloudProfile, "cloudprofile1", { spec: { machineImages } });
    expect(await keeping(SUSE)).toMatchObject(
      denied(
        "machine image ubuntu 18.04.201906170 cannot be removed, since it is used by Shoot garden-dev/busy (worker cpu-worker)",
      ),
    );
    expect(await keeping({ ...SUSE, versions: versions("15.4.20220818") }, UBUNTU)).toMatchObject(ALLOWED);
  });
});

describe("other kinds", () => {
  test("13. a BackupBucket is held by the entries that exist now, whatever the cache says", async () => {
    await given(BackupBucket, "b1", { metadata: { labels: { batch: "old" } } });
    const catchUp = lag("backupentries");
    await given(BackupEntry, "e1", { metadata: HELD, spec: { bucketName: "b1" } });
    const refusal = denied(containing("BackupBucket b1 is used by BackupEntry garden-dev/e1;"));
    expect(await pack.alice.delete(BackupBucket, "b1")).toMatchObject(refusal);
    expect(await pack.alice.deleteAll(BackupBucket, "batch=old")).toMatchObject(refusal);

    catchUp();
    await pack.alice.delete(BackupEntry, "e1");
    const cache = await connect({ natsUrl: pack.cluster.natsUrl });
    onTestFinished(cache.close);
    const entries = cache.informers.lister(BackupEntry);
    cache.informers.start();
    await expect.poll(() => entries.list()).toMatchObject([{ metadata: { deletionTimestamp: expect.any(String) } }]);
    expect(await pack.alice.delete(BackupBucket, "b1")).toMatchObject(refusal);

    lag("backupentries");
    await pack.alice.patch(BackupEntry, "e1", RELEASE);
    expect(await pack.alice.delete(BackupBucket, "b1")).toMatchObject(ALLOWED);
  });

  test("14. all missing ControllerDeployments are named in one denial, after one wait", async () => {
    await given(ControllerDeployment, "os-gardenlinux");
    const deploymentRefs = ["os-gardenlinux", "x", "y"].map((name) => ({ name }));
    const { result, ms } = await timed(() =>
      pack.alice.create(ControllerRegistration, "os", { spec: { deployment: { deploymentRefs } } }),
    );
    expect(result.code).toBe(403);
    expect(result.message.match(/\[\d\]\.name: ControllerDeployment \S+/g)).toEqual([
      "[1].name: ControllerDeployment x",
      "[2].name: ControllerDeployment y",
    ]);
    expect(ms).toBeLessThan(2 * WAIT_MS);
  });
});
