//! Whether a page of any list costs more as the tables grow.

use std::time::Instant;

use crate::drive::agent;
use crate::every_list::{List, every_list};
use crate::parts::row;
use crate::process::Process;

const TURNS: usize = 21;

/// Reports the list whose median time has grown the most. `LISTS=all` shows each of them.
pub fn compare_lists(servers: &[Process; 2]) {
    let mut timed: Vec<_> = every_list().map(|list| (medians(servers, &list), list)).collect();
    timed.sort_by(|(a, _), (b, _)| (b[1] / b[0]).total_cmp(&(a[1] / a[0])));
    let (count, shown) =
        (timed.len(), if std::env::var("LISTS").is_ok() { timed.len() } else { 1 });
    for ([few, many], List { name, .. }) in timed.into_iter().take(shown) {
        row(
            &format!("The worst of {count} lists, at 1,000,000 payments against 100,000"),
            format!("{name}, {many:.2} ms against {few:.2} ms"),
            format!("{:.2}", many / few),
        );
    }
}

fn medians(servers: &[Process; 2], list: &List) -> [f64; 2] {
    let (agent, mut times) = (agent(), [Vec::new(), Vec::new()]);
    for _ in 0..TURNS {
        for (serve, times) in servers.iter().zip(&mut times) {
            let (request, started) =
                (agent.get(format!("{}{}", serve.url, list.path)), Instant::now());
            let answer = request.header("authorization", format!("Bearer {}", list.token)).call();
            answer.expect(&list.name).into_body().read_to_vec().unwrap();
            times.push(started.elapsed().as_secs_f64() * 1e3);
        }
    }
    times.map(|mut times| {
        times.sort_by(f64::total_cmp);
        times[TURNS / 2]
    })
}
