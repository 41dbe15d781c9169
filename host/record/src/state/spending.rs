//! The ledger of the tokens and money spent on requests to models. Budgets and the `usage` command read it.

use anyhow::Result;
use jiff::Timestamp;
use rusqlite::{Connection, Transaction, TransactionBehavior, params};
use serde::{Deserialize, Serialize};

use super::State;

/// Spending over time is grouped by quarter of an hour, since the day starts on one in every time zone.
const SLOT_MILLISECONDS: i64 = 15 * 60 * 1000;
const DAY_MILLISECONDS: i64 = 24 * 60 * 60 * 1000;
/// The columns that `spending` and `daily_spending` share.
const COLUMNS: &str =
    "at, agent, person, model, input, output, cache_read, cache_write, usd, is_estimated, is_cost_missing";

#[derive(Serialize, Deserialize, Default, Debug, Clone, Copy)]
pub struct Tokens {
    /// The input tokens that were neither read from a cache nor written to one.
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub cache_read_tokens: u64,
    pub cache_write_tokens: u64,
}

impl Tokens {
    pub fn from_array([input_tokens, output_tokens, cache_read_tokens, cache_write_tokens]: [u64; 4]) -> Self {
        Self { input_tokens, output_tokens, cache_read_tokens, cache_write_tokens }
    }

    pub fn to_array(self) -> [u64; 4] {
        [self.input_tokens, self.output_tokens, self.cache_read_tokens, self.cache_write_tokens]
    }

    pub fn total(self) -> u64 {
        self.to_array().into_iter().fold(0, u64::saturating_add)
    }

    pub fn plus(self, other: Self) -> Self {
        Self::from_array(std::array::from_fn(|kind| self.to_array()[kind].saturating_add(other.to_array()[kind])))
    }
}

/// What one request used. It is stored as part of an event, so it can only gain fields.
#[derive(Serialize, Deserialize, Debug, Clone)]
pub struct Usage {
    pub model: String,
    #[serde(flatten)]
    pub tokens: Tokens,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub usd: Option<f64>,
    /// Whether the figures are estimates, because the service hasn't reported any.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub estimated: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub struct EntryId(i64);

pub struct Entry<'a> {
    pub agent: &'a str,
    pub person: &'a str,
    pub usage: &'a Usage,
    /// Whether a money budget applies but the request turned out to have no price.
    pub is_cost_missing: bool,
}

#[derive(Clone, Copy)]
pub struct Selection<'a> {
    pub since: Timestamp,
    pub agent: Option<&'a str>,
    pub person: Option<&'a str>,
}

/// The sum of the entries that differ only in their figures and their exact time.
pub struct Subtotal {
    /// The start of the entries' quarter of an hour. It is meaningful only if they were grouped by time.
    pub at: Timestamp,
    pub agent: String,
    pub person: String,
    pub usage: Usage,
    pub is_cost_missing: bool,
}

pub struct Ledger<'a>(&'a Connection);

pub struct Spending<'a> {
    pub(super) state: &'a State,
}

impl Spending<'_> {
    pub fn over_time(&self, selection: Selection<'_>) -> Result<Vec<Subtotal>> {
        Ledger(&self.state.database()).add_up("spending", SLOT_MILLISECONDS, selection)
    }

    /// Runs `change` in a transaction, so that no other process or turn writes to the ledger between its reads and its
    /// writes.
    pub fn with_ledger<T>(&self, change: impl FnOnce(&Ledger<'_>) -> Result<T>) -> Result<T> {
        let database = self.state.database();
        let transaction = Transaction::new_unchecked(&database, TransactionBehavior::Immediate)?;
        let outcome = change(&Ledger(&transaction))?;
        transaction.commit()?;
        Ok(outcome)
    }
}

