// A rate-limited HTTP handler that works with node-redis and with ioredis.

/**
 * Lets each address make `limit` requests in any span of `seconds`.
 * @param {import("expset").Expset} sets
 * @param {{ name: string, limit: number, seconds: number }} policy
 * @returns {import("node:http").RequestListener}
 */
export function rateLimited(sets, { name, limit, seconds }) {
  return async (request, response) => {
    // Behind a proxy every request has the proxy's address: use the account or API key there.
    const key = `${name}:${request.socket.remoteAddress}`;
    try {
      const { allowed, remaining, retryAfter } = await sets.allow(key, {
        limit,
        window: { seconds },
      });
      response.setHeader("X-RateLimit-Remaining", remaining);
      if (allowed) {
        response.end("Hello\n");
      } else {
        // Whole seconds, rounded up so that a caller who obeys is not refused again.
        response.writeHead(429, { "Retry-After": Math.ceil(retryAfter.ms / 1000) });
        response.end("Too many requests\n");
      }
    } catch (error) {
      console.error(error);
      response.writeHead(503).end("Try again later\n");
    }
  };
}
