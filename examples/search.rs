//! Ingests a folder of text files, and answers a question with a model that runs in this process.

use std::io::{IsTerminal, stderr};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use n0_core::Principal;
use n0_pool::{Budget, Postgres};
use n0_vector::embed::{Local, LocalSettings};
use n0_vector::{Document, IngestProgress, Mode, Search, Store, StoreSettings};
use walkdir::WalkDir;

/// Ingests a folder of text files, and shows the passages that answer a question.
#[derive(Parser)]
struct Flags {
    /// Its files are read at any depth, except hidden ones and those that are not UTF-8 text
    folder: PathBuf,
    /// A question, some words or an identifier
    #[arg(required = true)]
    question: Vec<String>,
    /// How many passages to show
    #[arg(short, default_value_t = 3)]
    k: usize,
    /// hybrid, semantic or keyword
    #[arg(long, default_value = "hybrid")]
    mode: Mode,
    /// Keep the documents in this store in the database of DATABASE_URL, in place of a throwaway server
    #[arg(long, value_name = "NAME")]
    store: Option<String>,
    /// The tenant that the documents belong to
    #[arg(long, value_name = "NAME", default_value = "acme")]
    tenant: String,
    /// A sentence-transformers model on Hugging Face, in place of all-MiniLM-L6-v2
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// Keep downloaded models here, in place of ~/.cache/n0/models
    #[arg(long, value_name = "FOLDER")]
    cache: Option<PathBuf>,
}

#[tokio::main]
async fn main() -> Result<()> {
    let Flags { folder, question, k, mode, store, tenant, model, cache } = Flags::parse();
    let documents = read(&folder)?;
    let (url, name, _server) = match store {
        Some(name) => (std::env::var("DATABASE_URL").context("`--store` needs DATABASE_URL")?, name, None),
        None => {
            let server = n0_testkit::Postgres::start();
            (server.url("postgres"), "files".into(), Some(server))
        }
    };
    let postgres = Postgres::connect(&url, Budget::new(2)).await?;
    let downloading = |file: &str, bytes: u64| status(&format!("Downloading {file}: {} MB", bytes / 1_000_000));
    let model = Local::load_with(LocalSettings { model, cache, ..LocalSettings::default() }, downloading).await?;

    let store = Store::create(postgres, StoreSettings::new(name), Arc::new(model)).await?;
    let progress = |progress| match progress {
        IngestProgress::Embedding { done, total } => status(&format!("Embedding: {done} of {total} chunks")),
        _ => status("Writing"),
    };
    let done = store.ingest_with(&tenant, documents, progress).await?;
    status("");
    eprintln!("Files: {} written, {} unchanged. Chunks embedded: {}.", done.written, done.unchanged, done.embedded);

    let search = Search::new(question.join(" ")).k(k).mode(mode);
    let hits = store.collection().await?.search(&Principal::new(tenant, "local"), &search).await?.hits;
    if hits.is_empty() {
        println!("No passage matches.");
    }
    for hit in hits {
        let passage = format!("## {}, chunk {}, score {:.4}\n\n{}", hit.document, hit.chunk, hit.score, hit.text);
        println!("\n{}", passage.replace(|c: char| c.is_control() && !matches!(c, '\n' | '\t'), "\u{fffd}"));
    }
    Ok(())
}

/// Each text file, under its path inside the folder.
fn read(folder: &Path) -> Result<Vec<Document>> {
    ensure!(folder.is_dir(), "{} is not a folder", folder.display());
    let entries = WalkDir::new(folder).min_depth(1).sort_by_file_name().into_iter();
    let mut documents = Vec::new();
    for entry in entries.filter_entry(|entry| !entry.file_name().as_encoded_bytes().starts_with(b".")) {
        let path = entry?.into_path();
        if !path.is_file() {
            continue;
        }
        let bytes = std::fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
        match String::from_utf8(bytes).ok().filter(|text| !text.contains('\0')) {
            Some(text) => documents.push(Document::new(path.strip_prefix(folder)?.to_string_lossy(), text)),
            None => eprintln!("Skipped {path:?}: it is not UTF-8 text."),
        }
    }
    ensure!(!documents.is_empty(), "{} holds no text files", folder.display());
    Ok(documents)
}

/// Rewrites the terminal's last line.
fn status(line: &str) {
    if stderr().is_terminal() {
        eprint!("\r\x1b[K{line}");
    }
}
