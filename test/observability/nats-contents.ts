import { connect } from "nats";

/** Every message of every stream, as one text. */
export async function natsContents(servers: string) {
  const connection = await connect({ servers });
  const texts: string[] = [];
  try {
    for await (const { config } of (await connection.jetstreamManager()).streams.list()) {
      const { state } = await (await connection.jetstreamManager()).streams.info(config.name);
      if (config.retention === "workqueue" || state.messages === 0) continue;
      const consumer = await connection.jetstream().consumers.get(config.name);
      for await (const message of await consumer.fetch({ max_messages: 1_000_000, expires: 5000 })) {
        texts.push(message.string());
        if (message.info.pending === 0) break;
      }
    }
  } finally {
    await connection.close();
  }
  return texts.join("\n");
}
