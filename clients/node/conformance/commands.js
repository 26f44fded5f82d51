// Each command's request, as a call of its typed method.
import { FOREVER, NEVER } from "expset";

export const duration = (ms) => (ms === -1 ? FOREVER : { ms });
export const millis = ({ ms }) => (ms === Infinity ? -1 : ms);
const limitsOf = (pairs) => pairs.map(([limit, window]) => ({ limit, window: duration(window) }));
export const budget = ({ limits, ...rest }) => ({ ...rest, limits: limitsOf(limits) });

const RENAMED = {
  maxcard: "maxCard",
  call: "id",
  at_least: "atLeast",
  at_most: "atMost",
  when_down: "whenDown",
};
const CONVERTED = {
  ttl: duration,
  linger: duration,
  wait: duration,
  timeout: duration,
  at_least: duration,
  at_most: duration,
  within: duration,
  at: (ms) => new Date(ms),
};
const CONDITIONS = "nx xx gt lt maxcard trim value holder";

/** The request's fields of those names, as options. */
export const optionsOf = (request, names) =>
  Object.fromEntries(
    names
      .split(" ")
      .filter((name) => request[name] !== undefined)
      .map((name) => [RENAMED[name] ?? name, CONVERTED[name]?.(request[name]) ?? request[name]]),
  );

async function allPages(step) {
  const items = [];
  let cursor = null;
  do {
    const page = await step(cursor);
    items.push(...page.items);
    cursor = page.cursor;
  } while (cursor);
  return items;
}

export const COMMANDS = {
  add: (sets, r) => sets.add(r.key, r.member, duration(r.ttl), optionsOf(r, CONDITIONS)),
  addat: (sets, r) => sets.addAt(r.key, r.member, new Date(r.at), optionsOf(r, CONDITIONS)),
  touch: (sets, r) =>
    sets.touch(r.key, r.member, duration(r.window), optionsOf(r, `at ${CONDITIONS}`)),
  displace: (sets, r) =>
    sets.addDisplacing(r.key, r.member, duration(r.ttl), { maxCard: r.maxcard }),
  madd: (sets, r) =>
    sets.mAdd(
      r.key,
      Object.entries(r.ttls).map(([member, ttl]) => [member, duration(ttl)]),
    ),
  update: (sets, r) => sets.update(r.key, r.member, r.value),
  get: (sets, r) => sets.get(r.key, r.member),
  mget: (sets, r) => sets.mGet(r.key, r.members),
  acquire: (sets, r) =>
    sets.acquire(r.key, r.member, duration(r.ttl), r.holder, optionsOf(r, "maxcard value wait")),
  release: async (sets, r) => (await sets.release(r.key, r.member, r.holder)) ?? -1,
  holders: (sets, r) => sets.holders(r.key, r.member),
  async allow(sets, r) {
    const options = optionsOf(r, "cost weight peek force call");
    const { retryAfter, resetAfter, ...rest } = await sets.allow(
      r.key,
      limitsOf(r.limits),
      options,
    );
    return { ...rest, retry: millis(retryAfter), reset: millis(resetAfter) };
  },
  async mallow(sets, r) {
    const verdict = await sets.mAllow(r.budgets.map(budget), optionsOf(r, "peek force wait call"));
    const limits = verdict.limits.map(({ used, retryAfter, nextAfter, resetAfter }) => ({
      used,
      retry: millis(retryAfter),
      next: millis(nextAfter),
      reset: millis(resetAfter),
    }));
    return { allowed: verdict.allowed, retry: millis(verdict.retryAfter), limits };
  },
  settle: (sets, r) => sets.settle(r.key, r.call, r.amount),
  sum: async (sets, r) => Number(await sets.sum(r.key, optionsOf(r, "within"))),
  card: (sets, r) => sets.card(r.key, optionsOf(r, "within")),
  rem: (sets, r) => sets.rem(r.key, r.members),
  pop: (sets, r) => (r.count === undefined ? sets.pop(r.key) : sets.popMembers(r.key, r.count)),
  randmember: (sets, r) =>
    r.count === undefined ? sets.randMember(r.key) : sets.randomMembers(r.key, r.count),
  members: (sets, r) =>
    sets.members(r.key, {
      ...optionsOf(r, "rev within"),
      offset: r.limit?.[0],
      count: r.limit?.[1],
    }),
  entries: async (sets, r) =>
    (await sets.entries(r.key, { withTtl: true })).map((entry) => ({
      ...entry,
      ttl: millis(entry.ttl),
    })),
  ismember: (sets, r) => sets.isMember(r.key, r.member),
  mismember: (sets, r) => sets.mIsMember(r.key, r.members),
  async pttl(sets, r) {
    const left = await sets.pTtl(r.key, r.member);
    return left && millis(left);
  },
  async pexpiretime(sets, r) {
    const time = await sets.pExpireTime(r.key, r.member);
    return time === NEVER ? -1 : time?.getTime();
  },
  scan: (sets, r) =>
    allPages((cursor) => sets.scan(r.key, { ...optionsOf(r, "match count"), cursor })),
  scankeys: (sets, r) => allPages((cursor) => sets.scanKeys({ match: r.match, cursor })),
  inter: (sets, r) => sets.inter(r.keys),
  union: (sets, r) => sets.union(r.keys),
  diff: (sets, r) => sets.diff(r.keys),
  intercard: (sets, r) => sets.interCard(r.keys, optionsOf(r, "limit")),
  async snapshot(sets, r) {
    const { members, ...rest } = await sets.snapshot(r.key, r.feed, { withEpoch: true });
    return {
      ...rest,
      members: Object.fromEntries(members.map(({ member, value }) => [member, value])),
    };
  },
  feedcheck: (sets, r) => sets.feedCheck(r.feeds.map(([feed, epoch, id]) => ({ feed, epoch, id }))),
  async info(sets, r) {
    const info = await sets.info(r.key);
    return info && { ...info, window: millis(info.window) };
  },
  waiters: async (sets, r) =>
    (await sets.waiters(r.key, optionsOf(r, "count"))).map(({ maxCard, ...waiter }) => ({
      ...waiter,
      maxcard: maxCard,
      waited: millis(waiter.waited),
      remaining: millis(waiter.remaining),
    })),
  rule: (sets, r) => sets.rule(r.key),
};
