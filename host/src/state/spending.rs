//! The ledger of what requests to models took. Budgets and `usage` read it.

use anyhow::Result;
use jiff::Timestamp;
use rusqlite::{Connection, Transaction, TransactionBehavior, params};
use serde::{Deserialize, Serialize};

use super::State;

/// Every zone's day begins on a quarter of an hour.
const SLOT_MILLISECONDS: i64 = 15 * 60 * 1000;

#[derive(Serialize, Deserialize, Default, Debug, Clone, Copy)]
pub struct Tokens {
    /// Those that were neither read from a cache nor written to one.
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

/// What one request took. It is part of an event, so it can only gain fields.
#[derive(Serialize, Deserialize, Debug, Clone)]
pub struct Usage {
    pub model: String,
    #[serde(flatten)]
    pub tokens: Tokens,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub usd: Option<f64>,
    /// The service gave no figures, or hasn't yet.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub estimated: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub struct EntryId(i64);

pub struct Entry<'a> {
    pub agent: &'a str,
    pub person: &'a str,
    pub usage: &'a Usage,
    /// A money budget applies, and the request turned out to have no price.
    pub is_cost_missing: bool,
}

#[derive(Clone, Copy)]
pub struct Selection<'a> {
    pub since: Timestamp,
    pub agent: Option<&'a str>,
    pub person: Option<&'a str>,
}

/// Entries that are alike in all but their figures and their exact time, added up.
pub struct Subtotal {
    /// The start of their quarter of an hour.
    pub at: Timestamp,
    pub agent: String,
    pub person: String,
    pub usage: Usage,
    pub is_cost_missing: bool,
}

pub struct Ledger<'a>(&'a Connection);

impl State {
    pub fn spending(&self, selection: Selection<'_>) -> Result<Vec<Subtotal>> {
        Ledger(&self.database()).subtotals(selection)
    }

    /// No other process or turn writes to the ledger between what `change` reads and what it adds.
    pub fn with_ledger<T>(&self, change: impl FnOnce(&Ledger<'_>) -> Result<T>) -> Result<T> {
        let database = self.database();
        let transaction = Transaction::new_unchecked(&database, TransactionBehavior::Immediate)?;
        let outcome = change(&Ledger(&transaction))?;
        transaction.commit()?;
        Ok(outcome)
    }
}

impl Ledger<'_> {
    /// With `replaced`, that entry gets the new figures and keeps its time.
    pub fn write(&self, replaced: Option<EntryId>, entry: &Entry<'_>) -> Result<EntryId> {
        let Entry { agent, person, usage, is_cost_missing } = *entry;
        // A plugin may report any number, and sums must still fit.
        let [input, output, read, write] =
            usage.tokens.to_array().map(|count| u32::try_from(count).unwrap_or(u32::MAX));
        let basis = match (usage.estimated, is_cost_missing) {
            (true, _) => "estimated",
            (false, true) => "cost-missing",
            (false, false) => "reported",
        };
        let upsert = "INSERT INTO spending VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11) ON CONFLICT DO UPDATE \
            SET (model, input, output, cache_read, cache_write, usd, basis) = (?5, ?6, ?7, ?8, ?9, ?10, ?11)";
        let (id, now) = (replaced.map(|id| id.0), Timestamp::now().as_millisecond());
        let values = params![id, now, agent, person, usage.model, input, output, read, write, usage.usd, basis];
        self.0.prepare_cached(upsert)?.execute(values)?;
        Ok(replaced.unwrap_or(EntryId(self.0.last_insert_rowid())))
    }

    pub fn remove(&self, id: EntryId) -> Result<()> {
        Ok(self.0.execute("DELETE FROM spending WHERE id = ?", [id.0]).map(drop)?)
    }

    pub fn subtotals(&self, Selection { since, agent, person }: Selection<'_>) -> Result<Vec<Subtotal>> {
        let mut query = self.0.prepare_cached(
            "SELECT at / ?4 * ?4, agent, person, model, basis, sum(usd),
                    sum(input), sum(output), sum(cache_read), sum(cache_write)
             FROM spending WHERE at >= ?1 AND (?2 IS NULL OR agent = ?2) AND (?3 IS NULL OR person = ?3)
             GROUP BY 1, agent, person, model, basis, usd IS NULL",
        )?;
        let values = params![since.as_millisecond(), agent, person, SLOT_MILLISECONDS];
        let subtotals = query.query_and_then(values, |row| {
            let (basis, count) = (row.get_ref(4)?.as_str()?, |column| row.get(column).map(i64::unsigned_abs));
            let tokens = Tokens::from_array([count(6)?, count(7)?, count(8)?, count(9)?]);
            Ok(Subtotal {
                at: Timestamp::from_millisecond(row.get(0)?)?,
                agent: row.get(1)?,
                person: row.get(2)?,
                usage: Usage { model: row.get(3)?, tokens, usd: row.get(5)?, estimated: basis == "estimated" },
                is_cost_missing: basis == "cost-missing",
            })
        })?;
        subtotals.collect()
    }
}
