//! A year in a building. At each month's close the reports must equal a plain model's figures.

use chrono::{Datelike, NaiveDate};

use super::*;

const PARKING: i64 = 6200;
const DEPOSIT: i64 = 100_000;
const AGES: [&str; 4] = ["days_0_30", "days_31_60", "days_61_90", "days_over_90"];

fn date(month: u32, day: u32) -> NaiveDate {
    NaiveDate::from_ymd_opt(2027, month, day).unwrap()
}

/// A lease as a bookkeeper would have it on paper. It keeps no ledger: what is owed is counted
/// afresh, day by day, from the terms as they now stand.
struct Model {
    s: Scenario,
    rent: i64,
    first_day: NaiveDate,
    last_day: NaiveDate,
    parks_from: NaiveDate,
    one_off: i64,
    deposit: i64,
    paid: i64,
}

impl Model {
    fn new(s: &Scenario, unit: &str, rent: i64, first_day: NaiveDate) -> Self {
        let s = s.with_lease(json!({ "unit": unit, "rent": rent, "starts_on": first_day }));
        let (last_day, parks_from) = (NaiveDate::MAX, NaiveDate::MAX);
        Self { s, rent, first_day, last_day, parks_from, one_off: 0, deposit: 0, paid: 0 }
    }

    fn cost(&self, month: u32) -> i64 {
        let days: Vec<_> =
            date(month, 1).iter_days().take_while(|day| day.month() == month).collect();
        let part = |price: i64, from: NaiveDate| {
            let lived = days.iter().filter(|day| (from..=self.last_day).contains(day));
            lived.map(|_| price).sum::<i64>() / i64::try_from(days.len()).unwrap()
        };
        part(self.rent, self.first_day) + part(PARKING, self.parks_from)
    }

    fn balance(&self, month: u32) -> i64 {
        (1..=month).map(|month| self.cost(month)).sum::<i64>() + self.one_off + self.deposit
            - self.paid
    }

    /// The oldest months are paid first, so what is owed is the newest.
    fn ages(&self, today: NaiveDate) -> [i64; 4] {
        let (mut ages, mut left) = ([0; 4], self.balance(today.month()));
        for month in (1..=today.month()).rev() {
            let (open, days) = (left.min(self.cost(month)), (today - date(month, 1)).num_days());
            ages[[30, 60, 90].iter().filter(|limit| days > **limit).count()] += open;
            left -= open;
        }
        ages
    }

    fn end_on(&mut self, last_day: NaiveDate) {
        change(&self.s, json!({ "ends_on": last_day }));
        self.last_day = last_day;
    }

    fn pay_by_cheque(&mut self, amount: i64, month: u32) {
        if amount > 0 {
            cheque(&self.s, amount, &date(month, 15).to_string()).gets(201);
            self.paid += amount;
        }
    }
}

struct Building {
    shared: Model,
    parks: Model,
    renewed: Model,
    behind: Model,
    mistake: Option<Model>,
}

#[test]
fn a_year_of_a_building_agrees_with_a_plain_model_at_each_close() {
    let world = World::at("2027-01-01T06:00:00Z");
    let s = world.scenario();
    s.manager.post(&s.path("/void"), json!({})).gets(200);
    let new = |unit, rent| Model::new(&s, unit, rent, date(1, 1));
    let mut all = Building {
        shared: new("Shared", RENT),
        parks: new("Parks", 120_000),
        renewed: new("Renewed", 90_000),
        behind: new("Behind", 100_000),
        mistake: None,
    };
    enrol(&all.shared.s, &s.tenant, VISA, Some(HALF));
    enrol(&all.shared.s, &s.roommate, VISA, Some(HALF));
    enrol(&all.renewed.s, &s.tenant, VISA, Some(90_000));
    all.renewed.end_on(date(6, 30));

    let (mut exports, mut before) = (Vec::new(), (0, 0));
    for month in 1..=12 {
        for day in [1, 15] {
            go_to(&world, &format!("{month:02}-{day:02}"));
        }
        all.manage(&world, month);
        // Autopay leaves nothing owed on these two.
        all.shared.paid += all.shared.balance(month);
        all.renewed.paid += all.renewed.balance(month);
        all.parks.pay_by_cheque(all.parks.balance(month), month);
        all.behind.pay_by_cheque(60_000, month);
        go_to(&world, &format!("{month:02}-28"));
        before = all.close(date(month, 28), before);
        exports.push(export(&s, month));
    }
    world.go_to("2028-01-15T12:00:00Z");
    assert_eq!((1..=12).map(|month| export(&s, month)).collect::<Vec<_>>(), exports);
    let payers = column(&all.shared.s.payments(), "user_id");
    let by_first_roommate = payers.as_array().unwrap().iter().filter(|id| **id == s.tenant_ids[1]);
    assert_eq!(by_first_roommate.count(), 4);
}

