//! Decides which of a plugin's secrets each `--secret` flag is for. The plugin controls the order of its secrets, so a
//! variable that is already granted stays with its origin, whatever that order is.

use anyhow::{Context, Result, ensure};
use config::{Origin, SecretEntry, Settings, address};

/// Returns the variable for each secret in `asked`, if a flag names one. `held` is the secrets granted so far.
pub fn assign(
    flags: &[String],
    asked: &[SecretEntry],
    held: &[SecretEntry],
    settings: &Settings,
) -> Result<Vec<Option<String>>> {
    ensure!(
        flags.len() <= asked.len(),
        "--secret is given too often: the number of secrets that it asks for is {}",
        asked.len()
    );
    let origin = |text: &str| Origin::parse(&address(text, settings).ok()?).ok();
    let is_same_server =
        |one: &str, other: &str| one == other || origin(one).is_some_and(|it| origin(other) == Some(it));
    let mut variables = vec![None; asked.len()];
    let mut assign_first = |variable: &str, fits: &dyn Fn(&SecretEntry) -> bool| {
        let (secret, given) =
            asked.iter().zip(&mut variables).find(|(secret, given)| given.is_none() && fits(secret))?;
        *given = Some(variable.to_owned());
        Some(secret)
    };

    let mut by_order = Vec::new();
    for flag in flags {
        let current_uses = Vec::from_iter(held.iter().filter(|secret| secret.env.as_ref() == Some(flag)));
        match flag.split_once(',') {
            Some((variable, host)) => {
                assign_first(variable, &|secret| is_same_server(&secret.origin, host))
                    .with_context(|| format!("--secret: it asks for no secret, or no further one, for {host}"))?;
            }
            None if current_uses.is_empty() => by_order.push(flag),
            None => {
                assign_first(flag, &|secret| current_uses.iter().any(|current| current.has_same_place(secret)))
                    .or_else(|| {
                        assign_first(flag, &|it| {
                            current_uses.iter().any(|current| is_same_server(&current.origin, &it.origin))
                        })
                    })
                    .with_context(|| {
                        let home =
                            origin(&current_uses[0].origin).map_or(current_uses[0].origin.clone(), |it| it.to_string());
                        format!(
                            "{flag} is for {home}, and this version asks for no secret there; \
                             if you mean it to go to another server, pass --secret {flag},HOST"
                        )
                    })?;
            }
        }
    }
    let is_held = |secret: &SecretEntry| held.iter().any(|old| old.has_same_place(secret));
    let mut goes_somewhere_new = false;
    for variable in by_order {
        if let Some(secret) = assign_first(variable, &|_| true) {
            goes_somewhere_new |= !is_held(secret);
        }
    }
    let skips_a_held_one = asked.iter().zip(&variables).any(|(secret, given)| given.is_none() && is_held(secret));
    ensure!(
        !(goes_somewhere_new && skips_a_held_one),
        "--secret could mean a secret that it has, or one that is new in this version; write it as VARIABLE,HOST"
    );
    Ok(variables)
}
