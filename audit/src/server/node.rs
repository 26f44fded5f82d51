//! One paced connection, whose failures are put in the user's terms.

use std::slice;
use std::time::Duration;

use redis::{
    Arg, Client, Cmd, Connection, ConnectionAddr, ConnectionInfo, ConnectionLike, ErrorKind,
    FromRedisValue, RedisError, ServerError, Value, cmd,
};

use super::info::Info;
use super::pace::Pace;
use crate::error::{Error, Result};
use crate::printable;

/// The keys that one `SCAN` looks at.
pub const PAGE: usize = 500;
/// A `SCAN` is about as much work as this many of the other commands.
const SCAN_COST: usize = PAGE / 5;

pub struct Node {
    pub address: String,
    pub info: Info,
    /// Some services take `MEMORY` away.
    pub tells_memory: bool,
    /// It has turned away a key that the scan gave.
    pub has_redirected: bool,
    connection: Connection,
    database: i64,
    pace: Pace,
}

impl Node {
    pub fn connect(settings: ConnectionInfo, timeout: Duration, pace: Pace) -> Result<Self> {
        let address = printable::line(&settings.addr().to_string());
        let is_tls = matches!(settings.addr(), ConnectionAddr::TcpTls { .. });
        let unreachable = |error| {
            Error::new(format!("cannot connect to {address}: {}", why_unreachable(&error, is_tls)))
        };
        let (connection, greeting) = open(settings, timeout).map_err(unreachable)?;
        let (info, database) = (Info::parse(""), connection.get_db());
        let mut node = Self {
            address,
            info,
            tells_memory: true,
            has_redirected: false,
            connection,
            database,
            pace,
        };
        if let Value::ServerError(error) = &greeting {
            return Err(node.refusal(&cmd("INFO"), error));
        }
        let mut info = node.parse::<String>(greeting)?;
        if !Info::parse(&info).is_sentinel() {
            info += &node.ask::<String>(cmd("INFO").arg("expset"))?;
        }
        node.info = Info::parse(&info);
        Ok(node)
    }

    /// Where the server and the user's ACL allow it, reads then leave LRU and LFU as they are.
    pub fn prepare_to_read(&mut self) -> Result<()> {
        self.send(slice::from_ref(cmd("CLIENT").arg("NO-TOUCH").arg("ON")))?;
        if self.info.is_cluster() && self.info.is_replica() {
            self.ask::<()>(&cmd("READONLY"))?;
        }
        let replies = self.send(slice::from_ref(cmd("MEMORY").arg("USAGE").arg("")))?;
        self.tells_memory =
            !matches!(&replies[..], [Value::ServerError(error)] if error.code() == "ERR");
        Ok(())
    }

    /// Most servers use one database, and their users need not be allowed `SELECT`.
    pub fn select(&mut self, database: i64) -> Result<()> {
        if database != self.database {
            self.ask::<()>(cmd("SELECT").arg(database))?;
            self.database = database;
        }
        Ok(())
    }

    /// The next cursor, and some keys. Before Redis 6, they are not all sorted sets.
    pub fn scan(&mut self, cursor: u64) -> Result<(u64, Vec<Vec<u8>>)> {
        let mut scan = cmd("SCAN");
        scan.arg(cursor).arg("COUNT").arg(PAGE);
        if self.info.can_scan_by_type() {
            scan.arg("TYPE").arg("zset");
        }
        self.pace.admit(SCAN_COST);
        self.ask(&scan)
    }

    pub fn unix_ms(&mut self) -> Result<i64> {
        let (seconds, micros): (i64, i64) = self.ask(&cmd("TIME"))?;
        Ok(seconds * 1000 + micros / 1000)
    }

    pub fn ask<T: FromRedisValue>(&mut self, command: &Cmd) -> Result<T> {
        match self.send(slice::from_ref(command))?.remove(0) {
            Value::ServerError(error) => Err(self.refusal(command, &error)),
            reply => self.parse(reply),
        }
    }

