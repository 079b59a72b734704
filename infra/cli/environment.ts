export const DEFAULT_CONFIG = "./serverless.yml";

export function natsUrl(): string {
  const url = process.env.NATS_URL;
  if (!url) throw new Error('set NATS_URL, such as nats://127.0.0.1:4222; "watchbill dev" prints one for local use');
  return url;
}
