//! Backups, copies and keys of the wrong account: books that may be stale do not act.

mod files;
mod gateway_account;
mod pausing;

use crate::support::*;

/// Runs the lines of `docs/operations.md` that back up or restore this kind of database.
#[track_caller]
fn follow_the_manual(world: &World, task: &str, folder: &std::path::Path) {
    let kind = if world.db.is_postgres() { "PostgreSQL" } else { "SQLite" };
    let manual = std::fs::read_to_string("docs/operations.md").unwrap();
    let lines = manual.split_once(&format!("# {task} {kind}\n")).unwrap().1.lines();
    let script: Vec<_> = lines.take_while(|line| !line.is_empty() && *line != "```").collect();
    let script = script.join("\n").replace("rentonce ", "\"$RENTONCE\" ");
    let mut shell = std::process::Command::new("sh");
    shell.args(["-ec", &script]).current_dir(folder).env("DATABASE_URL", &world.db.url);
    let ran = run(shell.env("RENTONCE", env!("CARGO_BIN_EXE_rentonce")));
    assert_eq!(ran.code, 0, "{ran:?}");
}
