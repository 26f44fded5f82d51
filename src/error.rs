//! Every way that a command or a rule can be refused, and the words for it.

use std::ffi::CStr;
use std::fmt;

use crate::format::layout::Kind;
use crate::format::time::Millis;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, PartialEq)]
pub enum Error {
    /// The words ended where this was due.
    Missing(&'static str),
    Unexpected {
        word: Quoted,
        expected: &'static str,
    },
    Invalid {
        what: &'static str,
        word: Quoted,
        why: String,
    },
    Repeated(&'static str),
    /// Words that are fine alone but not together.
    Syntax(&'static str),
    WrongType,
    NotAdopted,
    /// The set is of this kind, and the command adds to the other.
    OtherKind(Kind),
    WithinOnDeadlineSet,
    Weighted,
    NotWeighted,
    WeightsNeedHeader,
    WindowFixedByRule(Millis),
    ReservedMember,
    /// `what` has more bytes than this.
    TooLong(&'static str, usize),
    TooManyHolders(usize),
    /// There are more of `what` than this.
    TooMany(&'static str, usize),
    KeyTwice(Quoted),
    /// The name is taken by a record, or is needed for one.
    RecordClash(Quoted),
    MemberInRecordBand,
    /// The rules send the key to this feed instead, or to none.
    WrongFeed(Option<Quoted>),
    /// An adopted set cannot have this.
    NeedsHeader(&'static str),
    ClockOutOfRange,
    NoPermission,
    NoPermissionToWrite,
    /// While a call waited, or a key was watched.
    PermissionLost,
    OutOfMemory,
    NoReplicas,
    CannotPersist,
    /// A panic.
    Internal,
    /// The command stands in for this native one.
    NoPermissionFor(&'static CStr),
    NoCategory(&'static CStr),
    NotFromPrimary,
    CrossSlot,
    SlotNotServed,
    /// In a cluster: the key is moving or has moved, or the cluster is down.
    KeyNotServed,
    NoInbox,
    /// `what` may not take more bytes than this.
    InboxFull(&'static str, usize),
    InboxOnReplica,
    InboxInTransaction,
    /// The server refused a native command, with this message.
    Refused(String),
}

impl Error {
    pub fn invalid(what: &'static str, word: &[u8], why: impl Into<String>) -> Self {
        Self::Invalid { what, word: Quoted::new(word), why: why.into() }
    }

    /// For the server's error from a native command. Its refusals in a cluster have no code of their own.
    pub fn from_native(message: &[u8]) -> Self {
        let says = |part: &[u8]| message.windows(part.len()).any(|words| words == part);
        match says(b"non local key") || says(b"the cluster is down") {
            true => Self::KeyNotServed,
            false => Self::Refused(Quoted::new(message).to_string()),
        }
    }

    /// As a client gets it.
    pub fn line(&self) -> String {
        format!("{} {self}", self.code())
    }

    /// Whether the server refused a native command with this error code.
    pub fn is_refusal(&self, code: &str) -> bool {
        matches!(self, Self::Refused(message) if message.trim_start_matches('\'').starts_with(code))
    }

    /// The first word of the error reply, by which clients tell errors apart.
    fn code(&self) -> &'static str {
        match self {
            Self::WrongType | Self::NotAdopted => "WRONGTYPE",
            Self::NoPermission
            | Self::NoPermissionToWrite
            | Self::PermissionLost
            | Self::NoCategory(_)
            | Self::NoPermissionFor(_) => "NOPERM",
            Self::OutOfMemory => "OOM",
            Self::NoReplicas => "NOREPLICAS",
            Self::CannotPersist => "MISCONF",
            Self::CrossSlot => "CROSSSLOT",
            Self::SlotNotServed | Self::KeyNotServed => "TRYAGAIN",
            Self::NoInbox => "NOINBOX",
            Self::InboxFull(..) => "INBOXFULL",
            Self::InboxOnReplica => "READONLY",
            _ => "ERR",
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Missing(what) => write!(f, "syntax error: missing {what}"),
            Self::Unexpected { word, expected } => {
                write!(f, "syntax error at {word}: expected {expected}")
            }
            Self::Invalid { what, word, why } => write!(f, "invalid {what} {word}: {why}"),
            Self::Repeated(option) => write!(f, "syntax error: {option} is given twice"),
            Self::Syntax(why) => write!(f, "syntax error: {why}"),
            Self::WrongType => f.write_str("Operation against a key holding the wrong kind of value"),
            Self::NotAdopted => f.write_str(
                "this sorted set is not an expiring set. To adopt it, preview with \
                 EXPSET.INFO key ADOPT ..., then add an ADOPT rule to expset.rules",
            ),
            Self::OtherKind(Kind::Deadline) => {
                f.write_str("this key is a deadline set: add to it with EXPSET.ADD")
            }
            Self::OtherKind(Kind::Window) => {
                f.write_str("this key is a window set: add to it with EXPSET.TOUCH")
            }
            Self::Weighted => f.write_str(
                "this key is a weighted set: only EXPSET.ALLOW with WEIGHT can change it. DEL resets it",
            ),
            Self::NotWeighted => f.write_str(
                "this key is not a weighted set: WEIGHT needs a key of its own, apart from COST and TOUCH",
            ),
            Self::WeightsNeedHeader => f.write_str(
                "an adopted set cannot have weights, as it has no header: use COST, or a key without an ADOPT rule",
            ),
            Self::WithinOnDeadlineSet => f.write_str(
                "WITHIN needs a window set, as EXPSET.TOUCH writes, and this key is a deadline set",
            ),
            Self::WindowFixedByRule(window) => write!(
                f,
                "this key's ADOPT rule fixes its window at {} seconds: change it in expset.rules",
                *window as f64 / 1000.0
            ),
            Self::ReservedMember => {
                f.write_str("the member name '__expset__' is reserved for the set's header")
            }
            Self::TooLong(what, max) => write!(f, "{what} is too long: the limit is {max} bytes"),
            Self::TooManyHolders(max) => {
                write!(f, "too many holders: a member can have at most {max} live ones")
            }
            Self::TooMany(what, max) => write!(f, "too many {what}: one call takes at most {max}"),
            Self::KeyTwice(key) => {
                write!(f, "the key {key} is named twice: give all its limits in one clause")
            }
            Self::RecordClash(name) => write!(
                f,
                "the name {name} would clash: a member and a record of a value or holder cannot share it"
            ),
            Self::MemberInRecordBand => f.write_str(
                "a member's score would clash with the records of values and holders, \
                 which lie from 8e15 to 8.6e15",
            ),
            Self::NeedsHeader(what) => write!(
                f,
                "an adopted set cannot have {what}, as it has no header: \
                 keep the data in a key of your own, and LINK that in expset.rules"
            ),
            Self::WrongFeed(Some(feed)) => write!(f, "the rules send this key to the feed {feed}"),
            Self::WrongFeed(None) => {
                f.write_str("the rules send this key to no feed: see FEED in expset.rules")
            }
            Self::ClockOutOfRange => f.write_str(
                "the server's clock gives a time outside 2001-09-09 to 9999-12-31, which would never expire",
            ),
            Self::NoPermission => f.write_str("this user has no permission to read one of the keys"),
            Self::NoPermissionToWrite => {
                f.write_str("this user has no permission to read and write one of the keys")
            }
            Self::PermissionLost => {
                f.write_str("this user lost the permission to run the command on its keys")
            }
            Self::OutOfMemory => f.write_str("command not allowed when used memory > 'maxmemory'."),
            Self::NoReplicas => f.write_str("Not enough good replicas to write."),
            Self::CannotPersist => {
                f.write_str("the server cannot write to disk, and refuses writes: see its log")
            }
            Self::Internal => f.write_str("internal error in expset: see the server's log"),
            Self::NoPermissionFor(command) => {
                write!(f, "this user has no permission to run {command:?}, which this command uses")
            }
            Self::NoCategory(command) => {
                write!(f, "this user has no permission to run {command:?}, or commands like it")
            }
            Self::NotFromPrimary => f.write_str("only a replica's primary may send it rules"),
            Self::CrossSlot => f.write_str("Keys in request don't hash to the same slot"),
            Self::SlotNotServed => {
                f.write_str("Multiple keys request during rehashing of slot")
            }
            Self::KeyNotServed => f.write_str(
                "this node does not serve the key now: its slot is moving, or the cluster is down",
            ),
            Self::NoInbox => f.write_str(
                "there is no such inbox here: it has ended, or is another connection's, user's or \
                 database's. Open one with EXPSET.INBOX, and send its watches and waits again",
            ),
            Self::InboxFull(what, max) => {
                write!(f, "{what} may take at most {max} bytes: see expset.inbox-memory")
            }
            Self::InboxOnReplica => f.write_str("a replica has no inboxes: open one on the primary"),
            Self::InboxInTransaction => f.write_str("an inbox cannot be used in MULTI or in a script"),
            Self::Refused(message) => write!(f, "the server refused a native command: {message}"),
        }
    }
}

/// Users' bytes, made safe for an error or a log line: escaped, cut short and in quotes.
#[derive(Debug, PartialEq)]
pub struct Quoted(String);

impl Quoted {
    /// Two of these and a message fit in the 256 bytes that `CONFIG SET` keeps of an error.
    const MAX_LEN: usize = 60;

    pub fn new(bytes: &[u8]) -> Self {
        let mut escaped = bytes.escape_ascii().map(char::from);
        let mut text: String = escaped.by_ref().take(Self::MAX_LEN).collect();
        if escaped.next().is_some() {
            text.push_str("...");
        }
        Self(text)
    }
}

impl fmt::Display for Quoted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "'{}'", self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quoted_bytes_cannot_break_a_line_or_the_protocol() {
        assert_eq!(Quoted::new(b"a\r\n\0\xff%s").to_string(), r"'a\r\n\x00\xff%s'");
    }

    #[test]
    fn long_words_are_cut() {
        assert_eq!(Quoted::new(&[b'x'; 9999]).to_string(), format!("'{}...'", "x".repeat(60)));
    }
}
