// Keeps a member alive while a block runs, and says when it no longer can.
import { randomUUID } from "node:crypto";
import { HOLD_OPTIONS, encode, toBuffer, type Argument, type Data } from "./arguments.js";
import { call, isTransient, type Driver } from "./driver.js";
import { HoldLostError, HoldRefusedError } from "./errors.js";
import { isOne } from "./replies.js";
import { pause, toMs, toSeconds, within, type Duration } from "./time.js";

const RENEWALS_PER_TTL = 3;
const RETRIES_PER_TTL = 10;

export interface HoldOptions {
  ttl: Duration;
  nx?: boolean;
  maxCard?: number;
  value?: Data;
  /** A random name by default. */
  holder?: Data;
}

export interface Hold {
  holder: Data;
  /** Aborts once the member is no longer held, or no renewal was confirmed for a whole ttl. */
  signal: AbortSignal;
}

export async function holding<Result>(
  driver: Driver,
  key: Buffer,
  member: Data,
  { ttl, holder = randomUUID(), ...options }: HoldOptions,
  block: (hold: Hold) => Result | Promise<Result>,
): Promise<Result> {
  const ttlMs = toMs(ttl);
  if (ttlMs === Infinity) throw new RangeError("a hold needs a ttl that ends");
  const subject = `'${toBuffer(member)}' in '${key}'`;
  const send = (name: string, ...args: Argument[]) =>
    call(driver.send, `EXPSET.${name}`, [key, member, ...args], { key });
  const add = async (...args: Argument[]) =>
    isOne(await send("ADD", toSeconds(ttl), "HOLDER", holder, ...args));

  const [lost, blockEnded] = [new AbortController(), new AbortController()];
  const lose = (cause?: unknown) =>
    lost.abort(new HoldLostError(`the hold on ${subject} was lost`, { cause }));
  // Counted from before a write is sent, so it is never later than the server's deadline.
  let deadline = performance.now() + ttlMs;
  const msLeft = () => deadline - performance.now();

  async function renew() {
    let wait = ttlMs / RENEWALS_PER_TTL;
    while (await pause(Math.min(wait, msLeft()), blockEnded.signal)) {
      const sent = performance.now();
      try {
        const renewed = await within(add("XX"), msLeft(), blockEnded.signal);
        if (!renewed) return lose();
        [deadline, wait] = [sent + ttlMs, ttlMs / RENEWALS_PER_TTL];
      } catch (error) {
        if (blockEnded.signal.aborted) return;
        if (msLeft() <= 0 || !isTransient(driver, error)) return lose(error);
        wait = ttlMs / RETRIES_PER_TTL;
      }
    }
  }

  async function release() {
    blockEnded.abort();
    if (msLeft() <= 0) lose();
    try {
      if (Number(await within(send("RELEASE", holder), msLeft())) < 0) lose();
    } catch (error) {
      // If the server is out of reach, the ttl does the releasing.
      if (!isTransient(driver, error)) lose(error);
    }
  }

  const conditional = options.nx || options.maxCard !== undefined;
  if (!(await add(...encode(options, HOLD_OPTIONS))) && conditional) {
    throw new HoldRefusedError(`${subject} is taken, or the set is full`);
  }
  void renew();
  let result: Result;
  try {
    result = await block({ holder, signal: lost.signal });
  } catch (error) {
    // Node's own functions wrap the signal's reason in an AbortError.
    const wrapsLoss = error instanceof Error && error.cause === lost.signal.reason;
    throw lost.signal.aborted && wrapsLoss ? lost.signal.reason : error;
  } finally {
    await release();
  }
  lost.signal.throwIfAborted();
  return result;
}
