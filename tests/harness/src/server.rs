//! One server process, in a folder of its own.

use std::fs::{self, File};
use std::net::TcpListener;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use tempfile::TempDir;

use crate::{Client, T0, callgrind, clock, eventually, pack, poll, valgrind};

pub fn module_path() -> &'static str {
    static PATH: OnceLock<String> = OnceLock::new();
    PATH.get_or_init(|| {
        std::env::var("EXPSET_MODULE").unwrap_or_else(|_| {
            let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
            let build = ["build", "--release", "--target-dir", "target"];
            assert!(
                Command::new(env!("CARGO"))
                    .args(build)
                    .current_dir(&root)
                    .status()
                    .unwrap()
                    .success()
            );
            format!("{}/target/release/libexpset{}", root.display(), std::env::consts::DLL_SUFFIX)
        })
    })
}

/// A port whose cluster bus port is free too. Both are below those that the kernel gives clients.
fn free_port() -> u16 {
    static TAKEN: AtomicU32 = AtomicU32::new(0);
    let is_free = |port: u16| TcpListener::bind(("127.0.0.1", port)).is_ok();
    let next =
        || (11_000 + (std::process::id() % 9 * 1000 + TAKEN.fetch_add(1, Relaxed)) % 9000) as u16;
    std::iter::repeat_with(next)
        .take(9000)
        .find(|port| is_free(*port) && is_free(port + 10_000))
        .unwrap()
}

#[derive(Clone)]
pub struct Setup {
    binary: PathBuf,
    config: String,
    module: Option<String>,
    panic_on_key: Option<String>,
    callgrind: bool,
    pub(crate) frozen: bool,
    monotonic_too: bool,
    sentinel: bool,
    data: Option<PathBuf>,
}

impl Default for Setup {
    fn default() -> Self {
        let binary = std::env::var_os("REDIS_SERVER").unwrap_or("redis-server".into()).into();
        Self {
            binary,
            config: String::new(),
            module: Some(module_path().into()),
            panic_on_key: None,
            callgrind: false,
            frozen: false,
            monotonic_too: false,
            sentinel: false,
            data: None,
        }
    }
}

impl Setup {
    /// The wall clock stands at [`T0`] until [`Server::set_clock`].
    pub fn frozen() -> Self {
        Self { frozen: true, ..Self::default() }
    }

    /// The monotonic clock stands and moves with the frozen one. So does the server's cron.
    pub fn monotonic_clock_too(self) -> Self {
        Self { monotonic_too: true, ..self }
    }

    pub fn sentinel() -> Self {
        Self { sentinel: true, module: None, ..Self::default() }
    }

    pub fn binary(self, binary: impl Into<PathBuf>) -> Self {
        Self { binary: binary.into(), ..self }
    }

    pub fn without_module(self) -> Self {
        Self { module: None, ..self }
    }

    /// Loads this library in place of [`module_path`].
    pub fn module(self, path: &str) -> Self {
        Self { module: Some(path.into()), ..self }
    }

    /// The module panics whenever it has opened a set of this name, and that fails no test.
    pub fn panic_on_key(self, key: &str) -> Self {
        Self { panic_on_key: Some(key.into()), ..self }
    }

    /// For [`Server::instructions`].
    pub fn under_callgrind(self) -> Self {
        Self { callgrind: true, ..self }
    }

    /// A line of `redis.conf`.
    pub fn config(mut self, line: &str) -> Self {
        self.config += &format!("{line}\n");
        self
    }

    pub fn rules(self, rules: &str) -> Self {
        self.config(&format!("expset.rules {rules:?}"))
    }

    /// Expired members stay stored.
    pub fn timer_off(self) -> Self {
        self.config("expset.active-expire no")
    }

    pub fn aof(self) -> Self {
        self.config("appendonly yes").config("appendfsync always")
    }

    /// Starts with a copy of an RDB file or an AOF folder.
    pub fn data(self, path: impl Into<PathBuf>) -> Self {
        Self { data: Some(path.into()), ..self }
    }

    #[track_caller]
    pub fn start(&self) -> Server {
        self.try_start().unwrap_or_else(|log| panic!("the server did not start:\n{log}"))
    }

    /// A primary, and a replica that has caught up with it.
    #[track_caller]
    pub fn start_pair(&self) -> (Server, Server) {
        let (primary, replica) = (self.start(), self.start());
        replica.follow(&primary);
        (primary, replica)
    }

