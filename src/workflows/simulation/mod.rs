//! Seeded leases, each lived through for half a year by the real workflows on a real database. Only
//! the gateway is left out: its answers are applied directly.
//!
//! `SIMULATED_LEASES=10000 cargo test --release --lib simulation` runs more of them.

mod check;
mod drive;
mod script;

use script::Script;

use crate::db::Database;

/// A cheque names a rent that a renewal has split in two, or is sent ahead of other money or
/// after a deposit. In the last, two roommates' parts are each too small to debit.
const RARE_SEEDS: [u64; 5] = [2545, 5183, 6981, 7072, 8979];

#[actix_web::test]
async fn autopay_fees_and_open_items_are_fair_on_every_lease() {
    let leases = std::env::var("SIMULATED_LEASES").map_or(150, |count| count.parse().unwrap());
    let folder = tempfile::tempdir().unwrap();
    let db = Database::open(&folder.path().join("db").to_string_lossy(), 1).await.unwrap();
    let (mut fees, mut debits, mut with_working_autopay) = (0, 0, 0);
    for seed in (0..leases).chain(RARE_SEEDS) {
        let script = Script::new(seed);
        let run =
            async |script: Script| db.write(move |conn| drive::live(conn, &script)).await.unwrap();
        let lived = run(script.clone()).await;
        check::autopay_takes_only_its_part(&script, &lived);
        check::working_autopay_keeps_no_fee(&script, &lived);
        check::open_items_add_up(&script, &lived);
        if let Some(keener) = script.paying_earlier_or_more() {
            check::no_fee_is_added(&script, &lived, &run(keener).await);
        }
        fees += usize::from(lived.fees > 0);
        debits += lived.debits.len();
        with_working_autopay += usize::from(script.autopay_works());
    }
    let tenth = usize::try_from(leases / 10).unwrap();
    assert!(fees > tenth && debits > tenth && with_working_autopay > tenth, "too little happened");
}
