//! Guesses at what a mistyped name meant.

/// The known name nearest to `typed`, if one is near enough for `typed` to be a typo.
pub fn nearest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = typed.to_lowercase();
    let max_distance = (typed.chars().count() / 3).clamp(1, 3);
    known
        .into_iter()
        .filter(|name| name.len().abs_diff(typed.len()) <= 4 * max_distance)
        .map(|name| (strsim::osa_distance(&typed, &name.to_lowercase()), name))
        .filter(|(distance, _)| *distance <= max_distance)
        .min()
        .map(|(_, name)| name)
}

/// Returns text to append to an error about an unknown name. It suggests the nearest name, or else lists the choices if
/// there are few.
pub fn did_you_mean<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<_> = known.into_iter().collect();
    match nearest(typed, known.iter().copied()) {
        Some(name) => format!("; did you mean `{name}`?"),
        None if (1..=20).contains(&known.len()) => format!("; the choices are {}", known.join(", ")),
        None => String::new(),
    }
}
