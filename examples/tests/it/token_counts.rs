//! What a model pays, in `o200k_base` tokens, for what the gateway sends it on the shop. `--nocapture` shows the counts.

use std::process::Command;

use n0_testkit::{Host, postgres, python};
use serde_json::{Value, json};

use crate::support::SETTINGS;

const ORDERS: &str = "select * from orders order by id limit 200";

/// The package holds the vocabulary, which `tiktoken` would download.
fn count(text: &str) -> usize {
    let script =
        "import bpe_openai, sys; print(len(bpe_openai.get_encoding('o200k_base').encode_ordinary(sys.argv[1])))";
    let output =
        Command::new(python(&["bpe-openai==0.1.4"])).args(["-X", "utf8", "-c", script, text]).output().unwrap();
    String::from_utf8_lossy(&output.stdout).trim().parse().map_err(|_| output).unwrap()
}

/// A page of the REST API as a header and tab-separated rows.
fn plain_tsv(page: &Value) -> String {
    let names = page["columns"].as_array().unwrap().iter().map(|column| column["name"].clone()).collect();
    let line = |cells: &Value| {
        cells.as_array().unwrap().iter().map(|cell| cell.as_str().unwrap_or("NULL")).collect::<Vec<_>>().join("\t")
    };
    [names].iter().chain(page["rows"].as_array().unwrap()).map(line).collect::<Vec<_>>().join("\n")
}

#[test]
fn the_schema_200_orders_and_the_tools_stay_inside_their_budgets() {
    let gateway = Host::new("gateway", SETTINGS, &postgres().shop()).serve();
    let mut acme = gateway.client("acme");
    let schema = acme.tool("get_schema", json!({})).unwrap();
    let orders = acme.tool("submit_query", json!({"sql": ORDERS, "wait_ms": 30_000})).unwrap();
    let tsv = plain_tsv(&acme.query(ORDERS));
    let (_, list) = acme.json("POST", "/mcp", json!({"jsonrpc": "2.0", "id": 1, "method": "tools/list"}));
    let tools = &list["result"]["tools"];
    assert!(["'refunded'", "->customers", "US cents", "internal.payroll"].iter().all(|part| schema.contains(part)));
    assert!(orders.ends_with("\n-- 200 rows") && tools.as_array().unwrap().len() == 6);

    let counts = [&schema, &orders, &tools.to_string(), &tsv].map(|text| count(text));
    let [schema, orders, tools, tsv] = counts;
    println!("the whole schema: {schema}\n200 orders: {orders} (as plain TSV: {tsv})\nthe six tools: {tools}");
    assert!(schema <= 400 && orders <= 6_200 && tools <= 650, "{counts:?}");
}
