//! Which of a plugin's secrets each `--secret` is for. The plugin chooses their order, so a variable that it already
//! has stays with its origin.

use anyhow::{Context, Result, ensure};
use config::{Origin, SecretEntry, Settings, address};

/// Gives the variable for each of `asked`, where a flag names one. `held` are the secrets that it has now.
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
    let mut give = |variable: &str, fits: &dyn Fn(&SecretEntry) -> bool| {
        let free = asked.iter().zip(&mut variables).find(|(secret, given)| given.is_none() && fits(secret));
        free.map(|(secret, given)| (*given = Some(variable.to_owned()), secret).1)
    };

    let mut by_order = Vec::new();
    for flag in flags {
        let homes = Vec::from_iter(held.iter().filter(|secret| secret.env.as_ref() == Some(flag)));
        match flag.split_once(',') {
            Some((variable, host)) => {
                give(variable, &|secret| is_same_server(&secret.origin, host))
                    .with_context(|| format!("--secret: it asks for no secret, or no further one, for {host}"))?;
            }
            None if homes.is_empty() => by_order.push(flag),
            None => {
                give(flag, &|secret| homes.iter().any(|home| home.has_same_place(secret)))
                    .or_else(|| give(flag, &|it| homes.iter().any(|home| is_same_server(&home.origin, &it.origin))))
                    .with_context(|| {
                        let home = origin(&homes[0].origin).map_or(homes[0].origin.clone(), |it| it.to_string());
                        format!(
                            "{flag} is for {home}, and this version asks for no secret there; \
                             if you mean it to go to another server, pass --secret {flag},HOST"
                        )
                    })?;
            }
        }
    }
    let is_held = |secret: &SecretEntry| held.iter().any(|old| old.has_same_place(secret));
    let goes_somewhere_new =
        by_order.iter().flat_map(|variable| give(variable, &|_| true)).filter(|it| !is_held(it)).count() > 0;
    let skips_a_held_one = asked.iter().zip(&variables).any(|(secret, given)| given.is_none() && is_held(secret));
    ensure!(
        !(goes_somewhere_new && skips_a_held_one),
        "--secret could mean a secret that it has, or one that is new in this version; write it as VARIABLE,HOST"
    );
    Ok(variables)
}
