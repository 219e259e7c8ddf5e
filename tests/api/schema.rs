//! The migrations, and the money rules that the database keeps by itself.

use sha2::{Digest, Sha256};

use crate::support::*;

/// SQLite's `INTEGER PRIMARY KEY` is the row's own id. It has 64 bits, and needs no index.
const SQLITE_SHAPE: &str = "
    WITH row_ids AS (SELECT t.name AS owner, c.name FROM sqlite_schema t, pragma_table_info(t.name) c
        WHERE t.type = 'table' AND c.pk = 1 AND lower(c.type) = 'integer')
    SELECT t.name || '.' || c.name || ' '
        || CASE WHEN (t.name, c.name) IN row_ids THEN 'bigint' ELSE lower(c.type) END
        || CASE WHEN c.\"notnull\" THEN '' ELSE '?' END AS text
    FROM sqlite_schema t, pragma_table_info(t.name) c WHERE t.type = 'table'
    UNION SELECT owner || ' unique ' || name FROM row_ids
    UNION SELECT t.name || CASE WHEN i.\"unique\" THEN ' unique ' ELSE ' index ' END
        || (SELECT group_concat(coalesce(name, 'expression'), ',' ORDER BY seqno)
            FROM pragma_index_info(i.name))
    FROM sqlite_schema t, pragma_index_list(t.name) i WHERE t.type = 'table'";

/// It gives each type the name that SQLite's migrations use for it.
const POSTGRES_SHAPE: &str = "
    SELECT table_name || '.' || column_name || ' '
        || CASE udt_name WHEN 'uuid' THEN 'blob' WHEN 'bytea' THEN 'blob'
            WHEN 'timestamp' THEN 'timestamp' ELSE data_type END
        || CASE is_nullable WHEN 'NO' THEN '' ELSE '?' END AS text
    FROM information_schema.columns WHERE table_schema = 'public'
    UNION SELECT tablename || CASE WHEN indexdef LIKE 'CREATE UNIQUE%' THEN ' unique ' ELSE ' index ' END
        || translate(substring(regexp_replace(indexdef, 'lower\\(\\w+\\)', 'expression')
            FROM 'btree \\((.*?)\\)'), '\" ', '')
    FROM pg_indexes WHERE schemaname = 'public'";

fn shape(db: &Db, query: &str) -> Vec<String> {
    // Connecting makes an empty file, which any command then migrates.
    drop(db.connect());
    assert_eq!(run(&mut rentonce(&["audit", "--database-url", &db.url])).code, 0);
    let mut shape = db.texts(query);
    shape.retain(|line| !line.starts_with("__diesel"));
    shape.sort();
    shape
}

#[test]
#[ignore = "needs PostgreSQL"]
fn both_backends_have_the_same_tables_column_types_and_keys() {
    let sqlite = shape(&Db::sqlite(), SQLITE_SHAPE);
    assert!(sqlite.contains(&"idempotency_keys unique user_id,key".to_owned()));
    assert!(sqlite.contains(&"payments.amount bigint".to_owned()));
    assert_eq!(sqlite, shape(&Db::new(), POSTGRES_SHAPE));
}

#[test]
fn the_middlewares_own_sql_makes_the_same_table_as_the_migrations() {
    let (migrated, direct, table) = (Db::new(), Db::new(), rentonce_idempotency::Table::default());
    let (sql, query) = if direct.is_postgres() {
        (table.postgres_sql(), POSTGRES_SHAPE)
    } else {
        (table.sqlite_sql(), SQLITE_SHAPE)
    };
    direct.execute(&sql).unwrap();
    let (mut expected, mut made) = (shape(&migrated, query), direct.texts(query));
    expected.retain(|line| line.starts_with("idempotency_keys"));
    made.sort();
    assert_eq!(made, expected);
}

/// Databases have run these already, so an edit would reach only new ones. Add a migration.
#[test]
fn released_migrations_are_never_edited() {
    for (migration, digest) in [
        ("postgres/2026-12-25-000001_idempotency_keys", "d2ed6a341d149f65"),
        ("postgres/2026-12-25-000002_rent", "79c9c13e4a595673"),
        ("postgres/2026-12-26-000001_idempotency_headers", "e8348d144d61a0b7"),
        ("postgres/2026-12-26-000010_reconciling", "44fad5990966b5a2"),
        ("postgres/2026-12-26-000020_building", "bd82b5b84b62038e"),
        ("postgres/2026-12-26-000030_collecting", "24a5096f57fd1f86"),
        ("postgres/2026-12-27-000001_lists_by_lease", "ac60a71e5bd19e88"),
        ("sqlite/2026-12-26-000001_idempotency_headers", "50840f36f39a5045"),
        ("sqlite/2026-12-26-000010_reconciling", "63fabdc53e088d0c"),
        ("sqlite/2026-12-26-000020_building", "f2b8f644577dc123"),
        ("sqlite/2026-12-26-000030_collecting", "135566fd896224bc"),
        ("sqlite/2026-12-27-000001_lists_by_lease", "ac60a71e5bd19e88"),
        ("sqlite/2026-12-25-000001_idempotency_keys", "620244fba6752119"),
        ("sqlite/2026-12-25-000002_rent", "d6608795ec8cee44"),
    ] {
        let sql = std::fs::read_to_string(format!("migrations/{migration}/up.sql")).unwrap();
        assert_eq!(hex::encode(&Sha256::digest(sql.replace('\r', ""))[..8]), digest, "{migration}");
    }
}

#[test]
fn the_database_refuses_to_break_a_money_rule() {
    let world = World::new();
    let s = world.scenario();
    s.refund(&s.pay(HALF).gets(201).json, json!({ "amount": 100 })).gets(201);
    for (statement, rule) in [
        ("UPDATE entries SET amount = amount + 1", "entries_are_append_only"),
        ("DELETE FROM entries", "entries_are_append_only"),
        ("UPDATE payments SET refunded = amount + 1", "refunds_fit_the_payment"),
        ("UPDATE payments SET amount = 0, refunded = 0", "payment_is_positive"),
        ("UPDATE payments SET status = 'maybe'", "payment_status_is_known"),
        ("UPDATE refunds SET amount = -1", "refund_is_positive"),
        ("UPDATE leases SET pending = -1", "pending_is_not_negative"),
    ] {
        let refusal = world.db.execute(statement).unwrap_err().to_string();
        assert!(refusal.contains(rule), "{statement}: {refusal}");
    }
}
