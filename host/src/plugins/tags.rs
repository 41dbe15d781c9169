//! Relates a registry's tags to a plugin's versions.

use anyhow::{Context, Result, ensure};
use config::{ConfigError, Version};
use oci_client::Reference;
use oci_client::errors::OciDistributionError::{AuthenticationFailure, RegistryError, ServerError, UnauthorizedError};
use oci_client::errors::OciErrorCode::Toomanyrequests;

use super::Artifact;
use super::registry::{connect, login, pull, reference, with_login_hint};

const LATEST: &str = "latest";
const MAX_TAG_PAGES: usize = 100;

/// If the tag is a version, returns the highest version that is written like it: `1.10` for `1.2`, but not `1.10.1` or
/// `2.0-beta`. Any other reference is returned as it is.
pub async fn newest_version(reference: Reference) -> Result<Reference> {
    let Some(current) = reference.tag().filter(|tag| tag.parse::<Version>().is_ok() && reference.digest().is_none())
    else {
        return Ok(reference);
    };
    let tags = tags(&reference).await?;
    Ok(with_tag(&reference, highest_like(current, &tags)))
}

/// A reference with no tag means `latest`. If the repository has no such tag, this returns its highest release.
pub async fn or_highest_version(reference: Reference) -> Reference {
    if reference.tag() != Some(LATEST) || reference.digest().is_some() {
        return reference;
    }
    // Any problem with the registry shows again when the plugin is fetched.
    let tags = tags(&reference).await.unwrap_or_default();
    let has_latest = tags.iter().any(|tag| tag == LATEST);
    let releases = tags.iter().map(String::as_str).filter(|tag| !has_latest && !tag.contains('-'));
    highest(releases).map_or(reference.clone(), |tag| with_tag(&reference, tag))
}

/// Returns where to push a plugin of this version. `written` is the reference as the author typed it.
pub async fn check_release(written: &str, artifact: &Artifact, may_replace: bool) -> Result<Reference> {
    let mut reference = reference(written).map_err(ConfigError::new)?;
    let Some(version) = artifact.manifest().version else { return Ok(reference) };
    if reference.tag() == Some(LATEST) && !written.ends_with(":latest") {
        reference = with_tag(&reference, &version.to_string().replace('+', "_"));
    }
    let tag = reference.tag().unwrap_or_default();
    let Ok(tagged) = tag.parse::<Version>() else { return Ok(reference) };
    // A tag such as 1.2 may stand for each 1.2.x in turn.
    let (own, named) = (&version.parsed, &tagged.parsed);
    let stands_for_it = match tag.split('-').next().unwrap_or(tag).matches('.').count() {
        0 => named.major == own.major,
        1 => (named.major, named.minor) == (own.major, own.minor),
        _ => named.cmp_precedence(own).is_eq(),
    };
    ensure!(stands_for_it, "the tag is {tag}, and plugin.yaml says version {version}; leave the tag out to use that");
    if !may_replace && is_taken(&reference).await? {
        let published = pull(&reference, None).await.and_then(Artifact::new);
        let published =
            published.with_context(|| format!("can't tell what {reference} is now; --force replaces it"))?;
        let is_same_version = published.manifest().version.is_some_and(|theirs| theirs.parsed == *own);
        ensure!(
            !is_same_version || published.summary.digest == artifact.summary.digest,
            "{reference} is already another file with version {version}; raise `version`, or pass --force to replace it"
        );
    }
    Ok(reference)
}

/// Some registries refuse to say anything about a repository that doesn't exist yet.
async fn is_taken(reference: &Reference) -> Result<bool> {
    match connect(reference)?.pull_manifest(reference, &login(reference)).await {
        Ok(_) => Ok(true),
        Err(RegistryError { envelope, .. }) if envelope.errors.iter().all(|it| it.code != Toomanyrequests) => Ok(false),
        Err(AuthenticationFailure(_) | UnauthorizedError { .. } | ServerError { code: 403 | 404, .. }) => Ok(false),
        Err(error) => Err(with_login_hint(error.into()).context(format!("can't push to {reference}"))),
    }
}

async fn tags(reference: &Reference) -> Result<Vec<String>> {
    let (client, login, mut tags) = (connect(reference)?, login(reference), Vec::<String>::new());
    // A registry may send fewer tags than were asked for, and some send all of them on every page.
    for _ in 0..MAX_TAG_PAGES {
        match client.list_tags(reference, &login, None, tags.last().map(String::as_str)).await {
            Ok(page) if page.tags.last().is_some_and(|last| !tags.contains(last)) => tags.extend(page.tags),
            Err(error) if tags.is_empty() => return Err(with_login_hint(error.into())),
            _ => break,
        }
    }
    Ok(tags)
}

fn with_tag(reference: &Reference, tag: &str) -> Reference {
    Reference::with_tag(reference.registry().into(), reference.repository().into(), tag.into())
}

fn highest_like<'a>(current: &'a str, tags: &'a [String]) -> &'a str {
    let form = |tag: &str| (tag.starts_with('v'), tag.split('-').next().map(|numbers| numbers.matches('.').count()));
    let releases = tags.iter().map(String::as_str).filter(|tag| form(tag) == form(current) && !tag.contains('-'));
    highest(releases.chain([current])).unwrap_or(current)
}

/// Tags that aren't versions are ignored.
fn highest<'a>(tags: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    tags.filter_map(|tag| Some((tag.parse::<Version>().ok()?.parsed, tag))).max().map(|(_, tag)| tag)
}

#[cfg(test)]
mod tests {
    use super::highest_like;

    #[test]
    fn the_newest_tag_is_a_release_that_is_written_like_the_installed_one() {
        let tags = ["1", "1.2", "1.10", "1.10.1", "2.0-beta", "latest", "v3.0"].map(String::from);
        let newest = ["1.2", "1.0.0", "v1.0", "1", "2.0-alpha", "9.0"].map(|current| highest_like(current, &tags));
        assert_eq!(newest, ["1.10", "1.10.1", "v3.0", "1", "2.0-alpha", "9.0"]);
    }
}
