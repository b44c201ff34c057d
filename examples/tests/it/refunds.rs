//! `refunds`: a refund is made once, whatever happens to its calls.

use std::sync::{Barrier, LazyLock};

use n0_testkit::{Client, Host, SHOP_SQL, SHOP_TOML, Serving, postgres, wait_for};
use serde_json::{Value, json};

const ROUTE: &str = "/v1/tools/record_refund";

/// A shop to write to. Each test has orders of its own; those with even numbers are `acme`'s.
static SHOP: LazyLock<String> = LazyLock::new(|| postgres().database(&SHOP_SQL.replace("500000", "5")));

fn serve(name: &str) -> Serving {
    let writer = format!("{}?application_name={name}", *SHOP);
    Host::new("refunds", SHOP_TOML, &SHOP).env("WRITER_URL", &writer).serve()
}

fn refund(order: &str, cents: i64, key: &str) -> Value {
    json!({"order_id": order, "amount_cents": cents, "reason": "late", "idempotency_key": key})
}

/// The number of an order's refunds, their sum, and what the order says was refunded.
fn books(order: &str) -> String {
    let sql =
        "select count(r), sum(amount_cents), min(refunded_cents) from orders left join refunds r on order_id = id";
    postgres().psql(&SHOP, &format!("{sql} where id = '{order}'"))
}

/// Forty calls at once, over two processes that also start at once.
fn race(arguments: impl Fn(usize) -> Value + Sync) -> Vec<Result<String, String>> {
    let start = Barrier::new(40);
    let hosts =
        std::thread::scope(|scope| [(); 2].map(|()| scope.spawn(|| serve("race"))).map(|it| it.join().unwrap()));
    let token = hosts[0].host.token("acme");
    std::thread::scope(|scope| {
        let call = |number: usize| {
            let (mut client, start, arguments) =
                (Client::new(hosts[number % 2].port, &token), &start, arguments(number));
            scope.spawn(move || {
                start.wait();
                client.tool("record_refund", arguments)
            })
        };
        (0..40).map(call).collect::<Vec<_>>().into_iter().map(|call| call.join().unwrap()).collect()
    })
}

#[test]
fn forty_calls_with_one_key_over_two_processes_make_one_refund() {
    let replies: Vec<_> = race(|_| refund("ord_2", 100, "once")).into_iter().map(Result::unwrap).collect();
    assert_eq!(replies.iter().filter(|reply| reply.contains("-- replay")).count(), 39);
    assert!(replies.iter().all(|reply| reply.lines().next() == replies[0].lines().next()), "{replies:?}");
    assert_eq!(books("ord_2"), "1|100|100");
}

#[test]
fn forty_keys_never_exceed_the_orders_total() {
    let replies = race(|number| refund("ord_4", 1_000, &format!("many {number}")));
    let refusals: Vec<_> = replies.into_iter().filter_map(Result::err).collect();
    assert_eq!(refusals, ["refused: Refund of 1000 exceeds the remaining 776 cents on ord_4."; 9]);
    assert_eq!(books("ord_4"), "31|31000|31000");
}

#[test]
fn a_killed_backend_a_hang_up_and_a_lost_reply_each_leave_one_refund() {
    // A refund of 7 cents stops just before its commit, until the table `gate` has a row.
    let gate = "create table gate ();
        create function hold() returns trigger language plpgsql as $$ begin
            while not exists (select from gate) loop perform pg_sleep(0.02); end loop; return null;
        end $$;
        create trigger hold after insert on refunds for each row when (new.amount_cents = 7) execute function hold()";
    postgres().psql(&SHOP, gate);
    let host = serve("faults");
    let held = |what: &str| {
        let held = "from pg_stat_activity where application_name = 'faults' and state = 'active' and query ~ '^insert'";
        postgres().psql(&SHOP, &format!("select count({what}) {held}"))
    };
    let send = |order: &str| {
        let mut client = host.client("acme");
        client.send("POST", ROUTE, &refund(order, 7, order).to_string());
        client
    };

    let mut killed = send("ord_6");
    wait_for("a backend to kill", || held("pg_terminate_backend(pid)") == "1");
    assert!(killed.receive().1.contains("Retry with the same `idempotency_key`"));
    wait_for("it to go", || held("*") == "0");
    let hung_up = send("ord_8");
    wait_for("the insert", || held("*") == "1");
    drop(hung_up);
    wait_for("the cancel", || held("*") == "0");
    postgres().psql(&SHOP, "insert into gate default values");
    let unread = send("ord_10");
    wait_for("the commit", || books("ord_10") == "1|7|7");
    drop(unread);

    for (order, replayed) in [("ord_6", false), ("ord_8", false), ("ord_10", true)] {
        let (status, reply) = host.client("acme").json("POST", ROUTE, refund(order, 7, order));
        assert_eq!((status, &reply["replayed"], &*books(order)), (200, &json!(replayed), "1|7|7"), "{reply}");
    }
}

#[test]
fn anothers_order_does_not_exist_and_agents_sql_stays_read_only() {
    let host = serve("refusals");
    let mut acme = host.client("acme");
    let mut refusal = |order, cents| acme.tool("record_refund", refund(order, cents, "k")).unwrap_err();
    assert_eq!(refusal("ord_13", 5).replace("ord_13", "ord_0"), refusal("ord_0", 5));
    assert!([0, 100_001].iter().all(|cents| refusal("ord_12", *cents).contains("from 1 to 100000")));
    assert!(acme.tool("record_refund", refund("ord_12", 5, "k")).is_ok());
    assert!(acme.tool("record_refund", refund("ord_12", 6, "k")).unwrap_err().starts_with("key_reused"));
    assert_eq!(acme.query("select refunded_cents from orders where id = 'ord_12'")["rows"], json!([["5"]]));
    assert_eq!(acme.query("update orders set refunded_cents = 0")["status"], "rejected");
    assert_eq!(books("ord_13"), "0||0");
}
