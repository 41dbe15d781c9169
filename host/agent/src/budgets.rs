//! Works out how much of each budget is used, and checks that a model has the price that a budget needs.

use std::collections::HashMap;
use std::fmt;

use anyhow::Result;
use config::{Budget, Dollars, MANIFEST, Manifest, Prices};
use jiff::ZonedDateTime;
use record::state::{Ledger, Selection, Usage};

/// What has been spent against one budget in the current period.
pub struct Balance<'a> {
    pub budget: &'a Budget,
    /// Whose balance this is, if the budget applies to each person separately.
    person: Option<String>,
    tokens: u64,
    usd: f64,
    pub resets: ZonedDateTime,
    /// A model whose requests couldn't be counted against the budget, and that still has no price.
    unpriced_model: Option<String>,
}

impl<'a> Balance<'a> {
    /// Reads the balance from the ledger. If the budget applies to each person separately, this is the balance of
    /// `person` or, if none is given, of whoever has used the most.
    pub fn new(budget: &'a Budget, manifest: &Manifest, person: Option<&str>, ledger: &Ledger<'_>) -> Result<Self> {
        let (since, resets) = budget.period().bounds(&manifest.now())?;
        let person = person.filter(|_| budget.is_for_each_person());
        let empty_balance =
            |person| Self { budget, person, tokens: 0, usd: 0.0, resets: resets.clone(), unpriced_model: None };
        let mut balances = HashMap::new();
        for subtotal in ledger.totals(Selection { since, agent: budget.agent.as_deref(), person })? {
            let holder = Some(subtotal.person).filter(|_| budget.is_for_each_person());
            let balance =
                balances.entry(holder.as_deref().map(str::to_lowercase)).or_insert_with(|| empty_balance(holder));
            balance.tokens = balance.tokens.saturating_add(subtotal.usage.tokens.total());
            match cost(&subtotal.usage, &manifest.prices) {
                Some(usd) => balance.usd += usd,
                None if subtotal.is_cost_missing && budget.usd.is_some() => {
                    balance.unpriced_model = Some(subtotal.usage.model);
                }
                None => {}
            }
        }
        let most_used = balances.into_values().max_by(|a, b| a.fraction_used().total_cmp(&b.fraction_used()));
        Ok(most_used.unwrap_or_else(|| empty_balance(None)))
    }

    pub fn is_used_up(&self) -> bool {
        self.fraction_used() >= 1.0
    }

    /// Returns an error message if a model has no price. Until it has one, nobody can tell whether the budget is used
    /// up.
    pub fn missing_price(&self) -> Option<String> {
        let model = self.unpriced_model.as_ref()?;
        Some(format!("{MANIFEST}: a budget is in `usd`, and no cost was reported for {model}; {}", how_to_price(model)))
    }

    pub fn when_it_resets(&self) -> String {
        self.resets.strftime("%A %Y-%m-%d at %H:%M (%:Q)").to_string()
    }

    pub fn fraction_used(&self) -> f64 {
        let of_tokens = self.budget.tokens.map_or(0.0, |limit| self.tokens as f64 / limit.get() as f64);
        of_tokens.max(self.budget.usd.map_or(0.0, |limit| self.usd / limit.0))
    }
}

/// Describes the balance for the operator. People in a chat aren't told the amounts.
impl fmt::Display for Balance<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { budget, person, tokens, usd, .. } = self;
        let each = if budget.is_for_each_person() { " for each person" } else { "" };
        let agent = budget.agent.as_ref().map(|agent| format!(" of {agent}")).unwrap_or_default();
        let in_tokens = budget.tokens.map(|limit| format!("{tokens} of {limit} tokens"));
        let in_money = budget.usd.map(|limit| format!("{} of {limit}", Dollars(*usd)));
        let used = Vec::from_iter(in_tokens.into_iter().chain(in_money)).join(" and ");
        let by = person.as_ref().map(|person| format!(" by {person}, who has used the most")).unwrap_or_default();
        write!(
            formatter,
            "{} budget{agent}{each}: {used} used{by}; it resets on {}",
            budget.period(),
            self.when_it_resets()
        )
    }
}

/// Returns the cost in dollars that was recorded with `usage` or, if none was, its cost at today's prices.
pub fn cost(usage: &Usage, prices: &Prices) -> Option<f64> {
    usage.usd.or_else(|| prices.cost(&usage.model, usage.tokens.to_array()))
}

/// Fails if a budget in dollars covers `agent` and its model has no price. `model` is `None` if the executor is left to
/// choose the model.
pub fn check_price(manifest: &Manifest, agent: &str, model: Option<&str>) -> Result<(), String> {
    let Some(index) = manifest.budgets.iter().position(|budget| budget.limits_money_of(agent)) else { return Ok(()) };
    if model.is_some_and(|model| manifest.prices.has(model)) {
        return Ok(());
    }
    let problem = match model {
        Some(model) => format!(
            "{agent}'s model, {model}, has no price; {}, or `{model}: reported` if its service reports the cost",
            how_to_price(model)
        ),
        None => format!("{agent} names no model, so it has no price; set its `model`, and add that under `prices`"),
    };
    Err(format!("{MANIFEST}: budgets[{index}].usd: {problem}"))
}

fn how_to_price(model: &str) -> String {
    format!("under `prices`, write `{model}: {{input: N, output: N}}`, in dollars for a million tokens")
}
