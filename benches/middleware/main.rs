//! Times the middleware on PostgreSQL with two small handlers, and prints a table.
//!
//! `/one` inserts an order. `/two` inserts it and then updates it, in two commits. Each argument
//! `NAME=PROGRAM` adds another server with those routes, which must read `DATABASE_URL` and print
//! `listening on URL`. The ratios are to the last server.

#![allow(clippy::panic, clippy::unwrap_used, clippy::cast_precision_loss)]

#[path = "../../tests/api/support/db.rs"]
#[allow(dead_code)]
mod db;
mod own_pool;
#[path = "../../tests/api/support/process.rs"]
#[allow(dead_code)]
mod process;

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::Command;
use std::time::{Duration, Instant};

use db::Db;
use process::Process;

const CLIENTS: usize = 32;
/// The servers take short turns, so that a busy moment hits them all.
const TURN: Duration = Duration::from_millis(400);
const TURNS: usize = 9;

struct Server {
    name: String,
    process: Process,
    db: Db,
}

fn main() {
    match std::env::var("SERVE").as_deref() {
        Ok(_) => return own_pool::serve().unwrap(),
        Err(_) if std::env::var("TEST_DATABASE_URL").is_err() => {
            return println!("The middleware's benchmark needs scripts/with-postgres.");
        }
        Err(_) => {}
    }
    let this_program = std::env::current_exe().unwrap();
    let mut servers = Vec::from(
        ["own pool"].map(|name| start(name, Command::new(&this_program).env("SERVE", name))),
    );
    for argument in std::env::args() {
        if let Some((name, program)) = argument.split_once('=') {
            servers.push(start(name, &mut Command::new(program)));
        }
    }
    println!(
        "| Case | Server | Requests a second | Median ratio (least to most) |\n|---|---|---|---|"
    );
    for (case, path, replay) in
        [("One write", "/one", false), ("Two writes", "/two", false), ("Replay", "/one", true)]
    {
        compare(case, &servers, |server| rate(server, path, replay));
    }
}

fn start(name: &str, command: &mut Command) -> Server {
    let db = Db::new();
    db.execute("CREATE TABLE orders (id TEXT PRIMARY KEY, item TEXT)").unwrap();
    Server { name: name.into(), process: Process::start(command.env("DATABASE_URL", &db.url)), db }
}

fn compare(case: &str, servers: &[Server], rate: impl Fn(&Server) -> f64) {
    let turn = || servers.iter().map(&rate).collect::<Vec<_>>();
    // The first turn opens connections and prepares statements.
    let turns: Vec<_> = std::iter::repeat_with(turn).take(TURNS + 1).collect();
    let sorted = |figure: &dyn Fn(&Vec<f64>) -> f64| {
        let mut figures: Vec<_> = turns[1..].iter().map(figure).collect();
        figures.sort_by(f64::total_cmp);
        figures
    };
    for (n, Server { name, .. }) in servers.iter().enumerate() {
        let rate = sorted(&|turn| turn[n])[TURNS / 2];
        let ratios = sorted(&|turn| turn[n] / turn[servers.len() - 1]);
        let (least, median, most) = (ratios[0], ratios[TURNS / 2], ratios[TURNS - 1]);
        println!("| {case} | {name} | {rate:.0} | {median:.2} ({least:.2} to {most:.2}) |");
    }
}

/// Drives a server for one turn, and checks that it made one order for each new key.
fn rate(server: &Server, path: &str, replay: bool) -> f64 {
    let (before, started) = (server.db.count("orders"), Instant::now());
    let client = || {
        let address = &server.process.url["http://".len()..];
        let mut socket = BufReader::new(TcpStream::connect(address).unwrap());
        let (mut key, mut answers) = (fastrand::u128(..), 0);
        while answers == 0 || started.elapsed() < TURN {
            order(&mut socket, path, key);
            answers += 1;
            key = if replay { key } else { fastrand::u128(..) };
        }
        answers
    };
    let answers: usize = std::thread::scope(|scope| {
        let clients: Vec<_> = (0..CLIENTS).map(|_| scope.spawn(client)).collect();
        clients.into_iter().map(|client| client.join().unwrap()).sum()
    });
    let rate = answers as f64 / started.elapsed().as_secs_f64();
    assert_eq!(server.db.count("orders") - before, if replay { CLIENTS } else { answers });
    rate
}

/// Writes HTTP by hand, to leave the processor to the server.
fn order(socket: &mut BufReader<TcpStream>, path: &str, key: u128) {
    let request = format!(
        "POST {path} HTTP/1.1\r\nhost: bench\r\nauthorization: Bearer user\r\n\
         idempotency-key: {key:032x}\r\ncontent-type: application/json\r\n\
         content-length: 17\r\n\r\n{{\"item\":\"kettle\"}}"
    );
    socket.get_mut().write_all(request.as_bytes()).unwrap();
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        assert!(socket.read_line(&mut head).unwrap() > 0, "the server closed a connection");
    }
    assert!(head.starts_with("HTTP/1.1 201"), "{head}");
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
    socket.read_exact(&mut vec![0; length.parse().unwrap()]).unwrap();
}
