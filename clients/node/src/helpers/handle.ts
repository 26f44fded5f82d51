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

export class Handle implements Lease {
  /** An own property, so that it survives `{ ...hold }`. Made on demand, since a signal is large. */
  static readonly #SIGNAL = {
    enumerable: true,
    get(this: Handle) {
      return this.#control().signal;
    },
  };

  declare readonly signal: AbortSignal;
  readonly holder: Data;
  readonly #claim: Claim;
  #controller: AbortController | undefined;

  constructor(
    claim: Claim,
    readonly token: number,
  ) {
    [this.#claim, this.holder] = [claim, claim.terms.holder];
    Object.defineProperty(this, "signal", Handle.#SIGNAL);
  }

  get held(): boolean {
    return this.#claim.isHeld();
  }

  /** Bound, so that a block can destructure it. */
  get setValue(): Hold["setValue"] {
    return async (value) => this.#claim.setValue(toWire(value));
  }

  /** As a listener to the caller's signal. */
  handleEvent({ target }: Event): void {
    this.#control().abort((target as AbortSignal).reason);
  }

  #control(): AbortController {
    return (this.#controller ??= controllerFor(this.#claim));
  }
}
