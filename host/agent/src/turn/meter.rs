//! Records one turn's requests to a model in the ledger, and refuses them once a budget is used up.
//!
//! A request is recorded with an estimate as soon as it is sent. Concurrent turns therefore see each other's requests,
//! and a request still counts if its usage is never reported because of a broken stream, a crash or a careless plugin.

use std::sync::Arc;

use anyhow::{Result, bail};
use async_trait::async_trait;
use errors::Failure;
use mcp::{Content, ToolOutput};
use parking_lot::Mutex;
use record::state::{Entry, EntryId, Event, Ledger, Tokens, Usage};
use tokio::task::block_in_place;

use crate::budgets::Balance;
use crate::{Agent, Executor, Setup, Turn};

/// This estimate is about right for English and for JSON.
const BYTES_PER_TOKEN: usize = 4;
/// A picture costs about this much, however many bytes it takes in a request.
const TOKENS_PER_PICTURE: usize = 2000;

pub struct Meter {
    turn: Arc<Turn>,
    person: String,
    /// The model's name in the configuration. An executor may report a longer name for the same model.
    model: String,
    /// The requests whose usage hasn't been reported yet, oldest first.
    unreported: Mutex<Vec<(EntryId, Usage)>>,
    next_report: Mutex<ReportDetails>,
    last_written: Mutex<Option<(EntryId, Usage)>>,
    refusal: Mutex<Option<Failure>>,
    /// The size in base64 of each picture that a tool has given in this turn.
    pictures: Mutex<Vec<usize>>,
}

/// What a plugin reports about a request besides its tokens.
#[derive(Default)]
struct ReportDetails {
    usd: Option<f64>,
    is_estimated: bool,
}

impl Meter {
    pub fn new(turn: &Arc<Turn>, agent: &Agent, executor: &Executor) -> Arc<Self> {
        Arc::new(Self {
            turn: turn.clone(),
            person: agent.person(),
            model: executor.plugin.model().unwrap_or(executor.plugin.name()).into(),
            unreported: Mutex::default(),
            next_report: Mutex::default(),
            last_written: Mutex::default(),
            refusal: Mutex::default(),
            pictures: Mutex::default(),
        })
    }

    pub fn note_pictures_in(&self, output: &ToolOutput) {
        self.pictures.lock().extend(output.content.iter().filter_map(|block| match block {
            Content::Image { bytes, .. } => Some(bytes.len().div_ceil(3) * 4),
            Content::Text(_) => None,
        }));
    }

    /// Estimates a request's tokens. It is taken to hold each of the newest pictures that it has room for.
    fn estimate(&self, mut bytes: usize) -> u64 {
        let mut tokens = 0;
        for size in self.pictures.lock().iter().rev() {
            let Some(rest) = bytes.checked_sub(*size) else { break };
            (bytes, tokens) = (rest, tokens + TOKENS_PER_PICTURE);
        }
        (tokens + bytes.div_ceil(BYTES_PER_TOKEN)) as u64
    }

    /// Logs the requests whose usage was never reported. Fails if a request was refused during the turn.
    pub fn close(&self, has_succeeded: bool) -> Result<(), Failure> {
        // An estimate with no cost may only mean a broken stream. If the turn succeeded, though, the service will never
        // report a cost, so the entry is marked as missing one.
        let last = self.last_written.lock().take();
        if let Some((id, usage)) = last
            && has_succeeded
            && usage.estimated
            && self.lacks_cost(&usage)
        {
            self.turn
                .backend
                .state
                .spending()
                .with_ledger(|ledger| ledger.write(Some(id), &self.entry(&usage, true)))?;
        }
        for (_, usage) in std::mem::take(&mut *self.unreported.lock()) {
            self.turn.log_or_warn(Event::Usage(usage));
        }
        self.refusal.lock().take().map_or(Ok(()), Err)
    }

