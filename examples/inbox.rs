//! A client that keeps a live view and waits for leases over one connection, and recovers when
//! that breaks. `docs/writing-a-client.md` explains the loop.
//!
//! Run it with `cargo run --example inbox`. It connects to `REDIS_URL`.

use std::collections::BTreeMap;
use std::error::Error;
use std::time::{Duration, Instant};
use std::{env, process, thread};

use redis::{Connection, Value, cmd, from_redis_value_ref as parse};

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

/// Each member, with its value. Both are text here, but they may be any bytes.
type View = BTreeMap<String, Option<String>>;

const TTL: Duration = Duration::from_secs(60);

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Request {
    key: String,
    member: String,
    /// The same in every sending, so that a grant whose message was lost is found again.
    holder: String,
}

struct Lease {
    token: u64,
    held_until: Instant,
}

/// What the application wants and has. It outlives every inbox.
#[derive(Default)]
struct State {
    views: BTreeMap<String, View>,
    /// Each wait, and when it was first sent to the present inbox.
    waits: BTreeMap<Request, Instant>,
    leases: BTreeMap<Request, Lease>,
}

impl State {
    fn apply(&mut self, message: &[Value]) -> Result {
        let [kind, key, rest @ ..] = message else { return Err("a message has no key".into()) };
        let (kind, key): (String, String) = (parse(kind)?, parse(key)?);
        match (kind.as_str(), rest) {
            ("snapshot", [members]) => {
                self.views.insert(key, parse(members)?);
            }
            ("joined" | "updated", [member, value, _at]) => {
                self.views.entry(key).or_default().insert(parse(member)?, parse(value)?);
            }
            ("removed" | "expired" | "trimmed", [member, _value, _at]) => {
                self.views.entry(key).or_default().remove(&parse::<String>(member)?);
            }
            ("acquire", [member, holder, Value::Int(token), waited_ms]) => {
                let request = Request { key, member: parse(member)?, holder: parse(holder)? };
                let waited = Duration::from_millis(parse(waited_ms)?);
                self.grant(request, u64::try_from(*token)?, waited);
            }
            ("ended", [error]) | ("acquire", [_, _, error, _]) => {
                return Err(format!("{key}: {error:?}").into());
            }
            // A later module may send other kinds.
            _ => {}
        }
        Ok(())
    }

    fn grant(&mut self, request: Request, token: u64, waited: Duration) {
        if let Some(sent_at) = self.waits.remove(&request) {
            self.leases.insert(request, Lease { token, held_until: sent_at + waited + TTL });
        }
    }
}

/// It ends with its connection, so dropping it leaves nothing on the server.
struct Inbox {
    connection: Connection,
    name: String,
}

impl Inbox {
    /// Starting and recovering are the same: connect, and send every watch and wait.
    fn open(server: &redis::Client, state: &mut State) -> Result<Self> {
        let patience = Duration::from_secs(5);
        let mut connection = server.get_connection_with_timeout(patience)?;
        // Longer than RECEIVE waits, so that silence means a dead server.
        connection.set_read_timeout(Some(patience))?;
        let name: String = cmd("EXPSET.INBOX").query(&mut connection)?;
        for key in state.views.keys() {
            cmd("EXPSET.WATCH").arg(key).arg(&name).exec(&mut connection)?;
        }
        for request in Vec::from_iter(state.waits.keys().cloned()) {
            state.waits.insert(request.clone(), Instant::now());
            let mut ask = acquire(&request);
            ask.arg(&["WAIT", "inf", "INBOX", &name]);
            // The other reply is WAITING, and then a message follows.
            if let Value::Int(token) = ask.query(&mut connection)? {
                state.grant(request, u64::try_from(token)?, Duration::ZERO);
            }
        }
        Ok(Self { connection, name })
    }

    fn receive(&mut self, state: &mut State) -> Result {
        let mut receive = cmd("EXPSET.RECEIVE");
        receive.arg(&[&self.name, "WAIT", "1"]);
        let messages: Vec<Vec<Value>> = receive.query(&mut self.connection)?;
        messages.iter().try_for_each(|message| state.apply(message))
    }
}

struct Client {
    server: redis::Client,
    inbox: Option<Inbox>,
    state: State,
}

