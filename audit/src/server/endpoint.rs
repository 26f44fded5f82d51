//! Where to connect, and as whom.

use std::path::PathBuf;
use std::time::Duration;
use std::{env, fs};

use redis::{
    Client, ClientTlsConfig, ConnectionAddr, ConnectionInfo, IntoConnectionInfo, ProtocolVersion,
    TlsCertificates,
};

use super::node::Node;
use super::pace::Pace;
use crate::error::{Error, Result};
use crate::options::Options;

/// It does not quote the URL, which may hold a password.
const BAD_URL: &str = "the URL must be like redis://user:password@host:6379/0, \
    with a password's punctuation percent-encoded";

pub struct Endpoint<'a> {
    options: &'a Options,
    settings: ConnectionInfo,
    /// The one that the URL names. Without it, all are read.
    pub database: Option<i64>,
}

impl<'a> Endpoint<'a> {
    pub fn new(options: &'a Options) -> Result<Self> {
        let url = redis::parse_redis_url(&with_scheme(options.url.trim()));
        let url = url.ok_or_else(|| Error::new(BAD_URL))?;
        let settings = url.clone().into_connection_info().map_err(|_| Error::new(BAD_URL))?;
        let names_database = match settings.addr() {
            ConnectionAddr::Unix(_) => url.query_pairs().any(|(name, _)| name == "db"),
            _ => !url.path().trim_matches('/').is_empty(),
        };
        let database = names_database.then_some(settings.redis_settings().db());
        Ok(Self { options, settings: with_tls(with_login(settings, options)?, options)?, database })
    }

    pub fn connect(&self) -> Result<Node> {
        self.open(self.settings.clone())
    }

    /// Another node of the same deployment, with the same login and certificates.
    pub fn connect_to(&self, other_host: &str, other_port: u16) -> Result<Node> {
        let mut address = self.settings.addr().clone();
        match &mut address {
            ConnectionAddr::TcpTls { host, port, .. } => {
                (*host, *port) = (other_host.to_owned(), other_port);
            }
            _ => address = ConnectionAddr::Tcp(other_host.to_owned(), other_port),
        }
        self.open(self.settings.clone().set_addr(address))
    }

    fn open(&self, settings: ConnectionInfo) -> Result<Node> {
        let timeout = Duration::from_secs(self.options.timeout.into());
        Node::connect(settings, timeout, Pace::new(self.options.rate))
    }
}

fn with_scheme(typed: &str) -> String {
    match typed {
        _ if typed.contains("://") => typed.to_owned(),
        _ if typed.starts_with('/') => format!("unix://{typed}"),
        _ => format!("redis://{typed}"),
    }
}

fn with_login(settings: ConnectionInfo, options: &Options) -> Result<ConnectionInfo> {
    let mut login = settings.redis_settings().clone();
    login = login.set_protocol(ProtocolVersion::RESP2).set_skip_set_lib_name();
    if let (None, Some(user)) = (login.username(), &options.user) {
        login = login.set_username(user);
    }
    let from_environment = env::var("REDISCLI_AUTH").ok().filter(|password| !password.is_empty());
    if let (None, Some(password)) = (login.password(), from_environment) {
        login = login.set_password(password);
    }
    // The client would go on as the default user.
    if login.username().is_some() && login.password().is_none() {
        return Err(Error::new("a user needs a password, in the URL or in REDISCLI_AUTH"));
    }
    Ok(settings.set_redis_settings(login))
}

fn with_tls(settings: ConnectionInfo, options: &Options) -> Result<ConnectionInfo> {
    let mut address = settings.addr().clone();
    let ConnectionAddr::TcpTls { insecure, .. } = &mut address else {
        if options.insecure || options.cacert.is_some() || options.cert.is_some() {
            return Err(Error::new("the TLS options need a URL that starts with rediss://"));
        }
        return Ok(settings);
    };
    *insecure |= options.insecure;
    let client_tls = read_pem(&options.cert)?
        .zip(read_pem(&options.key)?)
        .map(|(client_cert, client_key)| ClientTlsConfig { client_cert, client_key });
    let certificates = TlsCertificates { client_tls, root_cert: read_pem(&options.cacert)? };
    let client = Client::build_with_tls(settings.set_addr(address), certificates)
        .map_err(|error| Error::new(format!("cannot use the TLS files: {error}")))?;
    Ok(client.get_connection_info().clone())
}

fn read_pem(path: &Option<PathBuf>) -> Result<Option<Vec<u8>>> {
    let Some(path) = path else { return Ok(None) };
    match fs::read(path) {
        Ok(bytes) if String::from_utf8_lossy(&bytes).contains("-----BEGIN") => Ok(Some(bytes)),
        Ok(_) => Err(Error::new(format!("{} is not a PEM file", path.display()))),
        Err(error) => Err(Error::new(format!("cannot read {}: {error}", path.display()))),
    }
}
