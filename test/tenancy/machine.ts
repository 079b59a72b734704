import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, readFile, writeFile } from "node:fs/promises";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import ssh2 from "ssh2";

export const newKeyPair = () => ssh2.utils.generateKeyPairSync("ecdsa", { bits: 256 });

const STAND_INS = {
  sudo: 'shift\nexec "$@"',
  kubeadm: `echo "$*" >>"$HOME/calls"
if [ "$1 $2" = "join --config" ]; then cp "$3" "$HOME/joined"; fi
[ ! -e "$HOME/broken" ]`,
};

/** An SSH server on loopback that runs each command in a real shell, where sudo and kubeadm are stand-ins. */
export async function startMachine(parent: string, clientKey: string, host = "127.0.0.1") {
  const home = await mkdtemp(join(parent, "machine-"));
  for (const [name, text] of Object.entries(STAND_INS)) {
    await writeFile(join(home, name), `#!/bin/sh\n${text}\n`, { mode: 0o755 });
  }
  const env = { PATH: `${home}:/usr/bin:/bin`, HOME: home, TMPDIR: home, KUBERNETES_DIR: home };
  const allowed = ssh2.utils.parseKey(clientKey) as ssh2.ParsedKey;
  const hostKey = newKeyPair();
  const seen = { connections: 0, logins: 0, commands: [] as string[] };

  const server = new ssh2.Server({ hostKeys: [hostKey.private] }, (client) => {
    seen.connections++;
    client.on("error", () => {});
    client.on("authentication", (attempt) => {
      seen.logins++;
      const isKnown = attempt.method === "publickey" && attempt.key.data.equals(allowed.getPublicSSH());
      if (isKnown && attempt.username === "edgenet") attempt.accept();
      else attempt.reject();
    });
    client.on("session", (accept) =>
      accept().on("exec", (start, _, { command }) => {
        seen.commands.push(command);
        const [channel, shell] = [start(), spawn("/bin/sh", ["-c", command], { env })];
        channel.pipe(shell.stdin);
        shell.on("close", (status) => (channel.exit(status ?? 1), channel.end()));
      }),
    );
  });
  await once(server.listen(0, host), "listening");
  // It lasts as long as the test file, so that no other program gets a port that a contribution still names.
  server.unref();

  const read = (name: string) => readFile(join(home, name), "utf8").catch(() => "");
  return {
    host,
    port: (server.address() as AddressInfo).port,
    hostKey: hostKey.public,
    seen,
    touch: (name: "kubelet.conf" | "broken") => writeFile(join(home, name), ""),
    /** The first two arguments of each call to kubeadm. */
    calls: async () =>
      (await read("calls"))
        .split("\n")
        .filter(Boolean)
        .map((line) => line.split(" ", 2).join(" ")),
    joinedWith: async () => JSON.parse((await read("joined")) || "null"),
  };
}
