// A reader for each database or slot that is watched, and the connections for snapshots.
import type { Driver, Home } from "../driver.js";
import { Links } from "../session/links.js";
import { Reader } from "./reader.js";

const nameOf = ({ slot, database }: Home) => `${slot}/${database}`;

export class Readers {
  /** For the commands that do not block. */
  readonly links: Links;
  private readonly readers = new Map<string, Reader>();

  constructor(driver: Driver) {
    this.links = new Links(driver, 0);
  }

  /** Each call needs a `leave`. */
  join(home: Home): Reader {
    let reader = this.readers.get(nameOf(home));
    if (!reader || reader.isStale) {
      reader = new Reader(this.links, home);
      this.readers.set(nameOf(home), reader);
    }
    reader.users++;
    this.links.users++;
    return reader;
  }

  leave(reader: Reader): void {
    this.links.users--;
    if (--reader.users > 0) return;
    reader.link.close();
    if (this.readers.get(nameOf(reader.home)) === reader) this.readers.delete(nameOf(reader.home));
  }
}
