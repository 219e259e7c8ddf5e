//! Backing up a SQLite database, and putting a backup in its place.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use diesel::connection::{Connection as _, SimpleConnection};
use diesel::dsl::sql;
use diesel::prelude::*;
use diesel::sql_types::Text;
use tempfile::NamedTempFile;

use super::address::file_of;
use super::connection::Connection;
use super::errors::Cause;
use super::file::{BooksFile, beside};
use super::place;

/// Writes a whole and checked copy, while the database is in use. It never replaces a file.
pub fn back_up(url: &str, to: &Path) -> Result<(), Cause> {
    let books =
        file_of(url)?.ok_or("this is PostgreSQL. Back it up with `pg_dump --format=custom`")?;
    let _no_restore_meanwhile = books.exists().then(|| BooksFile::open(books)).transpose()?;
    if to.exists() {
        return Err(format!("{} exists already. Give the backup a new name", to.display()).into());
    }
    checked_copy(books, to)?.persist_noclobber(to)?;
    Ok(sync_folder_of(to)?)
}

/// Returns where the replaced file is kept, if there was one.
pub fn restore(url: &str, backup: &Path) -> Result<Option<PathBuf>, Cause> {
    let books = file_of(url)?
        .ok_or("this is PostgreSQL. Restore it with `pg_restore`, and then run `rentonce pause`")?;
    let file = BooksFile::unlocked(books)?;
    match file.lock.try_lock() {
        Err(TryLockError::WouldBlock) => {
            return Err("a server or another command has the database open. Stop it first".into());
        }
        result => result?,
    }
    if fs::canonicalize(backup).is_ok_and(|backup| backup == file.path) {
        return Err("that is the database itself. Name a copy that is somewhere else".into());
    }
    let copy = checked_copy(backup, &file.path)?;

    let stamp = chrono::Utc::now().format(".replaced-%Y%m%dT%H%M%S%.3fZ").to_string();
    let kept = file.path.exists().then(|| beside(&file.path, &stamp));
    if let Some(kept) = &kept {
        copy.as_file().set_permissions(fs::metadata(&file.path)?.permissions())?;
        for suffix in ["", "-wal"].into_iter().filter(|it| beside(&file.path, it).exists()) {
            fs::copy(beside(&file.path, suffix), beside(kept, suffix))?;
            File::options().write(true).open(beside(kept, suffix))?.sync_all()?;
        }
    }
    // After a crash between these steps, the old log makes a start refuse, and name this command.
    copy.persist(&file.path)?;
    for log in ["-wal", "-shm"].map(|suffix| beside(&file.path, suffix)) {
        if log.exists() {
            fs::remove_file(log)?;
        }
    }
    sync_folder_of(&file.path)?;
    file.note_generation(0)?;
    Ok(kept)
}

/// A copy of `from` in a temporary file beside `near`. Wherever it is started, it counts as moved.
fn checked_copy(from: &Path, near: &Path) -> Result<NamedTempFile, Cause> {
    let unfit = |why: &dyn std::fmt::Display| format!("{} cannot be copied: {why}", from.display());
    if !from.is_file() {
        return Err(unfit(&"there is no such file").into());
    }
    let copy = NamedTempFile::new_in(folder_of(near)?)?;
    let write = || -> Result<(), Cause> {
        let name = copy.path().to_string_lossy();
        let mut source =
            SqliteConnection::establish(&std::path::absolute(from)?.to_string_lossy())?;
        source.batch_execute("PRAGMA busy_timeout = 10000")?;
        diesel::sql_query("VACUUM INTO ?").bind::<Text, _>(&name).execute(&mut source)?;

        let mut conn = Connection::Sqlite(SqliteConnection::establish(&name)?);
        place::forget(&mut conn).map_err(|_| "it does not hold Rentonce's books")?;
        conn.batch_execute("PRAGMA user_version = 0")?;
        check_whole(&mut conn)
    };
    write().map_err(|why| unfit(&why))?;
    copy.as_file().sync_all()?;
    Ok(copy)
}

/// Reads all of a SQLite file, and fails if any of it is damaged.
pub fn check_whole(conn: &mut Connection) -> Result<(), Cause> {
    let Connection::Sqlite(conn) = conn else { return Ok(()) };
    let first_flaw = sql::<Text>("(SELECT * FROM pragma_integrity_check LIMIT 1)");
    match diesel::select(first_flaw).get_result::<String>(conn)?.as_str() {
        "ok" => Ok(()),
        flaw => Err(format!("it is damaged ({flaw:.100})").into()),
    }
}

fn folder_of(file: &Path) -> std::io::Result<PathBuf> {
    let mut folder = std::path::absolute(file)?;
    folder.pop();
    Ok(folder)
}

/// A new name lasts through a power cut only once its folder is on the disk.
fn sync_folder_of(file: &Path) -> std::io::Result<()> {
    if cfg!(unix) { File::open(folder_of(file)?)?.sync_all() } else { Ok(()) }
}
