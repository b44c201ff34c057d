//! Documents, queries and judgments, read from a folder or generated.

use std::collections::HashMap;
use std::path::Path;

use fastrand::Rng;
use n0_vector::{Document, MAX_CHUNK_CHARS, Mode, Search};
use serde_json::Value;

use crate::Result;

pub(crate) struct Corpus {
    pub(crate) documents: Vec<Item>,
    /// Those that have a relevant document.
    pub(crate) queries: Vec<Item>,
    /// Each query's relevant documents, with their gains.
    pub(crate) gains: HashMap<String, HashMap<String, f64>>,
    pub(crate) dimensions: usize,
}

#[derive(Clone)]
pub(crate) struct Item {
    pub(crate) id: String,
    pub(crate) text: String,
    pub(crate) vector: Vec<f32>,
}

impl Corpus {
    pub(crate) fn read(dir: &Path) -> Result<Self> {
        let read = |name: &str| std::fs::read(dir.join(name)).map_err(|e| format!("{}: {e}", dir.join(name).display()));
        let text = |name: &str| -> Result<String> { Ok(String::from_utf8(read(name)?)?.replace('\u{feff}', "")) };
        let items = |name: &str| -> Result<Vec<Item>> {
            let (text, bytes) = (text(&format!("{name}.jsonl"))?, read(&format!("{name}.f32"))?);
            let rows = serde_json::Deserializer::from_str(&text).into_iter::<Value>();
            let rows =
                rows.collect::<serde_json::Result<Vec<_>>>().map_err(|error| format!("{name}.jsonl: {error}"))?;
            if bytes.is_empty() || !bytes.len().is_multiple_of(4 * rows.len()) {
                return Err(format!("{name}.f32 does not hold one vector for each line of {name}.jsonl").into());
            }
            let item = |(row, vector): (&Value, &[u8])| {
                let text = ["title", "text"].map(|key| row[key].as_str().unwrap_or_default()).join("\n");
                Item {
                    id: row["id"].as_str().map_or_else(|| row["id"].to_string(), String::from),
                    text: text.trim().replace('\0', " ").chars().take(MAX_CHUNK_CHARS - 100).collect(),
                    vector: vector.as_chunks().0.iter().map(|bytes| f32::from_le_bytes(*bytes)).collect(),
                }
            };
            Ok(rows.iter().zip(bytes.chunks(bytes.len() / rows.len())).map(item).collect())
        };
        let mut gains = HashMap::<String, HashMap<_, _>>::new();
        for (number, line) in text("qrels.tsv")?.lines().enumerate().filter(|(_, line)| !line.trim().is_empty()) {
            let cells: Vec<_> = line.split('\t').map(str::trim).collect();
            match (&cells[..], cells.last().and_then(|gain| gain.parse::<f64>().ok())) {
                ([query, document, _], Some(gain)) if gain > 0.0 => {
                    gains.entry((*query).into()).or_default().insert((*document).into(), gain);
                }
                ([_, _, _], gain) if gain.is_some() || number == 0 => {}
                _ => return Err(format!("qrels.tsv: line {} is not a query, a document and a gain", number + 1).into()),
            }
        }
        let (documents, mut queries) = (items("corpus")?, items("queries")?);
        queries.retain(|query| gains.contains_key(&query.id));
        if queries.is_empty() {
            return Err("qrels.tsv judges none of the queries".into());
        }
        Ok(Self { dimensions: documents[0].vector.len(), documents, queries, gains })
    }

    /// Ten documents and one query on each of 100 topics. A topic has its own words, and its own direction.
    pub(crate) fn generate() -> Self {
        const SYLLABLES: [&str; 10] = ["bo", "cu", "da", "fo", "gu", "ka", "lo", "mu", "pa", "zo"];
        let mut random = Rng::with_seed(1);
        let mut corpus = Self { documents: Vec::new(), queries: Vec::new(), gains: HashMap::new(), dimensions: 64 };
        for topic in 0..100 {
            let centre: Vec<_> = (0..64).map(|_| random.f32() - 0.5).collect();
            let mut item = |id: String, words: usize| {
                let word = |_| {
                    let common = random.usize(..5_000) * random.usize(..5_000) / 5_000;
                    let number =
                        if random.usize(..words / 2 + 2) < 3 { topic * 20 + random.usize(..20) } else { common };
                    let syllable = |digit: u8| SYLLABLES[usize::from(digit - b'0')];
                    number.to_string().bytes().map(syllable).collect()
                };
                let text = (0..words).map(word).collect::<Vec<String>>().join(" ");
                Item { id, text, vector: unit(centre.iter().map(|x| x + 1.5 * (random.f32() - 0.5)).collect()) }
            };
            let documents: Vec<_> = (0..10).map(|n| item(format!("{topic}-{n}"), 80)).collect();
            corpus.gains.insert(topic.to_string(), documents.iter().map(|item| (item.id.clone(), 1.0)).collect());
            corpus.queries.push(item(topic.to_string(), 8));
            corpus.documents.extend(documents);
        }
        corpus
    }

    /// Mean nDCG@10 with linear gain, of one ranking for each query.
    pub(crate) fn ndcg(&self, rankings: &[Vec<String>]) -> f64 {
        let scores = self.queries.iter().zip(rankings).map(|(query, ranking)| {
            let gains = &self.gains[&query.id];
            let mut ideal: Vec<_> = gains.values().copied().collect();
            ideal.sort_by(|a, b| b.total_cmp(a));
            dcg(ranking.iter().map(|id| gains.get(id).copied().unwrap_or(0.0))) / dcg(ideal)
        });
        scores.sum::<f64>() / self.queries.len() as f64
    }
}

impl Item {
    pub(crate) fn document(&self) -> Document {
        Document::from_chunks(&self.id, [(self.text.clone(), Some(self.vector.clone()))])
    }

    pub(crate) fn search(&self, mode: Mode) -> Search {
        Search::new(self.question()).vector(self.vector.clone()).mode(mode)
    }

    pub(crate) fn question(&self) -> String {
        self.text.chars().take(10_000).collect()
    }
}

pub(crate) fn dcg(gains: impl IntoIterator<Item = f64>) -> f64 {
    gains.into_iter().zip(2..12).map(|(gain, place)| gain / f64::from(place).log2()).sum()
}

pub(crate) fn dot(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

pub(crate) fn unit(vector: Vec<f32>) -> Vec<f32> {
    let length = dot(&vector, &vector).sqrt();
    vector.into_iter().map(|x| x / length).collect()
}
