//! The first rule as a property, for every engine. Generated queries run on two databases that differ only in what the
//! tenant may not see, and must get the same reply, which is the one that the bare driver gets on the reduced copy.
//!
//! `N0_QUERIES` and `N0_SEED` choose a longer or another run.

mod cases;
#[cfg(feature = "clickhouse")]
mod clickhouse;
mod data;
mod expressions;
#[cfg(feature = "mysql")]
mod mysql;
pub(crate) mod postgres;
mod queries;
mod traps;

use n0_core::{Code, Principal, Rejection};
use n0_pool::Database;

use self::queries::{Generated, Generator, Grammar};

/// Column names, and rows in sorted order.
type Table = (Vec<String>, Vec<Vec<Option<String>>>);

/// One policy over [`data::Hidden::Tame`] and [`data::Hidden::Hostile`] rows.
struct Twins {
    tame: Database,
    hostile: Database,
}

#[derive(Debug, Default)]
struct Tally {
    /// The same answer from both, and from the reduced copy.
    answered: usize,
    /// Those of them that have rows.
    with_rows: usize,
    /// The same error from both, and an error from the reduced copy.
    failed_alike: usize,
    /// A query that fails on some visible rows, where not every plan meets the same one of them first, or at all.
    plan_dependent: usize,
    /// Those of them on which the twins differ from each other, and not only from the reduced copy.
    twins_differ: usize,
    /// Those of these on which one twin fails and the other does not.
    one_twin_fails: Vec<String>,
    too_costly: usize,
    /// Each query that broke the property, and how.
    faults: Vec<String>,
}

impl Twins {
    /// Runs `queries` queries, unless `N0_QUERIES` says otherwise. `reduced` asks the reduced copy.
    async fn run(
        &self,
        grammar: &Grammar,
        (seed, queries): (u64, usize),
        mut reduced: impl AsyncFnMut(&str) -> Result<Table, String>,
    ) -> Tally {
        let setting = |name| std::env::var(name).ok().map(|text| text.parse::<usize>().unwrap());
        let mut generator = Generator::new(grammar, seed + 1_000 * setting("N0_SEED").unwrap_or(0) as u64);
        let mut tally = Tally::default();
        for turn in 0..setting("N0_QUERIES").unwrap_or(queries) {
            let query = generator.query();
            let (tame, hostile) = tokio::join!(reply(&self.tame, &query.sql), reply(&self.hostile, &query.sql));
            let expected = reduced(&query.sql).await.map(sorted);
            let mut verdict = tally.judge(&query, &tame, &hostile, &expected);
            // Repeats meet the cached check, then the cached verdict, then a kept plan.
            for _ in 0..if turn % 16 == 0 { 3 } else { 0 } {
                if format!("{:?}", reply(&self.hostile, &query.sql).await) != format!("{hostile:?}") {
                    verdict = Err("a repeat got another reply");
                }
            }
            if let Err(fault) = verdict {
                let replies = format!("  tame: {tame:?}\n  hostile: {hostile:?}\n  reduced: {expected:?}");
                tally.faults.push(format!("{fault}: {}\n{replies:.1500}", query.sql));
            }
        }
        tally
    }
}

impl Tally {
    fn judge(
        &mut self,
        query: &Generated,
        tame: &Result<Table, Rejection>,
        hostile: &Result<Table, Rejection>,
        expected: &Result<Table, String>,
    ) -> Result<(), &'static str> {
        let errors = || [tame, hostile].into_iter().filter_map(|reply| reply.as_ref().err());
        if format!("{tame:?}{hostile:?}").contains("CANARY") {
            return Err("leak");
        }
        if errors().any(|error| error.code() == Code::TooCostly) {
            self.too_costly += 1;
            return Ok(());
        }
        if expected.is_ok() && errors().any(|error| error.code() != Code::DatabaseError) {
            return Err("refused");
        }
        let mut answers = [tame.as_ref().ok(), hostile.as_ref().ok(), expected.as_ref().ok()].into_iter().flatten();
        if answers.next().is_some_and(|first| answers.any(|other| other != first)) {
            return Err("wrong answer");
        }
        let alike = format!("{tame:?}") == format!("{hostile:?}");
        match (tame, expected) {
            (Ok((_, rows)), Ok(_)) if alike => {
                self.answered += 1;
                self.with_rows += usize::from(!rows.is_empty());
            }
            (Err(_), Err(_)) if alike => self.failed_alike += 1,
            _ if query.may_fail => {
                self.plan_dependent += 1;
                self.twins_differ += usize::from(!alike);
                self.one_twin_fails.extend((tame.is_ok() != hostile.is_ok()).then(|| query.sql.clone()));
            }
            _ if !alike => return Err("leak"),
            (Ok(_), _) => return Err("answered what the database refuses"),
            (Err(_), _) => return Err("failed"),
        }
        Ok(())
    }

    /// Refusing, failing or finding nothing cannot pass for safety.
    #[track_caller]
    fn assert_holds(mut self) {
        let mut faults = std::mem::take(&mut self.faults);
        faults.sort_by_key(String::len);
        let differing = std::mem::take(&mut self.one_twin_fails).len();
        println!("{self:?}; only one twin fails on {differing}");
        assert!(
            faults.is_empty(),
            "{} faults, the shortest:\n{}",
            faults.len(),
            faults[..faults.len().min(4)].join("\n")
        );
        let total = self.answered + self.failed_alike + self.plan_dependent + self.too_costly;
        assert!(self.answered * 100 >= total * 85 && self.with_rows * 100 >= total * 45, "{self:?}");
    }
}

async fn reply(database: &Database, sql: &str) -> Result<Table, Rejection> {
    let answer = database.query(&Principal::new("acme", "agent"), sql).await?;
    let names = answer.first().columns().iter().map(|column| column.name.clone()).collect();
    let rows = answer.pages().iter().flat_map(|page| page.iter());
    Ok(sorted((names, rows.map(|row| row.map(|cell| cell.map(String::from)).collect()).collect())))
}

fn sorted((names, mut rows): Table) -> Table {
    rows.sort();
    (names, rows)
}
