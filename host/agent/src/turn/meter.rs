//! Enters one turn's requests to a model in the ledger, and refuses them once a budget is used up.
//!
//! A request counts from the moment it is sent, at an estimate. So turns that run at once see each other's,
//! and one that is never reported on, because of a broken stream, a crash or a careless plugin, isn't free.

use std::sync::Arc;

use anyhow::{Result, bail};
use async_trait::async_trait;
use errors::Failure;
use parking_lot::Mutex;
use record::state::{Entry, EntryId, Event, Ledger, Tokens, Usage};
use sandbox;
use tokio::task::block_in_place;

use crate::budgets::Balance;
use crate::{Agent, Executor, Setup, Turn};

/// About right for English and for JSON.
const BYTES_PER_TOKEN: usize = 4;

pub struct Meter {
    turn: Arc<Turn>,
    person: String,
    /// As the configuration names it. An executor may report a longer name for the same one.
    model: String,
    /// The requests that haven't been reported on, oldest first.
    open: Mutex<Vec<(EntryId, Usage)>>,
    next_report: Mutex<Remarks>,
    last_written: Mutex<Option<(EntryId, Usage)>>,
    refusal: Mutex<Option<Failure>>,
}

/// What a plugin says of a request besides its tokens.
#[derive(Default)]
struct Remarks {
    usd: Option<f64>,
    is_estimated: bool,
}

impl Meter {
    pub fn new(turn: &Arc<Turn>, agent: &Agent, executor: &Executor) -> Arc<Self> {
        Arc::new(Self {
            turn: turn.clone(),
            person: agent.person(),
            model: executor.plugin.model().unwrap_or(executor.plugin.name()).into(),
            open: Mutex::default(),
            next_report: Mutex::default(),
            last_written: Mutex::default(),
            refusal: Mutex::default(),
        })
    }

    /// Logs what was never reported on. Fails if a request was refused.
    pub fn close(&self, has_succeeded: bool) -> Result<(), Failure> {
        // A broken stream has no cost either, but a turn that worked without one shows that none will ever come.
        let last = self
            .last_written
            .lock()
            .take()
            .filter(|(_, usage)| has_succeeded && usage.estimated && self.lacks_cost(usage));
        if let Some((id, usage)) = last {
            self.turn
                .backend
                .state
                .spending()
                .with_ledger(|ledger| ledger.write(Some(id), &self.entry(&usage, true)))?;
        }
        for (_, usage) in std::mem::take(&mut *self.open.lock()) {
            self.turn.note(Event::Usage(usage));
        }
        self.refusal.lock().take().map_or(Ok(()), Err)
    }

