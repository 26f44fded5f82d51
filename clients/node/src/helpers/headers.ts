// The HTTP headers that tell a caller of its limits, as the IETF's RateLimit draft has them.
import type { Usage } from "../types.js";

/** One limit of a reservation. */
export interface Quota extends Usage {
  name: string;
  limit: number;
  window: { ms: number };
  remaining: number;
}

/** Rounded up, so that a caller who obeys is not refused again. */
const seconds = (ms: number) => Math.ceil(ms / 1000);

/** `retryMs` is null for a call that was allowed. */
export function rateLimitHeaders(quotas: Quota[], retryMs: number | null): Record<string, string> {
  // For printable ASCII, JSON quotes a string as HTTP's structured fields do.
  const list = (details: (quota: Quota) => string) =>
    quotas.map((quota) => JSON.stringify(quota.name) + details(quota)).join(", ");
  return {
    ...(quotas.length > 0 && {
      "RateLimit-Policy": list(({ limit, window }) => `;q=${limit};w=${seconds(window.ms)}`),
      RateLimit: list(
        ({ remaining, nextAfter, window }) =>
          `;r=${remaining};t=${seconds(Math.min(nextAfter.ms, window.ms))}`,
      ),
    }),
    ...(retryMs !== null &&
      retryMs !== Infinity && { "Retry-After": String(Math.max(1, seconds(retryMs))) }),
  };
}