    /// A key that has changed its type or its node since the scan gives nil.
    pub fn ask_of_keys(&mut self, commands: &[Cmd]) -> Result<Vec<Value>> {
        let mut replies = Vec::with_capacity(commands.len());
        for pipeline in commands.chunks(self.pace.pipeline_length()) {
            self.pace.admit(pipeline.len());
            for (command, reply) in pipeline.iter().zip(self.send(pipeline)?) {
                replies.push(match reply {
                    Value::ServerError(error) => match error.code() {
                        "WRONGTYPE" => Value::Nil,
                        "MOVED" | "ASK" | "TRYAGAIN" => {
                            self.has_redirected = true;
                            Value::Nil
                        }
                        _ => return Err(self.refusal(command, &error)),
                    },
                    reply => reply,
                });
            }
        }
        Ok(replies)
    }

    pub fn parse<T: FromRedisValue>(&self, reply: Value) -> Result<T> {
        redis::from_redis_value(reply)
            .map_err(|error| Error::new(format!("{} gave an odd reply: {error}", self.address)))
    }

    fn send(&mut self, commands: &[Cmd]) -> Result<Vec<Value>> {
        let mut packed = Vec::new();
        commands.iter().for_each(|command| command.write_packed_command(&mut packed));
        // One at a time, so that a server that has gone quiet costs one timeout.
        let connection = &mut self.connection;
        let replies = connection
            .send_packed_command(&packed)
            .and_then(|()| commands.iter().map(|_| connection.recv_response()).collect());
        replies.map_err(|error| {
            let why =
                if error.is_timeout() { "no reply in time".into() } else { error.to_string() };
            Error::new(format!("lost the connection to {}: {why}", self.address))
        })
    }

    fn refusal(&self, command: &Cmd, error: &ServerError) -> Error {
        let (address, details) = (&self.address, error.details().unwrap_or_default());
        let name = match command.args_iter().next() {
            Some(Arg::Simple(name)) => String::from_utf8_lossy(name),
            _ => "a command".into(),
        };
        Error::new(match (error.code(), details.split('\'').nth(1)) {
            ("NOAUTH", _) => {
                format!("{address} needs a password: put it in the URL or in REDISCLI_AUTH")
            }
            ("NOPERM", Some(denied)) if details.contains("permissions to run") => {
                format!("{address}: this user may not run {name}: its ACL needs +{denied}")
            }
            ("NOPERM", _) => format!(
                "{address}: this user may not read every sorted set: \
                its ACL needs %R~*, or name those that it may read with --match"
            ),
            (code, _) => format!("{address} refused {name}: {code} {details}"),
        })
    }
}

/// Gives the reply to `INFO` too, since a mismatch over TLS shows only at the first command.
fn open(settings: ConnectionInfo, timeout: Duration) -> redis::RedisResult<(Connection, Value)> {
    let mut connection = Client::open(settings)?.get_connection_with_timeout(timeout)?;
    connection.set_read_timeout(Some(timeout))?;
    connection.set_write_timeout(Some(timeout))?;
    let greeting = connection.req_command(&cmd("INFO"))?;
    Ok((connection, greeting))
}

fn why_unreachable(error: &RedisError, is_tls: bool) -> String {
    let said = error.to_string();
    match error.kind() {
        ErrorKind::AuthenticationFailed => "the user or password was refused".into(),
        ErrorKind::Parse => "it does not answer as Redis does".into(),
        _ if error.is_timeout() && is_tls => "no answer in time (does that port use TLS?)".into(),
        _ if error.is_timeout() => "no answer in time".into(),
        _ if said.contains("invalid peer certificate") => format!("{said} (see --cacert)"),
        _ if error.is_connection_refusal() || said.contains("lookup") => said,
        ErrorKind::Io if is_tls => format!("{said} (does it need --cert and --key?)"),
        _ if error.is_connection_dropped() => format!("{said} (does it need rediss:// for TLS?)"),
        _ => said,
    }
}