    /// Runs `action` if no budget is used up. The ledger stays locked throughout, so no other request is checked in
    /// between.
    async fn if_within_budget<T>(&self, action: impl FnOnce(&Ledger<'_>, &Setup) -> Result<T>) -> Result<T, Failure> {
        // If the configuration has a mistake, the last valid budgets still apply. Tool calls are refused meanwhile.
        let _ = self.turn.principal.live_config.refresh().await;
        let setup = self.setup();
        let check_and_run =
            |ledger: &Ledger<'_>| self.check_budgets(ledger, &setup).and_then(|()| action(ledger, &setup));
        let outcome =
            block_in_place(|| self.turn.backend.state.spending().with_ledger(check_and_run)).map_err(Failure::from);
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
                if balance.is_used_up() {
                    used_up.push(balance);
                }
            }
        }
        let Some(last) = used_up.iter().max_by_key(|balance| balance.resets.timestamp()) else { return Ok(()) };
        let (whose, period) = (if last.budget.is_for_each_person() { "Your" } else { "The" }, last.budget.period());
        bail!(Failure::over_budget(format!(
            "{whose} {period} budget is used up. It resets on {}.",
            last.when_it_resets()
        )))
    }

    /// Fills in the cost of `usage`. The operator's prices take precedence over the cost that the service reported.
    fn with_cost(&self, setup: &Setup, usage: Usage) -> Usage {
        let cost_for = |model: &String| setup.config.manifest.prices.cost(model, usage.tokens.to_array());
        let usd = [&usage.model, &self.model].into_iter().find_map(cost_for).or(usage.usd);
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

    /// Replaces the ledger's entry for the last unreported request with these figures, or adds an entry if there is no
    /// such request.
    fn replace_last(&self, model: &str, mut tokens: Tokens, details: ReportDetails) -> Result<(EntryId, Usage)> {
        let last = self.unreported.lock().pop();
        match &last {
            // A plugin's report can't lower a count that the host observed itself.
            Some((_, seen)) if !seen.estimated && seen.tokens.total() > tokens.total() => tokens = seen.tokens,
            // If the plugin's estimate has no input tokens, the host's own figure for them is kept.
            Some((_, own)) if details.is_estimated && tokens.total() == tokens.output_tokens => {
                tokens.input_tokens = own.tokens.input_tokens;
            }
            _ => {}
        }
        let model = if model.is_empty() { &self.model } else { model }.into();
        let usage =
            self.with_cost(&self.setup(), Usage { model, tokens, usd: details.usd, estimated: details.is_estimated });
        let entry = self.entry(&usage, !usage.estimated && self.lacks_cost(&usage));
        let id =
            self.turn.backend.state.spending().with_ledger(|ledger| ledger.write(last.map(|(id, _)| id), &entry))?;
        Ok(self.last_written.lock().insert((id, usage)).clone())
    }
}

#[async_trait]
impl sandbox::Meter for Meter {
    async fn check(&self) -> Result<(), Failure> {
        self.if_within_budget(|_, _| Ok(())).await
    }

    async fn begin(&self, bytes: usize) -> Result<EntryId, Failure> {
        let tokens = Tokens { input_tokens: self.estimate(bytes), ..Tokens::default() };
        let reserve = |ledger: &Ledger<'_>, setup: &Setup| {
            let usage = self.with_cost(setup, Usage { model: self.model.clone(), tokens, usd: None, estimated: true });
            Ok((ledger.write(None, &self.entry(&usage, false))?, usage))
        };
        let (id, usage) = self.if_within_budget(reserve).await?;
        let mut unreported = self.unreported.lock();
        *self.last_written.lock() = Some((id, usage.clone()));
        unreported.push((id, usage));
        Ok(id)
    }

    fn cancel(&self, request: EntryId) {
        let cancelled = self.unreported.lock().extract_if(.., |(id, _)| *id == request).next();
        self.last_written.lock().take_if(|(id, _)| *id == request);
        if let Some((id, _)) = cancelled {
            // If this fails, the estimate stays in the ledger, which can only overstate the spending.
            let _ = self.turn.backend.state.spending().with_ledger(|ledger| ledger.remove(id));
        }
    }

    fn observe(&self, model: &str, tokens: Tokens) -> Result<()> {
        let request = self.replace_last(model, tokens, ReportDetails::default())?;
        self.unreported.lock().push(request);
        Ok(())
    }

    fn report_cost(&self, usd: f64) {
        self.next_report.lock().usd = Some(usd).filter(|usd| usd.is_finite() && *usd >= 0.0);
    }

    fn mark_estimated(&self) {
        self.next_report.lock().is_estimated = true;
    }

    fn report(&self, model: &str, tokens: Tokens) -> Result<()> {
        let details = std::mem::take(&mut *self.next_report.lock());
        let (_, usage) = self.replace_last(model, tokens, details)?;
        self.turn.log(Event::Usage(usage))
    }
}
