//! The manifest's `prices`: what the operator says that each model costs.

use std::fmt;

use indexmap::IndexMap;
use serde::de::value::MapAccessDeserializer;
use serde::de::{Error, MapAccess, Unexpected, Visitor};
use serde::{Deserialize, Deserializer};

#[derive(Deserialize, Default)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Prices(IndexMap<String, Price>);

#[cfg_attr(test, derive(schemars::JsonSchema), schemars(untagged))]
enum Price {
    Rates(Rates),
    /// The service says what each request costs.
    #[cfg_attr(test, schemars(with = "String", extend("const" = "reported")))]
    Reported,
}

/// In US dollars for a million tokens.
#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Rates {
    input: Dollars,
    output: Dollars,
    /// The price of tokens read from the cache. The default is the `input` price.
    cache_read: Option<Dollars>,
    /// The price of tokens written to the cache. The default is the `input` price.
    cache_write: Option<Dollars>,
}

#[derive(Deserialize, Clone, Copy)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(inline, extend("minimum" = 0)))]
#[serde(try_from = "f64")]
pub struct Dollars(pub f64);

impl Prices {
    /// Whether the model has an entry, either with rates or marked `reported`.
    pub fn has(&self, model: &str) -> bool {
        self.get(model).is_some()
    }

    /// The cost in dollars, or `None` if the model has no rates. `tokens` counts input, output, cache reads and cache
    /// writes, in that order.
    pub fn cost(&self, model: &str, tokens: [u64; 4]) -> Option<f64> {
        let Price::Rates(Rates { input, output, cache_read, cache_write }) = *self.get(model)? else { return None };
        let rates = [input, output, cache_read.unwrap_or(input), cache_write.unwrap_or(input)];
        Some(rates.into_iter().zip(tokens).map(|(rate, count)| rate.0 * count as f64).sum::<f64>() / 1e6)
    }

    fn get(&self, model: &str) -> Option<&Price> {
        self.0.iter().find(|(name, _)| name.eq_ignore_ascii_case(model)).map(|(_, price)| price)
    }
}

impl TryFrom<f64> for Dollars {
    type Error = &'static str;

    fn try_from(amount: f64) -> Result<Self, Self::Error> {
        (amount.is_finite() && amount >= 0.0).then_some(Self(amount)).ok_or("write an amount of 0 or more, such as 2.5")
    }
}

/// Shows four decimal places below one dollar, so that small amounts don't appear as zero.
impl fmt::Display for Dollars {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "${:.*}", if 0.0 < self.0 && self.0 < 1.0 { 4 } else { 2 }, self.0)
    }
}

/// Implemented by hand, because the error from an untagged enum wouldn't say which rate is wrong.
impl<'de> Deserialize<'de> for Price {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(PriceVisitor)
    }
}

struct PriceVisitor;

impl<'de> Visitor<'de> for PriceVisitor {
    type Value = Price;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("dollars for a million tokens, as in {input: 3, output: 15}, or the word `reported`")
    }

    fn visit_str<E: Error>(self, word: &str) -> Result<Price, E> {
        let is_reported = word.trim().eq_ignore_ascii_case("reported");
        is_reported.then_some(Price::Reported).ok_or_else(|| E::invalid_value(Unexpected::Str(word), &self))
    }

    fn visit_map<A: MapAccess<'de>>(self, rates: A) -> Result<Price, A::Error> {
        Rates::deserialize(MapAccessDeserializer::new(rates)).map(Price::Rates)
    }
}
