//! Times the middleware on PostgreSQL with two small handlers, and prints a table.
//!
//! `/one` inserts an order. `/two` inserts it and then updates it, in two commits. Each argument
//! `NAME=PROGRAM` adds another server with those routes, which must read `DATABASE_URL` and print
//! `listening on URL`. The ratios are to the last server.

mod on_diesel_async;
mod on_r2d2;
mod on_sqlx;
mod server;
mod shop;

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::Command;
use std::time::{Duration, Instant};

use server::Server;
use uuid::Uuid;

const CLIENTS: usize = 32;
/// The servers take short turns, so that a busy moment hits them all.
const TURN: Duration = Duration::from_millis(400);
const TURNS: usize = 11;
/// By default each pool pings a connection before it lends it.
const NO_PING: &str = ", no ping";

fn main() {
    let Ok(name) = std::env::var("SERVE") else { return time_every_server() };
    let (url, pings) = (std::env::var("DATABASE_URL").unwrap(), !name.ends_with(NO_PING));
    actix_web::rt::System::new().block_on(async {
        match name.trim_end_matches(NO_PING) {
            "r2d2" => on_r2d2::serve(&url, pings).await,
            "sqlx" => on_sqlx::serve(&url, pings).await,
            pool => on_diesel_async::serve(pool, &url, pings).await,
        }
    });
}

fn time_every_server() {
    let this_program = std::env::current_exe().unwrap();
    let keys = rentonce_idempotency::Table::default().postgres_sql();
    let mut servers = Vec::new();
    for pool in ["r2d2", "deadpool", "bb8", "sqlx"] {
        for name in [pool.to_owned(), format!("{pool}{NO_PING}")] {
            servers.push(Server::start(
                &name,
                Command::new(&this_program).env("SERVE", &name),
                &keys,
            ));
        }
    }
    for argument in std::env::args() {
        if let Some((name, program)) = argument.split_once('=') {
            servers.push(Server::start(name, &mut Command::new(program), ""));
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
    let (before, started) = (server.orders(), Instant::now());
    let client = || {
        let mut socket = BufReader::new(TcpStream::connect(&server.address).unwrap());
        let (mut key, mut answers) = (Uuid::new_v4(), 0);
        while answers == 0 || started.elapsed() < TURN {
            order(&mut socket, path, key);
            answers += 1;
            key = if replay { key } else { Uuid::new_v4() };
        }
        answers
    };
    let answers: usize = std::thread::scope(|scope| {
        let clients: Vec<_> = (0..CLIENTS).map(|_| scope.spawn(client)).collect();
        clients.into_iter().map(|client| client.join().unwrap()).sum()
    });
    let rate = answers as f64 / started.elapsed().as_secs_f64();
    assert_eq!(server.orders() - before, if replay { CLIENTS } else { answers });
    rate
}

/// Writes HTTP by hand, to leave the processor to the server.
fn order(socket: &mut BufReader<TcpStream>, path: &str, key: Uuid) {
    let request = format!(
        "POST {path} HTTP/1.1\r\nhost: bench\r\nauthorization: Bearer user\r\n\
         idempotency-key: {key}\r\ncontent-type: application/json\r\n\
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
