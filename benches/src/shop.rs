//! Settings for the shop, and four everyday queries whose answers are known.

use serde_json::{Value, json};

/// Every guard on, and no row filters, since the peers have none.
pub const SPEED_TOML: &str = r#"
auth = { hs256_secret_env = "N0_JWT_SECRET", issuer = "https://auth.example.com", audience = "n0" }
workspaces.main = { tenants = ["acme"], connections = ["main"] }
connections.main = { url_env = "DATABASE_URL", tables = ["*.*"], budget = { connections = 8, per_tenant = 8 } }
"#;

/// The body of an MCP call to a tool that takes `sql`. It builds no JSON tree, which would slow the load down.
pub fn tool_call(tool: &str, sql: &str) -> String {
    let params = format!(r#"{{"name":"{tool}","arguments":{{"sql":{}}}}}"#, Value::from(sql));
    format!(r#"{{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{params}}}"#)
}

/// A kind of query.
#[derive(Debug, Clone, Copy)]
pub enum Workload {
    /// One order, by its key.
    Lookup,
    /// Three tables, grouped, for two orders.
    Join,
    /// 200 events from a given id.
    Rows,
    /// One customer's orders, grouped. No unique key bounds it, so new literals must be costed and planned anew.
    Report,
}

/// Two neighbouring cells of a right answer: the left one, the name of the right one's column, and the right one.
pub type Fact = (Value, &'static str, Value);

impl Workload {
    /// All four.
    pub const ALL: [Self; 4] = [Self::Lookup, Self::Join, Self::Rows, Self::Report];

    /// Its name in reports.
    pub fn name(self) -> &'static str {
        ["lookup", "join", "200 rows", "report"][self as usize]
    }

    /// Its query with the literals of `turn`, and what the shop's script says of the answer.
    pub fn query(self, turn: usize) -> (String, Vec<Fact>) {
        let order = turn % 50_000 + 1;
        match self {
            Self::Lookup => {
                let status = ["pending", "paid", "shipped", "refunded"][order / 3 % 4];
                let facts = vec![
                    (json!(format!("ord_{order}")), "tenant_id", json!(tenant_of(order))),
                    (json!(status), "total_cents", json!(total_cents(order))),
                ];
                (format!("select * from orders where id = 'ord_{order}'"), facts)
            }
            Self::Join => {
                let other = (order + turn / 50_000 % 49_000) % 50_000 + 1;
                let items =
                    [order, other].map(|order| [1, 2].map(|count| ((order * 17 + count * 101) % 500 + 1, count)));
                let items = items.as_flattened();
                let sold = |product| items.iter().filter(|item| item.0 == product).map(|item| item.1).sum::<usize>();
                let facts = items.iter().map(|(id, _)| (json!(format!("Product {id}")), "sold", json!(sold(*id))));
                let sql = format!(
                    "select p.name, sum(i.quantity) as sold from orders o join order_items i on i.order_id = o.id \
                     join products p on p.id = i.product_id where o.id in ('ord_{order}', 'ord_{other}') group by p.name"
                );
                (sql, facts.collect())
            }
            Self::Rows => {
                let first = turn * 211 % 499_800 + 1;
                let fact = |id: usize| (json!(id), "kind", json!(["view", "click", "cart", "buy"][id % 4]));
                let sql = format!("select * from events where id >= {first} order by id limit 200");
                (sql, vec![fact(first), fact(first + 199)])
            }
            Self::Report => {
                let orders = (turn % 2_000 + 1..=50_000).step_by(2_000);
                let largest = orders.map(total_cents).max();
                let sql = format!(
                    "select tenant_id, max(total_cents) as largest, count(*) from orders \
                     where customer_id = {} and refunded_cents <= {turn} group by 1",
                    order * 31 % 2_000 + 1
                );
                (sql, vec![(json!(tenant_of(order)), "largest", json!(largest))])
            }
        }
    }
}

/// The tenant that owns `ord_N`.
pub fn tenant_of(order: usize) -> &'static str {
    ["acme", "globex"][order * 31 % 2]
}

fn total_cents(order: usize) -> usize {
    order * 7_919 % 50_000 + 100
}

/// How a fact reads in the body of n0's MCP reply.
pub fn in_n0((left, _, right): &Fact) -> String {
    let plain = |cell: &Value| cell.as_str().map_or_else(|| cell.to_string(), str::to_owned);
    format!("{}\\t{}\\", plain(left), plain(right))
}
