//! Copying SQLite's log into the file of the books. [`super::file`] explains the generations.

use std::time::Duration;

use diesel::QueryResult;

use super::database::Database;
use super::errors::unavailable;
use super::place;

impl Database {
    /// Makes a SQLite file hold all of the books by itself, so that a plain copy of it does too.
    pub(crate) async fn checkpoint(&self) -> QueryResult<()> {
        let Some(file) = self.file.clone().filter(|file| file.has_log()) else { return Ok(()) };
        let same_file = file.clone();
        let raise = self.write(move |conn| {
            // The new generation would hide that it is one.
            if same_file.is_an_older_copy(conn)? {
                place::forget(conn)?;
            }
            same_file.raise_generation(conn)
        });
        let generation = raise.await?;
        let copying = tokio::task::spawn_blocking(move || file.checkpoint(generation));
        copying.await.map_err(|error| unavailable(&error))?
    }

    /// Another checkpoint may be in the way, or may be cut off before it has noted its generation.
    /// So this one tries for some seconds, and then notes the generation itself.
    pub(crate) async fn last_checkpoint(&self) -> QueryResult<()> {
        let Some(file) = self.file.clone() else { return Ok(()) };
        for _ in 0..20 {
            self.checkpoint().await?;
            // Writes take turns, so this one waits for any that the worker left behind.
            self.write(|_| QueryResult::Ok(())).await?;
            if !file.has_log() {
                return self.read(move |conn| file.catch_up_note(conn)).await;
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        // Another process is using the file, and will make its own.
        Ok(())
    }
}
