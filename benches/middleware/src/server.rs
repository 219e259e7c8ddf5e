//! A server under test, with a database of its own.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use diesel::connection::SimpleConnection;
use diesel::prelude::*;

use crate::shop::orders;

pub struct Server {
    pub name: String,
    pub address: String,
    database_url: String,
    process: Child,
}

impl Server {
    pub fn start(name: &str, command: &mut Command, more_tables: &str) -> Self {
        let postgres = std::env::var("TEST_DATABASE_URL").expect("use scripts/with-postgres");
        let database = format!("bench_{}", uuid::Uuid::new_v4().simple());
        connect(&postgres).batch_execute(&format!("CREATE DATABASE {database}")).unwrap();
        let database_url = format!("{}/{database}", postgres.rsplit_once('/').unwrap().0);
        let tables = format!("{more_tables} CREATE TABLE orders (id TEXT PRIMARY KEY, item TEXT)");
        connect(&database_url).batch_execute(&tables).unwrap();

        let command = command.env("DATABASE_URL", &database_url).stdout(Stdio::piped());
        let mut process = command.spawn().unwrap();
        let line = BufReader::new(process.stdout.as_mut().unwrap()).lines().next();
        let address = line.unwrap().unwrap().replace("listening on http://", "");
        Self { name: name.into(), address, database_url, process }
    }

    pub fn orders(&self) -> usize {
        let count: i64 =
            orders::table.count().get_result(&mut connect(&self.database_url)).unwrap();
        count.try_into().unwrap()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).unwrap();
    }
}

fn connect(url: &str) -> PgConnection {
    PgConnection::establish(url).unwrap()
}