    /// The error is the server's log.
    pub fn try_start(&self) -> Result<Server, String> {
        let (folder, port) = (TempDir::new().unwrap(), free_port());
        let mut config = format!("bind 127.0.0.1\nport {port}\n");
        if !self.sentinel {
            config += "save \"\"\nenable-debug-command yes\nenable-module-command yes\nrepl-diskless-sync-delay 0\n";
        }
        if let Some(module) = &self.module {
            config += &format!("loadmodule {module:?}\n");
        }
        fs::write(folder.path().join("server.conf"), config + &self.config).unwrap();
        if let Some(data) = &self.data {
            assert!(
                Command::new("cp")
                    .arg("-R")
                    .arg(data)
                    .arg(folder.path())
                    .status()
                    .unwrap()
                    .success()
            );
        }
        clock::set(folder.path(), T0);
        let mut server = Server { setup: self.clone(), folder, port, process: None, client: None };
        match server.launch() {
            Ok(()) => Ok(server),
            // Another process took the port after we had looked.
            Err(log) if log.contains("Address already in use") => self.try_start(),
            Err(log) => Err(log),
        }
    }
}

fn major_and_minor(version: &str) -> (u32, u32) {
    let mut parts = version.split('.').map(|part| part.parse().unwrap());
    (parts.next().unwrap(), parts.next().unwrap())
}

/// It is also a connection to itself. Dropping it stops it, and fails the test if it has crashed.
pub struct Server {
    setup: Setup,
    folder: TempDir,
    port: u16,
    process: Option<Child>,
    client: Option<Client>,
}

impl Server {
    pub fn start() -> Self {
        Setup::default().start()
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    pub fn pid(&self) -> u32 {
        self.process.as_ref().unwrap().id()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn connect(&self) -> Client {
        Client::connect(self.port)
    }

    pub fn reconnect(&mut self) {
        self.client = Some(self.connect());
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.path("log")).unwrap_or_default()).into_owned()
    }

    /// The `redis-cli` that came with the server.
    pub fn cli(&self) -> Command {
        let server = self.setup.binary.to_str().unwrap();
        Command::new(format!("{}-cli", server.trim_end_matches("-server")))
    }

    pub fn is_valkey(&self) -> bool {
        self.field_of("INFO server", "valkey_version").is_some()
    }

    pub fn is_valkey_from(&self, major: u32, minor: u32) -> bool {
        self.field_of("INFO server", "valkey_version")
            .is_some_and(|version| major_and_minor(&version) >= (major, minor))
    }

    /// Valkey 8.1 to 9.1, where the module hears late of a value's arrival under a new name.
    pub fn hears_of_arrivals_late(&self) -> bool {
        self.is_valkey_from(8, 1) && !self.is_valkey_from(9, 2)
    }

    pub fn has_command(&self, name: &str) -> bool {
        !self.ok(&format!("COMMAND INFO {name}")).matches("[nil]")
    }

    /// Whether it has what that Redis version has. Valkey counts as 7.2.
    pub fn is_at_least(&self, major: u32, minor: u32) -> bool {
        major_and_minor(&self.info("redis_version")) >= (major, minor)
    }

    /// How many bytes more the process held at its peak during `act` than before it. Unlike
    /// `used_memory_peak`, this sees what one command allocates and frees again.
    pub fn peak_growth(&self, act: impl FnOnce()) -> usize {
        let peak = || {
            let status = fs::read_to_string(format!("/proc/{}/status", self.pid())).unwrap();
            let mut words = status.split_whitespace().skip_while(|word| *word != "VmHWM:");
            words.nth(1).unwrap().parse::<usize>().unwrap() * 1024
        };
        // This resets the peak to what the process holds now.
        fs::write(format!("/proc/{}/clear_refs", self.pid()), "5").unwrap();
        let before = peak();
        act();
        peak().saturating_sub(before)
    }

    /// How many the whole process runs during `act`.
    pub fn instructions(&self, act: impl FnOnce()) -> usize {
        assert!(self.setup.callgrind);
        callgrind::take_count(self);
        act();
        callgrind::take_count(self)
    }

    /// Moves a frozen clock to `T0 + offset`, also while the server is down.
    pub fn set_clock(&self, offset: i64) {
        assert!(self.setup.frozen);
        clock::set(self.folder.path(), T0 + offset);
        eventually("the clock to move", || self.client.is_none() || self.now() == T0 + offset);
    }

    pub fn follow(&self, primary: &Self) {
        self.ok(&format!("REPLICAOF 127.0.0.1 {}", primary.port));
        self.catch_up_with(primary);
    }

    /// Waits until this replica has all that `primary` has written so far.
    pub fn catch_up_with(&self, primary: &Self) {
        let offset = |server: &Self| server.info("master_repl_offset").parse::<i64>().unwrap();
        self.await_info("master_link_status", "up");
        eventually("a shared history", || {
            self.info("master_replid") == primary.info("master_replid")
        });
        let written = offset(primary);
        eventually("the replica to catch up", || offset(self) >= written);
    }

