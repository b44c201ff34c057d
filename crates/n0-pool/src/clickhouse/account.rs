//! Which guards an account lets a request set. One with `readonly=1` refuses any setting, so its own have to do.

use std::fmt::Write;
use std::time::Duration;

use n0_core::ConfigError;

use crate::url::wrong;

/// What a query may use where neither the account nor the URL says.
const DEFAULT_MAX_MEMORY: u64 = 2 << 30;

/// Under another value of these, a result could silently lose rows, or names resolve otherwise than n0 checked them.
const REQUIRED: [(&str, &str); 2] = [("allow_experimental_analyzer", "1"), ("additional_result_filter", "")];

/// Sent whatever the account's values, since a query cannot see those. A server that may not clear them says so.
const WHOLE_RESULT: &str = "&limit=0&offset=0";

/// The columns are those of [`Account::new`].
pub(super) const QUERY: &str = "SELECT name, value, readonly, ifNull(min, ''), ifNull(max, '') FROM system.settings \
    WHERE name LIKE '%overflow_mode' OR name LIKE '%overflow_mode_leaf' OR name IN ('allow_experimental_analyzer', \
    'additional_result_filter', 'readonly', 'max_execution_time', 'max_memory_usage', 'max_rows_to_read', \
    'cancel_http_readonly_queries_on_client_close')";

pub(super) struct Account {
    /// The settings of every request, each as `&name=value`.
    pub(super) settings: String,
    time: Bound,
    rows: Bound,
}

/// A limit of the account's, in which zero means none.
#[derive(Default, Clone, Copy)]
struct Bound {
    value: f64,
    /// The least and the most that a request may set it to, if it may.
    range: Option<(f64, f64)>,
}

impl Default for Account {
    fn default() -> Self {
        Self { settings: WHOLE_RESULT.into(), time: Bound::default(), rows: Bound::default() }
    }
}

impl Account {
    pub(super) fn new(rows: &[[String; 5]], max_memory: Option<u64>) -> Result<Self, ConfigError> {
        if !rows.iter().any(|[name, ..]| name == REQUIRED[0].0) {
            return Err(wrong("names a ClickHouse that is too old: it has no query analyzer"));
        }
        let mut account = Self::default();
        for [name, value, fixed, min, max] in rows {
            let range = (fixed == "0").then(|| (min.parse().unwrap_or(0.0), max.parse().unwrap_or(f64::MAX)));
            let bound = Bound { value: value.parse().unwrap_or(0.0), range };
            let wanted = match &**name {
                "max_execution_time" => {
                    account.time = bound;
                    None
                }
                "max_rows_to_read" => {
                    account.rows = bound;
                    None
                }
                "max_memory_usage" => {
                    let default = (bound.value == 0.0).then_some(DEFAULT_MAX_MEMORY);
                    max_memory
                        .or(default)
                        .and_then(|bytes| bound.lowered(bytes as f64))
                        .map(|bytes| format!("{bytes:.0}"))
                }
                // Under 1, the server would silently ignore a view's own `SETTINGS`.
                "readonly" => (value == "0" && range.is_some()).then(|| "2".into()),
                "cancel_http_readonly_queries_on_client_close" => (value == "0" && range.is_some()).then(|| "1".into()),
                _ => {
                    let required = REQUIRED.iter().find(|(known, _)| known == name).map_or("throw", |(_, value)| value);
                    if value != required && range.is_none() {
                        return Err(wrong(format!(
                            "names an account whose `{name}` could make answers wrong, and cannot be changed. Set it to \
                             '{required}' in its profile"
                        )));
                    }
                    (value != required).then(|| required.into())
                }
            };
            if let Some(wanted) = wanted {
                _ = write!(account.settings, "&{name}={wanted}");
            }
        }
        Ok(account)
    }

    /// The `max_execution_time` to ask for, if the account's own is longer and may be changed.
    pub(super) fn timeout(&self, left: Duration) -> Option<f64> {
        self.time.lowered(left.as_secs_f64().max(0.001))
    }

    /// The setting, if any is needed, under which the server reads at most so many rows. `None` if it cannot be had.
    pub(super) fn row_limit(&self, most: f64) -> Option<String> {
        let most = most.clamp(1.0, 1e18);
        match self.rows.lowered(most) {
            Some(rows) => (rows <= most).then(|| format!("&max_rows_to_read={rows:.0}")),
            None => (1.0..=most).contains(&self.rows.value).then(String::new),
        }
    }

    /// Whether only n0 would ever stop a query.
    pub(super) fn has_no_timeout(&self) -> bool {
        self.time.value == 0.0 && self.time.range.is_none()
    }
}

impl Bound {
    fn lowered(self, wanted: f64) -> Option<f64> {
        let (least, most) = self.range?;
        Some(wanted.min(most).max(least)).filter(|wanted| self.value == 0.0 || *wanted < self.value)
    }
}
