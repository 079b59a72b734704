const PER_TURN = 16;

const waiting: (() => void)[] = [];

/**
 * Lets only a few deliveries of the whole process begin in each turn of the event loop. Otherwise many sinks with a
 * backlog make each turn take seconds, which starves reconcilers and the heartbeat. One that hangs uses none of this.
 */
export function paced(): Promise<void> {
  return new Promise((resolve) => {
    if (waiting.push(resolve) === 1) setImmediate(release);
  });
}

function release(): void {
  for (const begin of waiting.splice(0, PER_TURN)) begin();
  if (waiting.length > 0) setImmediate(release);
}
