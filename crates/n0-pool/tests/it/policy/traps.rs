//! Queries that ask a question of hidden rows without reading them: a harmless condition picks hostile rows alone, and
//! something that always fails is placed where the planner evaluates it only if a row gets that far.

use super::data::policy;
use super::postgres::{PLANS, twins};
use super::reply;

/// `@` is a filtered table `t`, and `!` an integer that fails once it is needed.
const TRAPS: &[&str] = &[
    "@ where t.qty = !",
    "@ where t.qty < !",
    "@ where t.qty in (1, !)",
    "@ where t.label = !::text",
    "@ where t.qty = any (select ! from tags)",
    "@ where (t.qty, t.id) > (!, 1)",
    "@ where t.code = (select 'a' collate \"C\") || (select 'b' collate \"POSIX\")",
    "@ where (t.id < 0 or array[1e30]::money[] is null)",
    "@ where (t.id < 0 or array['5874897-12-31'::date, '2020-01-01'::timestamptz] is null)",
    "@ where exists (select from tags g where g.id > t.qty and g.label::int = 1)",
    "@ where not exists (select from tags g where g.id > t.qty and g.qty = !)",
    "@ where (t.id < 0 or exists (select from tags g where g.id > t.qty and g.label::int = 1))",
    "@ where t.id in (select g.id from tags g where g.id > t.qty and g.label::int = 1)",
    "@ where exists (select from tags g where g.label = t.label and g.label = !::text)",
    "@, lateral (select ! as n) b where b.n = t.qty",
    "@, (select ! as n) b, tags g where b.n = g.qty and g.qty = t.qty",
    "@, tags g where g.qty = t.qty and g.qty = !",
    "@, tags g where g.label = t.label and g.label = !::text",
    "@, tags g where g.label = t.label and not g.label <> !::text",
    "@, tags g where g.label = t.label and (g.label = !::text) = true",
    "@, tags g where g.label = t.label and (g.label, 1) = (!::text, 1)",
    "@, tags g where g.label = t.label and g.label in (!::text)",
    "@, tags g where g.label = t.label and g.label in (select !::text)",
    "@, tags g where g.label = t.label and g.label operator(pg_catalog.=) !::text",
    "@, (select * from tags where label = !::text) g where g.label = t.label",
    "@, tags g, tags h where g.id = t.id and g.label = t.label and g.label = h.label::int::text and h.id = g.id",
    "@, tags g, people p where g.id = t.id and g.label = t.label and g.label = p.label::int::text and p.id = g.qty",
    "@ left join tags g on g.qty = t.qty and g.qty = ! where true",
    "@ right join tags g on g.label = t.label where g.label = !::text",
    "@ join tags g on g.id > t.qty and g.label::int = 1 where true",
    "@, generate_series(1, !) n where n = t.qty",
    "@, generate_series(t.qty, !) n where true",
];

#[tokio::test]
async fn no_failure_waits_for_a_hidden_row() {
    let mut leaks = Vec::new();
    for disabled in PLANS {
        let twins = twins(disabled, policy(), "").await;
        for (trap, table) in
            TRAPS.iter().flat_map(|trap| ["people", "orders", "parts", "recent"].map(|table| (trap, table)))
        {
            let from = trap
                .replace('@', &format!("{table} t"))
                .replace('!', "(select 1 / (count(*) - count(*))::int from tags)");
            let sql = format!("select count(*) from {from} and t.label < 'D'");
            let (tame, hostile) = tokio::join!(reply(&twins.tame, &sql), reply(&twins.hostile, &sql));
            let runs = |error: &n0_core::Rejection| {
                ["zero", "range", "collation", "integer: \"v"].iter().any(|cause| error.message().contains(cause))
            };
            assert!(tame.as_ref().err().is_none_or(runs), "{sql}: {tame:?}");
            if tame.is_ok() != hostile.is_ok() {
                leaks.push(format!("without `{disabled}`: {sql}"));
            }
        }
    }
    assert!(leaks.is_empty(), "{}", leaks.join("\n"));
}
