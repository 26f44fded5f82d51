//! A pipelining client that follows redirections, and outlives its servers.

use std::collections::{BTreeMap, btree_map::Entry};
use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering::SeqCst};
use std::time::Duration;

use harness::{Reply, pack};

use crate::connection::Connection;
use crate::keys::tag_of;

const MAX_REDIRECTIONS: usize = 4;
/// Errors which say that the command did not run, and may later.
const REFUSALS: [&str; 8] =
    ["UNBLOCKED", "TRYAGAIN", "CLUSTERDOWN", "READONLY", "LOADING", "MOVED", "ASK", "NOINBOX"];
/// In a command, this stands for the router's inbox on the node that the command goes to.
pub const INBOX: &str = "<inbox>";

pub type Command = Vec<String>;

pub fn command(line: &str) -> Command {
    line.split(' ').map(str::to_owned).collect()
}

/// Whether the command ran. No job expects an error other than a refusal.
pub fn ran(command: &Command, reply: &Reply) -> bool {
    let refused =
        || REFUSALS.iter().any(|code| reply.to_string().starts_with(&format!("-{code} ")));
    assert!(!reply.is_error() || refused(), "{command:?}: {reply}");
    !reply.is_error()
}

/// The port to try first: a pair's primary, as Sentinel would name it, or any node of a cluster.
#[derive(Clone)]
pub struct EntryPort(Arc<AtomicU16>);

impl EntryPort {
    pub fn new(port: u16) -> Self {
        Self(Arc::new(port.into()))
    }

    pub fn get(&self) -> u16 {
        self.0.load(SeqCst)
    }

    pub fn set(&self, port: u16) {
        self.0.store(port, SeqCst);
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Inbox {
    pub port: u16,
    pub name: String,
}

struct Request {
    index: usize,
    asking: bool,
}

pub struct Router {
    pub entry: EntryPort,
    /// The port for each hash tag, as `MOVED` has told it.
    owners: BTreeMap<&'static str, u16>,
    connections: BTreeMap<u16, Connection>,
    /// The port of each round trip that the last pipeline took.
    route: Vec<u16>,
    last_inbox: Option<Inbox>,
}

impl Router {
    pub fn new(entry: &EntryPort) -> Self {
        Self {
            entry: entry.clone(),
            owners: BTreeMap::new(),
            connections: BTreeMap::new(),
            route: Vec::new(),
            last_inbox: None,
        }
    }

    pub fn disconnect(&mut self) {
        self.owners.clear();
        self.connections.clear();
    }

    /// The node that ran the whole of the last pipeline, in one go, if any did.
    pub fn sole_port(&self) -> Option<u16> {
        self.route.first().copied().filter(|_| self.route.len() == 1)
    }

    /// As a client does whose reply is lost. The command may run or not.
    pub fn send_and_hang_up(&mut self, command: &Command) {
        let port = self.port_for(tag_of(&command.concat()));
        if let Some(mut connection) = self.connections.remove(&port) {
            connection.send(&pack(command));
            std::thread::sleep(Duration::from_millis(fastrand::u64(..5)));
        }
    }

    /// The one that [`INBOX`] last stood for.
    pub fn last_inbox(&self) -> Inbox {
        self.last_inbox.clone().unwrap()
    }

    /// Runs a command on the inbox's own connection, with no redirection. `None` if the inbox has ended.
    pub fn run_beside(&mut self, inbox: &Inbox, command: &Command) -> Option<Reply> {
        let connection = self.connections.get_mut(&inbox.port);
        let reply = connection.filter(|it| it.inbox.as_ref() == Some(&inbox.name))?.run(command);
        if reply.is_none() {
            self.disconnect();
        }
        reply
    }

    /// The inbox's messages, or `None` if it has ended.
    pub fn receive(&mut self, inbox: &Inbox, seconds: f64) -> Option<Vec<Reply>> {
        let receive = command(&format!("EXPSET.RECEIVE {} WAIT {seconds}", inbox.name));
        let reply = self.run_beside(inbox, &receive)?;
        if !ran(&receive, &reply) {
            self.connections.remove(&inbox.port);
            return None;
        }
        Some(reply.items())
    }

    fn port_for(&self, tag: &str) -> u16 {
        self.owners.get(tag).copied().unwrap_or(self.entry.get())
    }

    pub fn run(&mut self, command: Command) -> Option<Reply> {
        self.pipeline(&[command])?.pop()
    }

    /// A redirected command runs after later ones. `None` is a lost connection: any may have run.
    pub fn pipeline(&mut self, commands: &[Command]) -> Option<Vec<Reply>> {
        let replies = self.try_pipeline(commands);
        if replies.is_none() {
            self.disconnect();
        }
        replies
    }

    fn try_pipeline(&mut self, commands: &[Command]) -> Option<Vec<Reply>> {
        let tags: Vec<_> = commands.iter().map(|command| tag_of(&command.concat())).collect();
        let mut replies = vec![None; commands.len()];
        let mut unsent: BTreeMap<u16, Vec<Request>> = BTreeMap::new();
        for (index, tag) in tags.iter().enumerate() {
            unsent.entry(self.port_for(tag)).or_default().push(Request { index, asking: false });
        }
        self.route.clear();
        for _ in 0..=MAX_REDIRECTIONS {
            for (port, requests) in std::mem::take(&mut unsent) {
                self.route.push(port);
                for (index, reply) in self.exchange(port, &requests, commands)? {
                    if let Some((port, asking)) = redirection(&reply) {
                        if !asking {
                            self.owners.insert(tags[index], port);
                        }
                        unsent.entry(port).or_default().push(Request { index, asking });
                    }
                    replies[index] = Some(reply);
                }
            }
        }
        replies.into_iter().collect()
    }

    fn exchange(
        &mut self,
        port: u16,
        requests: &[Request],
        commands: &[Command],
    ) -> Option<Vec<(usize, Reply)>> {
        let connection = match self.connections.entry(port) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(Connection::open(port)?),
        };
        let mut bytes = Vec::new();
        for request in requests {
            if request.asking {
                bytes.extend(pack(&["ASKING"]));
            }
            let mut words = Vec::from_iter(&commands[request.index]);
            if let Some(word) = words.iter_mut().find(|word| **word == INBOX) {
                *word =
                    &self.last_inbox.insert(Inbox { port, name: connection.open_inbox()? }).name;
            }
            bytes.extend(pack(&words));
        }
        connection.send(&bytes)?;
        let mut receive = |request: &Request| {
            if request.asking {
                connection.receive()?;
            }
            Some((request.index, connection.receive()?))
        };
        requests.iter().map(&mut receive).collect()
    }
}

/// The port, and whether it is an `ASK`.
fn redirection(reply: &Reply) -> Option<(u16, bool)> {
    let text = reply.is_error().then(|| reply.to_string())?;
    let asking = text.starts_with("-ASK ");
    (asking || text.starts_with("-MOVED "))
        .then(|| (text.rsplit(':').next().unwrap().parse().unwrap(), asking))
}