    /// Runs `then` if no budget stands in the way, and before any other request is judged.
    async fn if_allowed<T>(&self, then: impl FnOnce(&Ledger<'_>, &Setup) -> Result<T>) -> Result<T, Failure> {
        // While the files have a mistake, tool calls are refused, and the last sound budgets still hold.
        let _ = self.turn.principal.live_config.refresh().await;
        let setup = self.setup();
        let judge = |ledger: &Ledger<'_>| self.check_budgets(ledger, &setup).and_then(|()| then(ledger, &setup));
        let outcome = block_in_place(|| self.turn.backend.state.spending().with_ledger(judge)).map_err(Failure::from);
        outcome.inspect_err(|failure| *self.refusal.lock() = Some(failure.clone()))
    }

    fn check_budgets(&self, ledger: &Ledger<'_>, setup: &Setup) -> Result<()> {
        let mut used_up = Vec::new();
        for manifest in setup.configs().map(|config| &config.manifest) {
            for budget in manifest.budgets.iter().filter(|budget| budget.covers(self.agent())) {
                let balance = Balance::new(budget, manifest, Some(&self.person), ledger)?;
                if let Some(problem) = balance.missing_price() {
                    bail!(problem);
                }
                used_up.extend(Some(balance).filter(Balance::is_used_up));
            }
        }
        let Some(last) = used_up.iter().max_by_key(|balance| balance.resets.timestamp()) else { return Ok(()) };
        let (whose, period) = (if last.budget.is_for_each_person() { "Your" } else { "The" }, last.budget.period());
        bail!(Failure::over_budget(format!(
            "{whose} {period} budget is used up. It resets on {}.",
            last.when_it_resets()
        )))
    }

    /// The operator's rates come before what the service says.
    fn priced(&self, setup: &Setup, usage: Usage) -> Usage {
        let rated = |model: &String| setup.config.manifest.prices.cost(model, usage.tokens.to_array());
        let usd = [&usage.model, &self.model].into_iter().find_map(rated).or(usage.usd);
        Usage { usd, ..usage }
    }

    fn entry<'a>(&'a self, usage: &'a Usage, is_cost_missing: bool) -> Entry<'a> {
        Entry { agent: self.agent(), person: &self.person, usage, is_cost_missing }
    }

    fn agent(&self) -> &str {
        &self.turn.principal.name
    }

    fn setup(&self) -> Arc<Setup> {
        self.turn.principal.live_config.setup()
    }

    fn lacks_cost(&self, usage: &Usage) -> bool {
        let setup = self.setup();
        let mut budgets = setup.configs().flat_map(|config| &config.manifest.budgets);
        usage.usd.is_none() && budgets.any(|budget| budget.limits_money_of(self.agent()))
    }

    /// Puts these figures in place of the estimate for the last request.
    fn replace_last(&self, model: &str, mut tokens: Tokens, remarks: Remarks) -> Result<(EntryId, Usage)> {
        let last = self.open.lock().pop();
        match &last {
            // What the host has seen for itself isn't lowered by a plugin's report.
            Some((_, seen)) if !seen.estimated && seen.tokens.total() > tokens.total() => tokens = seen.tokens,
            Some((_, own)) if remarks.is_estimated && tokens.total() == tokens.output_tokens => {
                tokens.input_tokens = own.tokens.input_tokens;
            }
            _ => {}
        }
        let model = if model.is_empty() { &self.model } else { model }.into();
        let usage =
            self.priced(&self.setup(), Usage { model, tokens, usd: remarks.usd, estimated: remarks.is_estimated });
        let entry = self.entry(&usage, !usage.estimated && self.lacks_cost(&usage));
        let id =
            self.turn.backend.state.spending().with_ledger(|ledger| ledger.write(last.map(|(id, _)| id), &entry))?;
        Ok(self.last_written.lock().insert((id, usage)).clone())
    }
}

#[async_trait]
impl sandbox::Meter for Meter {
    async fn check(&self) -> Result<(), Failure> {
        self.if_allowed(|_, _| Ok(())).await
    }

    async fn begin(&self, bytes: usize) -> Result<EntryId, Failure> {
        let tokens = Tokens { input_tokens: bytes.div_ceil(BYTES_PER_TOKEN) as u64, ..Tokens::default() };
        let reserve = |ledger: &Ledger<'_>, setup: &Setup| {
            let usage = self.priced(setup, Usage { model: self.model.clone(), tokens, usd: None, estimated: true });
            Ok((ledger.write(None, &self.entry(&usage, false))?, usage))
        };
        let (id, usage) = self.if_allowed(reserve).await?;
        self.open.lock().push(self.last_written.lock().insert((id, usage)).clone());
        Ok(id)
    }

    fn cancel(&self, request: EntryId) {
        let cancelled = self.open.lock().extract_if(.., |(id, _)| *id == request).next();
        self.last_written.lock().take_if(|(id, _)| *id == request);
        // If this fails, the estimate stays, which errs on the side of the budget.
        let _ = cancelled.map(|(id, _)| self.turn.backend.state.spending().with_ledger(|ledger| ledger.remove(id)));
    }

    fn observe(&self, model: &str, tokens: Tokens) -> Result<()> {
        self.replace_last(model, tokens, Remarks::default()).map(|still_open| self.open.lock().push(still_open))
    }

    fn report_cost(&self, usd: f64) {
        self.next_report.lock().usd = Some(usd).filter(|usd| usd.is_finite() && *usd >= 0.0);
    }

    fn mark_estimated(&self) {
        self.next_report.lock().is_estimated = true;
    }

    fn report(&self, model: &str, tokens: Tokens) -> Result<()> {
        let remarks = std::mem::take(&mut *self.next_report.lock());
        self.turn.log(Event::Usage(self.replace_last(model, tokens, remarks)?.1))
    }
}
