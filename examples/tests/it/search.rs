//! The gateway's `[collections]`, and the `search` example.

use std::sync::Arc;

use axum::Router;
use axum::routing::post;
use n0_pool::{Budget, Postgres};
use n0_testkit::{Host, postgres};
use n0_vector::embed::Precomputed;
use n0_vector::{Document, Store, StoreSettings};
use serde_json::json;

const SETTINGS: &str = r#"
auth = { hs256_secret_env = "N0_JWT_SECRET", issuer = "https://auth.example.com", audience = "n0" }
audit.file = "audit.jsonl"
workspaces.support = { tenants = ["acme", "globex"], connections = ["main"] }
workspaces.other = { tenants = ["initech"], connections = ["main"] }
connections.main = { url_env = "DATABASE_URL", tables = ["*.*"], rules.notes.rows = "tenant = :tenant" }

[collections.tickets]
connection = "main"
workspaces = ["support"]
"#;

const NOTES: &str = "create extension vector;
    create table notes (id int, tenant text, content text, embedding vector(2));
    insert into notes values (1, 'acme', 'a late note', '[1, 0]'), (2, 'globex', 'a late CANARY', '[1, 0]')";

fn openai(port: u16) -> String {
    format!("openai = {{ url = 'http://127.0.0.1:{port}/v1', model = 'flat', dimensions = 2 }}")
}

#[tokio::test(flavor = "multi_thread")]
async fn collections_are_searched_over_mcp_and_rest_by_their_workspaces_alone() {
    let url = postgres().database(NOTES);
    let connections = Postgres::connect(&url, Budget::new(1)).await.unwrap();
    let store = Store::create(connections, StoreSettings::new("tickets"), Arc::new(Precomputed::new("flat", 2)));
    let store = store.await.unwrap();
    for (tenant, text) in [("acme", "ord_8812 came late"), ("globex", "ord_8812 CANARY")] {
        store.ingest(tenant, [Document::from_chunks("T-1", [(text.into(), Some(vec![1.0, 0.0]))])]).await.unwrap();
    }
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let openai = openai(listener.local_addr().unwrap().port());
    let service = Router::new().route("/v1/embeddings", post(r#"{"data": [{"embedding": [1, 0]}]}"#));
    tokio::spawn(axum::serve(listener, service).into_future());

    let notes = "connection = 'main'\nworkspaces = ['support']\ntool = 'search_notes'\ntable.name = 'notes'";
    let settings = format!("{SETTINGS}store.name = 'tickets'\n{openai}\n[collections.notes]\n{notes}\n{openai}");
    let gateway = Host::new("gateway", settings, &url).serve();
    let (mut acme, question) = (gateway.client("acme"), json!({"query": "was ord_8812 late?"}));
    for (tool, passage) in [("search", "ord_8812 came late"), ("search_notes", "a late note")] {
        let text = acme.tool(tool, question.clone()).unwrap();
        assert!(text.contains(passage) && !text.contains("CANARY"), "{text}");
        let (status, reply) = acme.json("POST", &format!("/v1/tools/{tool}"), question.clone());
        assert!(status == 200 && reply["hits"][0]["text"] == passage && reply["hits"][1].is_null(), "{reply}");
        let outsider = gateway.client("initech").json("POST", &format!("/v1/tools/{tool}"), question.clone());
        assert_eq!(outsider.0, 404);
    }
    assert!(acme.tool("search", json!({"query": "late", "k": 0})).unwrap_err().contains("1 to 100"));
    assert_eq!(acme.query("select * from n0.tickets_chunks")["error"]["code"], "unknown_table");
    assert!(!acme.tool("get_schema", json!({})).unwrap().contains("tickets"));
    let audit = gateway.host.dir().path().join("audit.jsonl");
    n0_testkit::wait_for("the audit log", || std::fs::read_to_string(&audit).unwrap().contains("tickets_chunks"));
}

#[test]
fn a_wrong_collection_never_starts() {
    let (url, openai) = (postgres().database(NOTES), openai(n0_testkit::free_port()));
    let whole = format!("{SETTINGS}table.name = 'notes'\n{openai}");
    for (right, wrong, words) in [
        ("connection = \"main\"", "connection = 'mian'", "`collections.tickets.connection`"),
        ("workspaces = [\"support\"]", "workspaces = ['suport']", "no `[workspaces.suport]`"),
        ("table.name = 'notes'", "", "either this or `table`"),
        ("table.name = 'notes'", "store.name = 'none'", "no store `none`"),
        ("table.name", "table.nmae", "unknown field `nmae`"),
        ("dimensions = 2", "dimensions = 3", "`collections.tickets.table.embedding`: has 2 dimensions"),
        ("model = 'flat',", "", "`collections.tickets.openai.model`"),
        ("openai =", "api_key_env = 'N0_UNSET'\nopenai =", "set the environment variable N0_UNSET"),
        (&*openai, "", "either this or `local`"),
        (&*openai, "local.folder = 'none'", "`collections.tickets.local.model`"),
    ] {
        let output = Host::new("gateway", whole.replace(right, wrong), &url).output(&["--check"]);
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(!output.status.success() && said.contains(words), "{wrong}: {said}");
    }
}

#[cfg(feature = "local")]
#[test]
fn the_example_fills_a_store_that_a_gateway_searches_with_the_same_model() {
    let (folder, url) = (n0_testkit::Scratch::new(), postgres().database(NOTES));
    folder.write("churn.txt", "\u{feff}We are not renewing our subscription.\r\nIt costs too much.\r\n");
    folder.write("login.md", "The password reset email never arrives.");
    folder.write("logo.png", b"\x89PNG\0");
    folder.write(".env", "why do customers cancel?");
    let cache = n0_testkit::cache_dir().join("models");
    let kept = ["--store", "files"];
    for (flags, done) in [(&[][..], "2 written"), (&kept, "2 written"), (&kept, "2 unchanged. Chunks embedded: 0")] {
        let mut command = std::process::Command::new(n0_testkit::example("search"));
        command.arg(folder.path()).args(["why do customers", "cancel?", "--cache"]).arg(&cache).args(flags);
        let output = command.env("DATABASE_URL", &url).output().unwrap();
        let [shown, said] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
        assert!(shown.starts_with("\n## churn.txt, chunk 0") && said.contains(done), "{shown}{said}");
        assert!(said.contains("logo.png"), "{said}");
    }
    let gateway =
        Host::new("gateway", format!("{SETTINGS}store.name = 'files'\nlocal.cache = {cache:?}"), &url).serve();
    let (_, reply) = gateway.client("acme").json("POST", "/v1/tools/search", json!({"query": "I cannot sign in"}));
    assert_eq!(reply["hits"][0]["document"], "login.md", "{reply}");
}
