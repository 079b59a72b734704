import "reflect-metadata";
import { createPrivateKey, KeyObject, webcrypto } from "node:crypto";
import { isIP } from "node:net";
import * as x509 from "@peculiar/x509";

const ALGORITHM = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };
/** The API server's clock may be behind ours. */
const BACKDATE_MS = 3_600_000;

/** PEM text. */
export interface KeyPair {
  cert: string;
  key: string;
}

export async function createAuthority(name: string, notAfter: Date): Promise<KeyPair> {
  const keys = await generateKeys();
  const cert = await x509.X509CertificateGenerator.createSelfSigned({
    name: [{ CN: [name] }],
    notBefore: new Date(Date.now() - BACKDATE_MS),
    notAfter,
    signingAlgorithm: ALGORITHM,
    keys,
    extensions: [
      new x509.BasicConstraintsExtension(true, 0, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign, true),
      await x509.SubjectKeyIdentifierExtension.create(keys.publicKey),
    ],
  });
  return toPem(cert, keys.privateKey);
}

/** A certificate for some hosts, by default valid for as long as its authority. */
export async function issue(authority: KeyPair, hosts: string | string[], notAfter?: Date): Promise<KeyPair> {
  const issuer = new x509.X509Certificate(authority.cert);
  const issuerKey = createPrivateKey(authority.key).export({ type: "pkcs8", format: "der" });
  const keys = await generateKeys();
  const cert = await x509.X509CertificateGenerator.create({
    subject: "CN=watchbill",
    issuer: issuer.subjectName,
    notBefore: issuer.notBefore,
    notAfter: notAfter ?? issuer.notAfter,
    signingAlgorithm: ALGORITHM,
    publicKey: keys.publicKey,
    signingKey: await webcrypto.subtle.importKey("pkcs8", issuerKey, ALGORITHM, false, ["sign"]),
    extensions: [
      new x509.SubjectAlternativeNameExtension(
        [hosts].flat().map((value) => ({ type: isIP(value) ? "ip" : "dns", value })),
      ),
      await x509.AuthorityKeyIdentifierExtension.create(issuer.publicKey),
    ],
  });
  return toPem(cert, keys.privateKey);
}

function generateKeys(): Promise<webcrypto.CryptoKeyPair> {
  return webcrypto.subtle.generateKey(ALGORITHM, true, ["sign", "verify"]);
}

function toPem(cert: x509.X509Certificate, key: webcrypto.CryptoKey): KeyPair {
  return {
    cert: `${cert.toString("pem")}\n`,
    key: KeyObject.from(key).export({ type: "pkcs8", format: "pem" }).toString(),
  };
}
