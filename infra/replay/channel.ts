import { messageOf } from "../../shared/index.ts";

type Message = { id: number } & ({ method: string; args: unknown[] } | { value: unknown } | { error: string });

/** Either end of a child process's message channel. */
interface Port {
  send?(message: Message, onSent: (error: Error | null) => void): unknown;
  on(event: "message", listener: (message: Message) => void): unknown;
}

/** Lets the other end call `own`'s methods, and gives the other end's. A call that the other end does not survive never settles. */
export function connect<Remote extends object>(port: Port, own: object): Remote {
  const awaited = new Map<number, { resolve(value: unknown): void; reject(error: Error): void }>();
  const send = (message: Message): void => void port.send?.(message, () => {});
  let calls = 0;

  async function answer(method: string, args: unknown[]): Promise<unknown> {
    if (!Object.hasOwn(own, method)) throw new Error(`there is no method "${method}"`);
    return Reflect.apply(Reflect.get(own, method) as () => unknown, own, args) as unknown;
  }

  port.on("message", (message) => {
    const { id } = message;
    if ("method" in message) {
      answer(message.method, message.args).then(
        (value) => send({ id, value }),
        (error: unknown) => send({ id, error: messageOf(error) }),
      );
      return;
    }
    if ("error" in message) awaited.get(id)?.reject(new Error(message.error));
    else awaited.get(id)?.resolve(message.value);
    awaited.delete(id);
  });

  return new Proxy({} as Remote, {
    get:
      (_, method: string) =>
      (...args: unknown[]) =>
        new Promise((resolve, reject) => {
          awaited.set(++calls, { resolve, reject });
          send({ id: calls, method, args });
        }),
  });
}
