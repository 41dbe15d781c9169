//! Stores the note types that agents have proposed. They aren't kept in the notebook, because everyone would see them
//! there.

use anyhow::Result;
use config::notebook::NoteType;
use rusqlite::params;

use super::State;

#[derive(Clone)]
pub struct TypeProposal {
    pub notebook: String,
    pub author: String,
    pub definition: NoteType,
    pub rationale: String,
    /// The reason for rejecting the proposal, or `None` while it is open.
    pub rejection: Option<String>,
}

impl TypeProposal {
    pub fn is_for(&self, notebook: &str, name: &str) -> bool {
        self.notebook == notebook && self.definition.name.to_lowercase() == name.to_lowercase()
    }
}

pub struct TypeProposals<'a> {
    pub(super) state: &'a State,
}

impl TypeProposals<'_> {
    /// Stores a proposal, replacing any other for the same notebook and type name.
    pub fn store(&self, proposal: &TypeProposal) -> Result<()> {
        let TypeProposal { notebook, author, definition, rationale, rejection } = proposal;
        let values = params![
            notebook,
            definition.name.to_lowercase(),
            author,
            serde_json::to_string(definition)?,
            rationale,
            rejection
        ];
        self.state.database().execute("INSERT OR REPLACE INTO type_proposals VALUES (?, ?, ?, ?, ?, ?)", values)?;
        Ok(())
    }

    pub fn remove(&self, proposal: &TypeProposal) -> Result<()> {
        let values = [&proposal.notebook, &proposal.definition.name.to_lowercase()];
        self.state.database().execute("DELETE FROM type_proposals WHERE notebook = ? AND name = ?", values)?;
        Ok(())
    }

    pub fn list(&self) -> Result<Vec<TypeProposal>> {
        let database = self.state.database();
        let mut query = database.prepare_cached(
            "SELECT notebook, author, definition, rationale, rejection FROM type_proposals ORDER BY rowid",
        )?;
        let proposals = query.query_and_then([], |row| {
            let definition = serde_json::from_str(row.get_ref(2)?.as_str()?)?;
            Ok(TypeProposal {
                notebook: row.get(0)?,
                author: row.get(1)?,
                definition,
                rationale: row.get(3)?,
                rejection: row.get(4)?,
            })
        })?;
        proposals.collect()
    }
}
