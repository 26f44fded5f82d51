//! A connection with an inbox.

use std::cell::RefCell;
use std::collections::VecDeque;

use harness::{Client, Reply, Server, poll};

pub struct Reader {
    pub client: Client,
    pub name: String,
    unread: RefCell<VecDeque<Reply>>,
}

impl Reader {
    pub fn open(server: &Server) -> Self {
        Self::on(server.connect())
    }

    /// After `script` has run on its connection.
    pub fn after(server: &Server, script: &str) -> Self {
        let client = server.connect();
        client.check(script);
        Self::on(client)
    }

    fn on(client: Client) -> Self {
        Self { name: client.ok("EXPSET.INBOX").text(), client, unread: RefCell::default() }
    }

    /// Puts the inbox's name in the place of each `@`.
    pub fn fill_in(&self, script: &str) -> String {
        script.replace(" @", &format!(" {}", self.name))
    }

    #[track_caller]
    pub fn check(&self, script: &str) {
        self.client.check(&self.fill_in(script));
    }

    #[track_caller]
    pub fn watch(&self, key: &str, members: &str) {
        self.check(&format!("EXPSET.WATCH {key} @ => OK"));
        self.expect(&[&format!("snapshot {key} [{members}]")]);
    }

    /// One `RECEIVE` that does not wait.
    #[track_caller]
    pub fn receive(&self) -> Vec<Reply> {
        let mut messages = Vec::from(self.unread.take());
        messages.extend(self.client.ok(&self.fill_in("EXPSET.RECEIVE @")).items());
        messages
    }

    #[track_caller]
    pub fn next(&self) -> Reply {
        poll(|| {
            let mut unread = self.unread.borrow_mut();
            if unread.is_empty() {
                unread.extend(self.client.ok(&self.fill_in("EXPSET.RECEIVE @ WAIT 1")).items());
            }
            unread.pop_front().ok_or("no message came".into())
        })
    }

    /// Each of the next messages starts like that.
    #[track_caller]
    pub fn expect(&self, messages: &[&str]) {
        for expected in messages {
            let message = self.next().to_string();
            assert!(starts_like(&message, expected), "expected: {expected}\n received: {message}");
        }
    }

    /// A snapshot can come again at any time, so any number may come before this message.
    #[track_caller]
    pub fn expect_after_snapshots(&self, expected: &str) {
        loop {
            match self.next().to_string() {
                message if starts_like(&message, expected) => return,
                message => assert!(message.starts_with("[snapshot "), "{message}, not {expected}"),
            }
        }
    }

    #[track_caller]
    pub fn expect_nothing(&self) {
        self.client.await_heartbeats();
        assert_eq!(self.receive(), []);
    }

    /// Returns once the server has blocked it.
    #[track_caller]
    pub fn block(&self, server: &Server) -> i64 {
        let id = self.client.ok("CLIENT ID").int();
        self.client.send(&self.fill_in("EXPSET.RECEIVE @ WAIT inf"));
        harness::eventually("the reader to block", || {
            server.ok(&format!("CLIENT LIST ID {id}")).text().contains(" flags=b")
        });
        id
    }
}

fn starts_like(message: &str, expected: &str) -> bool {
    let rest = message.strip_prefix('[').and_then(|message| message.strip_prefix(expected));
    rest.is_some_and(|rest| rest.starts_with([' ', ']']))
}

#[track_caller]
pub fn await_nothing_left(server: &Server) {
    for field in ["inboxes", "watches", "waiting", "inbox_bytes"] {
        server.await_info(&format!("expset_{field}"), "0");
    }
    server.await_info("blocked_clients", "0");
}
