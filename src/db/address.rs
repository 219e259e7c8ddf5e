//! What `--database-url` names: a PostgreSQL server, or a SQLite file.

use std::path::Path;

pub(super) fn is_postgres(url: &str) -> bool {
    url.starts_with("postgres://") || url.starts_with("postgresql://")
}

/// The SQLite file that `url` names, or `None` for PostgreSQL.
///
/// SQLite makes a file of any name, so what looks like another way to name a server is refused.
pub fn file_of(url: &str) -> Result<Option<&Path>, &'static str> {
    if is_postgres(url) {
        return Ok(None);
    }
    let starts_with_a_word_and = |mark| {
        let is_a_word = |it: &str| it.len() > 1 && !it.contains(['/', '\\', '.']);
        url.split_once(mark).is_some_and(|(start, _)| is_a_word(start))
    };
    let names_a_server = ['=', ':'].into_iter().any(starts_with_a_word_and) || url.contains("://");
    if url.trim().is_empty()
        || url.contains(":memory:")
        || (names_a_server && !Path::new(url).exists())
    {
        return Err("expected a file's path, or a URL such as postgres://USER:PASSWORD@HOST/NAME");
    }
    Ok(Some(Path::new(url)))
}

/// libpq quotes a URL that it cannot parse, or the part of it that it stopped at.
pub(super) fn without_password(error: &dyn std::fmt::Display, url: &str) -> String {
    if !is_postgres(url) {
        return error.to_string();
    }
    let message = error.to_string().replace(url, "the URL");
    let login = url.rsplit_once('@').and_then(|(login, _)| login.splitn(3, ':').nth(2));
    login.map_or(message.clone(), |password| message.replace(&format!("\"{password}\""), "***"))
}

#[cfg(test)]
mod tests {
    use super::file_of;

    #[test]
    fn no_way_of_naming_a_server_becomes_a_file() {
        for url in [
            "host=db dbname=rent",
            " dbname = rent",
            "Server=db;User Id=me",
            "postgresql:rent",
            "postgres:/db/rent",
            "POSTGRES://db/rent",
            "jdbc:postgresql://db/rent",
            "file:rent?mode=memory",
            ":memory:",
            " ",
        ] {
            assert!(file_of(url).is_err(), "{url}");
        }
        for path in ["rent.db", "/data/env=prod/rent.db", "./a=b", r"C:\data\rent.db"] {
            assert!(matches!(file_of(path), Ok(Some(_))), "{path}");
        }
    }
}
