import { X509Certificate } from "node:crypto";
import { once } from "node:events";
import { mkdtemp, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { connect } from "node:tls";
import { expect, test } from "vitest";
import { Secret } from "../../shared/index.ts";
import { createAuthority, issue, type KeyPair } from "../../infra/webhook/x509.ts";
import { startBalancer } from "./balancer.ts";
import { addressOf, cluster, kube, startWebhook, steadyLoad, strict, useCluster } from "./world.ts";

useCluster();

const secretKey = (service: string) => ({ namespace: "watchbill-system", name: `watchbill-webhook-${service}` });
const bundleOf = async (service: string) => (await addressOf(service, "strict")).ca;
const newAuthority = (name: string) => createAuthority(name, new Date(Date.now() + 3_600_000));

/** Whether a new connection meets a certificate from this authority. */
async function isSignedBy(port: number | string, ca: string) {
  const socket = connect({ host: "127.0.0.1", port: Number(port), ca });
  return once(socket, "secureConnect")
    .then(
      () => true,
      () => false,
    )
    .finally(() => socket.destroy());
}

async function supply(folder: string, authority: KeyPair) {
  const { cert, key } = await issue(authority, "127.0.0.1");
  await writeFile(join(folder, "tls.crt"), cert);
  await writeFile(join(folder, "tls.key"), key);
  return cert;
}

async function newFolder(authority: KeyPair) {
  const folder = await mkdtemp(join(cluster.directory, "certificates-"));
  await supply(folder, authority);
  await writeFile(join(folder, "ca.crt"), authority.cert);
  return folder;
}

test("two replicas share an authority, and replace it under load with no failed request", async () => {
  const { url, backend } = await startBalancer();
  const options = { name: "rotating", url, certificateLifetimeMs: 24_000 };
  const listeners = [await backend(), await backend()];
  await Promise.all(listeners.map((listen) => startWebhook({ strict }, { ...options, listen })));
  const first = await bundleOf("rotating");
  for (const { port } of listeners) expect(await isSignedBy(port, first)).toBe(true);

  const load = steadyLoad(2);
  await expect.poll(() => bundleOf("rotating"), { timeout: 60_000, interval: 250 }).not.toContain(first);
  expect(await load.end()).toEqual([]);
  const second = await bundleOf("rotating");
  expect(new X509Certificate(second).ca).toBe(true);
  for (const { port } of listeners) expect(await isSignedBy(port, second)).toBe(true);
});

test("a Secret that was deleted or spoilt is put back as it was", async () => {
  const { name } = await startWebhook({ strict });
  const stored = async () => (await kube.get(Secret, secretKey(name)))?.data;
  const original = await stored();
  expect(original).toHaveProperty("authorities");
  const load = steadyLoad(1);
  await kube.delete(Secret, secretKey(name));
  await expect.poll(stored).toEqual(original);
  for (const spoilt of ["[]", "[{}]", "nonsense"]) {
    await kube.patch(Secret, secretKey(name), { data: { authorities: btoa(spoilt) } });
    await expect.poll(stored).toEqual(original);
  }
  expect(await load.end()).toEqual([]);
});

test("supplied certificates are replaced on disk with no failed request, even file by file", async () => {
  const [old, next] = [await newAuthority("old"), await newAuthority("next")];
  const folder = await newFolder(old);
  const { name, url, problems } = await startWebhook({ strict }, { certificateFolder: folder });
  expect(await kube.get(Secret, secretKey(name))).toBeUndefined();
  const load = steadyLoad(1);

  const renewed = new X509Certificate(await supply(folder, old)).fingerprint256;
  const presented = async () => {
    const socket = connect({ host: "127.0.0.1", port: Number(url.port), ca: old.cert });
    await once(socket, "secureConnect");
    const { fingerprint256 } = socket.getPeerCertificate();
    socket.destroy();
    return fingerprint256;
  };
  await expect.poll(presented).toBe(renewed);

  await supply(folder, next);
  await expect.poll(() => problems().join()).toContain("tls.crt is not signed by ca.crt");
  expect(await presented()).toBe(renewed);
  await writeFile(join(folder, "ca.crt"), next.cert);
  await expect.poll(() => isSignedBy(url.port, next.cert)).toBe(true);
  expect(await load.end()).toEqual([]);
  expect(problems()).toEqual([]);
});

test("replicas that are supplied with a new authority at different times do not undo each other", async () => {
  const [old, next] = [await newAuthority("old"), await newAuthority("next")];
  const { url, backend } = await startBalancer();
  const [early, late] = [await backend(), await backend()];
  const folder = await newFolder(old);
  const options = { name: "staggered", url };
  await startWebhook({ strict }, { ...options, listen: early, certificateFolder: folder });
  await startWebhook({ strict }, { ...options, listen: late, certificateFolder: await newFolder(old) });
  const load = steadyLoad(2);
  await supply(folder, next);
  await writeFile(join(folder, "ca.crt"), next.cert);
  await expect.poll(() => isSignedBy(early.port, next.cert)).toBe(true);
  expect(await load.end()).toEqual([]);
  for (const { port } of [early, late]) expect(await isSignedBy(port, await bundleOf("staggered"))).toBe(true);
});
