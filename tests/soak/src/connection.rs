//! One connection to one node. `None` means that it is lost.

use std::io::Write;
use std::net::TcpStream;
use std::time::Duration;

use harness::{Reply, pack};

const TIMEOUT: Duration = Duration::from_secs(60);

pub struct Connection {
    socket: TcpStream,
    parser: redis::Parser,
    /// The name of its inbox, until that is known to have ended.
    pub inbox: Option<String>,
}

impl Connection {
    pub fn open(port: u16) -> Option<Self> {
        let socket = TcpStream::connect(("127.0.0.1", port)).ok()?;
        socket.set_nodelay(true).ok()?;
        socket.set_read_timeout(Some(TIMEOUT)).ok()?;
        Some(Self { socket, parser: redis::Parser::new(), inbox: None })
    }

    pub fn send(&mut self, commands: &[u8]) -> Option<()> {
        self.socket.write_all(commands).ok()
    }

    pub fn receive(&mut self) -> Option<Reply> {
        let reply = Reply(self.parser.parse_value(&self.socket).ok()?);
        if reply.matches("-NOINBOX") {
            self.inbox = None;
        }
        Some(reply)
    }

    pub fn run(&mut self, words: &[impl AsRef<[u8]>]) -> Option<Reply> {
        self.send(&pack(words))?;
        self.receive()
    }

    /// A replica has no inboxes. With a made-up name it still redirects or refuses a command.
    pub fn open_inbox(&mut self) -> Option<String> {
        if self.inbox.is_none() {
            let reply = self.run(&["EXPSET.INBOX"])?;
            assert!(!reply.matches("-INBOXFULL"), "{reply}");
            self.inbox = (!reply.is_error()).then(|| reply.text());
        }
        Some(self.inbox.clone().unwrap_or("0".repeat(32)))
    }
}