impl Ledger<'_> {
    /// Adds an entry or, if `replaced` is given, updates that entry's figures and keeps its time.
    pub fn write(&self, replaced: Option<EntryId>, entry: &Entry<'_>) -> Result<EntryId> {
        let Entry { agent, person, usage, is_cost_missing } = *entry;
        // Cap the counts so that sums can't overflow, since a plugin may report any number.
        let [input, output, read, write] =
            usage.tokens.to_array().map(|count| u32::try_from(count).unwrap_or(u32::MAX));
        if let Some(id) = replaced {
            self.add_to_day(id, -1)?;
        }
        let upsert = "INSERT INTO spending VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12) ON CONFLICT DO UPDATE \
            SET (model, input, output, cache_read, cache_write, usd, is_estimated, is_cost_missing) = (?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12)";
        let id = replaced.map(|id| id.0);
        let now = Timestamp::now().as_millisecond();
        let Usage { model, usd, estimated, .. } = usage;
        let values =
            params![id, now, agent, person, model, input, output, read, write, usd, estimated, is_cost_missing];
        self.0.prepare_cached(upsert)?.execute(values)?;
        let id = replaced.unwrap_or(EntryId(self.0.last_insert_rowid()));
        self.add_to_day(id, 1).map(|()| id)
    }

    pub fn remove(&self, id: EntryId) -> Result<()> {
        self.add_to_day(id, -1)?;
        Ok(self.0.execute("DELETE FROM spending WHERE id = ?", [id.0]).map(drop)?)
    }

    /// Adds up the selected spending. Individual entries are read only up to the first midnight in UTC, and daily
    /// totals from then on.
    pub fn totals(&self, selection: Selection<'_>) -> Result<Vec<Subtotal>> {
        let midnight = format!("(?1 + {DAY_MILLISECONDS} - 1) / {DAY_MILLISECONDS} * {DAY_MILLISECONDS}");
        let rows = format!(
            "(SELECT {COLUMNS} FROM spending WHERE at >= ?1 AND at < {midnight} UNION ALL SELECT {COLUMNS} FROM daily_spending)"
        );
        self.add_up(&rows, i64::MAX, selection)
    }

    /// Adds an entry to its day's total, or subtracts it if `sign` is -1.
    fn add_to_day(&self, id: EntryId, sign: i64) -> Result<()> {
        let mut upsert = self.0.prepare_cached(
            "INSERT INTO daily_spending
             SELECT at / ?3 * ?3, agent, person, model, ?2 * input, ?2 * output, ?2 * cache_read, ?2 * cache_write, ?2 * usd,
                    is_estimated, is_cost_missing
             FROM spending WHERE id = ?1
             ON CONFLICT DO UPDATE SET
                 input = input + excluded.input, output = output + excluded.output, usd = usd + excluded.usd,
                 cache_read = cache_read + excluded.cache_read, cache_write = cache_write + excluded.cache_write",
        )?;
        Ok(upsert.execute([id.0, sign, DAY_MILLISECONDS]).map(drop)?)
    }

    fn add_up(
        &self,
        rows: &str,
        slot: i64,
        Selection { since, agent, person }: Selection<'_>,
    ) -> Result<Vec<Subtotal>> {
        let mut query = self.0.prepare_cached(&format!(
            "SELECT at / ?4 * ?4, agent, person, model, sum(usd), is_estimated, is_cost_missing,
                    sum(input), sum(output), sum(cache_read), sum(cache_write)
             FROM {rows} WHERE at >= ?1 AND (?2 IS NULL OR agent = ?2) AND (?3 IS NULL OR person = ?3)
             GROUP BY 1, agent, person, model, usd IS NULL, is_estimated, is_cost_missing
             HAVING sum(input + output + cache_read + cache_write) > 0 OR sum(usd) > 1e-9"
        ))?;
        let subtotals = query.query_and_then(params![since.as_millisecond(), agent, person, slot], |row| {
            let count = |column| row.get(column).map(i64::unsigned_abs);
            let tokens = Tokens::from_array([count(7)?, count(8)?, count(9)?, count(10)?]);
            Ok(Subtotal {
                at: Timestamp::from_millisecond(row.get(0)?)?,
                agent: row.get(1)?,
                person: row.get(2)?,
                usage: Usage { model: row.get(3)?, tokens, usd: row.get(4)?, estimated: row.get(5)? },
                is_cost_missing: row.get(6)?,
            })
        })?;
        subtotals.collect()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn sums(subtotals: Vec<Subtotal>) -> (u64, f64) {
        let add = |(tokens, usd), it: Subtotal| (tokens + it.usage.tokens.total(), usd + it.usage.usd.unwrap_or(0.0));
        subtotals.into_iter().fold((0, 0.0), add)
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn the_days_totals_agree_with_the_entries(
            steps in prop::collection::vec((0..96_i64, 0..1000_u64, prop::option::of(0..9_u8), 0..3_u8), 0..30),
            since_hour in 0..96_i64,
        ) {
            let database = Connection::open_in_memory().unwrap();
            database.execute_batch("CREATE TABLE events (id, at, turn, agent, event)").unwrap();
            database.execute_batch(include_str!("migrations/7.sql")).unwrap();
            let ledger = Ledger(&database);
            for (hour, tokens, usd, ending) in steps {
                let insert = "INSERT INTO spending VALUES (NULL, ? * 3600000, 'a', 'p', 'm', 7, 0, 0, 0, NULL, 1, 0)";
                let id = EntryId(database.prepare(insert).unwrap().insert([hour]).unwrap());
                ledger.add_to_day(id, 1).unwrap();
                let usage = Usage { model: "m".into(), tokens: Tokens::from_array([tokens; 4]), usd: usd.map(f64::from), estimated: false };
                match ending {
                    0 => _ = ledger.write(Some(id), &Entry { agent: "a", person: "p", usage: &usage, is_cost_missing: false }).unwrap(),
                    1 => ledger.remove(id).unwrap(),
                    _ => {}
                }
            }
            let selection = Selection { since: Timestamp::from_second(since_hour * 3600).unwrap(), agent: None, person: Some("P") };
            prop_assert_eq!(sums(ledger.totals(selection).unwrap()), sums(ledger.add_up("spending", 1, selection).unwrap()));
        }
    }
}
