//! A client that waits, for the tests of `WAIT`.

use harness::{Client, Reply, Server, Setup, T0, poll};
use redis::Value;

/// A frozen clock sets off no timer, so the heartbeat that notices it move is made quick.
pub fn frozen() -> Setup {
    Setup::frozen().config("hz 200")
}

pub fn advance(server: &Server, millis: i64) {
    server.set_clock(server.now() - T0 + millis);
}

/// The verdict in a reply to `ACQUIRE`, `ALLOW` or `MALLOW`.
#[track_caller]
pub fn is_grant(reply: &Reply) -> bool {
    match reply.0 {
        Value::Nil => false,
        Value::Int(token) => token > 0,
        _ => reply.items()[0].int() == 1,
    }
}

#[track_caller]
pub fn await_waiters(server: &Client, count: usize) {
    poll(|| match server.stat("waiting") {
        waiting if waiting == count as i64 => Ok(()),
        waiting => Err(format!("{waiting} clients wait, not {count}")),
    });
}

/// Something that is taken, and a way to ask for it. The key is on a cluster's first node.
pub struct Contest {
    /// Takes all of it for 100 seconds.
    pub take: &'static str,
    pub give_back: &'static str,
    request: &'static str,
}

impl Contest {
    /// Asks for all of it, for 100 seconds. `name` is the holder or the ID.
    pub fn request(&self, name: &str, seconds: &str) -> String {
        self.request.replace('@', name).replace('#', seconds)
    }

    /// Takes it afresh, and queues a client for it.
    #[track_caller]
    pub fn queue(&self, server: &Server, seconds: &str) -> Waiter {
        server.check(&format!("DEL {{b}}\n{}", self.take));
        Waiter::start(server, &self.request("next", seconds))
    }
}

pub const CONTESTS: [Contest; 2] = [
    Contest {
        take: "EXPSET.ACQUIRE {b} job 100 owner",
        give_back: "EXPSET.RELEASE {b} job owner",
        request: "EXPSET.ACQUIRE {b} job 100 @ WAIT #",
    },
    Contest {
        take: "EXPSET.ALLOW {b} 10 100 WEIGHT 10 ID owner",
        give_back: "EXPSET.SETTLE {b} owner 0",
        request: "EXPSET.MALLOW 1 {b} ID @ WAIT # WEIGHT 10 10 100",
    },
];

pub struct Waiter {
    pub client: Client,
    pub id: i64,
    command: String,
}

impl Waiter {
    /// Returns once the command has blocked, so waiters arrive in the order of these calls.
    #[track_caller]
    pub fn start(server: &Server, command: &str) -> Self {
        Self::start_on(server.connect(), server, command)
    }

    #[track_caller]
    pub fn start_on(client: Client, server: &Server, command: &str) -> Self {
        let waiter = Self { id: client.ok("CLIENT ID").int(), client, command: command.into() };
        waiter.client.send(command);
        harness::eventually("the command to arrive", || waiter.field(server, "cmd") != "client|id");
        waiter.assert_waiting(server);
        waiter
    }

    fn field(&self, server: &Server, name: &str) -> String {
        let line = server.ok(&format!("CLIENT LIST ID {}", self.id)).text();
        let value = line.split(' ').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='));
        value.unwrap_or_else(|| panic!("{} lost its connection", self.command)).into()
    }

    #[track_caller]
    pub fn assert_waiting(&self, server: &Server) {
        let blocked = self.field(server, "flags").contains('b');
        assert!(blocked, "{} should wait, but got {}", self.command, self.client.receive());
    }

    #[track_caller]
    pub fn granted(&self) -> Reply {
        self.ends_with("a grant", |reply| !reply.is_error() && is_grant(reply))
    }

    #[track_caller]
    pub fn refused(&self) -> Reply {
        self.ends_with("a refusal", |reply| !reply.is_error() && !is_grant(reply))
    }

    /// With any of these error codes.
    #[track_caller]
    pub fn fails(&self, codes: &[&str]) {
        let has = |reply: &Reply, code| reply.to_string().starts_with(&format!("-{code} "));
        self.ends_with(&codes.join(" or "), |reply| codes.iter().any(|code| has(reply, code)));
    }

    #[track_caller]
    fn ends_with(&self, expected: &str, fits: impl Fn(&Reply) -> bool) -> Reply {
        let reply = self.client.receive();
        assert!(fits(&reply), "{}\n expected: {expected}\n received: {reply}", self.command);
        reply
    }
}
