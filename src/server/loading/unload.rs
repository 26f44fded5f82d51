//! What would crash the server after an unload. It frees a module's commands, but keeps pointers to them.

use crate::server::version::{is_7_2_or_later, is_valkey, server_version};
use crate::server::{Command, Context, Native, OwnedStr};

/// Fails, and says why, if the unload has to wait. A check is skipped if its command has been renamed.
pub(super) fn prepare(ctx: &mut Context, commands: &[Command]) -> Result<(), &'static str> {
    let is_ours = |name: &[u8]| {
        commands.iter().any(|command| command.name.to_bytes().eq_ignore_ascii_case(name))
    };
    if is_7_2_or_later() && is_named_in_an_acl(ctx, is_ours) {
        return Err("an ACL rule names one of its commands, which would abort the server");
    }
    let Ok(list) = ctx.read(Native::CLIENT, &[&OwnedStr::new("LIST")]) else { return Ok(()) };
    let clients = list.value().bytes().unwrap_or_default().split(|byte| *byte == b'\n');
    if clients.clone().any(has_queued_commands) {
        return Err("a client is in a transaction, which may have queued one of its commands");
    }
    // Redis 8 saves a lookup by comparing each command's name with that of the client's last one.
    if !is_valkey() && server_version() >= 0x08_00_00 {
        for client in clients.filter(|client| is_ours(field(client, "cmd"))) {
            let [kill, by] = ["KILL", "ID"].map(OwnedStr::new);
            _ = ctx.read(Native::CLIENT, &[&kill, &by, &OwnedStr::new(field(client, "id"))]);
        }
    }
    Ok(())
}

/// After an unload the server applies every user's rules again, and asserts that each is valid.
fn is_named_in_an_acl(ctx: &mut Context, is_ours: impl Fn(&[u8]) -> bool) -> bool {
    let Ok(users) = ctx.read(Native::ACL, &[&OwnedStr::new("LIST")]) else { return false };
    let lines = users.value().elements().filter_map(|user| user.bytes());
    // A selector's rules are in brackets.
    lines.flat_map(|line| line.split(|byte| b" ()".contains(byte))).any(|rule| match rule {
        [b'+' | b'-', name @ ..] => name.split(|byte| *byte == b'|').next().is_some_and(&is_ours),
        _ => false,
    })
}

/// A client in `EXEC` is the one that is unloading.
fn has_queued_commands(client: &[u8]) -> bool {
    !matches!(field(client, "multi"), b"" | b"-1" | b"0") && field(client, "cmd") != b"exec"
}

/// Of a line of `CLIENT LIST`. Empty if there is none.
fn field<'l>(client: &'l [u8], name: &str) -> &'l [u8] {
    let value = |pair: &'l [u8]| pair.strip_prefix(name.as_bytes())?.strip_prefix(b"=");
    client.split(|byte| *byte == b' ').find_map(value).unwrap_or_default()
}
