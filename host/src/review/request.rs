//! What a page or an action needs to handle one request.

use std::collections::BTreeMap;

use errors::Failure;
use gate::WsPath;
use http::Uri;
use notes::curator::Curator;
use percent_encoding::percent_decode_str;
use url::form_urlencoded;

use super::Site;
use super::confirmations::NOTICE_FIELD;

/// The fields of a query string, or of a posted form.
#[derive(Default, serde::Serialize)]
pub struct Fields(BTreeMap<String, String>);

impl Fields {
    /// Of two fields with one name, the later counts.
    pub fn parse(encoded: &[u8]) -> Self {
        Self(form_urlencoded::parse(encoded).into_owned().collect())
    }

    /// A field's value, which is empty if the field is absent.
    pub fn get(&self, name: &str) -> &str {
        self.0.get(name).map_or("", String::as_str)
    }

    /// What the person typed into the form's box. A browser sends each line break as CRLF.
    pub fn typed(&self) -> String {
        self.get("text").replace("\r\n", "\n")
    }

    /// The page that the form asks to return to. Put the secret path before it, so that it can't name another site.
    pub fn back(&self) -> &str {
        Some(self.get("back")).filter(|back| back.chars().all(|c| c.is_ascii_graphic())).unwrap_or_default()
    }
}

pub struct PageRequest<'a> {
    pub site: &'a Site,
    pub curator: Curator<'a>,
    pub fields: &'a Fields,
    /// Whether a form was posted.
    pub is_action: bool,
    /// The path below the site's secret one, still encoded.
    pub page: &'a str,
    query: &'a str,
}

impl<'a> PageRequest<'a> {
    pub fn new(site: &'a Site, curator: Curator<'a>, uri: &'a Uri, fields: &'a Fields, is_action: bool) -> Self {
        let (page, query) = (uri.path().strip_prefix(&site.home).unwrap_or_default(), uri.query().unwrap_or_default());
        Self { site, curator, fields, is_action, page, query }
    }

    /// The first part of the page's path, and the rest.
    pub fn section(&self) -> (String, String) {
        let (section, rest) = self.page.split_once('/').unwrap_or((self.page, ""));
        (section.into(), percent_decode_str(rest).decode_utf8_lossy().into())
    }

    pub fn field(&self, name: &str) -> &str {
        self.fields.get(name).trim()
    }

    /// Returns the paging cursor in the field `name`, for a newest-first list. Without one, the list starts at the top.
    pub fn cursor(&self, name: &str) -> i64 {
        self.field(name).parse().unwrap_or(i64::MAX)
    }

    /// Returns this page's URL, with one field of its query changed.
    pub fn url_with(&self, name: &str, value: impl ToString) -> String {
        self.url(Some((name, &value.to_string())))
    }

    /// Returns this page's URL with an anchor.
    pub fn url_at(&self, anchor: &str) -> String {
        format!("{}#{anchor}", self.url(None))
    }

    fn url(&self, changed: Option<(&str, &str)>) -> String {
        let is_kept = |key: &str| key != NOTICE_FIELD && changed.is_none_or(|(name, _)| key != name);
        let kept = form_urlencoded::parse(self.query.as_bytes()).filter(|(key, _)| is_kept(key));
        let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(kept).extend_pairs(changed).finish();
        if query.is_empty() { self.page.into() } else { format!("{}?{query}", self.page) }
    }
}

pub fn path(text: &str) -> Result<WsPath, Failure> {
    WsPath::parse(text)
        .ok()
        .filter(|path| path.in_okf().is_some())
        .ok_or(Failure::not_found("that is no path under okf/"))
}
