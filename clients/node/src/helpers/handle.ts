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

const CLAIM = Symbol("claim");
type AskingSignal = AbortSignal & { [CLAIM]: Claim };

/** A loop that never yields lets no timer run, so reading the signal looks at the clock. */
const ASKING_SIGNAL = Object.setPrototypeOf(
  {
    get aborted(): boolean {
      (this as AskingSignal)[CLAIM].isHeld();
      return Reflect.get(AbortSignal.prototype, "aborted", this);
    },
    throwIfAborted(this: AbortSignal): void {
      if (this.aborted) throw this.reason;
    },
  },
  AbortSignal.prototype,
);

export class Handle implements Hold {
  /** An own property, so that it survives `{ ...hold }`. Made on demand, since a signal is large. */
  static readonly #SIGNAL = {
    enumerable: true,
    get(this: Handle) {
      return this.#control().signal;
    },
  };

  declare readonly signal: AbortSignal;
  readonly #claim: Claim;
  #controller: AbortController | undefined;

  constructor(
    claim: Claim,
    readonly holder: Data,
    readonly token: number | undefined,
  ) {
    this.#claim = claim;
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
    if (this.#controller) return this.#controller;
    const controller = (this.#controller = new AbortController());
    Object.setPrototypeOf(controller.signal, ASKING_SIGNAL)[CLAIM] = this.#claim;
    this.#claim.onLoss = (loss) => controller.abort(loss);
    if (this.#claim.loss) controller.abort(this.#claim.loss);
    return controller;
  }
}
