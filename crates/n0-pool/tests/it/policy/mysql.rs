//! The property on MySQL and MariaDB.

use n0_testkit::{Flavour, MySql, mariadb, mysql};
use n0_validate::Policy;

use super::data::{Hidden, STORED, inserts, policy};
use super::expressions::Kind;
use super::queries::Grammar;
use super::{Tally, Twins};
use crate::engines::open;
use crate::mysql::driver;

const GRAMMAR: Grammar = Grammar {
    values: &[
        (Kind::Small, "cast(#d as signed)"),
        (Kind::Small, "(20 div #s)"),
        (Kind::Small, "cast(ln(exp(#s)) as signed)"),
        (Kind::Small, "(#s * 400000000000000000 div 400000000000000000)"),
        (Kind::Small, "cast(json_extract(#d, '$') as signed)"),
        (Kind::Int, "sign(exp(#p))"),
        (Kind::Int, "sign(cot(#s))"),
        (Kind::Int, "(cast(#s as unsigned) - 1 > 0)"),
        (Kind::Digits, "concat(#s)"),
        (Kind::Text, "concat(#t, regexp_instr('v1', #t))"),
        (Kind::Text, "substr(#t, 1, #s)"),
    ],
    conditions: &[
        "'v1' regexp #t",
        "#t regexp #t",
        "(#c xor #c)",
        "(#s, #d) > (#s, #d)",
        "#i <=> #i",
        "(#c) is not false",
        "rand() < 1 + #s",
    ],
    failing: &["sign(cot(#s - 3))"],
    joins: &["join", "join", "left join", "left join", "right join", "cross join"],
    set_operations: &["union", "union all", "union all", "intersect", "except"],
    cte_forms: &["as"],
    // Under `> ANY`, MySQL refuses some windows and MariaDB gives answers that depend on the plan.
    quantifiers: &["in", "in", "not in", "= any", "<> all"],
    correlated: true,
    lateral: false,
    whole_row: None,
};

#[tokio::test]
async fn hidden_rows_change_no_reply_on_mysql() {
    run(mysql(), policy(), "").await.assert_holds();
}

#[tokio::test]
async fn nor_on_mariadb() {
    run(mariadb(), policy(), "").await.assert_holds();
}

/// The same filters and masks as plain views, which have no fence.
#[tokio::test]
async fn the_property_catches_filters_without_a_fence() {
    let views = "
        drop view recent; rename table people to p, orders to o, parts to t;
        create view people as select id, parent, qty, price, code, label, tenant, right(email, 5) as email from p where tenant = 'acme';
        create view orders as select * from o where lower(upper(lower(upper(tenant)))) = 'acme';
        create view parts as select * from t where parent in (select id from orders);
        create view recent as select * from o where id > 4 and tenant = 'acme'";
    for server in [mysql(), mariadb()] {
        let faults = run(server, Policy::new().tables(super::data::TABLES), views).await.faults;
        let leaks = faults.iter().filter(|fault| fault.starts_with("leak")).count();
        println!("{leaks} leaks on {:?}", server.flavour());
        assert!(leaks >= 3, "{faults:?}");
    }
}

async fn run(server: &MySql, policy: Policy, script: &str) -> Tally {
    let open = async |hidden| open(&create(server, hidden, script), policy.clone(), crate::support::patient()).await;
    let twins = Twins { tame: open(Hidden::Tame).await, hostile: open(Hidden::Hostile).await };
    let mut reduced = driver::connect(&create(server, Hidden::Absent, "")).await;
    let grammar = Grammar { lateral: server.flavour() == Flavour::MySql, ..GRAMMAR };
    let mut tally = twins.run(&grammar, (5, 400), async |sql| driver::ask(&mut reduced, sql).await).await;
    // MySQL refuses a window in a correlated `IN` subquery, unless its plan does without that subquery.
    tally.faults.retain(|fault| !(fault.starts_with("failed") && fault.contains("with contained window functions")));
    tally
}

fn create(server: &MySql, hidden: Hidden, script: &str) -> String {
    let table = |name: &str| {
        let more = match (name, hidden) {
            ("people", Hidden::Absent) => ", email text",
            ("people", _) => ", email text, secret text, key (tenant)",
            _ => "",
        };
        format!(
            "create table {name} (id int primary key, parent int, qty int, price decimal(65, 2), code varchar(20), \
             label varchar(20), tenant varchar(20){more}, key (parent), key (qty), key (price), key (code));"
        )
    };
    let (tables, rows) = (STORED.map(table).concat(), inserts(hidden, "9e62").join(";"));
    server.database(&format!(
        "{tables} {rows}; create view recent as select * from orders where id > 4; analyze table people, orders, parts, tags; {script}"
    ))
}
