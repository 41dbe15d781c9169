//! The `usage` command, which reports the tokens and money that models have used.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::ExitCode;

use agent::{Backend, Balance, cost};
use anyhow::Result;
use config::{Config, Dollars, Prices};
use indexmap::IndexSet;
use jiff::Timestamp;
use notes::Freshness;
use record::state::{Selection, Tokens, Usage};
use serde::Serialize;
use serde_json::json;

use super::since::Since;
use super::terminal;

#[derive(clap::Args)]
pub struct Args {
    /// Count usage since this time: a span such as 7d, `today`, or a date [default: all usage]
    #[arg(long, value_name = "WHEN")]
    since: Option<Since>,

    /// What to group the rows by
    #[arg(long, default_value = "agent", ignore_case = true)]
    by: Grouping,

    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::ValueEnum, Clone, Copy, Debug, PartialEq)]
enum Grouping {
    Agent,
    Person,
    Model,
    Day,
}

#[derive(Serialize, Default)]
struct Row {
    #[serde(flatten)]
    counts: Tokens,
    tokens: u64,
    /// The cost of the tokens that have a price, or `None` if none has a price.
    usd: Option<f64>,
    unpriced_tokens: u64,
    estimated_tokens: u64,
}

impl Row {
    fn add(&mut self, usage: &Usage, prices: &Prices) {
        let tokens = usage.tokens.total();
        self.counts = self.counts.plus(usage.tokens);
        self.tokens += tokens;
        self.estimated_tokens += if usage.estimated { tokens } else { 0 };
        match cost(usage, prices) {
            // Round the sum, so that floating-point error doesn't show in the output.
            Some(usd) => self.usd = Some(((self.usd.unwrap_or(0.0) + usd) * 1e9).round() / 1e9),
            None => self.unpriced_tokens += tokens,
        }
    }

    fn cells(&self, name: &str) -> [String; 7] {
        let [input, output, read, write] = self.counts.to_array().map(|count| count.to_string());
        let partial = if self.unpriced_tokens > 0 { "+" } else { "" };
        let money = self.usd.map(|usd| format!("{}{partial}", Dollars(usd))).unwrap_or_default();
        [name.into(), input, output, read, write, self.tokens.to_string(), money]
    }
}

pub fn run(path: &Path, agent: Option<String>, args: Args) -> Result<ExitCode> {
    let backend = Backend::open(path, Freshness::Scan)?;
    // Carry on despite mistakes. One may be a missing price, and this report shows which models need a price.
    let (Config { manifest, .. }, mistake) = Config::load_with_errors(&backend.workspace);
    mistake.iter().flat_map(|mistake| &mistake.0).for_each(terminal::warn);
    let now = manifest.now();
    let since = match args.since {
        Some(since) => since.moment(&now)?,
        None => Timestamp::UNIX_EPOCH,
    };
    let spent = backend.state.spending().over_time(Selection { since, agent: agent.as_deref(), person: None })?;
    // A removed agent is still in the ledger, so reject an unknown name only if it has no usage.
    if agent.is_some() && spent.is_empty() {
        manifest.agent(agent.as_deref())?;
    }

    let (mut rows, mut total) = (BTreeMap::<_, Row>::new(), Row::default());
    for subtotal in &spent {
        let name = match args.by {
            Grouping::Agent => subtotal.agent.clone(),
            Grouping::Person => subtotal.person.clone(),
            Grouping::Model => subtotal.usage.model.clone(),
            Grouping::Day => now.time_zone().to_datetime(subtotal.at).date().to_string(),
        };
        rows.entry(name).or_default().add(&subtotal.usage, &manifest.prices);
        total.add(&subtotal.usage, &manifest.prices);
    }
    let key = format!("{:?}", args.by).to_lowercase();
    if args.json {
        let named = |(name, row): (&String, &Row)| {
            let mut object = json!(row);
            if let Some(fields) = object.as_object_mut() {
                fields.shift_insert(0, key.clone(), json!(name));
            }
            object
        };
        terminal::print(json!(Vec::from_iter(rows.iter().map(named))))?;
        return Ok(ExitCode::SUCCESS);
    }

    let headings = [&*key.to_uppercase(), "INPUT", "OUTPUT", "CACHE READ", "CACHE WRITE", "TOKENS", "COST"];
    let lines = rows.iter().map(|(name, row)| row.cells(name)).chain((rows.len() != 1).then(|| total.cells("total")));
    terminal::print_table(headings, lines)?;
    let unpriced = spent.iter().map(|it| &it.usage).filter(|usage| cost(usage, &manifest.prices).is_none());
    let unpriced = Vec::from_iter(IndexSet::<&str>::from_iter(unpriced.map(|usage| &*usage.model))).join(", ");
    if !unpriced.is_empty() {
        terminal::inform(format!(
            "The cost leaves out {} tokens with no price, of {unpriced}. See `prices` in openstation.yaml.",
            total.unpriced_tokens
        ));
    }
    if total.estimated_tokens > 0 {
        terminal::inform(format!(
            "{} tokens are estimated, for requests that the service hasn't reported on.",
            total.estimated_tokens
        ));
    }
    let budgets = manifest.budgets.iter().filter(|_| mistake.is_none());
    for budget in budgets.filter(|budget| agent.as_ref().is_none_or(|agent| budget.covers(agent))) {
        terminal::print(backend.state.spending().with_ledger(|ledger| Balance::new(budget, &manifest, None, ledger))?)?;
    }
    Ok(ExitCode::SUCCESS)
}
