//! The SQLite file of the books, and the two files beside it that belong with it.
//!
//! SQLite commits to a log, `NAME-wal`, and a *checkpoint* copies the log into the file. A backup
//! that is put in the file's place must not be mixed with that log, nor be taken for the newest
//! books. So each checkpoint raises a number in the file, its *generation*, and then notes it in
//! `NAME-lock`. A file of a lower generation than the noted one is an older copy.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use diesel::connection::{Connection as _, SimpleConnection};
use diesel::dsl::sql;
use diesel::prelude::*;
use diesel::sql_types::Integer;

use super::connection::Connection;
use super::errors::{Cause, unavailable};

/// Where SQLite's header keeps `user_version`, which holds the generation.
const GENERATION_AT: usize = 60;

pub(super) struct BooksFile {
    pub path: PathBuf,
    /// Each process that has the database shares this lock, and a restore takes it alone.
    pub lock: File,
    /// Which file had this name when it was first looked at.
    inode: OnceLock<u64>,
}

/// The file whose name is that of `path` and then `suffix`.
pub(super) fn beside(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

impl BooksFile {
    pub fn unlocked(path: &Path) -> Result<Self, Cause> {
        // SQLite follows a link, and keeps its log beside the real file.
        let linked = |_| fs::read_link(path).map(|target| path.with_file_name(target));
        let path = fs::canonicalize(path).or_else(linked).unwrap_or_else(|_| path.into());
        let name = beside(&path, "-lock");
        let lock = File::options().append(true).create(true).open(&name);
        let lock =
            lock.map_err(|error| format!("{} cannot be written: {error}", name.display()))?;
        Ok(Self { path, lock, inode: OnceLock::new() })
    }

    /// Fails once another file has taken its name. Open connections would go on writing to the old
    /// file, which nobody can find, and new ones would mix its log with the new file.
    pub fn check_in_place(&self) -> QueryResult<()> {
        #[cfg(unix)]
        {
            let inode = fs::metadata(&self.path).map(|it| std::os::unix::fs::MetadataExt::ino(&it));
            if !inode.is_ok_and(|inode| inode == *self.inode.get_or_init(|| inode)) {
                let why = "its file was moved or replaced while in use. Stop the server, and give \
                    the copy that you want to `rentonce restore`";
                return Err(unavailable(&why));
            }
        }
        Ok(())
    }

    /// Call it before SQLite opens the file, since SQLite would apply the log to whatever is there.
    pub fn open(path: &Path) -> Result<Self, Cause> {
        let file = Self::unlocked(path)?;
        file.lock.lock_shared()?;
        let (noted, mut header) = (file.noted_generation(), [[0; 4]; GENERATION_AT / 4 + 1]);
        let read =
            File::open(&file.path).and_then(|mut it| it.read_exact(header.as_flattened_mut()));
        if read.is_err() {
            file.note_generation(0)?;
        } else if i32::from_be_bytes(header[GENERATION_AT / 4]) < noted && file.has_log() {
            return Err(
                "an older copy has been put in its place, beside the newer file's log, and \
                the two would corrupt each other. Give that copy to `rentonce restore`"
                    .into(),
            );
        }
        Ok(file)
    }

    pub fn has_log(&self) -> bool {
        fs::metadata(beside(&self.path, "-wal")).is_ok_and(|log| log.len() > 0)
    }

    fn noted_generation(&self) -> i32 {
        let note = fs::read_to_string(beside(&self.path, "-lock")).unwrap_or_default();
        note.parse().unwrap_or(0)
    }

    /// Each note has the same length, so one write replaces the last.
    pub fn note_generation(&self, generation: i32) -> io::Result<()> {
        let mut note = File::options().write(true).open(beside(&self.path, "-lock"))?;
        note.write_all(format!("{generation:010}").as_bytes())
    }

    pub fn is_an_older_copy(&self, conn: &mut Connection) -> QueryResult<bool> {
        // The note is read first, because another process raises it only after the file's.
        Ok(self.noted_generation() > generation(conn)?)
    }

    /// Call it only while the log is empty, when the generation is in the file itself.
    pub fn catch_up_note(&self, conn: &mut Connection) -> QueryResult<()> {
        let in_file = generation(conn)?;
        if in_file > self.noted_generation() && !self.has_log() {
            self.note_generation(in_file).map_err(|error| unavailable(&error))?;
        }
        Ok(())
    }

    pub fn raise_generation(&self, conn: &mut Connection) -> QueryResult<i32> {
        let next = generation(conn)?.max(self.noted_generation()).saturating_add(1);
        conn.batch_execute(&format!("PRAGMA user_version = {next}")).map(|()| next)
    }

    /// Copies the log into the file, unless a long read is in the way. It holds up writers only briefly.
    pub fn checkpoint(&self, generation: i32) -> QueryResult<()> {
        #[derive(QueryableByName)]
        struct Pages {
            #[diesel(sql_type = Integer)]
            log: i32,
            #[diesel(sql_type = Integer)]
            checkpointed: i32,
        }
        let conn = SqliteConnection::establish(&self.path.to_string_lossy());
        let mut conn = conn.map_err(|error| unavailable(&error))?;
        conn.batch_execute("PRAGMA busy_timeout = 200; PRAGMA synchronous = FULL")?;
        let Pages { log, checkpointed } =
            diesel::sql_query("PRAGMA wal_checkpoint(TRUNCATE)").get_result(&mut conn)?;
        if log >= 0 && log == checkpointed {
            self.note_generation(generation).map_err(|error| unavailable(&error))?;
        }
        Ok(())
    }
}

fn generation(conn: &mut Connection) -> QueryResult<i32> {
    diesel::select(sql::<Integer>("(SELECT user_version FROM pragma_user_version)"))
        .get_result(conn)
}
