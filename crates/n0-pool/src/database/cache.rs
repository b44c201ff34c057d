//! Remembers checked queries and their recent verdicts, never their results. It lives as long as one snapshot, and
//! every key holds the principal.

use std::collections::HashMap;
use std::hash::Hash;
use std::mem;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use n0_core::{Principal, Query, Rejection};
use n0_validate::{CheckedQuery, Validator};
use tokio::time::Instant;

/// How long a cost stands. The statement timeout covers a table that outgrows it sooner.
const VERDICT_LIFETIME: Duration = Duration::from_secs(10);
/// Roughly, of each of a map's two generations.
const GENERATION_BYTES: usize = 512 << 10;
const ENTRY_BYTES: usize = 16 << 10;

#[derive(Default)]
pub(super) struct Cache {
    queries: Mutex<Bounded<(Principal, Query), Arc<Entry>>>,
    /// A lookup by unique key costs the same whatever its values, so those of one shape share a verdict.
    lookups: Mutex<Bounded<(Principal, String), Verdict>>,
}

pub(super) struct Entry {
    pub(super) checked: CheckedQuery,
    verdict: Mutex<Option<Verdict>>,
    is_cached: bool,
}

/// A cost that was within the limit.
#[derive(Clone, Copy)]
pub(super) struct Verdict {
    pub(super) cost: f64,
    /// A number for this verdict on this very query. `None` if the verdict is that of its shape.
    pub(super) repeat: Option<u64>,
    costed: Instant,
}

/// When the newer generation is full, the older one is dropped. What is used moves to the newer one.
struct Bounded<K, V> {
    newer: HashMap<K, (V, usize)>,
    older: HashMap<K, (V, usize)>,
    bytes: usize,
}

impl Cache {
    pub(super) fn check(
        &self,
        validator: &Validator,
        principal: &Principal,
        query: &Query,
    ) -> Result<Arc<Entry>, Rejection> {
        let key = (query.sql.len() <= ENTRY_BYTES).then(|| (principal.clone(), query.clone()));
        if let Some(entry) = key.as_ref().and_then(|key| lock(&self.queries).get(key)) {
            return Ok(entry);
        }
        let checked = validator.check_query(principal, query)?;
        let params: usize = query.params.iter().map(weigh).sum();
        let bytes = 512 + query.sql.len() + checked.sql().len() + checked.fetch_sql().len() + 2 * params;
        let key = key.filter(|_| bytes <= ENTRY_BYTES);
        let entry = Arc::new(Entry { checked, verdict: Mutex::default(), is_cached: key.is_some() });
        // Dropped once the lock is released.
        let _evicted = key.map(|key| lock(&self.queries).insert(key, Arc::clone(&entry), bytes));
        Ok(entry)
    }

    pub(super) fn verdict(&self, principal: &Principal, entry: &Entry) -> Option<Verdict> {
        let is_recent = |verdict: &Verdict| verdict.costed.elapsed() < VERDICT_LIFETIME;
        let own = lock(&entry.verdict).filter(is_recent);
        own.or_else(|| {
            let key = entry.lookup(principal)?;
            lock(&self.lookups).get(&key).filter(is_recent)
        })
    }

    /// Notes the cost of a query that succeeded. After a failure, the next run is costed afresh.
    pub(super) fn record(&self, principal: &Principal, entry: &Entry, used: Option<Verdict>, cost: Option<f64>) {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        if cost.is_some() && used.is_some_and(|used| used.repeat.is_some()) {
            return;
        }
        let fresh = |cost| used.unwrap_or_else(|| Verdict { cost, repeat: None, costed: Instant::now() });
        let verdict = cost.map(fresh);
        let numbered = |verdict| Verdict { repeat: Some(NEXT.fetch_add(1, Ordering::Relaxed)), ..verdict };
        *lock(&entry.verdict) = verdict.map(numbered);
        if let (None, Some(verdict)) = (used, verdict)
            && let Some(key) = entry.lookup(principal)
        {
            let bytes = 256 + key.1.len();
            lock(&self.lookups).insert(key, verdict, bytes);
        }
    }
}

impl Entry {
    fn lookup(&self, principal: &Principal) -> Option<(Principal, String)> {
        (self.is_cached && self.checked.is_lookup()).then(|| (principal.clone(), shape(self.checked.fetch_sql())))
    }
}

impl<K, V> Default for Bounded<K, V> {
    fn default() -> Self {
        Self { newer: HashMap::new(), older: HashMap::new(), bytes: 0 }
    }
}

impl<K: Hash + Eq, V: Clone> Bounded<K, V> {
    fn get(&mut self, key: &K) -> Option<V> {
        if let Some((value, _)) = self.newer.get(key) {
            return Some(value.clone());
        }
        let (key, (value, bytes)) = self.older.remove_entry(key)?;
        self.insert(key, value.clone(), bytes);
        Some(value)
    }

    /// Returns the generation that had to go, if one did.
    fn insert(&mut self, key: K, value: V, bytes: usize) -> Option<HashMap<K, (V, usize)>> {
        let evicted = (self.bytes + bytes > GENERATION_BYTES).then(|| {
            self.bytes = 0;
            mem::replace(&mut self.older, mem::take(&mut self.newer))
        });
        self.bytes += bytes;
        self.newer.insert(key, (value, bytes));
        evicted
    }
}

/// Printed SQL with its strings emptied and its small integers zeroed. Any other number stays, since its size or its
/// point may give it another type, which an index cannot serve.
fn shape(sql: &str) -> String {
    let (mut shape, mut rest) = (String::with_capacity(sql.len()), sql);
    while let Some(first) = rest.chars().next() {
        let is_word = |c: char| c.is_alphanumeric() || matches!(c, '_' | '$' | '.');
        let length = match first {
            '\'' | '"' | '`' => rest[1..].find(first).map(|end| end + 2),
            _ if is_word(first) => rest.find(|c| !is_word(c)),
            _ => Some(first.len_utf8()),
        };
        let token;
        (token, rest) = rest.split_at(length.unwrap_or(rest.len()));
        shape.push_str(match first {
            // How a backslash bears on the closing quote depends on the dialect.
            '\'' if token.contains('\\') => return sql.to_owned(),
            '\'' => "''",
            _ if token.len() <= 9 && token.bytes().all(|byte| byte.is_ascii_digit()) => "0",
            _ => token,
        });
    }
    shape
}

fn weigh(param: &n0_core::Param) -> usize {
    use n0_core::Param;
    size_of::<Param>()
        + match param {
            Param::Null | Param::Bool(_) => 0,
            Param::Number(text) | Param::Text(text) => text.len(),
            Param::Array(items) => items.iter().map(weigh).sum(),
        }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shape_drops_values_but_keeps_names_and_types() {
        assert_eq!(shape(r#"t1."a'1" = 'x"2' AND $1 = 42"#), r#"t1."a'1" = '' AND $1 = 0"#);
        assert_eq!(shape("1.5, 1e3, 12345678901"), "1.5, 1e3, 12345678901");
    }

    #[test]
    fn a_flood_evicts_all_but_what_is_used() {
        let mut map = Bounded::default();
        for key in 0..10_000 {
            map.insert(key, (), 1_024);
            assert!(map.get(&0).is_some());
        }
        assert!(map.newer.len() + map.older.len() <= 2 * GENERATION_BYTES / 1_024);
    }
}
