//! A connection with an inbox.

use harness::{Client, Server};

use crate::load::Pipe;

pub struct Inbox {
    client: Client,
    pub name: String,
}

impl Inbox {
    pub fn open(server: &Server) -> Self {
        let client = server.connect();
        Self { name: client.ok("EXPSET.INBOX").text(), client }
    }

    /// An inbox that has read the first snapshot of each key.
    pub fn watching(server: &Server, keys: &[String]) -> Self {
        let inbox = Self::open(server);
        Pipe::to(server).run(keys.iter().map(|key| format!("EXPSET.WATCH {key} {}", inbox.name)));
        inbox.read("snapshot", keys.len());
        inbox
    }

    /// The options of a call that waits here.
    pub fn wait(&self) -> String {
        format!("WAIT 600 INBOX {}", self.name)
    }

    /// Keeps the inbox from ending.
    pub fn discard_messages(&self) {
        self.client.ok(&format!("EXPSET.RECEIVE {}", self.name));
    }

    pub fn send_receive(&self) {
        self.client.send(&format!("EXPSET.RECEIVE {} WAIT 30", self.name));
    }

    /// How many messages the reply has. All must be of this kind.
    pub fn await_reply(&self, kind: &str) -> usize {
        let messages = self.client.receive().items();
        assert!(!messages.is_empty(), "no '{kind}' came");
        messages.iter().for_each(|message| assert_eq!(message.items()[0].text(), kind));
        messages.len()
    }

    pub fn read(&self, kind: &str, mut count: usize) {
        while count > 0 {
            self.send_receive();
            count = count.checked_sub(self.await_reply(kind)).expect("too many messages");
        }
    }
}