fn export(s: &Scenario, month: u32) -> Vec<Value> {
    let last_day = date(month, date(month, 1).num_days_in_month().into());
    read_csv(
        &s.manager,
        &format!("/api/entries.csv?posted_from={}&posted_to={last_day}", date(month, 1)),
    )
}

fn sum(rows: &[Value], name: &str) -> i64 {
    rows.iter().map(|row| row[name].as_i64().unwrap()).sum()
}

impl Building {
    /// What the manager does on the 15th.
    fn manage(&mut self, world: &World, month: u32) {
        let (s, parks) = (self.shared.s.clone(), &mut self.parks);
        match month {
            1 => {
                adjust(&parks.s, DEPOSIT, json!({ "category": "deposit" })).gets(201);
                parks.deposit = DEPOSIT;
            }
            3 => {
                parks.parks_from = date(3, 12);
                let parking = json!({ "amount": PARKING, "description": "Parking", "starts_on": parks.parks_from });
                s.manager.post(&parks.s.path("/recurring-charges"), parking).gets(201);
            }
            4 => {
                let new =
                    id(&s.manager.post("/api/tenants", json!({ "name": "New" })).gets(201).json);
                let token =
                    s.manager.request("POST", &format!("/api/users/{new}/tokens")).gets(201);
                change(&s, json!({ "tenant_ids": [s.tenant_ids[0], new] }));
                enrol(
                    &s,
                    &world.api.with_token(token["token"].as_str().unwrap()),
                    VISA,
                    Some(HALF),
                );
            }
            5 => self.mistake = Some(Model::new(&s, "Mistake", 80_000, date(5, 1))),
            6 => drop(
                s.manager.post(&self.mistake.take().unwrap().s.path("/void"), json!({})).gets(200),
            ),
            8 => self.renewed.end_on(date(12, 31)),
            9 => parks.end_on(date(9, 20)),
            10 => parks.end_on(date(10, 20)),
            11 => {
                adjust(&parks.s, 30_000, json!({ "category": "damage" })).gets(201);
                adjust(&parks.s, -DEPOSIT, json!({ "category": "deposit" })).gets(201);
                let path = format!("/api/payments/{}/offline-refunds", id(&parks.s.payments()[0]));
                s.manager
                    .post(&path, json!({ "amount": 70_000, "method": "cheque", "reference": "1" }))
                    .gets(201);
                (parks.one_off, parks.deposit, parks.paid) = (30_000, 0, parks.paid - 70_000);
            }
            _ => {}
        }
    }

    /// Checks the reports, given the total owed and the total paid at the last close, and returns
    /// those totals as they are now.
    fn close(&self, today: NaiveDate, (owed_before, paid_before): (i64, i64)) -> (i64, i64) {
        let leases = [&self.shared, &self.parks, &self.renewed, &self.behind];
        let leases: Vec<_> = leases.into_iter().chain(&self.mistake).collect();
        let (month, manager) = (today.month(), &self.shared.s.manager);
        let [roll, ageing] =
            ["rent-roll", "ageing"].map(|name| manager.list(&format!("/api/reports/{name}")));
        assert_eq!([roll.len(), ageing.len()], [leases.len(); 2], "{today}");
        for ((model, roll), ageing) in leases.iter().zip(&roll).zip(&ageing) {
            assert_eq!(
                json!([roll["lease_id"], roll["rent"], roll["balance"], roll["deposit_held"]]),
                json!([
                    model.s.lease_id,
                    model.rent * i64::from(today <= model.last_day),
                    model.balance(month),
                    model.deposit
                ]),
                "{today} {roll}"
            );
            let found = json!([AGES.map(|age| &ageing[age]), ageing["unapplied"]]);
            assert_eq!(found, json!([model.ages(today), 0]), "{today} {ageing}");
        }

        let (owed, paid) = (sum(&roll, "balance"), leases.iter().map(|model| model.paid).sum());
        let entries =
            |filter| manager.list(&format!("/api/entries?posted_from={}{filter}", date(month, 1)));
        let payments = sum(
            &manager.list(&format!("/api/payments?from={}&to={today}", date(month, 1))),
            "amount",
        );
        assert_eq!(AGES.map(|age| sum(&ageing, age)).iter().sum::<i64>(), owed, "{today}");
        assert_eq!(sum(&entries(""), "amount"), owed - owed_before, "{today}");
        assert_eq!(sum(&entries("&kind=payment"), "amount"), -payments, "{today}");
        assert_eq!(
            payments - sum(&entries("&kind=refund"), "amount"),
            paid - paid_before,
            "{today}"
        );
        (owed, paid)
    }
}
