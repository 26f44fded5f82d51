//! The options of the commands that wait, and `WAITERS`, which shows who does.

use super::common::{COUNT, INBOX_NAME, WAIT};
use crate::args::number::{self, NOT_NEGATIVE};
use crate::args::set_once;
use crate::clock::{MICROS_PER_MILLI, Now};
use crate::error::{Error, Result};
use crate::format::time::Millis;
use crate::server::{Access, Arg, Args, Command, Context, Keys, Replies, Reply, Str};
use crate::waiting::Wait;
use crate::waiting::lines::{Request, Waiter};
use crate::{inbox, state};

/// `WAIT seconds [INBOX inbox]`
pub const WAIT_OPTIONS: Arg = Arg::block(c"wait", &[WAIT, INBOX_NAME.after(c"INBOX").optional()]);

#[derive(Default)]
pub struct WaitOptions<'a> {
    /// Inside, `None` is for ever.
    pub timeout: Option<Option<Millis>>,
    pub inbox: Option<&'a Str>,
}

impl<'a> WaitOptions<'a> {
    /// Reads the next option, if it is one of these.
    pub fn accept(&mut self, args: &mut Args<'a>) -> Result<bool> {
        if args.accept("WAIT") {
            set_once(&mut self.timeout, "WAIT", number::wait(args.bytes("seconds after WAIT")?)?)?;
        } else if args.accept("INBOX") {
            set_once(&mut self.inbox, "INBOX", args.next("a name after INBOX")?)?;
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    /// `None` if the call does not wait.
    pub fn resolve(self, ctx: &Context, command: &'static Command) -> Result<Option<Wait>> {
        match (self.timeout, self.inbox) {
            (None, None) => Ok(None),
            (None, Some(_)) => Err(Error::Syntax("INBOX needs WAIT")),
            (Some(timeout), name) => {
                let inbox = name.map(|name| inbox::shared(ctx, name)).transpose()?;
                Ok(Some(Wait { command, timeout, inbox }))
            }
        }
    }
}

/// `EXPSET.WAITERS key [COUNT count]`
pub const WAITERS: Command = Command {
    name: c"expset.waiters",
    summary: c"Returns the calls that wait on a key, in order of arrival.",
    complexity: c"O(M) for M waiters returned",
    since: c"0.4.0",
    arity: -2,
    fast: false,
    access: Access::Read,
    keys: Keys::First,
    args: &[Arg::KEY, COUNT.after(c"COUNT").optional()],
    run: handler!(WAITERS, streamed waiters),
};

fn waiters(ctx: &mut Context, mut args: Args<'_>, out: &mut Replies) -> Result<()> {
    let (name, now) = (args.next("key")?.bytes(), Now::at(ctx.now()));
    let count = args.option("COUNT", |args| args.count("COUNT", NOT_NEGATIVE))?;
    state::with(|state| {
        let key = state.waiters.find_key(ctx.db(), name);
        let all = key.into_iter().flat_map(|key| state.waiters.waiters_on(key));
        let listed = Vec::from_iter(all.take(count.unwrap_or(usize::MAX)));
        out.array(listed.len());
        listed.into_iter().for_each(|waiter| out.send(describe(waiter, name, now)));
    });
    Ok(())
}

/// The caller may read only `key`, so nothing is said of the call's other keys.
fn describe(waiter: &Waiter, key: &[u8], now: Now) -> Reply {
    let (command, lease, budget) = match &*waiter.request {
        Request::Lease(lease) => ("acquire", Some(lease), None),
        Request::Budget(budget) => ("mallow", None, Some(budget)),
    };
    let clause = budget.and_then(|budget| {
        budget.keys.iter().zip(&budget.clauses).find(|(name, _)| ***name == *key)
    });
    let bytes = |bytes: Option<&[u8]>| bytes.map_or(Reply::Nil, Reply::bytes);
    Reply::Map(vec![
        ("command", Reply::text(command)),
        ("member", bytes(lease.map(|lease| &*lease.member))),
        ("holder", bytes(lease.map(|lease| &*lease.holder))),
        ("value", bytes(lease.and_then(|lease| lease.value.as_deref()))),
        ("maxcard", lease.and_then(|lease| lease.maxcard).map_or(Reply::Nil, Reply::from)),
        ("id", bytes(budget.and_then(|budget| budget.id.as_deref()))),
        ("amount", clause.map_or(Reply::Nil, |(_, clause)| Reply::Total(clause.amount))),
        ("waited_ms", Reply::Integer((now.monotonic - waiter.arrived) / MICROS_PER_MILLI)),
        ("remaining_ms", Reply::Integer(waiter.timeout.map_or(-1, |time| now.millis_until(time)))),
    ])
}