impl Client {
    /// One turn of the loop. After an error there is no inbox, so the next turn opens one.
    fn turn(&mut self) -> Result {
        let mut inbox = match self.inbox.take() {
            Some(inbox) => inbox,
            None => Inbox::open(&self.server, &mut self.state)?,
        };
        inbox.receive(&mut self.state)?;
        self.inbox = Some(inbox);
        Ok(())
    }

    fn run_until(&mut self, goal: &str, reached: impl Fn(&State) -> bool) {
        let deadline = Instant::now() + Duration::from_secs(20);
        while !reached(&self.state) {
            assert!(Instant::now() < deadline, "it never happened that {goal}");
            if let Err(error) = self.turn() {
                println!("recovering from: {error}");
                thread::sleep(Duration::from_millis(50));
            }
        }
        println!("{goal}");
    }
}

fn acquire(request: &Request) -> redis::Cmd {
    let mut command = cmd("EXPSET.ACQUIRE");
    command.arg(&request.key).arg(&request.member).arg(TTL.as_secs_f64()).arg(&request.holder);
    command
}

fn release(request: &Request, connection: &mut Connection) -> Result {
    let words = [&request.key, &request.member, &request.holder];
    let holders_left: i64 = cmd("EXPSET.RELEASE").arg(&words).query(connection)?;
    assert_eq!(holders_left, 0, "{} did not hold {}", request.holder, request.member);
    Ok(())
}

fn main() -> Result {
    let url = env::var("REDIS_URL").unwrap_or_else(|_| "redis://127.0.0.1:6390".into());
    let server = redis::Client::open(url)?;
    // This connection plays the rest of the world.
    let world = &mut server.get_connection()?;
    let [room, jobs] = ["room", "jobs"].map(|name| format!("example:{name}:{}", process::id()));
    let request = |member: &str| Request {
        key: jobs.clone(),
        member: member.into(),
        holder: format!("{:032x}", fastrand::u128(..)),
    };
    let [their_7, their_8, our_7, our_8] = ["job-7", "job-8", "job-7", "job-8"].map(request);
    cmd("EXPSET.ADD").arg(&[&room, "alice", "60", "VALUE", "busy"]).exec(world)?;
    acquire(&their_7).exec(world)?;
    let their_token: u64 = acquire(&their_8).query(world)?;

    let mut state = State::default();
    state.views.insert(room.clone(), View::new());
    state.waits.extend([&our_7, &our_8].map(|request| (request.clone(), Instant::now())));
    let mut client = Client { server, inbox: None, state };
    let only = |member: &str, value: &str| {
        let (room, view) = (&room, View::from([(member.into(), Some(value.into()))]));
        move |state: &State| state.views[room] == view
    };

    client.run_until("the snapshot has alice", only("alice", "busy"));
    assert!(client.state.leases.is_empty());

    cmd("EXPSET.ADD").arg(&[&room, "bob", "60", "VALUE", "away"]).exec(world)?;
    cmd("EXPSET.ADD").arg(&[&room, "alice", "0.1"]).exec(world)?;
    client.run_until("bob has joined, and alice has expired", only("bob", "away"));

    println!("job-7 is granted, but the connection is killed before the client has heard");
    let inbox = client.inbox.as_mut().ok_or("no inbox is open")?;
    let id: u64 = cmd("CLIENT").arg("ID").query(&mut inbox.connection)?;
    release(&their_7, world)?;
    assert!(cmd("CLIENT").arg(&["KILL", "ID"]).arg(id).query::<bool>(world)?);
    cmd("EXPSET.UPDATE").arg(&[&room, "bob", "back"]).exec(world)?;
    client.run_until("the view has what it missed", only("bob", "back"));
    client.run_until("job-7 is found again", |state| state.leases.contains_key(&our_7));
    assert!(client.state.waits.contains_key(&our_8));

    release(&their_8, world)?;
    client.run_until("job-8 is granted by a message", |state| state.leases.contains_key(&our_8));

    for (request, lease) in &client.state.leases {
        assert!(lease.token > their_token && Instant::now() < lease.held_until);
        release(request, world)?;
    }
    cmd("EXPSET.REM").arg(&[&room, "bob"]).exec(world)?;
    assert_eq!(cmd("EXISTS").arg(&[&room, &jobs]).query::<u64>(world)?, 0);
    println!("nothing is left");
    Ok(())
}
