import { describe, expect, test } from "vitest";
import { NodeContribution, TenantResourceQuota } from "../../../functions/tenancy/kinds.ts";
import { fingerprintOf } from "../../../functions/tenancy/node-contribution/host-key.ts";
import { DNSEndpoint } from "../../../functions/tenancy/optional-kinds.ts";
import { Node } from "../../../shared/index.ts";
import { contribute, newMachine, tokensOf } from "../contributions.ts";
import { eventually } from "../eventually.ts";
import { newKeyPair } from "../machine.ts";
import { FREE, readyNode } from "../manifests.ts";
import { condition, pack, refused } from "../pack.ts";

const addNode = (name: string, metadata: object = {}, address = "127.0.0.1") =>
  pack.kube.create(Node, `${name}.edge-net.io`, {
    metadata,
    status: readyNode({ cpu: "2", memory: "4Gi" }, { addresses: [{ type: "InternalIP", address }] }),
  });
const failsWith = (name: string, text: string) =>
  pack.reaches(NodeContribution, name, { state: "Failure", message: expect.stringContaining(text) });

describe("a contribution", () => {
  test("21: joins once, earns its tenant quota while Ready, and leaves nothing behind", async () => {
    const [machine] = await Promise.all([newMachine(), pack.establishWithQuota("donor")]);
    const node = "edge1.edge-net.io";
    const claim = async () => (await pack.kube.get(TenantResourceQuota, "donor"))!.spec.claim[node];
    await contribute("edge1", machine, { tenant: "donor" });
    await pack.reaches(NodeContribution, "edge1", { state: "Node Accessed" });

    const [secret] = await tokensOf("edge1");
    const [id, hidden] = ["token-id", "token-secret"].map((key) => atob(secret!.data![key]!));
    const bootstrapToken = {
      token: `${id}.${hidden}`,
      caCertHashes: expect.arrayContaining([expect.stringMatching(/^sha256:\w{64}$/)]),
    };
    await eventually(machine.joinedWith).toMatchObject({
      discovery: { bootstrapToken },
      nodeRegistration: { name: node },
    });
    await pack.kube.patch(NodeContribution, "edge1", { metadata: { labels: { wake: "up" } } });

    await addNode("edge1");
    const ready = await pack.reaches(NodeContribution, "edge1", { state: "Ready", message: "Node is up and running" });
    expect([machine.seen.commands, await machine.calls()]).toEqual([
      ["sudo -n sh -s"],
      ["join phase", "join --config"],
    ]);
    expect(await tokensOf("edge1")).toEqual([]);
    expect(await claim()).toEqual({ resourcelist: { cpu: "3", memory: "5583457484" } });
    expect((await pack.kube.get(Node, node))!.metadata.labels).toEqual({ ...FREE, "edge-net.io/tenant": "donor" });
    expect(condition(ready, "DNS")?.status).toBe("True");
    expect((await pack.kube.get(DNSEndpoint, node))!.spec.endpoints).toEqual([
      { dnsName: node, recordType: "A", recordTTL: 60, targets: ["127.0.0.1"] },
    ]);
    expect(await pack.tracesOf(hidden!)).toEqual([]);
    const moved = await pack.admin().patch(NodeContribution, "edge1", { spec: { tenant: "other" } });
    expect(moved).toMatchObject(refused("spec.tenant: cannot change"));

    await pack.kube.patch(Node, node, { status: { conditions: [{ type: "Ready", status: "False" }] } });
    const { status } = await failsWith("edge1", "is not Ready");
    expect([await claim(), Date.now() - Date.parse(status!.unreadySince!) >= 2000]).toEqual([undefined, true]);
    await pack.kube.patch(Node, node, { status: readyNode({}) });
    await eventually(claim).toBeDefined();

    await pack.kube.patch(NodeContribution, "edge1", { spec: { enabled: false } });
    await eventually(() => pack.kube.get(Node, node)).toMatchObject({ spec: { unschedulable: true } });
    await pack.kube.delete(NodeContribution, "edge1");
    await eventually(() => pack.kube.get(Node, node)).toBeUndefined();
    expect([await claim(), await pack.kube.get(DNSEndpoint, node)]).toEqual([undefined, undefined]);
  });

  test.each([
    ["by-name", "127.0.0.1", { host: "localhost" }, "Host field must be an IP Address"],
    ["forbidden", "127.0.0.2", {}, "is not among the addresses"],
    ["impostor", "127.0.0.1", {}, "not the pinned one"],
  ])("22: %s gets no login, no command and no token", async (name, host, spec, message) => {
    const machine = await newMachine(host);
    await contribute(name, name === "impostor" ? { ...machine, hostKey: newKeyPair().public } : machine, spec);
    await failsWith(name, message);
    expect(machine.seen).toEqual({ connections: name === "impostor" ? 1 : 0, logins: 0, commands: [] });
    expect(await tokensOf(name)).toEqual([]);
    await pack.kube.delete(NodeContribution, name);
  });

  test("waits for a host key, and resets a machine of another cluster only when asked", async () => {
    const machine = await newMachine();
    const annotate = (annotations: object) => pack.kube.patch(NodeContribution, "used", { metadata: { annotations } });
    await machine.touch("kubelet.conf");
    await contribute("used", { ...machine, hostKey: "" });
    await pack.reaches(NodeContribution, "used", { state: "Pending", message: expect.stringContaining("host key") });
    expect(machine.seen.connections).toBe(0);

    await annotate({
      "edge-net.io/ssh-host-key": fingerprintOf(Buffer.from(machine.hostKey.split(" ")[1]!, "base64")),
    });
    await failsWith("used", "already belongs to a cluster");
    expect([await machine.calls(), await tokensOf("used")]).toEqual([[], []]);
    await annotate({ "edge-net.io/reset": "true" });
    await eventually(machine.calls).toEqual(["reset --force", "join phase", "join --config"]);
    await addNode("used");
    await pack.reaches(NodeContribution, "used", { state: "Ready" });
  });

  test("reports a step that fails, and takes its token back", async () => {
    const machine = await newMachine();
    await machine.touch("broken");
    await contribute("broken", machine);
    expect((await failsWith("broken", "preflight")).status).toMatchObject({ updateTimestamp: expect.any(String) });
    expect([await machine.calls(), await tokensOf("broken")]).toEqual([["join phase"], []]);
    await pack.kube.delete(NodeContribution, "broken");
  });

  test.each([
    ["master", { labels: { "node-role.kubernetes.io/control-plane": "" } }, "127.0.0.1", "control plane"],
    ["namesake", {}, "127.0.0.3", "does not report the address"],
  ])("neither adopts nor deletes the Node %s", async (name, metadata, address, message) => {
    const [machine, node] = await Promise.all([newMachine(), addNode(name, metadata, address)]);
    await contribute(name, machine);
    await failsWith(name, message);
    await pack.kube.delete(NodeContribution, name);
    await eventually(() => pack.kube.get(NodeContribution, name)).toBeUndefined();
    expect([await pack.kube.get(Node, node.metadata.name), machine.seen.connections]).toEqual([node, 0]);
  });
});
