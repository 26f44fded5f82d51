// What a block gets to see of its claim.
import { toWire, type Data } from "../arguments.js";
import type { Claim } from "./claim.js";

export interface Hold {
  readonly holder: Data;
  /** Whether the member is sure to be held at this moment. */
  readonly held: boolean;
  /** Aborts once the hold is lost, or the caller's own signal aborts. */
  readonly signal: AbortSignal;
  /** Changes the member's value. Throws HoldLostError if the hold is lost. */
  setValue(value: Data): Promise<void>;
}

export interface Lease extends Hold {
  /** Higher than that of every earlier lease on the member. */
  readonly token: number;
}

function controllerFor(claim: Claim): AbortController {
  const controller = new AbortController();
  const { signal } = controller;
  // A loop that never yields lets no timer run, so reading the signal looks at the clock.
  const get = () => (claim.isHeld(), Reflect.get(AbortSignal.prototype, "aborted", signal));
  Object.defineProperty(signal, "aborted", { get }).throwIfAborted = () => {
    if (signal.aborted) throw signal.reason;
  };
  claim.onLoss = (loss) => controller.abort(loss);
  if (claim.loss) controller.abort(claim.loss);
  return controller;
}

/** Gives the handle, and the listener for the caller's own signal. */
export function handleFor(claim: Claim, token: number): [Lease, (event: Event) => void] {
  // Made on demand, since a signal is large.
  let controller: AbortController | undefined;
  const control = () => (controller ??= controllerFor(claim));
  const handle = {
    holder: claim.terms.holder,
    token,
    get held() {
      return claim.isHeld();
    },
    get signal() {
      return control().signal;
    },
    setValue: async (value: Data) => claim.setValue(toWire(value)),
  };
  return [handle, ({ target }) => control().abort((target as AbortSignal).reason)];
}
