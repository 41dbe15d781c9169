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
    let url = format!("{}/repos/{repository}/issues/{number}", api_url.trim_end_matches('/'));
    let response = http::Request::get(&url).header("user-agent", "openstation-tracker").send()?;
    match response.status() {
        200 => Ok(Json(response.json()?)),
        404 => Err(Error::new("not_found", format!("{repository} has no issue {number}"))),
        status => Err(Error::failed(format!("the tracker answered {status}"))),
    }
}

#[derive(Deserialize, JsonSchema)]
struct Search {
    /// The words to look for.
    words: String,
}

#[derive(Deserialize, Serialize, JsonSchema)]
struct Found {
    items: Vec<Issue>,
}

/// Finds up to five issues.
#[tool(read_only, open_world)]
fn find_issues(Search { words }: Search) -> Result<Json<Found>> {
    let Settings { api_url, repository } = settings()?;
    let request = http::Request::get(&format!("{}/search/issues", api_url.trim_end_matches('/')))
        .query("q", format!("{words} repo:{repository} is:issue"))
        .query("per_page", 5);
    request.header("user-agent", "openstation-tracker").send()?.json().map(Json)
}

/// Says which repository the issues are in.
#[tool(read_only)]
fn which_repository() -> Result<String> {
    Ok(settings::<Settings>()?.repository)
}

export_tools!(get_issue, find_issues, which_repository);
