// The commands, queued on the user's own pipeline or transaction.
import { setImmediate } from "node:timers/promises";
import type { Driver, Queue } from "../driver.js";
import type { Reply } from "../replies.js";
import { Inspection } from "./inspection.js";

/** The methods that send one command to a key's node. They settle when the batch has run. */
export type Batch<T> = Omit<Inspection<T>, "scanKeys" | "help">;

export interface BatchResult<Calls extends readonly unknown[]> {
  /** What each of the listed calls returned. */
  results: { -readonly [Index in keyof Calls]: Awaited<Calls[Index]> };
  /** What the client's own `exec` returned, with the replies to the user's other commands. */
  replies: unknown[];
}

export async function runBatch<T, Calls extends readonly unknown[]>(
  driver: Driver,
  text: (data: Buffer) => T,
  queue: Queue,
  build: (batch: Batch<T>) => Calls,
): Promise<BatchResult<Calls>> {
  const deliveries: (() => void)[] = [];
  const send: Driver["send"] = (words, route) =>
    new Promise((resolve) => {
      let reply: Reply;
      queue.add(words, route, (received) => (reply = received));
      deliveries.push(() => resolve(reply));
    });
  const results = Promise.all(build(new Inspection({ ...driver, send }, text)));
  // A call with a bad argument has failed by now, and the rest must not run without it.
  await Promise.race([results, setImmediate()]);
  const replies = await queue.run();
  for (const deliver of deliveries) deliver();
  return { results: await results, replies };
}
