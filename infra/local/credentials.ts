import { createPrivateKey, generateKeyPairSync, randomBytes, X509Certificate } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdir, readFile, rename, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { stringify } from "yaml";

const RENEW_WITHIN_MS = 30 * 24 * 60 * 60 * 1000;
const CONTEXT = "watchbill-local";

export interface Credentials {
  adminToken: string;
  tokenFile: string;
  serviceAccountKeyFile: string;
  certificateDirectory: string;
  /** The API server writes this on start if it is missing, signed by an authority in the same file. */
  certificateFile: string;
}

/** Creates what is missing and keeps the rest, so that a client set up for the last start still works. */
export async function prepareCredentials(directory: string): Promise<Credentials> {
  const keys = join(directory, "keys");
  await mkdir(keys, { recursive: true, mode: 0o700 });

  const tokenFile = join(keys, "tokens.csv");
  if (!existsSync(tokenFile)) {
    await writePrivately(tokenFile, `${randomBytes(32).toString("hex")},admin,admin,system:masters\n`);
  }
  const [adminToken = ""] = (await readFile(tokenFile, "utf8")).split(",");

  const serviceAccountKeyFile = join(keys, "service-accounts.key");
  if (!existsSync(serviceAccountKeyFile)) {
    const { privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
    await writePrivately(serviceAccountKeyFile, privateKey.export({ type: "sec1", format: "pem" }));
  }

  const certificateDirectory = join(keys, "serving");
  const certificateFile = join(certificateDirectory, "apiserver.crt");
  if (!(await isUsable(certificateDirectory, certificateFile))) {
    await rm(certificateDirectory, { recursive: true, force: true });
  }
  return { adminToken, tokenFile, serviceAccountKeyFile, certificateDirectory, certificateFile };
}

export async function writeKubeconfig(file: string, server: string, credentials: Credentials): Promise<void> {
  const authority = await readFile(credentials.certificateFile, "base64");
  const kubeconfig = {
    apiVersion: "v1",
    kind: "Config",
    clusters: [{ name: CONTEXT, cluster: { server, "certificate-authority-data": authority } }],
    users: [{ name: CONTEXT, user: { token: credentials.adminToken } }],
    contexts: [{ name: CONTEXT, context: { cluster: CONTEXT, user: CONTEXT } }],
    "current-context": CONTEXT,
  };
  await writePrivately(file, stringify(kubeconfig));
}

/** The API server neither renews its certificate, which lasts a year, nor replaces a pair that it left half written. */
async function isUsable(certificateDirectory: string, certificateFile: string): Promise<boolean> {
  try {
    const certificate = new X509Certificate(await readFile(certificateFile));
    const key = createPrivateKey(await readFile(join(certificateDirectory, "apiserver.key")));
    return certificate.checkPrivateKey(key) && Date.parse(certificate.validTo) - Date.now() > RENEW_WITHIN_MS;
  } catch {
    return false;
  }
}

async function writePrivately(file: string, content: string | Buffer): Promise<void> {
  await writeFile(`${file}.new`, content, { mode: 0o600 });
  await rename(`${file}.new`, file);
}
