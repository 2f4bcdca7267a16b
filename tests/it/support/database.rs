//! A database of its own for each test, on either store.

use callmem::store::{Location, Options, Store};
use tempfile::TempDir;

/// Runs each named `async fn(TestDatabase)` as two tests, `name::postgres` and `name::sqlite`.
macro_rules! on_both_stores {
    ($($test:ident),+ $(,)?) => {$(
        mod $test {
            use $crate::support::database::TestDatabase;

            #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            async fn postgres() {
                super::$test(TestDatabase::postgres().await).await;
            }

            #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            async fn sqlite() {
                super::$test(TestDatabase::sqlite()).await;
            }
        }
    )+};
}
pub(crate) use on_both_stores;

/// An empty database, deleted when this is dropped.
pub enum TestDatabase {
    Postgres { name: String },
    Sqlite(TempDir),
}

impl TestDatabase {
    pub async fn postgres() -> Self {
        let name = format!("callmem_test_{}", uuid::Uuid::new_v4().simple());
        connect(&server_url()).await.batch_execute(&format!("CREATE DATABASE {name}")).await.unwrap();
        Self::Postgres { name }
    }

    pub fn sqlite() -> Self {
        // Every commit waits for the disk, which memory spares the tests.
        Self::Sqlite(TempDir::new_in("/dev/shm").or_else(|_| TempDir::new()).unwrap())
    }

    pub fn location(&self) -> Location {
        match self {
            Self::Sqlite(directory) => Location::Sqlite(directory.path().to_owned()),
            Self::Postgres { name } => {
                let mut url = reqwest::Url::parse(&server_url()).unwrap();
                url.set_path(name);
                Location::Postgres(url.into())
            }
        }
    }

    /// A new handle with its own connections, as another replica would have.
    pub async fn open(&self) -> Store {
        Store::open(&self.location(), &Options::default()).await.unwrap()
    }

    /// Runs SQL behind the store's back.
    pub async fn execute(&self, sql: &str) {
        match self.location() {
            Location::Postgres(url) => connect(&url).await.batch_execute(sql).await.unwrap(),
            Location::Sqlite(path) => {
                rusqlite::Connection::open(path.join("callmem.db")).unwrap().execute_batch(sql).unwrap();
            }
        }
    }

    /// Whether the text is in any row of any table on Postgres, or in any byte of SQLite's files.
    pub async fn holds(&self, text: &str) -> bool {
        match self.location() {
            // Another process does the reading: closing the files in this one would drop SQLite's locks.
            Location::Sqlite(path) => {
                let grep = std::process::Command::new("grep").args(["-rqaF", "--", text]).arg(path).status().unwrap();
                assert!(matches!(grep.code(), Some(0 | 1)), "grep failed");
                grep.success()
            }
            Location::Postgres(url) => {
                let client = connect(&url).await;
                let tables = "SELECT tablename::text FROM pg_tables WHERE schemaname = 'public'";
                for table in client.query(tables, &[]).await.unwrap() {
                    let table: &str = table.get(0);
                    let sql =
                        format!("SELECT t::text FROM {table} t WHERE strpos(t::text, $1) + strpos(t::text, $2) > 0");
                    if let Some(row) = client.query(&sql, &[&text, &hex::encode(text)]).await.unwrap().first() {
                        // A few digits can also be part of a timestamp or a hash, and only the row tells.
                        eprintln!("{table} holds {text:?}: {}", row.get::<_, &str>(0));
                        return true;
                    }
                }
                false
            }
        }
    }

    /// How many rows a table has.
    pub async fn count(&self, table: &str) -> i64 {
        let sql = format!("SELECT count(*) FROM {table}");
        match self.location() {
            Location::Sqlite(path) => {
                let connection = rusqlite::Connection::open(path.join("callmem.db")).unwrap();
                connection.query_row(&sql, [], |row| row.get(0)).unwrap()
            }
            Location::Postgres(url) => connect(&url).await.query_one(&sql, &[]).await.unwrap().get(0),
        }
    }
}

impl Drop for TestDatabase {
    fn drop(&mut self) {
        let Self::Postgres { name } = self else { return };
        let sql = format!("DROP DATABASE {name} WITH (FORCE)");
        // The test's runtime cannot be blocked on from within.
        let cleaner = std::thread::spawn(move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
            runtime.block_on(async { connect(&server_url()).await.batch_execute(&sql).await.unwrap() });
        });
        let _ = cleaner.join();
    }
}

fn server_url() -> String {
    std::env::var("CALLMEM_TEST_DATABASE_URL")
        .expect("CALLMEM_TEST_DATABASE_URL is not set: run the tests with scripts/test, which starts a Postgres")
}

async fn connect(url: &str) -> tokio_postgres::Client {
    let (client, connection) = tokio_postgres::connect(url, tokio_postgres::NoTls)
        .await
        .expect("the Postgres of CALLMEM_TEST_DATABASE_URL does not answer: run the tests with scripts/test");
    tokio::spawn(connection);
    client
}
