import { CallKey } from "../http/signature.ts";
import { openApi } from "../kube/open.ts";
import { aborted } from "../loops/waiting.ts";
import { openService } from "../project/open.ts";
import { functionsOf } from "../project/service.ts";
import { FunctionServer } from "../serve/server.ts";
import { createTelemetry } from "../telemetry/telemetry.ts";
import { startTracing, stopTracing } from "../telemetry/tracing.ts";
import { hardenProcess } from "./harden.ts";
import { stopSignal } from "./terminal.ts";

export interface ServeFlags {
  config: string;
  functions?: string[];
  port: number;
  address: string;
  keyFile?: string;
  logLevel: string;
}

export async function serve(flags: ServeFlags): Promise<void> {
  const stop = stopSignal();
  if (!flags.keyFile) {
    throw new Error(
      'name a key in --key-file or WATCHBILL_KEY_FILE; make one with: echo "whsec_$(openssl rand -base64 32)"',
    );
  }
  const telemetry = createTelemetry(flags.logLevel);
  const [key, api, service] = await Promise.all([
    CallKey.read(flags.keyFile),
    openApi(process.env.KUBECONFIG, telemetry.metrics),
    openService(flags.config, flags.functions),
  ]);
  const available = functionsOf(service).filter(({ url }) => !url);
  const names = flags.functions ?? available.map(({ name }) => name);
  const unknown = names.find((wanted) => !available.some(({ name }) => name === wanted));
  if (unknown !== undefined) throw new Error(`the service has no function "${unknown}" with a handler`);

  await startTracing(service.name, telemetry.log);
  const server = new FunctionServer({ service, names, key, api, telemetry });
  const port = await server.listen(flags.address, flags.port);
  telemetry.log.info({ address: flags.address, port, functions: names }, "listening");
  hardenProcess(
    available.filter(({ name }) => names.includes(name)),
    telemetry,
  );
  await aborted(stop.signal);
  await server.close();
  await stopTracing();
  telemetry.log.info("stopped");
}
