import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { z } from "zod";

const strings = z.record(z.string(), z.string());
const amounts = z.strictObject({ cpu: z.string().optional(), memory: z.string().optional() });

/** The fields of FunctionDeployment in the gateway's OpenAPI document. */
const deployment = z.strictObject({
  service: z.string().regex(/^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/),
  image: z.string(),
  namespace: z.literal("openfaas-fn").optional(),
  envProcess: z.string().optional(),
  constraints: z.array(z.string()).optional(),
  envVars: strings.optional(),
  secrets: z.array(z.string()).default([]),
  labels: strings.default({}),
  annotations: strings.default({}),
  limits: amounts.optional(),
  requests: amounts.optional(),
  readOnlyRootFilesystem: z.boolean().optional(),
});

/** A fake of the Community Edition's /system API. It keeps functions, runs none, and refuses what that edition refuses. */
export async function startGateway(hasSecret: (name: string) => Promise<boolean>) {
  const functions = new Map<string, z.infer<typeof deployment>>();
  const writes: string[] = [];
  const statusOf = ({ service: name, image, labels, annotations }: z.infer<typeof deployment>) => ({
    name,
    image,
    labels,
    annotations,
  });

  async function answer(method: string, path: string, body: string): Promise<[number, unknown?]> {
    if (path !== "/system/functions") return [404];
    if (method === "GET") return [200, [...functions.values()].map(statusOf)];
    writes.push(method);
    if (method === "DELETE") return [functions.delete(JSON.parse(body).functionName) ? 202 : 404];
    const fn = deployment.parse(JSON.parse(body));
    for (const [label, value] of Object.entries(fn.labels)) {
      const isPaid =
        /scale\.(zero-duration|type|target)$/.test(label) || (label.endsWith("scale.zero") && value === "true");
      if (isPaid || (/scale\.(min|max)$/.test(label) && Number(value) > 5)) return [400, `${label} is refused`];
    }
    for (const name of fn.secrets) if (!(await hasSecret(name))) return [400, `no Secret ${name}`];
    if (functions.has(fn.service) !== (method === "PUT")) return [method === "PUT" ? 404 : 500];
    if (method === "POST" && functions.size >= 15) return [400, "too many functions"];
    functions.set(fn.service, fn);
    return [202];
  }

  const server = createServer(async (request, response) => {
    const [status, body] =
      request.headers.authorization === `Basic ${btoa("admin:sesame")}`
        ? await answer(request.method!, request.url!.split("?")[0]!, await text(request)).catch(
            (error) => [400, String(error)] as const,
          )
        : [401];
    response.writeHead(status).end(JSON.stringify(body));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const env = {
    OPENFAAS_URL: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    OPENFAAS_PASSWORD: "sesame",
  };
  return { functions, writes, env, close: () => void server.close() };
}
