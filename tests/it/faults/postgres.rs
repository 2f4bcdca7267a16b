//! A Postgres, a PgBouncer and a disk that belong to one test, which may do what it likes to them.

use std::io::Write;
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use callmem::store::Location;
use tempfile::TempDir;

const NOBODY: u32 = 65534;

pub struct Postgres {
    directory: TempDir,
    port: u16,
    server: Child,
}

impl Postgres {
    pub fn start() -> Self {
        Self::start_in(&std::env::temp_dir())
    }

    pub fn start_in(parent: &Path) -> Self {
        let directory = TempDir::new_in(parent).unwrap();
        std::fs::set_permissions(&directory, std::fs::Permissions::from_mode(0o777)).unwrap();
        let options = "-D data -U postgres -A trust -E UTF8 --no-locale --no-sync --wal-segsize=1";
        succeed(program("initdb", directory.path()).args(options.split(' ')));
        let port = free_port();
        Self { server: Self::spawn(directory.path(), port), directory, port }
    }

    pub fn location(&self) -> Location {
        Location::Postgres(url(self.port))
    }

    pub async fn execute(&self, sql: &str) {
        let (client, connection) = tokio_postgres::connect(&url(self.port), tokio_postgres::NoTls).await.unwrap();
        tokio::spawn(connection);
        client.batch_execute(sql).await.unwrap();
    }

    /// Signals the server, then each of its children, which have process groups of their own.
    pub fn signal(&self, name: &str) {
        let server = self.server.id().to_string();
        signal(name, &server);
        let children = Command::new("pgrep").args(["-P", &server]).output().unwrap().stdout;
        String::from_utf8(children).unwrap().lines().for_each(|child| signal(name, child));
    }

    /// `fast` is a clean shutdown. `immediate` is a crash, which the next start recovers from.
    pub fn stop(&mut self, mode: &str) {
        if self.server.try_wait().unwrap().is_none() {
            signal(if mode == "fast" { "INT" } else { "QUIT" }, &self.server.id().to_string());
            self.server.wait().unwrap();
        }
    }

    pub fn resume(&mut self) {
        self.server = Self::spawn(self.directory.path(), self.port);
    }

    /// The machine itself does not crash, so what was written survives without `fsync`.
    fn spawn(directory: &Path, port: u16) -> Child {
        let port = port.to_string();
        let options = ["-D", "data", "-h", "127.0.0.1", "-p", &port, "-k", "", "-F", "-c", "shared_buffers=16MB"];
        let mut server = program("postgres", directory).args(options).stderr(Stdio::null()).spawn().unwrap();
        let mut probe = program("pg_isready", directory);
        probe.args(["-q", "-h", "127.0.0.1", "-p", &port, "-U", "postgres"]);
        wait_for(&mut server, || probe.status().unwrap().success());
        server
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        if self.server.try_wait().unwrap().is_none() {
            self.signal("CONT");
        }
        self.stop("immediate");
    }
}

/// PgBouncer in transaction mode, with far fewer connections to Postgres than the replicas have to it.
pub struct Bouncer {
    directory: PathBuf,
    port: u16,
    process: Child,
}

impl Bouncer {
    pub fn start(postgres: &Postgres) -> Self {
        let (directory, port) = (postgres.directory.path().to_owned(), free_port());
        let settings = format!(
            "[databases]\npostgres = host=127.0.0.1 port={} user=postgres\n[pgbouncer]\nlisten_addr = 127.0.0.1\n\
             listen_port = {port}\nunix_socket_dir =\nauth_type = any\npool_mode = transaction\ndefault_pool_size = 4\n",
            postgres.port
        );
        std::fs::write(directory.join("pgbouncer.ini"), settings).unwrap();
        Self { process: Self::spawn(&directory, port), directory, port }
    }

    pub fn location(&self) -> Location {
        Location::Postgres(url(self.port))
    }

    pub fn kill(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }

    pub fn resume(&mut self) {
        self.process = Self::spawn(&self.directory, self.port);
    }

    fn spawn(directory: &Path, port: u16) -> Child {
        let mut process = program("pgbouncer", directory).args(["-q", "pgbouncer.ini"]).spawn().unwrap();
        wait_for(&mut process, || TcpStream::connect(("127.0.0.1", port)).is_ok());
        process
    }
}

impl Drop for Bouncer {
    fn drop(&mut self) {
        self.kill();
    }
}

/// A file system that is small enough to fill.
pub struct SmallDisk(TempDir);

impl SmallDisk {
    pub fn mount() -> Self {
        let directory = TempDir::new().unwrap();
        succeed(Command::new("mount").args(["-t", "tmpfs", "-o", "size=96m", "tmpfs"]).arg(directory.path()));
        Self(directory)
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn fill(&self) {
        let mut ballast = std::fs::File::create(self.path().join("ballast")).unwrap();
        let error = std::iter::repeat_with(|| ballast.write_all(&[1; 4096])).find_map(Result::err).unwrap();
        assert_eq!(error.kind(), std::io::ErrorKind::StorageFull);
    }

    pub fn free(&self) {
        std::fs::remove_file(self.path().join("ballast")).unwrap();
    }
}

impl Drop for SmallDisk {
    fn drop(&mut self) {
        let _ = Command::new("umount").arg("-l").arg(self.path()).status();
    }
}

/// A process that has just ended by itself is no failure.
pub fn signal(name: &str, process_id: &str) {
    Command::new("kill").args(["-s", name, process_id]).stderr(Stdio::null()).status().unwrap();
}

fn url(port: u16) -> String {
    format!("postgres://postgres@127.0.0.1:{port}/postgres")
}

/// Below the range that the system hands out, so that nothing takes it while its owner is down.
fn free_port() -> u16 {
    let mut ports = std::iter::repeat_with(|| rand::random_range(10_000..20_000));
    ports.find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok()).unwrap()
}

/// Debian keeps these programs off the path, and they refuse to run as root.
fn program(name: &str, directory: &Path) -> Command {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let debian = std::fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let places = std::env::split_paths(&path).chain(debian.map(|entry| entry.path().join("bin")));
    let found = places.chain(["/usr/sbin".into()]).map(|place| place.join(name)).find(|file| file.is_file());
    let mut command = Command::new(found.unwrap_or_else(|| panic!("{name} is missing: run scripts/test")));
    if directory.metadata().unwrap().uid() == 0 {
        command.uid(NOBODY).gid(NOBODY);
    }
    command.current_dir(directory);
    command
}

fn succeed(command: &mut Command) {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
}

fn wait_for(process: &mut Child, mut is_ready: impl FnMut() -> bool) {
    while !is_ready() {
        assert_eq!(process.try_wait().unwrap(), None, "it ended before it was ready");
        std::thread::sleep(Duration::from_millis(30));
    }
}