    pub fn signal(&self, signal: &str) {
        let status =
            Command::new("sh").arg("-c").arg(format!("kill -{signal} {}", self.pid())).status();
        assert!(status.unwrap().success());
    }

    pub fn exit_status(&mut self) -> Option<ExitStatus> {
        self.process.as_mut().expect("the server is down").try_wait().unwrap()
    }

    /// `kill -9`.
    pub fn kill(&mut self) {
        self.client = None;
        if let Some(mut process) = self.process.take() {
            process.kill().unwrap();
            process.wait().unwrap();
        }
    }

    /// Kills the server if it is running, and starts it on the same port and files.
    #[track_caller]
    pub fn restart(&mut self) {
        self.kill();
        self.launch().unwrap_or_else(|log| panic!("the server did not start again:\n{log}"));
    }

    /// [`Self::restart`] with another library, and all else as it was.
    #[track_caller]
    pub fn restart_with_module(&mut self, path: &str) {
        let old = self.setup.module.replace(path.into()).unwrap();
        let config = fs::read_to_string(self.path("server.conf")).unwrap();
        fs::write(self.path("server.conf"), config.replace(&old, path)).unwrap();
        self.restart();
    }

    /// [`Self::restart`] for a server that may be in the middle of writing its AOF. A torn transaction
    /// is cut off first, as `redis-check-aof --fix` does. The server itself would leave the `MULTI` in
    /// the file, and replay the commands after it on the start after this one.
    #[track_caller]
    pub fn restart_with_repaired_aof(&mut self) {
        self.kill();
        let folder = self.path("appendonlydir");
        let manifest = fs::read_to_string(folder.join("appendonly.aof.manifest")).unwrap();
        let newest = manifest.split_whitespace().rfind(|word| word.ends_with(".incr.aof"));
        let path = folder.join(newest.unwrap());
        let aof = fs::read(&path).unwrap();
        let last = |command: &str| {
            let packed = pack(&[command]);
            aof.windows(packed.len()).rposition(|bytes| bytes.eq_ignore_ascii_case(&packed))
        };
        if let Some(start) = last("MULTI").filter(|start| Some(*start) > last("EXEC")) {
            File::options().write(true).open(path).unwrap().set_len(start as u64).unwrap();
        }
        self.restart();
    }

    fn launch(&mut self) -> Result<(), String> {
        let logged = self.log().len();
        let log = File::options().create(true).append(true).open(self.path("log")).unwrap();
        let binary = &self.setup.binary;
        let mut command = match (self.setup.callgrind, valgrind::is_on()) {
            (true, _) => callgrind::wrap(binary),
            (_, true) => valgrind::wrap(binary),
            _ => Command::new(binary),
        };
        command.arg(self.path("server.conf")).args(self.setup.sentinel.then_some("--sentinel"));
        command.envs(self.setup.panic_on_key.iter().map(|key| ("EXPSET_PANIC_ON_KEY", key)));
        command.current_dir(self.folder.path()).stdout(log.try_clone().unwrap()).stderr(log);
        if self.setup.frozen {
            clock::attach(&mut command, self.folder.path(), self.setup.monotonic_too);
        }
        self.process =
            Some(command.spawn().unwrap_or_else(|error| panic!("{}: {error}", binary.display())));
        // Its own log says that the port is this server's, before anything connects to it.
        let ready =
            if self.setup.sentinel { "+monitor master" } else { "Ready to accept connections" };
        let started = poll(|| match self.process.as_mut().unwrap().try_wait().unwrap() {
            Some(_) => Ok(false),
            None if self.log()[logged..].contains(ready) => Ok(true),
            None => Err(format!("the server to start:\n{}", self.log())),
        });
        if !started {
            self.process = None;
            return Err(self.log());
        }
        self.reconnect();
        Ok(())
    }
}

impl Deref for Server {
    type Target = Client;

    fn deref(&self) -> &Client {
        self.client.as_ref().expect("the server is down")
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let under_valgrind =
            valgrind::is_on() && self.process.is_some() && !std::thread::panicking();
        if under_valgrind && self.exit_status().is_none() {
            self.connect().send("SHUTDOWN NOSAVE NOW");
            self.process.take().unwrap().wait().unwrap();
        }
        self.kill();
        let log = self.log();
        if std::thread::panicking() {
            return eprintln!("---- log of port {} ----\n{log}", self.port);
        }
        let panic = self.setup.panic_on_key.is_none().then_some("panicked at");
        for sign in ["BUG REPORT", "== CRITICAL ==", "API misuse"].into_iter().chain(panic) {
            assert!(!log.contains(sign), "the server's log has '{sign}':\n{log}");
        }
        if under_valgrind {
            let faults = valgrind::faults(&log);
            assert!(faults.is_empty(), "{}", faults.join("\n\n"));
        }
    }
}
