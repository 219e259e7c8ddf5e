//! The one connection to the fake gateway's SQLite file.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use diesel::connection::SimpleConnection;
use diesel::prelude::*;
use diesel::result::Error;
use rentonce_check::serving::CannotRun;
use tokio::sync::Mutex;

pub type Connection = SqliteConnection;

/// With these, a commit outlives the process. Play money need not outlive a power cut.
const SESSION: &str =
    "PRAGMA busy_timeout = 3000; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;";

pub struct Database(Arc<Mutex<Connection>>);

impl Database {
    pub async fn open(file: &Path) -> Result<Self, CannotRun> {
        let mut conn: Connection = diesel::Connection::establish(&file.to_string_lossy())?;
        // Two processes that switch a new file to WAL together get "busy" with no wait.
        for _ in 0..10 {
            if conn.batch_execute(SESSION).is_ok() {
                break;
            }
            tokio::time::sleep(Duration::from_millis(fastrand::u64(10..40))).await;
        }
        conn.batch_execute(SESSION)?;
        Ok(Self(Arc::new(Mutex::new(conn))))
    }

    pub async fn read<T: Send + 'static, E: From<Error> + Send + 'static>(
        &self,
        work: impl FnOnce(&mut Connection) -> Result<T, E> + Send + 'static,
    ) -> Result<T, E> {
        let mut conn = self.0.clone().lock_owned().await;
        let result = tokio::task::spawn_blocking(move || work(&mut conn)).await;
        result.map_err(|error| Error::QueryBuilderError(error.into()))?
    }

    pub async fn write<T: Send + 'static, E: From<Error> + Send + 'static>(
        &self,
        work: impl FnOnce(&mut Connection) -> Result<T, E> + Send + 'static,
    ) -> Result<T, E> {
        self.read(|conn| conn.immediate_transaction(work)).await
    }
}

/// Named values, such as the account's id.
pub mod facts {
    use diesel::prelude::*;

    diesel::table! { facts (name) { name -> Text, value -> Text } }

    pub fn get(conn: &mut SqliteConnection, name: &str) -> QueryResult<Option<String>> {
        facts::table.find(name).select(facts::value).first(conn).optional()
    }

    pub fn set(conn: &mut SqliteConnection, name: &str, value: &str) -> QueryResult<()> {
        let row = (facts::name.eq(name), facts::value.eq(value));
        diesel::replace_into(facts::table).values(row).execute(conn).map(drop)
    }
}
