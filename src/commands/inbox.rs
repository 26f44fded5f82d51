//! The inbox: `INBOX`, `RECEIVE`, `WATCH` and `UNWATCH`.

use super::common::{INBOX_NAME, WAIT};
use super::rows::Columns;
use crate::args::number;
use crate::error::Result;
use crate::inbox::{self, Delivery};
use crate::server::{Access, Arg, Args, Command, Context, Keys, Replies, Reply};
use crate::set::SetView;

/// `EXPSET.INBOX`
pub const INBOX: Command = Command {
    name: c"expset.inbox",
    summary: c"Opens an inbox for this connection's watches and waits, and returns its name.",
    complexity: c"O(1)",
    since: c"0.4.0",
    arity: 1,
    fast: false,
    access: Access::Inspect,
    keys: Keys::None,
    args: &[],
    run: handler!(INBOX, open),
};

fn open(ctx: &mut Context, _: Args<'_>) -> Result<Reply> {
    inbox::open(ctx).map(Reply::bytes)
}

/// `EXPSET.RECEIVE inbox [WAIT seconds]`
pub const RECEIVE: Command = Command {
    name: c"expset.receive",
    summary: c"Returns an inbox's messages, oldest first, waiting for one if asked.",
    complexity: c"O(M) for M messages and members of snapshots",
    since: c"0.4.0",
    arity: -2,
    fast: false,
    access: Access::WaitToRead,
    keys: Keys::None,
    args: &[INBOX_NAME, WAIT.optional()],
    run: handler!(RECEIVE, streamed receive),
};

pub static DELIVERY: Delivery = Delivery { watch: &WATCH, send_members };

fn receive(ctx: &mut Context, mut args: Args<'_>, out: &mut Replies) -> Result<()> {
    let name = args.next("inbox")?;
    let wait = args.option("WAIT", |args| number::wait(args.bytes("seconds after WAIT")?))?;
    inbox::receive(ctx, out, &DELIVERY, name, wait)
}

fn send_members(out: &mut Replies, set: &mut SetView<'_, '_>) -> Result<()> {
    let order = set.order()?;
    out.keep_rows_flat();
    Columns::values_if(true).send_list(out, set, &order, 0..order.len(), false)
}

/// `EXPSET.WATCH key inbox`
pub const WATCH: Command = Command {
    name: c"expset.watch",
    summary: c"Sends an inbox a snapshot of a set, and then its changes.",
    complexity: c"O(log N)",
    since: c"0.4.0",
    arity: 3,
    fast: true,
    access: Access::Read,
    keys: Keys::First,
    args: &[Arg::KEY, INBOX_NAME],
    run: handler!(WATCH, watch),
};

fn watch(ctx: &mut Context, mut args: Args<'_>) -> Result<Reply> {
    inbox::watch(ctx, args.next("key")?, args.next("inbox")?).map(|()| Reply::Status("OK".into()))
}

/// `EXPSET.UNWATCH key inbox`
pub const UNWATCH: Command = Command {
    name: c"expset.unwatch",
    summary: c"Ends an inbox's watch of a set, and drops its unread changes.",
    complexity: c"O(M) for M unread changes",
    since: c"0.4.0",
    arity: 3,
    fast: true,
    access: Access::Inspect,
    keys: Keys::First,
    args: &[Arg::KEY, INBOX_NAME],
    run: handler!(UNWATCH, unwatch),
};

fn unwatch(ctx: &mut Context, mut args: Args<'_>) -> Result<Reply> {
    inbox::unwatch(ctx, args.next("key")?, args.next("inbox")?).map(Reply::from)
}
