//! The token never comes here: the host adds it to each request to `apiUrl`.

use openstation_sdk::{Error, Json, Result, export_tools, http, settings, tool};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Settings {
    api_url: String,
    repository: String,
}

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    /// The issue's number.
    number: u32,
}

#[derive(Deserialize, Serialize, JsonSchema)]
struct Issue {
    title: String,
    state: String,
    html_url: String,
    body: Option<String>,
}

/// Gives an issue's title, state, link and text.
#[tool(read_only, open_world)]
fn get_issue(Arguments { number }: Arguments) -> Result<Json<Issue>> {
    let Settings { api_url, repository } = settings()?;
    if repository.is_empty() {
        return Err(Error::invalid("the setting `repository` is blank; set it to OWNER/NAME"));
    }
    let url = format!("{}/repos/{repository}/issues/{number}", api_url.trim_end_matches('/'));
    let response = http::Request::new("GET", &url).header("user-agent", "openstation-tracker").send()?;
    match response.status() {
        200 => Ok(Json(serde_json::from_str(&response.text()?)?)),
        404 => Err(Error::new("not_found", format!("{repository} has no issue {number}"))),
        status => Err(Error::failed(format!("the tracker answered {status}"))),
    }
}

export_tools!(get_issue);
