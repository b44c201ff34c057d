//! Costs a plan from `EXPLAIN`, in rows: those that it reads, and the pairs that a join without an equality makes.

use serde::Deserialize;

use super::catalog::Sizes;
use crate::engine::Estimate;

/// About what a small server scans within the default timeout.
pub(super) const DEFAULT_MAX_COST: f64 = 1e9;

pub(super) const EXPLAIN: &str = "EXPLAIN json = 1, indexes = 1, actions = 1";

/// The default `index_granularity`.
const GRANULE_ROWS: f64 = 8_192.0;

/// ClickHouse rarely has statistics, so a filter or a grouping is taken to keep this share of its rows.
const KEPT: f64 = 0.1;

#[derive(Deserialize)]
pub(super) struct Plan {
    #[serde(rename = "Plan")]
    root: Step,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Step {
    #[serde(rename = "Node Type")]
    kind: String,
    description: String,
    plans: Vec<Step>,
    parts: f64,
    granules: Option<f64>,
    indexes: Vec<Index>,
    #[serde(rename = "Prewhere info")]
    prewhere: Option<serde::de::IgnoredAny>,
    #[serde(rename = "Prefix Sort Description")]
    presorted: Option<serde::de::IgnoredAny>,
    #[serde(rename = "Type")]
    join: String,
    keys: Vec<serde::de::IgnoredAny>,
    limit: Option<f64>,
    offset: f64,
    #[serde(rename = "Reads All Data")]
    reads_all: bool,
}

#[derive(Deserialize)]
struct Index {
    #[serde(rename = "Initial Granules")]
    granules: Option<f64>,
}

/// The work of a step and of those below it.
#[derive(Default, Clone, Copy)]
struct Work {
    rows: f64,
    /// Done before the first row comes out.
    fixed: f64,
    /// Done as rows come out, so that a `LIMIT` saves its share.
    streamed: f64,
}

struct Costing<'a> {
    sizes: &'a Sizes,
    generated: f64,
    scanned: &'a mut Vec<String>,
}

impl Plan {
    /// `generated` is the most rows that a table function of the query makes, which a plan does not say.
    pub(super) fn add_to(&self, estimate: &mut Estimate, sizes: &Sizes, generated: f64) {
        let work = Costing { sizes, generated, scanned: &mut estimate.scanned }.work(&self.root);
        estimate.cost += work.fixed + work.streamed;
    }
}

impl Costing<'_> {
    fn work(&mut self, step: &Step) -> Work {
        let inputs: Vec<_> = step.plans.iter().map(|input| self.work(input)).collect();
        let sum = |part: fn(&Work) -> f64| inputs.iter().map(part).sum::<f64>();
        let all =
            Work { rows: sum(|work| work.rows), fixed: sum(|work| work.fixed), streamed: sum(|work| work.streamed) };
        let blocking = |rows| Work { rows, fixed: all.fixed + all.streamed, streamed: 0.0 };
        match (&*step.kind, &inputs[..]) {
            (_, []) => {
                let read = self.read(step);
                Work { rows: if step.prewhere.is_some() { kept(read) } else { read }, fixed: 0.0, streamed: read }
            }
            ("Filter" | "Distinct", _) => Work { rows: kept(all.rows), ..all },
            ("Aggregating" | "MergingAggregated", _) => {
                blocking(if step.keys.is_empty() { 1.0 } else { kept(all.rows) })
            }
            ("Sorting", _) if step.presorted.is_none() => blocking(all.rows),
            ("Limit", _) if !step.reads_all => {
                let share = step.limit.map_or(1.0, |limit| ((limit + step.offset) / all.rows.max(1.0)).min(1.0));
                Work { rows: all.rows * share, streamed: all.streamed * share, ..all }
            }
            // The right side is read first, and the left streams past it.
            (_, [left, right]) if step.kind.starts_with("Join") => {
                let pairs = if matches!(&*step.join, "CROSS" | "COMMA") { left.rows * right.rows } else { 0.0 };
                let rows = pairs.max(left.rows).max(right.rows);
                Work { rows, fixed: all.fixed + right.streamed, streamed: left.streamed + pairs }
            }
            _ => all,
        }
    }

    fn read(&mut self, step: &Step) -> f64 {
        let known = self.sizes.rows(&step.description);
        let Some(granules) = step.granules else {
            let is_generated = step.kind.contains("Numbers") || step.description.contains("Zeros");
            return if is_generated { self.generated } else { known.unwrap_or(1.0) };
        };
        if step.indexes.first().and_then(|index| index.granules).is_none_or(|all| all <= granules) {
            self.scanned.extend(step.description.split_once('.').map(|(_, table)| table.into()));
        }
        // A part's last granule may be nearly empty. The catalog's count says more, unless the table has outgrown it.
        let at_least = (granules - step.parts).max(0.0) * GRANULE_ROWS;
        (granules * GRANULE_ROWS).min(known.map_or(f64::MAX, |rows| rows.max(at_least).max(1.0)))
    }
}

fn kept(rows: f64) -> f64 {
    (rows * KEPT).max(rows.min(1.0))
}
